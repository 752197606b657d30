//! Keeps the Secrets of a Cluster's key pairs.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Pass, SECRET_POLL};
use crate::control_plane::child::digest;
use crate::control_plane::etcd;
use crate::control_plane::family::check_owner;
use crate::control_plane::pki::plan::{self, Found, Inventory, Plan, is_leaf};
use crate::control_plane::pki::secrets::{self, CLUSTER_API_LABEL, CLUSTER_LABEL, SECRET_TYPE};
use crate::control_plane::pki::{self, x509::Validity};
use crate::control_plane::problem::{Halt, Problem};
use crate::control_plane::settings::Settings;
use crate::control_plane::sync::Metadata;
use crate::crd::Object;
use crate::crd::cluster::CertificateType;
use crate::manager::{Event, builtin};

/// On the Secrets whose pair Trefoil issued, as opposed to those that it adopted.
const ISSUED_ANNOTATION: &str = "trefoil.dev/issued-at";

type Live = BTreeMap<CertificateType, Arc<Object>>;

/// A digest of some of the pairs, which changes when one of them does.
pub fn digest_of(found: &Inventory, pairs: impl IntoIterator<Item = CertificateType>) -> String {
    let pairs = pairs.into_iter().filter_map(|pair| found.get(&pair));
    digest(pairs.flat_map(|held| [&held.pair.certificate, &held.pair.key]))
}

pub fn awaiting_keys() -> Halt {
    Halt::Waiting(Problem::new("GeneratingKeys", "private keys are being generated"))
}

/// Whether Trefoil or k0smotron made a Secret. One that the user made is never changed, owned or deleted.
pub fn is_generated(
    cluster: &Object,
    settings: &Settings,
    purpose: CertificateType,
    secret: &Object,
) -> bool {
    // Users put Cluster API's label on their own authorities too, so it is proof only on a leaf.
    let is_restored_leaf = is_leaf(purpose)
        && !plan::is_users(settings, purpose)
        && secret.label(CLUSTER_API_LABEL) == Some(cluster.name());
    let is_labelled = is_restored_leaf || secret.label(CLUSTER_LABEL) == Some(cluster.name());
    secret.name() == settings.names.generated_secret(purpose)
        && check_owner(cluster, "Secret", secret, is_labelled).is_ok()
}

/// An authority has no owner when the data outlives the Cluster, because the data is useless without it.
pub fn metadata(settings: &Settings, purpose: CertificateType, owner: serde_json::Value) -> Metadata {
    let owner = (is_leaf(purpose) || !settings.data_outlives_cluster()).then_some(owner);
    Metadata { labels: secrets::labels(&settings.names), owner, ..Metadata::default() }
}

