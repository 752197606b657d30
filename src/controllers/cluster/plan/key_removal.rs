//! Lets a key of the encryption at rest leave the running pods only once nothing stored needs it.
//!
//! The proof is a write that changes nothing to each object: an API server then stores it anew unless it is under the
//! key that writes. Resource versions would prove less, since one that is under that key already keeps its version.

use std::collections::BTreeSet;

use k8s_openapi::jiff::SignedDuration;
use serde_json::json;

use crate::backup::at_rest::key_ring::KeyRing;
use crate::backup::at_rest::key_use::{KeyUse, Removal};
use crate::backup::task::Encryption;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::children::ChildKind;
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::observe::rewrite::Rewrite;
use crate::controllers::cluster::resources::certificates::digest_of;
use crate::controllers::cluster::resources::k0s::CONTAINER;
use crate::crd::cluster::CertificateType;
use crate::crd::keys::{KEYS_IN_USE_ANNOTATION, START_INPUTS_ANNOTATION};
use crate::k8s::typed::Pod;
use crate::k8s::wording::listed;

/// A kubelet may first report that a pod is unready a moment after its container has started.
const STATUS_LAG: SignedDuration = SignedDuration::from_secs(10);

/// Why no pod may restart. Without a pod that has served there is no key to keep, and any edit may be the cure.
pub fn refusal(config: &Config, seen: &Observed) -> Option<Error> {
    text(config, seen).filter(|_| seen.control_plane.pods.iter().any(has_served))?;
    let refuse = |cause: &str| {
        let (namespace, name) = (&config.names.namespace, config.names.config());
        Some(Error::KeyInUse(format!(
            "{cause}. Trefoil restarts no pod meanwhile. To give up whatever needs a missing key, run \
             `kubectl annotate -n {namespace} configmap {name} {KEYS_IN_USE_ANNOTATION}-`"
        )))
    };
    if key_use(config, seen).is_none() {
        return refuse("the record of the keys with which stored objects are encrypted cannot be read");
    }
    if keys(config, seen).is_none() {
        return refuse(
            "the EncryptionConfiguration is missing, or is not one that Trefoil can read, so it may lack keys that \
             stored objects need: undo the change before a pod restarts by itself",
        );
    }
    let removal = removal(config, seen)?;
    let [keys, resources] = [&removal.names, &removal.resources].map(|all| listed(all.iter().cloned()));
    let lack = format!("the EncryptionConfiguration lacks {keys}, which stored {resources} may need");
    let advice = "Put it back before a pod restarts by itself";
    match outcome(config, seen) {
        _ if removal.is_written => refuse(&format!(
            "{lack}, and with which pods still write. {advice}, list it after another key, and take it out once \
             every pod has restarted"
        )),
        None => Some(Error::RewritingObjects { keys, resources }),
        Some(Ok(())) => None,
        Some(Err(cause)) => refuse(&format!(
            "{lack}, and Trefoil cannot rewrite them: {}. {advice}, or mend that cause, and Trefoil tries again",
            cause.trim_end_matches('.')
        )),
    }
}

/// Why pods that started without a key, as after a stop, may be unable to get ready.
pub fn suspicion(config: &Config, seen: &Observed) -> Option<Error> {
    let pods = &seen.control_plane.pods;
    if pods.is_empty() || pods.iter().any(has_served) {
        return None;
    }
    let removal = removal(config, seen)?;
    let [keys, resources] = [removal.names, removal.resources].map(listed);
    Some(Error::KeyMayBeMissing { keys, resources })
}

/// The rewrite that would free the keys which the configuration lacks.
pub fn rewrite(config: &Config, seen: &Observed) -> Option<Rewrite> {
    let pods = &seen.control_plane.pods;
    let removal = removal(config, seen).filter(|it| !it.is_written && pods.iter().any(has_served))?;
    let pods: BTreeSet<_> = pods.iter().map(|pod| pod.uid().to_owned()).collect();
    Some(Rewrite { resources: removal.resources, keys: removal.digests, pods })
}

/// For the config ConfigMap. `template` is the digest of the pod template, if that follows the present files.
pub fn record(config: &Config, seen: &Observed, template: Option<&str>) -> Option<String> {
    let (Some(keys), Some(template)) = (keys(config, seen), template) else {
        return text(config, seen).map(str::to_owned);
    };
    let record = match key_use(config, seen).filter(|earlier| earlier.is_comparable(&keys)) {
        Some(earlier) => earlier.after(&keys, template, outcome(config, seen) == Some(&Ok(()))),
        None => KeyUse::new(&keys, template),
    };
    let is_needed = !keys.is_plain() || record.removal(&keys).is_some();
    is_needed.then(|| json!(record).to_string())
}

fn text<'a>(config: &Config, seen: &'a Observed) -> Option<&'a str> {
    seen.child(ChildKind::ConfigMap, &config.names.config())?.annotation(KEYS_IN_USE_ANNOTATION)
}

fn key_use(config: &Config, seen: &Observed) -> Option<KeyUse> {
    let record: KeyUse = serde_json::from_str(text(config, seen)?).ok()?;
    Some(record.with_pods(seen.control_plane.pods.iter().map(|pod| pod.annotation(START_INPUTS_ANNOTATION))))
}

