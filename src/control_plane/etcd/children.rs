//! Builds the Kubernetes objects of a Cluster's etcd.

#[cfg(test)]
mod tests;

use serde_json::{Value, json};

use super::arguments::{self, DEFAULT_QUOTA, QUOTA_FLAG};
use super::plan::Step;
use super::state::Set;
use super::{CLIENT_PORT, DATA_VOLUME, PEER_PORT};
use crate::control_plane::child::{
    Child, ChildKind, Component, Labels, claim_retention, projected_pair, spread_apart,
};
use crate::control_plane::settings::{Defrag, Etcd, Settings};
use crate::crd::cluster::CertificateType;

const DATA_DIR: &str = "/var/lib/k0s/etcd";
const PKI: &str = "/var/lib/k0s/pki/etcd";
/// The user and group of the etcd image.
const ETCD_ID: u32 = 1001;
pub const PERMIT_KEY: &str = "founder";

/// On the pod template: a digest of the members' certificates. k0smotron's template has none.
pub const CERTIFICATES_ANNOTATION: &str = "trefoil.dev/certificates";
/// On claims and their template: the class that the spec asked for, whatever a patch made of it.
pub const CLASS_ANNOTATION: &str = "trefoil.dev/storage-class";
/// Likewise for the size.
pub const SIZE_ANNOTATION: &str = "trefoil.dev/initial-size";

/// Everything that shapes the children, apart from the number of replicas.
pub struct Blueprint<'a> {
    pub settings: &'a Settings,
    pub etcd: &'a Etcd,
    pub selector: &'a Labels,
    pub certificates: &'a str,
    /// The size of the smallest claim.
    pub claim_bytes: u64,
    pub quota: u64,
}

