//! Lets a key of the encryption at rest leave the running pods only once nothing stored needs it.
//!
//! The proof is a write that changes nothing to each object: an API server then stores it anew unless it is under the
//! key that writes. Resource versions would prove less, since one that is under that key already keeps its version.

use k8s_openapi::jiff::SignedDuration;
use serde_json::json;

use crate::backup::at_rest::key_ring::KeyRing;
use crate::backup::at_rest::key_use::{KeyUse, Reader, Removal};
use crate::backup::task::Encryption;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::control_plane::hosted_spec::{Rewrite, Rewritten};
use crate::controllers::cluster::control_plane::observe::Mounted;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::host::{Observed, pods};
use crate::crd::keys::{KEYS_IN_USE_ANNOTATION, START_INPUTS_ANNOTATION};
use crate::k8s::typed::Pod;
use crate::k8s::wording::listed;

/// A kubelet may first report that a pod is unready a moment after its container has started.
const STATUS_LAG: SignedDuration = SignedDuration::from_secs(10);

pub struct KeyRemoval<'a> {
    config: &'a Config,
    pods: &'a [Pod],
    /// The config ConfigMap's record of the keys that stored objects may need, as it is stored and as it was read.
    text: Option<&'a str>,
    key_use: Option<KeyUse>,
    /// What a pod would start with now, if that is known, and small enough for an annotation.
    keys: Option<KeyRing>,
    /// The resource version of the object that has them.
    version: Option<&'a str>,
    /// The keys of the record that `keys` lacks.
    removal: Option<Removal>,
    rewritten: Option<&'a Rewritten>,
}

impl<'a> KeyRemoval<'a> {
    pub fn new(
        config: &'a Config,
        seen: &'a Observed,
        salt: &str,
        mounted: &'a Mounted,
        rewritten: Option<&'a Rewritten>,
    ) -> Self {
        let pods = &seen.control_plane.pods;
        let text = seen.config_map().and_then(|config_map| config_map.annotation(KEYS_IN_USE_ANNOTATION));
        let version = mounted.keys_version.as_deref();
        let key_use = text
            .and_then(|text| serde_json::from_str::<KeyUse>(text).ok())
            .map(|record| record.with_pods(&readers(pods), version));
        let keys = if matches!(config.encryption(), Encryption::Off | Encryption::Managed) {
            Some(KeyRing::plain(salt))
        } else {
            mounted.keys.clone().filter(|keys| json!(keys).to_string().len() <= KeyRing::MOST_BYTES)
        };
        let removal = match (&key_use, &keys) {
            (Some(record), Some(keys)) if record.is_comparable(keys) => record.removal(keys),
            _ => None,
        };
        Self { config, pods, text, key_use, keys, version, removal, rewritten }
    }

    /// Why no pod may restart. Without a pod that has served there is no key to keep, and any edit may be the cure.
    pub fn refusal(&self) -> Option<Error> {
        if self.text.is_none() || !self.pods.iter().any(has_served) {
            return None;
        }
        let refuse = |cause: &str| {
            let (namespace, name) = (&self.config.names.namespace, self.config.names.config());
            Some(Error::KeyInUse(format!(
                "{cause}. Trefoil restarts no pod meanwhile. To give up whatever needs a missing key, run \
                 `kubectl annotate -n {namespace} configmap {name} {KEYS_IN_USE_ANNOTATION}-`"
            )))
        };
        if self.key_use.is_none() {
            return refuse("the record of the keys with which stored objects are encrypted cannot be read");
        }
        if self.keys.is_none() {
            return refuse(
                "the EncryptionConfiguration is missing, or is not one that Trefoil can read, so it may lack keys that \
                 stored objects need: undo the change before a pod restarts by itself",
            );
        }
        let removal = self.removal.as_ref()?;
        let [keys, resources] = in_words(removal);
        let (lack, advice) = if self.config.encryption_path().is_some() {
            ("the EncryptionConfiguration lacks", "Put the key back before a pod restarts by itself")
        } else {
            ("the spec no longer names the EncryptionConfiguration with", "Undo that edit")
        };
        let lack = format!("{lack} {keys}, which stored {resources} may need");
        match self.outcome() {
            _ if removal.is_written => refuse(&format!(
                "{lack}, and with which pods may still write. {advice}, and list the key after another. If that replaces \
                 no pod, {}. Take the key out once every pod has been replaced",
                self.restart()
            )),
            None => Some(Error::RewritingObjects { keys, resources }),
            Some(Ok(())) => None,
            Some(Err(cause)) => refuse(&format!(
                "{lack}, and Trefoil cannot rewrite them: {}. {advice}, or \
                 fix that error, and Trefoil tries again",
                cause.trim_end_matches('.')
            )),
        }
    }