/// What a pod would start with now, if that is known, and small enough for an annotation.
fn keys(config: &Config, seen: &Observed) -> Option<KeyRing> {
    if config.encryption() == Encryption::Off {
        return Some(KeyRing::plain(&digest_of(&seen.pairs, [CertificateType::Sa])));
    }
    seen.mounted.keys.clone().filter(|keys| json!(keys).to_string().len() <= KeyRing::MOST_BYTES)
}

fn removal(config: &Config, seen: &Observed) -> Option<Removal> {
    let (record, keys) = (key_use(config, seen)?, keys(config, seen)?);
    record.removal(&keys).filter(|_| record.is_comparable(&keys))
}

fn outcome<'a>(config: &Config, seen: &'a Observed) -> Option<&'a Result<(), String>> {
    let (done, outcome) = seen.rewritten.as_ref()?;
    (rewrite(config, seen)? == *done).then_some(outcome)
}

/// Whether its present k0s has been ready. One that is unready for want of its database still has its keys.
fn has_served(pod: &Pod) -> bool {
    let was_ready = || {
        let ready = pod.status.conditions.as_ref()?.iter().find(|it| it.type_ == "Ready")?;
        let k0s = pod.status.container_statuses.as_ref()?.iter().find(|it| it.name == CONTAINER)?;
        let started = k0s.state.as_ref()?.running.as_ref()?.started_at.as_ref()?;
        Some(ready.last_transition_time.as_ref()?.0 > started.0 + STATUS_LAG)
    };
    pod.is_ready() || !pod.is_deleting() && was_ready() == Some(true)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::Value;

    use super::*;
    use crate::backup::at_rest::key_ring::ring;
    use crate::controllers::cluster::config::children::{ChildId, Component};
    use crate::controllers::cluster::config::fixture;
    use crate::k8s::Object;
    use crate::k8s::fixtures::object;

    /// It started at noon, and its readiness last changed at this time.
    fn pod(ready: &str, since: &str) -> Arc<Object> {
        let condition =
            json!({"type": "Ready", "status": ready, "lastTransitionTime": format!("2027-01-01T{since}Z")});
        let k0s = json!({"name": CONTAINER, "state": {"running": {"startedAt": "2027-01-01T12:00:00Z"}}});
        object(
            &json!({"metadata": {"uid": "1"}, "status": {"conditions": [condition], "containerStatuses": [k0s]}}),
        )
    }

    #[test]
    fn a_pod_that_has_served_keeps_its_keys_until_the_objects_are_rewritten() {
        let salt = digest_of(&Observed::default().pairs, [CertificateType::Sa]);
        let read = |keys: &str| ring("secrets", keys, &salt).ok();
        for (before, after, state, expected, is_remembered) in [
            ("two=b one=a", "one=a two=b", "ready", "", true),
            ("two=b one=a", "two=b", "ready", "keep the aescbc key one until", true),
            ("two=b one=a", "two=b", "fell unready", "keep the aescbc key one until", true),
            ("two=b one=a", "two=b", "rewritten on other pods", "keep the aescbc key one until", true),
            ("two=b one=a", "two=b", "denied", "cannot rewrite them: denied", true),
            ("two=b one=a", "two=b", "rewritten", "", false),
            ("two=b one=a", "two=b", "never ready", "", true),
            ("one=a two=b", "two=b", "ready", "pods still write", true),
            ("one=a", "off", "ready", "pods still write", true),
            ("identity one=a", "off", "ready", "keep the aescbc key one until", true),
            ("identity one=a", "off", "rewritten", "", false),
            ("one=a", "", "ready", "is missing", true),
            ("one=a", "one=a", "garbled", "cannot be read", false),
        ] {
            let api = json!({"extraArgs": {"encryption-provider-config": "/keys/config"}});
            let spec =
                json!({"k0sConfig": {"spec": {"api": if after == "off" { Value::Null } else { api }}}});
            let (config, mut seen) = (fixture(spec), Observed::default());
            let text = json!(KeyUse::new(&read(before).unwrap(), "t")).to_string();
            let annotations = json!({KEYS_IN_USE_ANNOTATION: if state == "garbled" { "{}" } else { &text }});
            let id = ChildId {
                kind: ChildKind::ConfigMap,
                component: Component::Config,
                name: config.names.config(),
            };
            seen.children.push((id, object(&json!({"metadata": {"annotations": annotations}}))));
            seen.mounted.keys = read(after);
            let pod = match state {
                "fell unready" => pod("False", "13:00:00"),
                "never ready" => pod("False", "12:00:01"),
                _ => pod("True", "12:01:00"),
            };
            seen.control_plane.pods.push(pod.into());
            seen.rewritten = rewrite(&config, &seen).and_then(|asked| match state {
                "rewritten" => Some((asked, Ok(()))),
                "rewritten on other pods" => Some((Rewrite { pods: ["2".into()].into(), ..asked }, Ok(()))),
                "denied" => Some((asked, Err("denied".into()))),
                _ => None,
            });

            let case = format!("{before}, then {after}, {state}");
            let said = refusal(&config, &seen).map(|error| error.to_string()).unwrap_or_default();
            assert!(said.contains(expected) && said.is_empty() == expected.is_empty(), "{case}: {said}");
            let suspected = suspicion(&config, &seen).map(|error| error.to_string().contains("key one"));
            assert_eq!(suspected, (state == "never ready").then_some(true), "{case}");
            let next = record(&config, &seen, said.is_empty().then_some("u")).unwrap_or_default();
            assert_eq!(next.contains("key one"), is_remembered, "{case}");
        }
    }
}
