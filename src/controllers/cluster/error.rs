//! Everything that can keep a Cluster from following its spec.

use std::fmt::Display;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::crd::keys::{
    ACCEPT_KEYS_ANNOTATION, ANY_VERSION_ANNOTATION, DATA_CLAIMS_ANNOTATION, DISCARD_ANNOTATION,
    PAUSED_ANNOTATION, PROTECTION_LABEL, REPLACEMENT_ANNOTATION,
};
use crate::k8s::stateful_set::CLAIM_TERMINATING;
use crate::runtime::child::owner::OwnerError;
use crate::runtime::{ApiError, Problem, Severity, Unavailable};

/// How soon to look again for a Secret that the user has yet to create.
const SECRET_POLL: Duration = Duration::from_secs(5);
/// No watch of this controller reports that a join token has been revoked.
const REVOCATION_POLL: Duration = Duration::from_secs(2);

pub const CONFIG_REFUSED: &str = "ConfigRefused";
pub const NO_NODE_ADDRESS: &str = "NoNodeAddress";

/// A pod whose emptyDir holds the only copy of a Cluster's data. It prints as the ways in which a person goes on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the data is in an emptyDir of pod {name}, and goes with that pod. To keep it, undo the change, or first copy \
     the data to a claim, as docs/how-to/sqlite.md shows. Once the data is saved or not wanted, \
     the annotation {DISCARD_ANNOTATION}={uid} on the Cluster lets Trefoil replace the pod"
)]
pub struct EphemeralPod {
    pub name: String,
    pub uid: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    InvalidSpec(String),
    #[error("spec.patches[{position}]: {complaint}")]
    InvalidPatch { position: usize, complaint: String },
    #[error("spec.{field}: {complaint}")]
    ConfigRefused { field: String, complaint: String },

