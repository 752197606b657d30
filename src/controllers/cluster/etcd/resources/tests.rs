use super::*;
use crate::controllers::cluster::config::fixture;

fn build(etcd: &Value, child: impl FnOnce(&Builder) -> Child) -> Child {
    let config = fixture(json!({"storage": {"etcd": etcd}}));
    child(&Builder {
        config: &config,
        etcd: config.etcd().unwrap(),
        selector: &Component::Etcd.selector(&config.names),
        certificates: "digest",
        claim_bytes: 1 << 30,
        quota: 1000,
    })
}

#[test]
fn a_change_of_size_leaves_the_pod_template_alone() {
    let [one, five] = [1, 5].map(|size| build(&json!({"members": size}), |etcd| etcd.stateful_set(size)));
    assert_eq!(one.object["spec"]["template"], five.object["spec"]["template"]);
    assert_eq!(one.inputs, five.inputs);
}

#[test]
fn user_arguments_reach_etcd_as_written_and_never_the_script() {
    let odd = "--log-outputs='a' \"b\" $(POD_NAME) &\n`c`";
    let set = build(&json!({"args": [odd]}), |etcd| etcd.stateful_set(1));
    let container = &set.object["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["command"][2], super::pod::start_script());
    assert_eq!(container["args"].as_array().unwrap().last().unwrap(), &odd.replace("$(", "$$("));
}

#[test]
fn the_script_holds_nothing_that_the_kubelet_would_expand() {
    let script = include_str!("start.sh");
    assert!(!script.contains("$$"));
    for (_, rest) in script.match_indices("$(").map(|(at, _)| script.split_at(at + 2)) {
        assert!(rest.split(')').next().unwrap().contains(' '), "{rest}");
    }
}

#[test]
fn the_service_does_not_select_the_defragmenting_job() {
    let etcd = json!({"defragJob": {"enabled": true}});
    let job = build(&etcd, |builder| builder.defrag_job(builder.etcd.defrag.as_ref().unwrap(), 1));
    let labels = &job.object["spec"]["jobTemplate"]["spec"]["template"]["metadata"]["labels"];
    let service = build(&etcd, |builder| builder.children(None, false, None).remove(0));
    let selector = service.object["spec"]["selector"].as_object().unwrap();
    assert!(selector.iter().any(|(key, value)| labels[key] != *value));
}

#[test]
fn the_defragmenting_job_is_told_the_quota_that_etcd_obeys() {
    for (args, set, expected) in [
        (json!([]), None, 1000),
        (json!([]), Some(2000), 2000),
        (json!([]), Some(0), DEFAULT_QUOTA),
        (json!(["--quota-backend-bytes 3000"]), Some(0), 3000),
        (json!(["--quota-backend-bytes=0"]), None, DEFAULT_QUOTA),
    ] {
        let etcd = json!({"args": args, "defragJob": {"enabled": true}});
        let job = build(&etcd, |builder| builder.children(None, false, set).pop().unwrap());
        let flag = format!("\"--etcd-storage-quota-bytes={expected}\"");
        assert!(job.object.to_string().contains(&flag), "{args} {set:?}");
    }
}

#[test]
fn only_an_image_without_a_shell_borrows_one() {
    for (image, borrows) in [
        ("quay.io/coreos/etcd:v3.5.33", true),
        ("mirror:5000/etcd-development/etcd:v3.6.14@sha256:a", true),
        ("registry.k8s.io/etcd:3.5.26-0", true),
        ("quay.io/coreos/etcd:v3.5.6", false),
        ("quay.io/k0sproject/etcd:v3.5.13", false),
        ("own/etcd:v3.5.33", false),
    ] {
        let etcd = json!({"image": image, "resources": {"limits": {"memory": "1Gi"}}});
        let set = build(&etcd, |builder| builder.stateful_set(1));
        let pod = &set.object["spec"]["template"]["spec"];
        let found = [
            pod["initContainers"][0]["resources"] == etcd["resources"],
            pod["containers"][0]["volumeMounts"][2]["mountPath"] == "/bin",
            pod["securityContext"]["runAsUser"] == ETCD_ID,
        ];
        assert_eq!(found, [borrows; 3], "{image}");
    }
}
