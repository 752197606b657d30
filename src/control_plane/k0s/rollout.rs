//! Decides when the control-plane pods need a push that their StatefulSet does not give.

use std::sync::Arc;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::pod::{CONTAINER, RENEWED_ANNOTATION, REVISION, REVISION_ANNOTATION, START_INPUTS_ANNOTATION};
use crate::control_plane::child::Child;
use crate::control_plane::diagnose::is_ready;
use crate::control_plane::family::{Workload, container, items};
use crate::control_plane::pki::plan::spread;
use crate::control_plane::pki::x509::{BACKDATING, DAY};
use crate::control_plane::settings::{DataVolume, Settings};
use crate::crd::Object;

/// When the pods were last restarted for the sake of k0s's own certificates: now, if that is due.
pub fn renewed_at(settings: &Settings, live: &Workload, now: Timestamp) -> Option<String> {
    if renewal_time(settings, live).is_some_and(|due| due <= now) {
        return Some(now.to_string());
    }
    live.spec["template"]["metadata"]["annotations"][RENEWED_ANNOTATION].as_str().map(str::to_owned)
}

/// When the pods must next restart, because k0s issues its own certificates only at start.
pub fn renewal_time(settings: &Settings, live: &Workload) -> Option<Timestamp> {
    let annotations = &live.spec["template"]["metadata"]["annotations"];
    let recorded = annotations[RENEWED_ANNOTATION].as_str().and_then(|time| time.parse().ok());
    let created = |object: &Arc<Object>| Some(object.metadata.creation_timestamp.as_ref()?.0);
    // k0smotron's pods keep the certificates that they find on a persistent volume.
    let keeps_leaves =
        annotations[START_INPUTS_ANNOTATION].is_null() && settings.data_volume != DataVolume::EmptyDir;
    let oldest =
        live.pods.iter().chain(live.set.iter().filter(|_| keeps_leaves)).filter_map(created).min()?;
    oldest.max(recorded.unwrap_or(oldest)).checked_add(longest_run(settings)).ok()
}

/// 280 to 330 days of the default year, and the same share of a shorter lifetime. The default is later than
/// the renewal of the etcd client certificate, so that a Cluster on etcd restarts once and not twice.
fn longest_run(settings: &Settings) -> SignedDuration {
    let year = DAY * 365;
    // k0s backdates a certificate at the cost of its end.
    let lifetime = settings.certificate_lifetime().filter(|it| *it < year).map_or(year, |it| it - BACKDATING);
    lifetime.mul_f64((280.0 + 50.0 * spread(&settings.names)) / 365.0)
}

/// Whether a StatefulSet's pods lack fixes that only a rollout brings.
pub fn lacks_fixes(spec: &Value) -> bool {
    let revision = spec["template"]["metadata"]["annotations"][REVISION_ANNOTATION].as_str();
    spec.is_object() && revision.and_then(|revision| revision.parse().ok()).unwrap_or(0) < REVISION
}

/// The `wanted` StatefulSet, held back so that no pod gets its template yet.
pub fn staged(wanted: &Child, live: &Value) -> Child {
    let mut staged = wanted.clone();
    staged.inputs = json!({"staged": wanted.inputs});
    let strategy = json!({"type": "RollingUpdate", "rollingUpdate": {"partition": i32::MAX}});
    json_patch::merge(
        &mut staged.object,
        &json!({"spec": {"replicas": live["replicas"], "updateStrategy": strategy}}),
    );
    staged
}

/// Whether a StatefulSet's spec is as [`staged`] left it.
pub fn is_staged(spec: &Value) -> bool {
    spec["updateStrategy"]["rollingUpdate"]["partition"] == i32::MAX
}

/// Whether a StatefulSet that Trefoil did not write runs another image, or on other ports, than `wanted`.
pub fn differs_plainly(live: &Value, wanted: &Value) -> bool {
    let [present, next] =
        [live, wanted].map(|spec| &container(&spec["template"]["spec"], CONTAINER)["image"]);
    present != next || moves_ports(live, wanted)
}