    #[error("there is no Secret {secret} with the key {key}")]
    DataSourceMissing { secret: String, key: &'static str },
    #[error("the data source in Secret {0} must have the form <backend>://...")]
    InvalidDataSource(String),
    #[error(
        "the data is in {present}, as {evidence} shows, so a control plane on {wanted} would start empty: \
         undo the edit, or make a new Cluster"
    )]
    StoreChanged { present: String, evidence: String, wanted: String },
    #[error("a control plane on {wanted} would start without the present data: {pod}")]
    EphemeralStoreChanged { wanted: String, pod: EphemeralPod },
    #[error("{cause} waits: {pod}")]
    RestartWouldLoseData { cause: &'static str, pod: EphemeralPod },
    #[error(
        "{0}. No API server could get ready with this EncryptionConfiguration, so Trefoil restarts no pod. Undo the \
         edit before a pod restarts by itself. To change keys, add the new one beside the present one"
    )]
    EncryptionConfigRefused(String),
    #[error("{0}")]
    KeyInUse(String),
    #[error("the pods keep {keys} until Trefoil has rewritten all {resources} with the key that writes now")]
    RewritingObjects { keys: String, resources: String },
    #[error("{0}")]
    KeyMayBeMissing(String),
    #[error("{0}. k0s could not apply this manifest, so Trefoil restarts no pod for it: correct the file")]
    ManifestRefused(String),
    #[error(
        "the StatefulSet's claim templates cannot change while one of \
         its claims holds the SQLite data: undo the edit"
    )]
    ClaimTemplatesChanged,
    #[error(
        "the Cluster was deleted although it has the label {PROTECTION_LABEL}, so it stays, but gets no repairs. \
         Kubernetes cannot undo a deletion: remove the label, wait until the Cluster has gone, and apply it again. \
         Its claims and CAs stay protected meanwhile, so it comes back with its data"
    )]
    DeletionProtected,
    #[error("{wanted} is older than {newest}, which has written the data: undo the edit")]
    Downgrade { wanted: String, newest: String },
    #[error("{wanted} cannot follow {oldest}: first run {next} or a later patch on every member")]
    SkippedPatch { wanted: String, oldest: String, next: String },
    #[error("{wanted} skips a minor version from {oldest}: run {next} first")]
    SkippedMinor { wanted: String, oldest: String, next: String },
    #[error(
        "cannot tell whether {wanted} may follow {present}, since both must have three numbers as in v1.2.3: \
         name such a version, or set the annotation {ANY_VERSION_ANNOTATION}"
    )]
    VersionNotComparable { wanted: String, present: String },
    #[error("{0}")]
    ClaimTerminating(String),
    #[error(
        "{found} of the {expected} claims that held the data exist: restore the rest, \
         or remove the annotation {DATA_CLAIMS_ANNOTATION} to go on without them"
    )]
    AwaitingClaims { found: usize, expected: usize },
    #[error(
        "claim {0} is not the one that held the data, so Trefoil starts no pod on it. Put the data back under \
         that name, or accept an empty cluster. Then run \
         `kubectl annotate pvc {0} --overwrite {REPLACEMENT_ANNOTATION}=accepted` in this namespace"
    )]
    ClaimReplaced(String),
    #[error("{0}")]
    ClaimNotExpandable(String),
    #[error("a change to etcd failed and will be tried again: {0}")]
    EtcdChangeFailed(String),

    #[error("the Cluster gets its CAs and keys only once the backup in spec.restoreFrom has been verified")]
    AwaitingBackup,
    #[error(
        "Secret {0} is missing, and a new key would lock out every existing credential: restore the Secret. \
         A backup of the Cluster holds every such key but etcd's CA"
    )]
    AuthorityMissing(String),
    #[error("Secret {0}, which spec.certificateRefs names, does not exist")]
    CertificateMissing(String),
    #[error("Secret {secret} has no {part}")]
    SecretIncomplete { secret: String, part: &'static str },
    #[error(
        "the key in Secret {0} is not that of the first certificate under \
         tls.crt: put the certificate that belongs to tls.key first"
    )]
    KeyMismatch(String),
    #[error("cannot sign with the key in Secret {secret}: {cause}")]
    CannotSign { secret: String, cause: String },
    #[error("the certificate in Secret {secret} expired at {until}: replace it")]
    CertificateExpired { secret: String, until: Timestamp },

    #[error(
        "{faults}. Trefoil starts no pod with such a key: put back what each Secret had before, or delete the Secret \
         if there was none. Do so at once, since a pod that restarts by itself reads it. Then {advice}{}",
        acceptance.as_ref().map_or_else(String::new, |id| format!(
            ". To use every such key all the same, give the Cluster the annotation {ACCEPT_KEYS_ANNOTATION}={id}"
        ))
    )]
    KeyChangeHeld { faults: String, advice: &'static str, acceptance: Option<String> },
    #[error("the audit policy in ConfigMap {config_map} cannot be used, so no pod gets it: {cause}")]
    AuditPolicyRefused { config_map: String, cause: String },
    #[error("the load balancer of Service {0} has no address yet")]
    LoadBalancerPending(String),
    #[error("no Node has an address of the Service's IP family: add a node, or set spec.externalAddress")]
    NoNodeAddress,

    #[error(
        "the API server does not serve {0}: install the CRDs of the Gateway API, or remove spec.ingress.gateway"
    )]
    KindNotServed(&'static str),

    #[error(transparent)]
    Owner(#[from] OwnerError),
    #[error("{0} is being deleted, and will be made again once it has gone")]
    ChildTerminating(String),
    #[error("StatefulSet {0} is being made again with other claim templates")]
    Recreating(String),
    #[error("a change waits until the annotation {PAUSED_ANNOTATION} is removed")]
    Paused,
    #[error("the Cluster is being deleted")]
    Deleting,
    #[error("waiting for the token of {0} to be revoked")]
    RevokingJoinTokens(String),
    #[error("waiting for the finalizer {0}")]
    WaitingForFinalizers(String),
    #[error(transparent)]
    Failed(#[from] Problem),
}

impl Error {
    /// A field of the spec that cannot be used as it is.
    pub fn invalid(field: &str, complaint: impl Display) -> Self {
        Self::InvalidSpec(format!("spec.{field}: {complaint}"))
    }

    pub fn problem(&self) -> Problem {
        let stalled = |reason| Problem::new(Severity::Stalled, reason, self.to_string());
        let waiting = |reason| Problem::new(Severity::Waiting, reason, self.to_string());
        match self {
            Self::InvalidSpec(_) => stalled("InvalidSpec"),
            Self::InvalidPatch { .. } => stalled("InvalidPatch"),
            Self::ConfigRefused { .. } => stalled(CONFIG_REFUSED),
            Self::DataSourceMissing { .. } => waiting("DataSourceMissing"),
            Self::InvalidDataSource(_) => stalled("InvalidDataSource"),
            Self::StoreChanged { .. } | Self::EphemeralStoreChanged { .. } | Self::ClaimTemplatesChanged => {
                stalled("StorageChangeRefused")
            }
            Self::RestartWouldLoseData { .. } => stalled("RestartWouldLoseData"),
            Self::EncryptionConfigRefused(_) | Self::KeyInUse(_) | Self::ManifestRefused(_) => {
                stalled("MountedContentRefused")
            }
            Self::KeyMayBeMissing(_) => waiting("KeyMayBeMissing"),
            Self::RewritingObjects { .. } => waiting("RewritingObjects"),
            Self::ClaimReplaced(_) => stalled("DataMissing"),
            Self::DeletionProtected => stalled("DeletionProtected"),
            Self::Downgrade { .. } => stalled("DowngradeRefused"),
            Self::SkippedPatch { .. } | Self::SkippedMinor { .. } => stalled("VersionSkipRefused"),
            Self::VersionNotComparable { .. } => stalled("VersionNotComparable"),
            Self::ClaimTerminating(_) => stalled(CLAIM_TERMINATING),
            Self::AwaitingClaims { .. } => waiting("AwaitingClaims"),
            Self::ClaimNotExpandable(_) => Problem::failure("ClaimNotExpandable", self.to_string()),
            Self::EtcdChangeFailed(_) => Problem::failure("ChangeFailed", self.to_string()),
            Self::AwaitingBackup => Problem::new(Severity::Queued, "Restoring", self.to_string()),
            Self::AuthorityMissing(_) => stalled("AuthorityMissing"),
            Self::CertificateMissing(_) => waiting("CertificateMissing"),
            Self::SecretIncomplete { .. } | Self::KeyMismatch(_) | Self::CannotSign { .. } => {
                stalled("CertificateInvalid")
            }
            Self::CertificateExpired { .. } => stalled("CertificateExpired"),
            Self::KeyChangeHeld { .. } => stalled("KeyChangeHeld"),
            Self::AuditPolicyRefused { .. } => stalled("AuditPolicyRefused"),
            Self::LoadBalancerPending(_) => waiting("LoadBalancerPending"),
            Self::NoNodeAddress => waiting(NO_NODE_ADDRESS),
            // No watch announces a new CRD.
            Self::KindNotServed(_) => Problem::failure("KindNotServed", self.to_string()),
            Self::Owner(error) => error.problem(),
            Self::ChildTerminating(_) | Self::Recreating(_) => waiting("ChildTerminating"),
            Self::Paused => waiting("Paused"),
            Self::Deleting => waiting("Deleting"),
            Self::RevokingJoinTokens(_) => waiting("RevokingJoinTokens"),
            Self::WaitingForFinalizers(_) => waiting("WaitingForFinalizers"),
            Self::Failed(problem) => problem.clone(),
        }
    }

    /// Whether the spec itself is at fault, although it passed the checks before the first write.
    pub fn is_spec_fault(&self) -> bool {
        match self {
            Self::InvalidSpec(_) | Self::InvalidPatch { .. } | Self::ClaimTemplatesChanged => true,
            Self::Failed(refusal) => refusal.reason == "Invalid",
            _ => false,
        }
    }

    /// How soon to look again, where no watch reports the end of it and the usual poll is too slow.
    pub fn poll(&self) -> Option<Duration> {
        match self {
            Self::DataSourceMissing { .. } | Self::CertificateMissing(_) => Some(SECRET_POLL),
            Self::RevokingJoinTokens(_) => Some(REVOCATION_POLL),
            _ => None,
        }
    }
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        Self::Failed(error.into())
    }
}

impl From<Unavailable> for Error {
    fn from(unavailable: Unavailable) -> Self {
        Self::Failed(unavailable.into())
    }
}
