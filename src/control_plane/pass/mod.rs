//! One pass over a Cluster.
//!
//! A Cluster that must not be changed, because it is paused or an edit is refused, goes through the same steps
//! with its writer held. Its conditions so stay true, and each step that would write reports the hold instead.

mod certificates;
mod claims;
mod control_plane;
mod deletion;
mod exposure;
mod findings;
mod kubeconfig;
mod storage;

use std::time::Duration;

pub use self::findings::Findings;
use super::child::{Child, Component};
use super::family::{Family, Workload};
use super::k0s::{self, Surroundings};
use super::lineage::{ETCD_IMAGE_ANNOTATION, K0S_VERSION_ANNOTATION, Lineage};
use super::patches;
use super::pki::{Keys, secrets};
use super::problem::{Halt, Problem};
use super::settings::{Kine, Settings, Storage, is_sqlite, unsupported};
use super::sync::{self, Writer};
use crate::crd::PAUSED_ANNOTATION;
use crate::crd::cluster::Cluster;
use crate::manager::{ApiError, Context, JsonPatch, Visit};

const FINALIZER: &str = "k0smotron.io/finalizer";
/// How soon to look again for a Secret that the user has yet to create.
const SECRET_POLL: Duration = Duration::from_secs(5);

/// The state of a pass over a Cluster whose spec could be read.
struct Pass<'a> {
    family: &'a Family<'a>,
    visit: &'a mut Visit,
    keys: &'a Keys,
    settings: Settings,
    /// What kine's Secret holds.
    data_source: Option<String>,
    lineage: Lineage,
    /// The two StatefulSets as they were when the pass began.
    control_plane: Workload,
    etcd: Workload,
    writer: Writer<'a>,
    findings: Findings,
    /// Whether Trefoil has issued one of the leaves, which adopted pods then have yet to read.
    has_issued_leaves: bool,
}

/// Returns `None` if the Cluster has gone.
pub async fn run(context: &Context, keys: &Keys, family: &Family<'_>, visit: &mut Visit) -> Option<Findings> {
    let (control_plane, etcd) = (family.control_plane(), family.etcd());
    let lineage =
        Lineage::trace(&visit.object, &control_plane, &etcd, family.generated_authorities().first());
    let resolved = resolve(family, visit, &lineage).await;

    let mut deletion = None;
    if visit.object.is_deleting() {
        let settings = resolved.as_ref().ok().map(|(settings, _)| settings);
        deletion = Some(deletion::finish(context, family, visit, settings).await.err()?);
    }
    let mut findings = match resolved {
        Ok((settings, data_source)) => {
            let pass = Pass {
                writer: Writer::new(family, visit),
                findings: Findings { reads_unwatched: data_source.is_some(), ..Findings::default() },
                has_issued_leaves: false,
                family,
                visit,
                keys,
                settings,
                data_source,
                lineage,
                control_plane,
                etcd,
            };
            pass.converge().await
        }
        Err(Halt::Blocked(problem)) => Findings::refused(problem),
        Err(halt) => Findings { unexamined: Some(halt), ..Findings::default() },
    };
    if deletion.as_ref().is_some_and(|halt| halt.problem().reason == deletion::REVOKING) {
        findings.revisit_within(deletion::POLL);
    }
    findings.deletion = deletion;
    Some(findings)
}

/// The Cluster's settings, and the data source in kine's Secret if there is one.
async fn resolve(
    family: &Family<'_>,
    visit: &Visit,
    lineage: &Lineage,
) -> Result<(Settings, Option<String>), Halt> {
    let spec = visit.spec::<Cluster>().map_err(|error| Problem::new("InvalidSpec", error.to_string()))?;
    unsupported(&spec).map_or(Ok(()), Err)?;
    let mut settings = Settings::resolve(&visit.object, spec, &lineage.pins(&visit.object))?;
    let mut data_source = None;
    if let Storage::Kine(Kine::Secret(name)) = &settings.storage {
        data_source =
            family.secret(name).await?.and_then(|secret| secrets::text(&secret, k0s::DATA_SOURCE_KEY));
        // While the Secret is missing, the data is taken to be where it was.
        settings.has_sqlite_secret = data_source.as_deref().map_or(lineage.has_sqlite_data(), is_sqlite);
    }
    lineage.check_store(&settings)?;
    Ok((settings, data_source))
}

