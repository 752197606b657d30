//! What a user does with a Cluster: waits for it, and reads its Secrets.

use std::{fs, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use crate::{Kube, condition, eventually_within};

const CLUSTERS: &str = "clusters.k0smotron.io";

impl Kube {
    /// The text under one key of a Secret.
    #[track_caller]
    pub fn secret_text(&self, name: &str, key: &str) -> String {
        let encoded = self.get("secret", name)["data"][key].take();
        String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap()
    }

    /// A client that uses the kubeconfig Secret of a Cluster.
    #[track_caller]
    pub fn hosted(&self, cluster: &str) -> Self {
        let name = format!("{}-{cluster}-{}.kubeconfig", self.namespace(), crate::ports::random());
        let path = self.kubeconfig().with_file_name(name);
        fs::write(&path, self.secret_text(&format!("{cluster}-kubeconfig"), "value")).unwrap();
        Self::connect(&path)
    }

    /// Waits until a Cluster is available and has nothing left to do. Several pods may start one after another.
    #[track_caller]
    pub fn wait_healthy_cluster(&self, name: &str) {
        eventually_within(Duration::from_mins(5), &format!("Cluster {name} to be healthy"), || {
            let cluster = self.get(CLUSTERS, name);
            let is = |r#type, status: &str| condition(&cluster, r#type)["status"] == status;
            let is_healthy = cluster["status"]["observedGeneration"] == cluster["metadata"]["generation"]
                && is("Available", "True")
                && !is("StorageHealthy", "Unknown")
                && !["Reconciling", "Stalled", "Paused"].into_iter().any(|r#type| is(r#type, "True"));
            is_healthy.then_some(()).ok_or(cluster["status"].to_string())
        });
    }

    /// Does `disturbance`, and waits until each of a Cluster's control-plane pods is a new one and ready.
    #[track_caller]
    pub fn replace_control_plane(&self, name: &str, disturbance: impl FnOnce()) {
        let pods = || self.list("pod", &format!("cluster={name},component=cluster"));
        let before: Vec<_> = pods().iter().map(|pod| pod["metadata"]["uid"].clone()).collect();
        disturbance();
        eventually_within(
            Duration::from_mins(8),
            &format!("the pods of Cluster {name} to be replaced"),
            || {
                let is_new = |pod: &&serde_json::Value| !before.contains(&pod["metadata"]["uid"]);
                let ready = pods()
                    .iter()
                    .filter(is_new)
                    .filter(|pod| condition(pod, "Ready")["status"] == "True")
                    .count();
                (ready >= before.len()).then_some(()).ok_or(format!("{ready} of {} are", before.len()))
            },
        );
        self.wait_healthy_cluster(name);
    }

    /// Makes a JoinTokenRequest for a worker, and returns its token.
    #[track_caller]
    pub fn join_token(&self, cluster: &str) -> String {
        let name = format!("{cluster}-workers");
        self.create(&json!({
            "apiVersion": "k0smotron.io/v1beta2",
            "kind": "JoinTokenRequest",
            "metadata": {"name": name},
            "spec": {"clusterName": cluster, "expiry": "1h"},
        }));
        self.wait("secret", &name, |_| true);
        self.secret_text(&name, "token")
    }
}