impl Blueprint<'_> {
    /// The children as they should be once `step` is taken.
    pub fn children(&self, set: Option<Set>, step: Option<Step>) -> Vec<Child> {
        let replicas = match step {
            Some(Step::Found) => Some(1),
            Some(Step::Resume(replicas) | Step::Scale(replicas)) => Some(replicas),
            Some(Step::Recreate) => None,
            _ => set.filter(|set| !set.deleting).map(|set| set.replicas),
        };
        let force = step == Some(Step::TakeOver);
        let children = [
            Some(self.service()),
            (step == Some(Step::Found)).then(|| self.permit()),
            replicas.map(|replicas| Child { force, ..self.stateful_set(replicas) }),
            Some(self.disruption_budget()),
            self.etcd.defrag.as_ref().map(|defrag| self.defrag_job(defrag, self.quota_in_force(set))),
        ];
        children.into_iter().flatten().collect()
    }

    /// The quota that the members obey: the user's, else that of the StatefulSet.
    fn quota_in_force(&self, set: Option<Set>) -> u64 {
        let users = arguments::quotas(&arguments::normalize(&self.etcd.args)).last();
        // k0smotron gives etcd no quota, and one of 0 means the default too.
        let quota = users.or(set.map_or(Some(self.quota), |set| set.quota));
        quota.filter(|quota| *quota > 0).unwrap_or(DEFAULT_QUOTA)
    }

    fn service(&self) -> Child {
        let spec = json!({
            "clusterIP": "None",
            "publishNotReadyAddresses": true,
            "selector": self.selector,
            "ports": [
                {"name": "client", "port": CLIENT_PORT, "targetPort": CLIENT_PORT},
                {"name": "peer", "port": PEER_PORT, "targetPort": PEER_PORT},
            ],
        });
        self.child(ChildKind::Service, self.settings.names.etcd_service(), spec, json!(self.selector))
    }

    /// Lets the first pod start an empty cluster. It is a separate object so that withdrawing it restarts nothing.
    fn permit(&self) -> Child {
        let name = self.settings.names.etcd();
        let data = json!({PERMIT_KEY: format!("{name}-0")});
        self.child(ChildKind::ConfigMap, name, data, Value::Null)
    }

    /// One member may be evicted at a time. So may a lone one, which would otherwise block every drain.
    fn disruption_budget(&self) -> Child {
        let spec = json!({"maxUnavailable": 1, "selector": {"matchLabels": self.selector}});
        self.child(ChildKind::PodDisruptionBudget, self.settings.names.etcd(), spec, json!(self.selector))
    }

    /// `replicas` appears nowhere in the pod template, so that a change of size restarts no member.
    fn stateful_set(&self, replicas: usize) -> Child {
        let Self { settings, etcd, .. } = self;
        let spec = json!({
            "replicas": replicas,
            "serviceName": settings.names.etcd_service(),
            "selector": {"matchLabels": self.selector},
            "podManagementPolicy": "Parallel",
            // A rolling update would restart one member while another is down.
            "updateStrategy": {"type": "OnDelete"},
            "persistentVolumeClaimRetentionPolicy": claim_retention(etcd.auto_delete_claims),
            "volumeClaimTemplates": [self.claim_template()],
            "template": {
                "metadata": {
                    "labels": Component::Etcd.pod_labels(settings, self.selector),
                    "annotations": {CERTIFICATES_ANNOTATION: self.certificates},
                },
                "spec": self.pod(),
            },
        });
        let inputs = json!({
            "image": etcd.image,
            "args": etcd.args,
            "resources": etcd.resources,
            "claimBytes": self.claim_bytes,
            "serviceAccount": settings.service_account,
            "topologySpreadConstraints": settings.topology_spread_constraints,
            "secrets": self.secrets(),
            "certificates": self.certificates,
        });
        self.child(ChildKind::StatefulSet, settings.names.etcd(), spec, inputs)
    }

    fn defrag_job(&self, defrag: &Defrag, quota: u64) -> Child {
        let names = &self.settings.names;
        let [ca, server, _] = self.secrets();
        // With the members' labels, the Service would send clients to the job.
        let mut labels = Component::Etcd.labels(self.settings);
        labels.insert("component".into(), "etcd-defrag".into());
        let pod = json!({
            "restartPolicy": "OnFailure",
            "automountServiceAccountToken": false,
            "containers": [{
                "name": "etcd-defrag",
                "image": defrag.image,
                "imagePullPolicy": "IfNotPresent",
                "args": [
                    format!("--endpoints=https://{}:{CLIENT_PORT}", names.etcd_service()),
                    format!("--cacert={PKI}/ca.crt"),
                    format!("--cert={PKI}/client.crt"),
                    format!("--key={PKI}/client.key"),
                    "--cluster",
                    format!("--etcd-storage-quota-bytes={quota}"),
                    "--defrag-rule",
                    literal(&defrag.rule),
                ],
                "volumeMounts": [{"name": "certs", "mountPath": PKI, "readOnly": true}],
            }],
            "volumes": [certificates_volume(&ca, &[(&server, "client")])],
        });
        let spec = json!({
            "schedule": defrag.schedule,
            "concurrencyPolicy": "Forbid",
            "jobTemplate": {"spec": {"template": {"metadata": {"labels": labels}, "spec": pod}}},
        });
        let inputs = json!([defrag.schedule, defrag.image, defrag.rule, ca, server, quota]);
        self.child(ChildKind::CronJob, names.defrag(), spec, inputs)
    }

    fn claim_template(&self) -> Value {
        let mut claim = json!({
            "metadata": {"name": DATA_VOLUME, "annotations": {SIZE_ANNOTATION: self.etcd.size}},
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": self.etcd.size}}},
        });
        if let Some(class) = &self.etcd.storage_class {
            claim["metadata"]["annotations"][CLASS_ANNOTATION] = json!(class);
            claim["spec"]["storageClassName"] = json!(class);
        }
        claim
    }

    fn pod(&self) -> Value {
        let [ca, server, peer] = self.secrets();
        let mut pod = json!({
            "automountServiceAccountToken": false,
            // etcd reads every variable that starts with ETCD_, as those of a Service called etcd do.
            "enableServiceLinks": false,
            "securityContext": {"fsGroup": ETCD_ID},
            "affinity": spread_apart(self.selector),
            "containers": [self.container()],
            "volumes": [certificates_volume(&ca, &[(&server, "server"), (&peer, "peer")])],
        });
        if let Some(account) = &self.settings.service_account {
            pod["serviceAccountName"] = json!(account);
        }
        if !self.settings.topology_spread_constraints.is_empty() {
            pod["topologySpreadConstraints"] = json!(self.settings.topology_spread_constraints);
        }
        pod
    }

    fn container(&self) -> Value {
        let names = &self.settings.names;
        let permit = json!({"name": names.etcd(), "key": PERMIT_KEY, "optional": true});
        json!({
            "name": "etcd",
            "image": self.etcd.image,
            "imagePullPolicy": "IfNotPresent",
            "command": ["/bin/sh", "-c", include_str!("start.sh"), "start"],
            "args": self.arguments(),
            "env": [
                {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
                {"name": "SVC_NAME", "value": names.etcd_service()},
                {"name": "DATA_DIR", "value": DATA_DIR},
                {"name": "FOUNDER", "valueFrom": {"configMapKeyRef": permit}},
                {"name": "ETCDCTL_ENDPOINTS", "value": format!("https://127.0.0.1:{CLIENT_PORT}")},
                {"name": "ETCDCTL_CACERT", "value": format!("{PKI}/ca.crt")},
                {"name": "ETCDCTL_CERT", "value": format!("{PKI}/server.crt")},
                {"name": "ETCDCTL_KEY", "value": format!("{PKI}/server.key")},
            ],
            "ports": [
                {"name": "client", "containerPort": CLIENT_PORT},
                {"name": "peer", "containerPort": PEER_PORT},
            ],
            "resources": self.etcd.resources,
            // A read needs a quorum. `endpoint health` also fails on a full database, which would hold up
            // the restart that raises the quota.
            "readinessProbe": {
                "exec": {"command": ["etcdctl", "get", "health", "--command-timeout=4s"]},
                "periodSeconds": 5,
                "timeoutSeconds": 5,
            },
            "volumeMounts": [
                {"name": "certs", "mountPath": PKI, "readOnly": true},
                {"name": DATA_VOLUME, "mountPath": DATA_DIR},
            ],
        })
    }

    /// Only flags that etcd 3.4 to 3.7 all know. The user's come last and so win.
    fn arguments(&self) -> Vec<String> {
        let mut all = vec![
            "--name=$(POD_NAME)".to_owned(),
            format!("--data-dir={DATA_DIR}"),
            format!("--listen-peer-urls=https://0.0.0.0:{PEER_PORT}"),
            format!("--listen-client-urls=https://0.0.0.0:{CLIENT_PORT}"),
            format!("--initial-advertise-peer-urls=https://$(POD_NAME).$(SVC_NAME):{PEER_PORT}"),
            format!("--advertise-client-urls=https://$(POD_NAME).$(SVC_NAME):{CLIENT_PORT}"),
            "--client-cert-auth=true".to_owned(),
            format!("--trusted-ca-file={PKI}/ca.crt"),
            format!("--cert-file={PKI}/server.crt"),
            format!("--key-file={PKI}/server.key"),
            "--peer-client-cert-auth=true".to_owned(),
            format!("--peer-trusted-ca-file={PKI}/ca.crt"),
            format!("--peer-cert-file={PKI}/peer.crt"),
            format!("--peer-key-file={PKI}/peer.key"),
            "--pre-vote=true".to_owned(),
            "--auto-compaction-mode=periodic".to_owned(),
            "--auto-compaction-retention=5m".to_owned(),
            "--snapshot-count=10000".to_owned(),
            format!("--{QUOTA_FLAG}={}", self.quota),
        ];
        all.extend(arguments::normalize(&self.etcd.args).iter().map(|argument| literal(argument)));
        all
    }

    fn secrets(&self) -> [String; 3] {
        [CertificateType::Etcd, CertificateType::EtcdServer, CertificateType::EtcdPeer]
            .map(|pair| self.settings.secret(pair))
    }

    fn child(&self, kind: ChildKind, name: String, body: Value, inputs: Value) -> Child {
        Child::new(self.settings, kind, Component::Etcd, name, body, inputs)
    }
}

/// The CA's certificate without its key, and each leaf's Secret under the given file stem.
fn certificates_volume(ca: &str, leaves: &[(&str, &str)]) -> Value {
    let mut sources = vec![json!({"secret": {"name": ca, "items": [{"key": "tls.crt", "path": "ca.crt"}]}})];
    for (secret, stem) in leaves {
        sources.push(projected_pair(secret, &format!("{stem}.crt"), &format!("{stem}.key")));
    }
    json!({"name": "certs", "projected": {"sources": sources}})
}

/// Keeps the kubelet from expanding `$(NAME)` in an argument.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}