impl Pass<'_> {
    async fn converge(mut self) -> Findings {
        self.findings.ignored = std::mem::take(&mut self.settings.ignored);
        self.findings.upkeep.add_ons = k0s::stacks::add_ons(&self.settings);
        self.findings.upkeep.static_network = k0s::static_network(&self.settings);
        self.findings.refusal = self.check_spec().err().map(Halt::from);
        self.writer.hold = self.reason_to_hold();
        if let Err(error) = self.mark_cluster().await {
            return Findings { unexamined: Some(error.into()), ..Findings::default() };
        }

        self.findings.events.extend(self.reuse_warning());
        let pairs = self.keep_certificates().await;
        let pairs = pairs.map_err(|halt| self.findings.certificates = Some(halt)).ok();
        if let Some(halt) = self.findings.certificates.as_ref().filter(|_| self.control_plane.set.is_some()) {
            // The pods could not follow a change to the Service.
            self.writer.hold.get_or_insert(halt.clone());
        }
        let exposed = self.expose(pairs.as_ref()).await;
        let exposed = exposed.map_err(|halt| self.findings.exposure = Some(halt)).ok();

        let stored = self.run_storage(pairs.as_ref()).await;
        let may_start = stored.is_ok() || self.control_plane.set.is_some();
        self.findings.children.extend(stored.err());
        if let (Some(pairs), Some(exposed)) = (&pairs, &exposed) {
            if may_start {
                let started = self.run_control_plane(pairs, exposed).await;
                self.findings.children.extend(started.err());
            }
            self.findings.kubeconfig = self.keep_kubeconfig(pairs, &exposed.address).await.err();
        }
        let kept = [self.grow_claims().await, self.keep_record().await];
        self.findings.children.extend(kept.into_iter().filter_map(Result::err));
        self.findings.events.append(&mut self.writer.events);
        self.findings
    }

    /// Finds what is wrong with a spec that parses, before anything is written.
    fn check_spec(&self) -> Result<(), Problem> {
        self.lineage.check_versions(&self.settings)?;
        if self.settings.patches.is_empty() {
            return Ok(());
        }
        let selector = self.family.selector(Component::ControlPlane, &self.control_plane);
        let stand_in = Surroundings::stand_in(&self.settings);
        let mut children = k0s::workload(&self.settings, &selector, &stand_in);
        children.push(k0s::service(&self.settings, &selector));
        children.into_iter().try_for_each(|child| patches::apply(&self.settings.patches, child).map(drop))
    }

    fn reason_to_hold(&self) -> Option<Halt> {
        let waiting = |reason, message: String| Some(Halt::Waiting(Problem::new(reason, message)));
        if self.visit.object.is_deleting() {
            waiting("Deleting", "the Cluster is being deleted".into())
        } else if self.findings.refusal.is_some() {
            self.findings.refusal.clone()
        } else if self.visit.is_paused() {
            waiting("Paused", format!("a change waits until the annotation {PAUSED_ANNOTATION} is removed"))
        } else {
            self.check_restored().err().map(Halt::Waiting)
        }
    }

    /// Adds the finalizer, and pins the versions that the spec leaves open, before any child exists.
    async fn mark_cluster(&mut self) -> Result<(), ApiError> {
        let cluster = self.visit.object.clone();
        let guard = JsonPatch::guarded(cluster.resource_version());
        let mut patch = sync::with_finalizer(guard.clone(), &cluster, FINALIZER);
        let spec = cluster.field("spec");
        let is_named = |value: &serde_json::Value| value.as_str().is_some_and(|text| !text.is_empty());
        let names_etcd_image =
            is_named(&spec["etcd"]["image"]) || is_named(&spec["storage"]["etcd"]["image"]);
        for (key, value, is_in_spec) in [
            (K0S_VERSION_ANNOTATION, Some(&self.settings.version), is_named(&spec["version"])),
            (ETCD_IMAGE_ANNOTATION, self.settings.etcd().map(|etcd| &etcd.image), names_etcd_image),
        ] {
            // An existing pin follows the spec, so that taking the field out again changes nothing.
            let is_due =
                |value: &&String| cluster.annotation(key).map_or(!is_in_spec, |pinned| pinned != *value);
            if let Some(value) = value.filter(is_due) {
                patch = patch.annotate(&cluster, key, value);
            }
        }
        if patch == guard || self.writer.is_held() {
            return Ok(());
        }
        self.visit.patch(|_, _| patch).await
    }

    /// Applies the user's patches to a child.
    fn patched(&self, child: Child) -> Result<Child, Problem> {
        patches::apply(&self.settings.patches, child)
    }
}
