//! A fleet of healthy Clusters on etcd, each with a backup schedule.
//!
//! No pod runs. The benchmark stands in for the StatefulSet and Job controllers, the kubelets and etcd's members.

use std::time::{Duration, Instant};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use trefoil_lab::{Kube, Lab, eventually_within};

use crate::{
    clusters::{self, name},
    fleet,
    gauges::{Changes, PATIENCE, Usage, at_rest, heading, in_parallel, median, report},
    members::{ADDRESS, Members},
};

const NAMESPACES: usize = 20;
const JOBS: usize = 60;

pub fn healthy(lab: &Lab) {
    let namespaces: Vec<_> =
        (0..NAMESPACES).map(|number| fleet::namespace(lab, &format!("fleet-{number}"))).collect();
    let (members, elsewhere, mut existing) = (Members::start(), fleet::namespace(lab, "elsewhere"), 0);
    let (mut operator, home) = (lab.operator(|_| ()), |number: usize| &namespaces[number % NAMESPACES]);
    let await_healthy = |operator: &trefoil_lab::Operator, count: usize| {
        eventually_within(PATIENCE, "every Cluster to answer", || {
            std::thread::sleep(Duration::from_secs(2));
            let probed = operator
                .fetch("/metrics")
                .unwrap()
                .matches("trefoil_cluster_probe_duration_seconds{")
                .count();
            (probed == count).then_some(()).ok_or(operator.log_tail())
        });
        operator.await_rest(0);
    };
    for count in [200, 2_000] {
        heading(&format!("{count} healthy Clusters on etcd, with a backup schedule"));
        in_parallel(count - existing, |number| create(lab, home(existing + number), existing + number));
        in_parallel(count - existing, |number| start(home(existing + number), existing + number, &members));
        existing = count;
        await_healthy(&operator, count);
        let settled = |kube: &Kube| kube.list("kmc", "").iter().filter(|cluster| is_settled(cluster)).count();
        assert_eq!(
            namespaces.iter().map(settled).sum::<usize>(),
            count,
            "{}",
            home(0).get("kmc", &name(0))["status"]
        );
        at_rest(&operator, clusters::SETTLING);
        report("peak resident memory", operator.peak_memory());
        if count == 200 {
            request_backups(&(0..JOBS).map(|number| (home(number), number)).collect::<Vec<_>>(), || {
                report(&format!("with {JOBS} backup Jobs running:"), "");
                at_rest(&operator, Duration::from_secs(5));
            });
        }
    }
    elsewhere.create(&clusters::on_kine(0, 6443));
    elsewhere.wait("sts", "kmc-tenant-0", |_| true);
    drop(operator);
    let started = Instant::now();
    operator = lab.operator(|_| ());
    eventually_within(PATIENCE, "the first reconcile", || {
        (operator.metric(&["trefoil_reconciles_total"]) > 0).then_some(()).ok_or("")
    });
    let edit = |replicas: usize| {
        let (sets, started) = (Changes::watch(&elsewhere, "statefulsets"), Instant::now());
        elsewhere.patch("kmc", &name(0), &json!({"spec": {"replicas": replicas}}));
        let took = sets.after(1) - started;
        std::thread::sleep(Duration::from_millis(500));
        took
    };
    report("another namespace's edit while all are reconciled, median", median((2..12).map(edit).collect()));
    await_healthy(&operator, existing);
    report(
        "a restart, until all are probed",
        format!("{:.1?}, with {:.1?} of CPU", started.elapsed(), operator.cpu()),
    );
    report("peak resident memory after the restart", operator.peak_memory());
}

fn is_settled(cluster: &Value) -> bool {
    ["Reconciling", "Stalled"].iter().all(|name| trefoil_lab::condition(cluster, name).is_null())
}

fn create(lab: &Lab, kube: &Kube, number: usize) {
    clusters::lend_authorities(lab, kube, number);
    let mut cluster = clusters::on_kine(number, clusters::port_of(lab));
    let store = json!({"persistentVolumeClaim": {"claimName": "vault"}});
    cluster["spec"]["storage"] = json!({"type": "etcd"});
    cluster["spec"]["backup"] = json!({"store": store, "unencrypted": true, "schedule": "@every 24h"});
    kube.create(&cluster);
}

fn start(kube: &Kube, number: usize, members: &Members) {
    let (own, etcd) = (format!("kmc-{}", name(number)), format!("kmc-{}-etcd", name(number)));
    let set = kube.wait("sts", &etcd, |_| true);
    let data = kube.get("secret", &format!("{}-etcd-server", name(number)))["data"].take();
    let [certificate, key] =
        ["tls.crt", "tls.key"].map(|key| BASE64_STANDARD.decode(data[key].as_str().unwrap()).unwrap());
    members.add(&etcd, &certificate, &key);
    run_set(kube, &set);
    run_set(kube, &kube.wait("sts", &own, |_| true));
    end_job(kube, &run_job(kube, number), &json!({"Ok": {}}));
}