    /// Why the next pod, or one that started without a key as after a stop, may be unable to get ready.
    pub fn suspicion(&self) -> Option<Error> {
        let record = self.key_use.as_ref()?;
        if let Some(pod) = self.pods.iter().find(|pod| record.has_missed_start(pod.uid())) {
            return Some(Error::KeyMayBeMissing(format!(
                "pod {} started on an EncryptionConfiguration of which Trefoil has no record, so it may use a key \
                 that the file lacks. First put back any key that the file had meanwhile. If that replaces no pod, {}",
                pod.name(),
                self.restart()
            )));
        }
        if self.pods.is_empty() || self.pods.iter().any(has_served) {
            return None;
        }
        let [keys, resources] = in_words(self.removal.as_ref()?);
        Some(Error::KeyMayBeMissing(format!(
            "the EncryptionConfiguration lacks {keys}, which stored {resources} may need: if no pod gets ready, put that back"
        )))
    }

    fn restart(&self) -> String {
        if self.config.is_ephemeral() {
            return "move the data to a claim, as docs/how-to/sqlite.md shows".into();
        }
        let names = &self.config.names;
        format!("run `kubectl -n {} rollout restart statefulset/{}`", names.namespace, names.control_plane())
    }

    /// The rewrite that would free the keys which the configuration lacks.
    pub fn rewrite(&self) -> Option<Rewrite> {
        let removal = self.removal.as_ref()?;
        if removal.is_written || !self.pods.iter().any(has_served) {
            return None;
        }
        let pods = self.pods.iter().map(|pod| pod.uid().to_owned()).collect();
        Some(Rewrite { resources: removal.resources.clone(), keys: removal.digests.clone(), pods })
    }

    /// For the config ConfigMap. `template` is the digest of the pod template, if that follows the present files.
    pub fn record(&self, template: Option<&str>) -> Option<String> {
        let (Some(keys), Some(template)) = (&self.keys, template) else {
            return self.text.map(str::to_owned);
        };
        let pods = &readers(self.pods);
        let record = match self.key_use.clone().filter(|earlier| earlier.is_comparable(keys)) {
            Some(earlier) => earlier.after(keys, template, pods, self.outcome() == Some(&Ok(()))),
            None => KeyUse::new(keys, template).with_pods(pods, self.version),
        };
        let is_needed = !keys.is_plain() || record.removal(keys).is_some();
        is_needed.then(|| json!(record).to_string())
    }

    fn outcome(&self) -> Option<&Result<(), String>> {
        let (done, outcome) = self.rewritten?;
        (self.rewrite()? == *done).then_some(outcome)
    }
}

/// The keys, and the resources that may need them.
fn in_words(removal: &Removal) -> [String; 2] {
    [&removal.names, &removal.resources].map(|all| listed(all.iter().cloned()))
}

fn readers(pods: &[Pod]) -> Vec<Reader<'_>> {
    let start =
        |pod: &Pod| Some(format!("{} {}", pod.uid(), pods::k0s_started(pod).filter(|_| has_served(pod))?));
    let readers = pods.iter().map(|pod| Reader {
        uid: pod.uid(),
        template: pod.annotation(START_INPUTS_ANNOTATION),
        start: start(pod),
    });
    readers.collect()
}