/// Whether the pods of one StatefulSet's spec listen on a port that those of the `wanted` one do not.
pub fn moves_ports(live: &Value, wanted: &Value) -> bool {
    let [live, wanted] = [live, wanted].map(|spec| container(&spec["template"]["spec"], CONTAINER));
    let is_wanted =
        |port: &Value| items(&wanted["ports"]).any(|it| it["containerPort"] == port["containerPort"]);
    !items(&live["ports"]).all(is_wanted)
}

/// A pod that never became ready on a template which has since been corrected.
///
/// A StatefulSet waits for such a pod for ever. Only one is replaced at a time, and none while a pod of the
/// present template is unready, so that a bad template cannot spread.
pub fn stuck_pod(live: &Workload) -> Option<&Arc<Object>> {
    let (set, strategy) = (live.set.as_ref()?, &live.spec["updateStrategy"]);
    let status = set.field("status");
    let is_rolling = strategy["type"] == "RollingUpdate"
        && strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0) == 0;
    let revision =
        status["updateRevision"].as_str().filter(|_| status["observedGeneration"] == set.generation())?;
    let is_outdated =
        |pod: &Object| pod.label("controller-revision-hash") != Some(revision) && !pod.is_deleting();
    let mut unready = live.pods.iter().filter(|pod| !is_ready(pod));
    (is_rolling && unready.clone().all(|pod| is_outdated(pod))).then(|| unready.next())?
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::control_plane::settings::fixture;
    use crate::control_plane::testing::object;

    #[test]
    fn pods_restart_once_before_their_certificates_lapse() {
        let (settings, born) = (fixture(json!({})), Timestamp::from_second(1_800_000_000).unwrap());
        let renewed = |recorded: Option<String>, age: i32| {
            let pod = object(&json!({"metadata": {"creationTimestamp": born.to_string()}}));
            let spec = json!({"template": {"metadata": {"annotations": {RENEWED_ANNOTATION: recorded}}}});
            renewed_at(
                &settings,
                &Workload { spec, pods: vec![pod], ..Workload::default() },
                born + DAY * age,
            )
        };
        assert_eq!(renewed(None, 279), None);
        let first = renewed(None, 330);
        assert_eq!(first, Some((born + DAY * 330).to_string()));
        assert_eq!(renewed(first.clone(), 331), first);
    }

    #[test]
    fn no_pod_outlives_its_certificates_whatever_their_lifetime() {
        for hours in [1, 2, 24, 720, 6719, 6721, 7900, 8760, 87_600] {
            let ca = json!({"certificatesExpireAfter": format!("{hours}h")});
            let mut settings = fixture(json!({"k0sConfig": {"spec": {"api": {"ca": ca}}}}));
            for name in 0..50 {
                settings.names.cluster = name.to_string();
                let (run, valid) = (longest_run(&settings), SignedDuration::from_hours(hours) - BACKDATING);
                assert!(
                    run < valid.mul_f64(0.91) && run > valid.min(DAY * 365).mul_f64(0.76),
                    "{hours}h: {run}"
                );
            }
        }
    }

    #[test]
    fn only_an_unready_pod_of_an_older_template_is_stuck() {
        let stuck = |strategy: &str, pods: &[(&str, &str)]| {
            let pod = |(name, (revision, ready)): (usize, &(&str, &str))| {
                let metadata =
                    json!({"name": name.to_string(), "labels": {"controller-revision-hash": revision}});
                object(
                    &json!({"metadata": metadata, "status": {"conditions": [{"type": "Ready", "status": ready}]}}),
                )
            };
            let live = Workload {
                set: Some(object(&json!({"status": {"observedGeneration": 0, "updateRevision": "new"}}))),
                spec: json!({"updateStrategy": {"type": strategy}}),
                pods: pods.iter().enumerate().map(pod).collect(),
                claims: Vec::new(),
            };
            stuck_pod(&live).map(|pod| pod.name().to_owned())
        };
        assert_eq!(stuck("RollingUpdate", &[("new", "True"), ("bad", "False")]).as_deref(), Some("1"));
        assert_eq!(stuck("RollingUpdate", &[("old", "False"), ("new", "False")]), None);
        assert_eq!(stuck("RollingUpdate", &[("old", "True")]), None);
        assert_eq!(stuck("OnDelete", &[("bad", "False")]), None);
    }
}
