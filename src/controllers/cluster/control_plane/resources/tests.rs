use serde_json::{Value, json};

use super::script_tests::Pod;
use super::*;
use crate::controllers::cluster::config::fixture;
use crate::controllers::cluster::config::k0s_config::DATA_SOURCE_KEY;
use crate::k8s::hash::digest;

/// Text that ends a quoted string, runs a command or starts a line wherever it is not escaped.
const AWKWARD: &str = "a'b\"c $(echo x) `echo y` $HOME & d\\e; f\n\tg: #é";

pub fn runtime() -> RuntimeInputs {
    RuntimeInputs {
        address: "api.example.test".into(),
        service_ips: vec!["10.96.0.7".into()],
        secrets: "digest".into(),
        ..RuntimeInputs::default()
    }
}

fn children(spec: Value) -> Vec<Child> {
    let config = fixture(spec);
    let selector = Component::ControlPlane.selector(&config.names);
    let mut children = vec![service(&config, &selector)];
    children.extend(workload(&config, &selector, &runtime()));
    children
}

fn find(children: &[Child], kind: ChildKind, component: Component) -> &Child {
    children.iter().find(|child| child.kind == kind && child.component == component).unwrap()
}

fn stateful_set_of(spec: Value) -> Child {
    find(&children(spec), ChildKind::StatefulSet, Component::ControlPlane).clone()
}

/// The arguments that k0s gets, and the configuration that it reads.
fn boot(spec: Value, data_source: &str) -> (Vec<String>, Value) {
    let children = children(spec);
    let text = |component, key: &str| {
        find(&children, ChildKind::ConfigMap, component).object["data"][key].as_str().unwrap()
    };
    let mut pod = Pod::new();
    let environment = [(CONFIG_KEY, text(Component::Config, CONFIG_KEY)), (DATA_SOURCE_KEY, data_source)];
    let printed = pod.run(text(Component::Entrypoint, ENTRYPOINT_FILE), &environment);
    let config = std::fs::read_to_string(pod.path("etc/k0s/k0s.yaml")).unwrap();
    (printed.split_terminator('\0').map(str::to_owned).collect(), serde_saphyr::from_str(&config).unwrap())
}

#[test]
fn a_cluster_with_volumes_renders_as_reviewed() {
    let children = children(json!({
        "replicas": 3,
        "service": {"type": "NodePort"},
        "serviceAccount": "tenant",
        "resources": {"requests": {"cpu": "100m"}},
        "manifests": [{"name": "addons", "secret": {"secretName": "addons"}}],
        "mounts": [{"path": "/etc/audit", "configMap": {"name": "audit"}}],
        "persistence": {"type": "pvc", "persistentVolumeClaim": {"spec": {"resources": {"requests": {"storage": "1Gi"}}}}},
    }));
    let objects: Vec<_> = children.iter().map(|child| &child.object).collect();
    insta::assert_snapshot!(serde_saphyr::to_string(&objects).unwrap());
}

#[test]
fn the_inputs_of_a_default_cluster_hash_as_in_every_release() {
    assert_eq!(digest([stateful_set_of(json!({})).inputs.to_string()]), "629752c7a057ac841114");
}

#[test]
fn flags_reach_k0s_exactly_as_written() {
    let flag = format!("--labels={AWKWARD}");
    let (arguments, _) = boot(json!({"controlPlaneFlags": [flag]}), "");
    assert_eq!(arguments, ["controller", &flag, "--config=/etc/k0s/k0s.yaml", "--enable-dynamic-config"]);
}

#[test]
fn flags_reach_k0s_as_the_words_that_it_expects() {
    for (entries, words) in [
        (json!(["--disable-components metrics-server"]), json!(["--disable-components", "metrics-server"])),
        (json!([" --debug ", "", "--labels 'a=b c'"]), json!(["--debug", "--labels", "a=b c"])),
        (json!(["--logging=etcd=1 --debug"]), json!(["--logging=etcd=1", "--debug"])),
        (json!(["--kubelet-extra-args=--a=1 --b"]), json!(["--kubelet-extra-args=--a=1 --b"])),
        (json!(["--kubelet-extra-args", "--a --b"]), json!(["--kubelet-extra-args", "--a --b"])),
    ] {
        let (arguments, _) = boot(json!({"controlPlaneFlags": entries}), "");
        assert_eq!(json!(arguments[1..arguments.len() - 2]), words);
    }
    let (arguments, _) = boot(json!({"controlPlaneFlags": ["-c /mine"]}), "");
    assert_eq!(arguments, ["controller", "-c", "/mine", "--enable-dynamic-config"]);
}