impl Pass<'_> {
    /// Returns every pair that the Cluster needs.
    pub(super) async fn keep_certificates(&mut self) -> Result<Inventory, Halt> {
        let live = self.read_secrets().await?;
        let read = |(purpose, secret): (&CertificateType, &Arc<Object>)| {
            let is_generated = is_generated(&self.family.cluster, &self.settings, *purpose, secret);
            (*purpose, Found { pair: secrets::read_pair(secret), is_generated })
        };
        let mut found: Inventory = live.iter().map(read).collect();
        self.has_issued_leaves =
            live.iter().any(|(it, secret)| is_leaf(*it) && secret.annotation(ISSUED_ANNOTATION).is_some());

        let lacks_authority =
            plan::needed(&self.settings).iter().any(|it| !is_leaf(*it) && !found.contains_key(it));
        let has_history = lacks_authority && self.has_history().await?;
        let plan = plan::plan(&self.settings, &found, has_history, self.visit.now).inspect_err(|halt| {
            if !halt.needs_a_person() {
                self.findings.revisit_within(SECRET_POLL);
            }
        })?;
        let issued = self.issue(plan, &live, &mut found).await?;
        for (purpose, secret) in live.iter().filter(|(it, _)| !issued.contains(it) && !self.writer.is_held())
        {
            if found.get(purpose).is_some_and(|held| held.is_generated) {
                let metadata = metadata(&self.settings, *purpose, self.writer.owner());
                if metadata.owner.is_some() {
                    self.writer.check_adoption(secret).await?;
                }
                self.writer.secrets().update(secret, &metadata, None).await?;
            }
        }
        let ends = found.values().filter_map(|held| Validity::of(&held.pair.certificate));
        self.findings.certificates_expire_at = ends.map(|validity| validity.until).min();
        self.findings.expiry_notice = plan::expiry_notice(&self.settings, &found, self.visit.now);
        self.findings.ignored.extend(plan::ignored_authorities(&self.settings, &found));
        Ok(found)
    }

    async fn read_secrets(&mut self) -> Result<Live, Halt> {
        let mut live = Live::new();
        for purpose in plan::needed(&self.settings) {
            let Some(secret) = self.family.secret(&self.settings.secret(purpose)).await? else { continue };
            self.findings.reads_unwatched |= secret.label(CLUSTER_LABEL).is_none();
            // One that is about to be collected with its former Cluster must not be built upon.
            if let Err(halt @ Halt::Waiting(_)) = check_owner(&self.family.cluster, "Secret", &secret, true) {
                return Err(halt);
            }
            live.insert(purpose, secret);
        }
        Ok(live)
    }

    /// Whether data may exist under the Cluster's present authorities.
    async fn has_history(&self) -> Result<bool, Halt> {
        if self.lineage.has_data() || self.control_plane.set.is_some() || self.recorded_claims().is_some() {
            return Ok(true);
        }
        // A claim that was restored by hand has no labels, and so is not in the cache.
        let names = &self.settings.names;
        let first_claim = self
            .family
            .api
            .objects(&builtin::CLAIM, &names.namespace)
            .get(&etcd::claim_name(names, 0))
            .await?;
        Ok(etcd::was_founded(&self.family.cluster) || first_claim.is_some())
    }

    /// Issues what the plan asks for, and says which pairs that was. A renewal can wait for its keys.
    async fn issue(
        &mut self,
        plan: Plan,
        live: &Live,
        found: &mut Inventory,
    ) -> Result<Vec<CertificateType>, Halt> {
        let (is_urgent, pairs) = (!plan.issue.is_empty(), [plan.issue, plan.renew].concat());
        if pairs.is_empty() || !is_urgent && self.writer.is_held() {
            return Ok(Vec::new());
        }
        self.writer.check_free()?;
        // The spare key is for the kubeconfig, which a new Cluster needs next.
        let Some(keys) =
            self.keys.take(&self.settings.names, pairs.len(), usize::from(self.control_plane.set.is_none()))
        else {
            return if is_urgent { Err(awaiting_keys()) } else { Ok(Vec::new()) };
        };
        let mut names = Vec::new();
        for (&purpose, key) in pairs.iter().zip(keys) {
            let pair = pki::issue(purpose, key, &self.settings, found, self.visit.now)?;
            let (name, data) = (self.settings.secret(purpose), secrets::pair_data(&pair));
            let mut metadata = metadata(&self.settings, purpose, self.writer.owner());
            metadata.annotate(ISSUED_ANNOTATION, self.visit.now.to_string());
            match live.get(&purpose) {
                Some(secret) => self.writer.secrets().update(secret, &metadata, Some(data)).await?,
                None => self.writer.secrets().create(&name, SECRET_TYPE, &metadata, data).await?,
            }
            self.has_issued_leaves |= is_leaf(purpose);
            found.insert(purpose, Found { pair, is_generated: true });
            names.push(name);
        }
        self.findings
            .events
            .push(Event::normal("CertificatesIssued", format!("issued {}", names.join(", "))));
        Ok(pairs)
    }
}
