//! The audit log, network policies and the workers' health.

use std::fs;

use serde_json::{Value, json};
use trefoil_lab::{Lab, Scenario, condition, eventually, free_port, node};

use crate::control_plane::fixture::*;
use crate::keys::fixture::store_secret;

fn policy(rules: &str) -> Value {
    let text = format!("apiVersion: audit.k8s.io/v1\r\nkind: Policy\r\nrules: {rules}\r\n");
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "policy"}, "data": {"audit.yaml": text}})
}

#[test]
fn a_tenants_requests_are_audited_without_secrets_and_its_workers_are_counted() {
    let mut s = Scenario::start();
    s.run_api_servers();
    let spec = json!({"externalAddress": "127.0.0.1", "service": {"apiPort": free_port()}, "audit": {"level": "RequestResponse"}});
    s.launch(&on_kine(&spec));
    assert_eq!(s.expect("WorkersHealthy=True/NoNodes")["status"]["workers"], json!({"ready": 0, "total": 0}));
    let guest = s.hosted("demo");
    store_secret(&guest, "audited");
    let log = s.lab().sandbox().path(&format!("hosted/{}/kmc-demo-0/audit.log", s.namespace()));
    let event = eventually("the audit event", || {
        let text = fs::read_to_string(&log).unwrap();
        let mut events = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events.find(|event| event["objectRef"]["name"] == "audited").ok_or("there is none")
    });
    assert_eq!((&event["level"], event.get("requestObject")), (&json!("Metadata"), None));

    let mut down = node("down", "none");
    down["status"]["conditions"][0]["status"] = "Unknown".into();
    guest.create(&down);
    s.restart();
    let cluster = s.expect("WorkersHealthy=False/NoReadyNodes");
    assert_eq!(condition(&cluster, "Available")["status"], "True");
    let shown = s.plugin("status kmc/demo").ok();
    assert!(shown.contains("0/1 ready") && shown.contains("NoReadyNodes"), "{shown}");
    // No kubelet listens on its port.
    let mut cut_off = node("cut-off", "none");
    cut_off["status"]["daemonEndpoints"] = json!({"kubeletEndpoint": {"Port": free_port()}});
    guest.create(&cut_off);
    s.restart();
    assert_eq!(
        s.expect("WorkersHealthy=False/NodesUnreachable")["status"]["workers"],
        json!({"ready": 1, "total": 2})
    );
    s.assert_settled();
}

#[test]
fn an_invalid_audit_policy_reaches_no_pod_and_holds_up_no_other_edit() {
    let s = Scenario::start();
    s.create(&cluster("demo", &on_kine(&json!({"audit": {"policyConfigMapName": "policy"}}))));
    assert!(message(&s.expect("Stalled=True/AuditPolicyRefused"), "Stalled").contains("no such ConfigMap"));
    assert_eq!(s.find("sts", "kmc-demo"), None);
    let set = |rules| drop(s.apply(&policy(rules)));
    set("[{level: Metadata}]");
    s.wait_rolled_out();
    let (pod, copy) = (s.pod_uid(), s.get("configmap", "kmc-demo-audit-policy")["data"].take());

    set("[{level: Metadata, verb: [get]}]");
    assert!(
        message(&s.expect("Stalled=True/AuditPolicyRefused"), "Stalled").contains("unknown field `verb`")
    );
    s.edit(&json!({"replicas": 2}));
    s.wait("pod", "kmc-demo-1", |_| true);
    assert_eq!(
        (s.pod_uid(), s.get("configmap", "kmc-demo-audit-policy")["data"].take()),
        (pod.clone(), copy)
    );
    set("[{level: Metadata, verbs: [get]}]");
    s.wait("pod", "kmc-demo-0", |now| uid(now) != pod);
    s.edit(&json!({"audit": null}));
    s.wait_gone("configmap", "kmc-demo-audit-policy");
}

#[test]
fn network_policies_follow_the_fleets_default_admit_the_clusters_own_pods_and_restart_nothing() {
    let mut s = Scenario::prepare(&Lab::shared());
    s.flags.push("--control-plane-defaults={networkPolicy: {enabled: true}}".into());
    s.restart();
    s.launch(&json!({"storage": {"etcd": {"defragJob": {"enabled": true}}}}));
    let labels = |kind, name, template: &str| {
        s.wait(kind, name, |_| true).pointer(&format!("{template}/metadata/labels")).unwrap().clone()
    };
    let own = [
        labels("pod", "kmc-demo-0", ""),
        labels("pod", "kmc-demo-etcd-0", ""),
        labels("cronjob", "kmc-demo-defrag", "/spec/jobTemplate/spec/template"),
    ];
    let neighbour = json!({"app": "k0smotron", "cluster": "other", "component": "cluster", "cluster.x-k8s.io/control-plane": "true"});
    let selects = |selector: &Value, labels: &Value| {
        selector["matchLabels"].as_object().unwrap().iter().all(|(key, value)| labels[key] == *value)
    };
    let admits = |policy: &str, port: i32, namespace: &str, labels: &Value| {
        let is_peer = |peer: &Value| {
            let own = &peer["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"];
            own.as_str().unwrap_or("here") == namespace && selects(&peer["podSelector"], labels)
        };
        s.get("networkpolicy", policy)["spec"]["ingress"].as_array().unwrap().iter().any(|rule| {
            rule["ports"].as_array().is_none_or(|ports| ports.iter().any(|it| it["port"] == port))
                && rule["from"].as_array().is_none_or(|peers| peers.iter().any(is_peer))
        })
    };
    let trefoil = json!({"app.kubernetes.io/name": "trefoil"});
    let clients = [
        ("here", &own[0]),
        ("here", &own[1]),
        ("here", &own[2]),
        ("default", &trefoil),
        ("here", &trefoil),
        ("here", &neighbour),
    ];
    for (policy, port, expected) in [
        ("kmc-demo-etcd", 2379, "yyyy--"),
        ("kmc-demo-etcd", 2380, "-y----"),
        ("kmc-demo", 30443, "yyyyyy"),
        ("kmc-demo", 30132, "yyyyyy"),
        ("kmc-demo", 9443, "y--y--"),
        ("kmc-demo", 6222, "y--y--"),
        ("kmc-demo", 8090, "y--y--"),
    ] {
        let admitted = clients
            .map(|(namespace, labels)| if admits(policy, port, namespace, labels) { 'y' } else { '-' });
        assert_eq!(String::from_iter(admitted), expected, "{policy}:{port}");
    }
    assert!(
        ["kmc-demo", "kmc-demo-etcd"]
            .iter()
            .zip(&own)
            .all(|(policy, pod)| selects(&s.get("networkpolicy", policy)["spec"]["podSelector"], pod))
    );

    let pod = s.pod_uid();
    s.edit(&json!({"networkPolicy": {"enabled": false}}));
    s.wait_gone("networkpolicy", "kmc-demo");
    s.wait_gone("networkpolicy", "kmc-demo-etcd");
    assert_eq!(s.pod_uid(), pod);
}