#[test]
fn sqlite_keeps_kines_arguments_and_its_default_file() {
    let storage = |kine: Value| {
        let spec = json!({"storage": {"type": "kine"}, "k0sConfig": {"spec": {"storage": {"kine": kine}}}});
        boot(spec, "").1["spec"]["storage"].take()
    };
    assert_eq!(
        storage(json!({"dataSource": "mysql://db", "extraArgs": {"a": "b"}, "rawArgs": ["--c"]})),
        json!({"type": "kine", "kine": {"extraArgs": {"a": "b"}, "rawArgs": ["--c"]}})
    );
    assert_eq!(storage(json!({"dataSource": "mysql://db"})), json!({"type": "kine"}));

    let config = json!({"spec": {"storage": {"kine": {"extraArgs": {"a": "b"}}}}});
    let older = json!({"version": "v1.34.10", "storage": {"type": "kine"}, "k0sConfig": config});
    assert!(fixture(older.clone()).ignored[0].ends_with("it needs k0s 1.35.1 or later"));
    assert_eq!(boot(older, "").1["spec"]["storage"], json!({"type": "kine"}));
}

#[test]
fn an_own_config_or_entrypoint_that_drops_the_etcd_guard_is_reported() {
    let replace = |component, key: &str| {
        let patch = json!({"type": "merge", "content": json!({"data": {key: "mine"}}).to_string()});
        json!({"patches": [{"target": {"kind": "ConfigMap", "component": component}, "patch": patch}]})
    };
    for (spec, is_reported) in [
        (json!({}), false),
        (replace("cluster-config", "other"), false),
        (json!({"version": "v1.36.0", "controlPlaneFlags": ["--config=/mine"]}), false),
        (json!({"controlPlaneFlags": ["--config=/mine"]}), true),
        (replace("cluster-config", CONFIG_KEY), true),
        (replace("entrypoint", ENTRYPOINT_FILE), true),
    ] {
        let config = fixture(spec.clone());
        let children = workload(&config, &StringMap::new(), &RuntimeInputs::stand_in(&config));
        let patch = |child| Child::patched(child, &config).unwrap();
        let patched: Vec<_> = children.into_iter().map(patch).collect();
        assert_eq!(unguarded_etcd(&config, &patched).is_some(), is_reported, "{spec}");
    }
}

