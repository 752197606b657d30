//! The names of a Cluster's children.
//!
//! They are k0smotron's wherever those work, so that its clusters can be adopted.

use crate::crd::cluster::{CertificateType, ServiceType};
use crate::k8s::Object;
use crate::k8s::names::{LABEL_LIMIT, WORKLOAD_LIMIT, shorten};

/// A Cluster's name and namespace, from which the names of its children follow.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Names {
    pub cluster: String,
    pub namespace: String,
}

/// The Secret of a join token in the hosted `kube-system`.
pub fn bootstrap_token(id: &str) -> String {
    format!("bootstrap-token-{id}")
}

/// The hosted ServiceAccount and binding of a KubeconfigRequest. A successor of the same name must not revive a token.
pub fn kubeconfig_account(request_uid: &str) -> String {
    format!("trefoil-kubeconfig-{request_uid}")
}

impl Names {
    pub fn of(cluster: &Object) -> Self {
        Self { cluster: cluster.name().to_owned(), namespace: cluster.namespace().to_owned() }
    }

    /// The control-plane StatefulSet and its disruption budget.
    pub fn control_plane(&self) -> String {
        self.child("", WORKLOAD_LIMIT)
    }

    pub fn service(&self, service_type: ServiceType) -> String {
        let suffix = match service_type {
            ServiceType::ClusterIP => "",
            ServiceType::NodePort => "-nodeport",
            ServiceType::LoadBalancer => "-lb",
        };
        self.child(suffix, LABEL_LIMIT)
    }

    pub fn config(&self) -> String {
        self.child("-config", LABEL_LIMIT)
    }

    pub fn entrypoint(&self) -> String {
        shorten(&format!("kmc-entrypoint-{}-config", self.cluster), LABEL_LIMIT)
    }

    pub fn telemetry(&self) -> String {
        self.child("-telemetry-config", LABEL_LIMIT)
    }

    pub fn endpoint(&self) -> String {
        self.child("-endpoint", LABEL_LIMIT)
    }

    pub fn data_volume(&self) -> String {
        self.child("", LABEL_LIMIT)
    }

    /// The etcd StatefulSet and its disruption budget. Its pods are `<name>-<ordinal>`.
    pub fn etcd(&self) -> String {
        self.child("-etcd", WORKLOAD_LIMIT)
    }

    pub fn etcd_service(&self) -> String {
        self.child("-etcd", LABEL_LIMIT)
    }

    pub fn defrag(&self) -> String {
        self.child("-defrag", WORKLOAD_LIMIT)
    }

    pub fn ingress(&self) -> String {
        self.child("", LABEL_LIMIT)
    }

    pub fn api_route(&self) -> String {
        self.child("-api", LABEL_LIMIT)
    }

    pub fn konnectivity_route(&self) -> String {
        self.child("-konnectivity", LABEL_LIMIT)
    }

    /// The ConfigMap from which k0smotron's pods apply the proxies of a hosted cluster, and so their stack.
    pub fn ingress_stack(&self) -> String {
        self.child("-ingress", LABEL_LIMIT)
    }

    /// The ConfigMap with konnectivity's agents, for a k0s that cannot send its own through an ingress.
    pub fn ingress_agents(&self) -> String {
        format!("{}-konnectivity", self.ingress_stack())
    }

    pub fn monitoring(&self) -> String {
        shorten(&format!("kmc-prometheus-{}-config", self.cluster), LABEL_LIMIT)
    }

    pub fn nats_service(&self) -> String {
        self.child("-nats", LABEL_LIMIT)
    }

    pub fn nats_token(&self) -> String {
        self.child("-nats-token", LABEL_LIMIT)
    }

    pub fn backup(&self) -> String {
        self.child("-backup", WORKLOAD_LIMIT)
    }

    /// A restore's Job, and the Secret by which that passes keys.
    pub fn restore(&self) -> String {
        self.child("-restore", WORKLOAD_LIMIT)
    }

    /// The ConfigMap by which a pod knows the keys that it must not start with.
    pub fn dropped_keys(&self) -> String {
        self.child("-dropped-keys", WORKLOAD_LIMIT)
    }

    /// The ConfigMap by which a pod knows the keys that it must have to start.
    pub fn trusted_keys(&self) -> String {
        self.child("-trusted-keys", WORKLOAD_LIMIT)
    }

    /// The Secret with the keys that a restore has replaced, until there is no way back.
    pub fn earlier_keys(&self) -> String {
        self.child("-earlier-keys", WORKLOAD_LIMIT)
    }

    /// The Secret with the EncryptionConfiguration that a backup needs and the Cluster lacks.
    pub fn backup_encryption(&self) -> String {
        self.child("-backup-encryption", WORKLOAD_LIMIT)
    }

    /// The Secret with the record of a rotation, and with the keys that it replaces and brings.
    pub fn rotation(&self) -> String {
        self.child("-rotation", WORKLOAD_LIMIT)
    }

    /// The ConfigMap with the audit policy that the pods mount.
    pub fn audit(&self) -> String {
        self.child("-audit-policy", LABEL_LIMIT)
    }

    /// The ConfigMap that controls the children which k0smotron made in a remote host.
    pub fn root_owner(&self) -> String {
        format!("{}-root-owner", self.cluster)
    }

    pub fn kubeconfig(&self) -> String {
        format!("{}-kubeconfig", self.cluster)
    }

    /// The Secret that Trefoil generates for a key pair. `Config::secret` also honours `certificateRefs`.
    pub fn generated_secret(&self, pair: CertificateType) -> String {
        format!("{}-{}", self.cluster, pair.as_str())
    }

    /// The names by which pods reach `service`, shortest first, leaving out `<service>.<namespace>`.
    pub fn service_hosts(&self, service: &str) -> [String; 3] {
        let qualified = format!("{service}.{}.svc", self.namespace);
        [service.to_owned(), qualified.clone(), format!("{qualified}.cluster.local")]
    }

    fn child(&self, suffix: &str, limit: usize) -> String {
        shorten(&format!("kmc-{}{suffix}", self.cluster), limit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::k8s::names::is_dns_label;

    fn names(length: usize) -> Names {
        Names { cluster: "a".repeat(length), namespace: "tenant".into() }
    }

    #[test]
    fn long_names_are_shortened_as_k0smotron_does() {
        let name = names(50).entrypoint();
        assert_eq!(name, format!("kmc-entrypoint-{}-cd109", "a".repeat(42)));
    }

    #[test]
    fn every_name_is_valid_and_distinct_at_any_length() {
        for names in (1..=LABEL_LIMIT).map(names) {
            let workloads = [names.control_plane(), names.etcd(), names.defrag()];
            assert!(workloads.iter().all(|name| is_dns_label(name) && name.len() <= WORKLOAD_LIMIT));
            assert_ne!(names.control_plane(), names.etcd());

            let volumes = [
                names.config(),
                names.entrypoint(),
                names.telemetry(),
                names.endpoint(),
                names.data_volume(),
            ];
            assert!(volumes.iter().all(|name| is_dns_label(name)), "{volumes:?}");
            assert_eq!(std::collections::BTreeSet::from(volumes).len(), 5);
        }
    }
}
