//! Begins the next rotation, or says why it cannot be done.

use super::steps::ending;
use crate::controllers::cluster::config::{Config, issuer_of};
use crate::controllers::cluster::host::{Action, Observed};
use crate::controllers::cluster::keys::inputs::Inputs;
use crate::controllers::cluster::keys::stored::{self, Change};
use crate::controllers::cluster::pki::trust::AUTHORITIES;
use crate::controllers::cluster::pki::{Pki, Trust, issue};
use crate::crd::cluster::CertificateType::{self, Admin, Ca, Encryption, Etcd, Proxy, Sa};
use crate::crd::key_rotation::{Key, RotationPhase};
use crate::crd::keys::{PAUSED_ANNOTATION, ROTATION_FINALIZER};
use crate::hosted::record::VERSION;
use crate::hosted::rotation::{Order, RotationRecord};
use crate::k8s::Object;
use crate::k8s::hash::digest;

pub enum Step {
    Write(Action),
    /// With whether it is a success.
    End(Order, bool, [String; 2]),
}

/// `open` are the KeyRotations that have yet to run, oldest first.
pub fn next(inputs: &Inputs, seen: &Observed, open: &[(Order, &Object)]) -> Option<Step> {
    let Inputs { config, data, pki, .. } = inputs;
    // It has no record of this Cluster's, and the authorities' own Secrets have every key that is in use.
    if let Some(leftover) = &seen.rotation_secret {
        return Some(Step::Write(Action::delete_secret(leftover)));
    }
    let is_due = |request: &Object| {
        request.has_finalizer(ROTATION_FINALIZER) && request.annotation(PAUSED_ANNOTATION) != Some("true")
    };
    let ((order, request), trust) = (open.iter().find(|(_, request)| is_due(request))?, Trust::read(seen)?);
    let done = |message: &str| Some(Step::End(order.clone(), true, ending("AlreadyRotated", message)));
    if trust.rotations.contains(&order.fingerprint()) {
        return done(
            "a KeyRotation of this name has already replaced these keys, and nothing was done now; use another name \
             to replace them again",
        );
    }
    // GitOps brings old ones along to a new management cluster.
    if data.history.origin.as_ref().is_some_and(|origin| request.created() <= origin.served) {
        return done(
            "the Cluster got its keys from spec.restoreFrom after this KeyRotation was created, and nothing was done \
             now; use another name to replace them",
        );
    }
    let purposes = match purposes(config, pki, order) {
        Ok(purposes) => purposes,
        Err(refusal) => return Some(Step::End(order.clone(), false, refusal)),
    };
    // A change that is under way has to end first, since the earlier key must be one that every pod signs with.
    let is_changing = |purpose: &CertificateType| {
        !trust.follows(pki, *purpose) || *purpose == Encryption && pki.trusted_ids(Encryption).len() > 1
    };
    if config.replicas == 0 || purposes.iter().any(is_changing) {
        return None;
    }
    let change = |purpose| {
        // The cluster CA has signed the kubeconfigs of a Cluster that has no admin signer.
        let old = pki.pair(purpose).or(pki.pair(Ca))?.clone();
        Some(Change { purpose, old, new: issue::pair(purpose, config, pki, seen.now).ok()? })
    };
    let changes: Vec<_> = purposes.into_iter().map(change).collect::<Option<_>>()?;
    let record = RotationRecord {
        version: VERSION,
        cluster: seen.cluster.uid().to_owned(),
        order: order.clone(),
        phase: RotationPhase::Trusting,
        nonce: digest(changes.iter().map(Change::new_id))[..8].to_owned(),
        ..RotationRecord::default()
    };
    Some(Step::Write(stored::write(seen, &record, &changes)))
}

/// The authorities that an order replaces, or the reason and the message of its refusal.
fn purposes(config: &Config, pki: &Pki, order: &Order) -> Result<Vec<CertificateType>, [String; 2]> {
    let mut purposes = Vec::new();
    for key in &order.keys {
        let purpose = match key {
            Key::Admin => Admin,
            Key::ServiceAccount => Sa,
            Key::Etcd => Etcd,
            Key::Encryption => Encryption,
            Key::Ca => Ca,
        };
        if purpose != Admin || !order.keys.contains(&Key::Ca) {
            check(config, pki, purpose)?;
        }
        purposes.push(purpose);
    }
    if purposes.contains(&Ca) {
        purposes.extend([Admin].into_iter().chain(pki.is_generated(Proxy).then_some(Proxy)));
    }
    Ok(AUTHORITIES.into_iter().filter(|purpose| purposes.contains(purpose)).collect())
}

fn check(config: &Config, pki: &Pki, purpose: CertificateType) -> Result<(), [String; 2]> {
    let is_own_signer = || pki.trusted_ids(Admin).iter().all(|id| !pki.trusted_ids(Ca).contains(id));
    let refusal = match purpose {
        Admin if !config.has_admin_signer || !is_own_signer() => ending(
            "SignedByClusterCA",
            "the cluster CA has signed this Cluster's admin kubeconfigs, so only a rotation of ca ends them. That \
             also gives the Cluster an admin signer of its own",
        ),
        Etcd if config.etcd().is_none() => ending("NoSuchKey", "the Cluster has no etcd, and so no etcd CA"),
        Encryption if !config.wants_encryption => ending(
            "NoSuchKey",
            "the Cluster has no spec.encryption. To change an EncryptionConfiguration of your own, edit it",
        ),
        Ca if !config.can_trust_bundles() => ending(
            "CannotTrustBoth",
            "the API server could not be told to trust two CAs, since the Cluster has a config file, an entrypoint or \
             CA flags of your own",
        ),
        _ => {
            let mut pairs = config
                .pairs()
                .into_iter()
                .filter(|pair| *pair == purpose || issuer_of(*pair) == Some(purpose));
            let is_users = |pair: &CertificateType| pki.pair(*pair).is_some() && !pki.is_generated(*pair);
            let Some(users) = pairs.find(is_users) else { return Ok(()) };
            let message = format!(
                "Secret {} is yours, and Trefoil never writes it: replace the key there in the three steps that \
                 docs/how-to/rotate-keys.md shows",
                config.secret(users)
            );
            ending("KeyIsYours", message)
        }
    };
    Err(refusal)
}