#[test]
fn a_quoted_list_of_components_disables_them() {
    let config = fixture(json!({"controlPlaneFlags": [r#"--disable-components="metrics-server""#]}));
    assert!(stacks::add_ons(&config).iter().all(|stack| stack.name != "metricserver"));
}

#[test]
fn hosted_pods_are_never_sent_to_a_name_that_only_this_cluster_knows() {
    for (address, ips, expected) in [
        ("kmc-demo.tenant.svc", &["10.96.0.7"][..], "10.96.0.7"),
        ("kmc-demo.tenant.svc.cluster.local", &["fd00::7", "10.96.0.7"], "10.96.0.7"),
        ("kmc-demo", &["fd00::7"], "fd00::7"),
        ("api.example.test", &["10.96.0.7"], "api.example.test"),
    ] {
        let service_ips = ips.iter().map(|ip| (*ip).to_owned()).collect();
        let runtime = RuntimeInputs { address: address.into(), service_ips, ..runtime() };
        let document = config::document(&fixture(json!({"service": {"type": "ClusterIP"}})), &runtime);
        assert_eq!(document["spec"]["api"]["externalAddress"], expected);
    }
}

#[test]
fn the_users_config_and_dynamic_config_flags_are_not_repeated() {
    let spec = json!({"controlPlaneFlags": ["--config=/mine", "--enable-dynamic-config=false"]});
    assert_eq!(boot(spec.clone(), "").0, ["controller", "--config=/mine", "--enable-dynamic-config=false"]);
    assert_eq!(hosted_config(&fixture(spec), &runtime()), None);
}

#[test]
fn a_data_source_reaches_k0s_exactly_as_written() {
    let url = format!("postgres://user:{AWKWARD}@db/k0s?a=1&b=2");
    for (spec, in_secret) in [
        (json!({"kineDataSourceURL": url}), String::new()),
        (json!({"kineDataSourceSecretName": "db"}), url.clone()),
        (json!({"kineDataSourceSecretName": "db"}), format!("{url}\n")),
    ] {
        let (_, config) = boot(spec, &in_secret);
        assert_eq!(config["spec"]["storage"], json!({"type": "kine", "kine": {"dataSource": url}}));
    }
}

#[test]
fn the_users_config_survives_under_trefoils_values() {
    let text = format!("{AWKWARD}\u{85}\u{2028}\u{7f}");
    let api = json!({"port": 1, "address": "10.0.0.1", "sans": ["", "z.test"], "extraArgs": {"note": text}});
    let (_, config) = boot(json!({"k0sConfig": {"spec": {"api": api}}}), "");
    let sans = [
        "10.96.0.7",
        "api.example.test",
        "kmc-demo",
        "kmc-demo.tenant",
        "kmc-demo.tenant.svc",
        "kmc-demo.tenant.svc.cluster.local",
        "z.test",
    ];
    assert_eq!(
        config["spec"]["api"],
        json!({"port": 30443, "externalAddress": "api.example.test", "sans": sans, "extraArgs": {"note": text}})
    );
}

#[test]
fn node_local_load_balancing_gets_no_external_address() {
    let network = json!({"nodeLocalLoadBalancing": {"enabled": true}});
    let (_, config) =
        boot(json!({"k0sConfig": {"spec": {"network": network, "api": {"externalAddress": "a"}}}}), "");
    assert_eq!(config["spec"]["api"].get("externalAddress"), None);
}

#[test]
fn the_hosted_config_holds_no_storage() {
    let network = json!({"provider": "calico", "controlPlaneLoadBalancing": {}});
    let config =
        fixture(json!({"kineDataSourceURL": "mysql://db", "k0sConfig": {"spec": {"network": network}}}));
    let hosted = hosted_config(&config, &runtime()).unwrap();
    assert_eq!((hosted.get("storage"), &hosted["network"]), (None, &json!({"provider": "calico"})));
}

#[test]
fn whatever_k0s_reads_at_start_restarts_the_pods_and_nothing_else_does() {
    let patch = json!({"target": {"kind": "ConfigMap", "component": "entrypoint"}, "patch": {"type": "merge", "content": "{}"}});
    let annotations =
        |spec| stateful_set_of(spec).object["spec"]["template"]["metadata"]["annotations"].clone();
    for (spec, restarts) in [
        (json!({"controlPlaneFlags": ["--debug"]}), true),
        (json!({"k0sConfig": {"spec": {"api": {"sans": ["a"]}}}}), true),
        (json!({"service": {"konnectivityPort": 30133}}), true),
        (json!({"patches": [patch]}), true),
        (json!({"replicas": 3}), false),
        (json!({"service": {"labels": {"a": "b"}}}), false),
        (json!({"kubeconfigSecretMetadata": {"labels": {"a": "b"}}}), false),
        (json!({"storage": {"etcd": {"args": ["--a"]}}}), false),
    ] {
        assert_eq!(annotations(spec.clone()) != annotations(json!({})), restarts, "{spec}");
    }
}

#[test]
fn a_low_port_needs_only_a_sysctl() {
    let pod = |port: u16| {
        stateful_set_of(json!({"service": {"apiPort": port}})).object["spec"]["template"]["spec"].clone()
    };
    assert_eq!(pod(443)["securityContext"]["sysctls"][0]["name"], "net.ipv4.ip_unprivileged_port_start");
    assert_eq!(pod(6443).get("securityContext"), None);
}

#[test]
fn the_manifests_that_k0smotron_wrote_into_the_spec_are_mounted_once() {
    let written = json!([{"name": "kmc-demo-endpoint", "configMap": {"name": "kmc-demo-endpoint"}}]);
    assert_eq!(stateful_set_of(json!({"manifests": written})).object, stateful_set_of(json!({})).object);
}