/// Whether its present k0s has been ready. One that is unready for want of its database still has its keys.
fn has_served(pod: &Pod) -> bool {
    let was_ready = || Some(pods::readiness_changed(pod)? > pods::k0s_started(pod)? + STATUS_LAG);
    pod.is_ready() || !pod.is_deleting() && was_ready() == Some(true)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::Value;

    use super::*;
    use crate::backup::at_rest::key_ring::ring;
    use crate::controllers::cluster::config::children::K0S_CONTAINER;
    use crate::controllers::cluster::config::children::{ChildId, ChildKind, Component};
    use crate::controllers::cluster::config::fixture;
    use crate::controllers::cluster::pki::Pki;
    use crate::k8s::Object;
    use crate::k8s::fixtures::object;

    /// It started at noon, and its readiness last changed at this time.
    fn pod(ready: &str, since: &str) -> Arc<Object> {
        let condition =
            json!({"type": "Ready", "status": ready, "lastTransitionTime": format!("2027-01-01T{since}Z")});
        let k0s = json!({"name": K0S_CONTAINER, "state": {"running": {"startedAt": "2027-01-01T12:00:00Z"}}});
        object(
            &json!({"metadata": {"uid": "1"}, "status": {"conditions": [condition], "containerStatuses": [k0s]}}),
        )
    }

    #[test]
    fn a_pod_that_has_served_keeps_its_keys_until_the_objects_are_rewritten() {
        let salt = Pki::default().salt();
        let read = |keys: &str| ring("secrets", keys, &salt).ok();
        for (before, after, state, expected, is_remembered) in [
            ("two=b one=a", "one=a two=b", "ready", "", true),
            ("two=b one=a", "two=b", "ready", "keep the aescbc key one until", true),
            ("two=b one=a", "two=b", "fell unready", "keep the aescbc key one until", true),
            ("two=b one=a", "two=b", "rewritten on other pods", "keep the aescbc key one until", true),
            ("two=b one=a", "two=b", "denied", "cannot rewrite them: denied", true),
            ("two=b one=a", "two=b", "rewritten", "", false),
            ("two=b one=a", "two=b", "never ready", "", true),
            ("two=b one=a", "two=b", "was starting", "rollout restart", true),
            ("two=b one=a", "two=b", "started unseen", "pods may still write", true),
            ("two=b one=a", "two=b one=a", "was starting", "", true),
            ("two=b one=a", "two=b one=a", "started unseen", "", true),
            ("one=a two=b", "two=b", "ready", "pods may still write", true),
            ("one=a", "off", "ready", "pods may still write. Undo that edit", true),
            ("identity one=a", "off", "ready", "keep the aescbc key one until", true),
            ("identity one=a", "off", "rewritten", "", false),
            ("one=a", "", "ready", "is missing", true),
            ("one=a", "one=a", "garbled", "cannot be read", false),
        ] {
            let api = json!({"extraArgs": {"encryption-provider-config": "/keys/config"}});
            let api = if after == "off" { Value::Null } else { api };
            let spec = json!({"k0sConfig": {"spec": {"api": api}}});
            let (config, mut seen) = (fixture(spec), Observed::default());
            let pod = match state {
                "fell unready" => pod("False", "13:00:00"),
                "never ready" => pod("False", "12:00:01"),
                _ => pod("True", "12:01:00"),
            };
            let mut record = KeyUse::new(&read(before).unwrap(), "t").with_pods(&[], Some("1"));
            seen.control_plane.pods.push(pod.into());
            let mut earlier = readers(&seen.control_plane.pods);
            earlier[0].start.take_if(|_| state == "was starting");
            if state != "started unseen" {
                record = record.with_pods(&earlier, Some("1"));
            }
            let text = json!(record).to_string();
            let annotations = json!({KEYS_IN_USE_ANNOTATION: if state == "garbled" { "{}" } else { &text }});
            let id = ChildId {
                kind: ChildKind::ConfigMap,
                component: Component::Config,
                name: config.names.config(),
            };
            seen.children.push((id, object(&json!({"metadata": {"annotations": annotations}}))));
            seen.cluster = object(&json!({"metadata": {"name": "demo"}}));
            let mounted = Mounted { keys: read(after), keys_version: Some("2".into()), ..Mounted::default() };
            let asked = KeyRemoval::new(&config, &seen, &salt, &mounted, None).rewrite();
            let rewritten = asked.and_then(|asked| match state {
                "rewritten" => Some((asked, Ok(()))),
                "rewritten on other pods" => Some((Rewrite { pods: ["2".into()].into(), ..asked }, Ok(()))),
                "denied" => Some((asked, Err("denied".into()))),
                _ => None,
            });

            let removal = KeyRemoval::new(&config, &seen, &salt, &mounted, rewritten.as_ref());
            let case = format!("{before}, then {after}, {state}");
            let said = removal.refusal().map(|error| error.to_string()).unwrap_or_default();
            assert!(said.contains(expected) && said.is_empty() == expected.is_empty(), "{case}: {said}");
            let words = if state == "never ready" { "key one" } else { "no record" };
            let suspected = removal.suspicion().map(|error| error.to_string().contains(words));
            assert_eq!(
                suspected,
                ["never ready", "started unseen"].contains(&state).then_some(true),
                "{case}"
            );
            let next = removal.record(said.is_empty().then_some("u")).unwrap_or_default();
            assert_eq!(next.contains("key one"), is_remembered, "{case}");
        }
    }
}