fn run_set(kube: &Kube, set: &Value) {
    let (name, mut pod) = (set["metadata"]["name"].as_str().unwrap(), set["spec"]["template"].clone());
    for template in set["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten() {
        let (volume, mut claim) = (&template["metadata"]["name"], template.clone());
        let own = format!("{}-{name}-0", volume.as_str().unwrap());
        let metadata = json!({"name": own, "labels": set["spec"]["selector"]["matchLabels"]});
        json_patch::merge(
            &mut claim,
            &json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": {"volumeName": own}}),
        );
        kube.create(&claim);
        let status = json!({"phase": "Bound", "capacity": claim["spec"]["resources"]["requests"]});
        kube.patch("pvc", &format!("{own}/status"), &json!({"status": status}));
        let mounted = json!({"name": volume, "persistentVolumeClaim": {"claimName": own}});
        pod["spec"]["volumes"].as_array_mut().unwrap().push(mounted);
    }
    pod["metadata"]["labels"]["controller-revision-hash"] = "1".into();
    run_pod(kube, set, &format!("{name}-0"), pod);
    let status = json!({
        "observedGeneration": set["metadata"]["generation"], "currentRevision": "1", "updateRevision": "1",
        "replicas": 1, "readyReplicas": 1, "updatedReplicas": 1, "availableReplicas": 1,
    });
    kube.patch("sts", &format!("{name}/status"), &json!({"status": status}));
}

fn run_pod(kube: &Kube, owner: &Value, name: &str, mut pod: Value) -> Value {
    let (metadata, time) = (&owner["metadata"], &owner["metadata"]["creationTimestamp"]);
    let owner = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"], "controller": true});
    let own = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "ownerReferences": [owner]}, "spec": {"nodeName": "node"}});
    json_patch::merge(&mut pod, &own);
    let pod = kube.create(&pod);
    let conditions = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"]
        .map(|name| json!({"type": name, "status": "True", "lastTransitionTime": time}));
    let containers = statuses(&pod, &json!({"running": {"startedAt": time}}));
    let status = json!({"phase": "Running", "podIP": ADDRESS, "conditions": conditions, "containerStatuses": containers});
    kube.patch("pods", &format!("{name}/status"), &json!({"status": status}))
}

fn statuses(pod: &Value, state: &Value) -> Value {
    let status = |container: &Value| {
        let id = format!("containerd://{}", pod["metadata"]["uid"].as_str().unwrap().repeat(2));
        json!({"name": container["name"], "image": container["image"], "imageID": container["image"], "containerID": id, "ready": true, "restartCount": 0, "state": state})
    };
    pod["spec"]["containers"].as_array().unwrap().iter().map(status).collect()
}

fn run_job(kube: &Kube, number: usize) -> Value {
    let name = format!("kmc-{}-backup", name(number));
    let job = kube.wait("job", &name, |_| true);
    run_pod(kube, &job, &format!("{name}-abcde"), job["spec"]["template"].clone())
}

fn end_job(kube: &Kube, pod: &Value, report: &Value) {
    let name = pod["metadata"]["name"].as_str().unwrap();
    let ended = json!({"terminated": {"exitCode": 0, "message": report.to_string()}});
    kube.patch(
        "pods",
        &format!("{name}/status"),
        &json!({"status": {"containerStatuses": statuses(pod, &ended)}}),
    );
    kube.wait_gone("job", name.rsplit_once('-').unwrap().0);
    kube.delete_with("pods", name, &json!({"gracePeriodSeconds": 0}));
}

fn request_backups(clusters: &[(&Kube, usize)], meanwhile: impl FnOnce()) {
    let request = |(kube, number): &(&Kube, usize)| {
        kube.patch(
            "kmc",
            &name(*number),
            &json!({"metadata": {"annotations": {"trefoil.dev/backup-requested": "now"}}}),
        );
        run_job(kube, *number)
    };
    let pods: Vec<_> = clusters.iter().map(request).collect();
    meanwhile();
    for ((kube, _), pod) in clusters.iter().zip(&pods) {
        end_job(
            kube,
            pod,
            &json!({"Ok": {"name": "20270101T000000Z-00000000", "time": pod["metadata"]["creationTimestamp"], "sizeBytes": 1}}),
        );
    }
}
