use super::*;

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

fn child() -> Value {
    yaml(
        "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: web-a, namespace: shop, labels: {app: web, tier: front, apps.kruise.io/subset-name: a}}
spec:
  replicas: 3
  selector:
    matchLabels: {app: web, apps.kruise.io/subset-name: a}
    matchExpressions:
      - {key: tier, operator: In, values: [front, edge]}
      - {key: retired, operator: DoesNotExist}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}
  template:
    metadata: {labels: {app: web, tier: front, apps.kruise.io/subset-name: a}}
    spec:
      tolerations: [{key: spot, operator: Exists}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]
      volumes: [{name: data, emptyDir: {}}]
      containers:
        - {name: main, image: web, env: [{name: HOST, value: db}], livenessProbe: {tcpSocket: {port: 80}}}
        - {name: proxy, image: proxy, resources: {}}
",
    )
}

fn patch_pod(patch: &str) -> Result<Patched, Fault> {
    let child = child();
    pod_template(child["spec"]["template"].clone(), &yaml(patch), &child["spec"]["selector"])
}

fn on_main(fields: &str) -> String {
    format!("spec: {{containers: [{{name: main, {fields}}}]}}")
}

fn with_terms(terms: &str) -> String {
    let required = format!("requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: {terms}}}");
    format!("spec: {{affinity: {{nodeAffinity: {{{required}}}}}}}")
}

#[track_caller]
fn assert_refused(result: Result<Patched, Fault>, path: &str, fix: &str) {
    let fault = result.expect_err(path);
    assert!(fault.path == path && fault.message.contains(fix), "wanted {path} and {fix:?} in {fault:?}");
}

#[test]
fn a_patch_changes_what_it_names_and_nothing_else() {
    let mut expected = child()["spec"]["template"].take();
    for nothing in ["null", "{}"] {
        assert_eq!(patch_pod(nothing).unwrap().value, expected);
    }
    expected["spec"]["containers"][0]["resources"] = json!({"limits": {"cpu": 2}});
    for resources in ["resources: {limits: {cpu: 2}}", "resources: {$patch: replace, limits: {cpu: 2}}"] {
        assert_eq!(patch_pod(&on_main(resources)), Ok(Patched { value: expected.clone(), warnings: vec![] }));
    }
}

#[test]
fn a_wrongly_rooted_patch_is_told_where_its_fields_go() {
    for (patch, path, fix) in [
        ("spec: {template: {spec: {}}}", "spec.template", "move what is under `spec.template` to the top"),
        ("{kind: Deployment, spec: {template: {}}}", "spec.template", "or use `workloadPatch`"),
        ("template: {spec: {}}", "template", "to the top"),
        ("containers: []", "containers", "under `spec`"),
        ("labels: {}", "labels", "under `metadata`"),
        ("kind: Pod", "kind", "remove"),
        ("spec: {replicas: 2}", "spec.replicas", "the subset's `replicas`"),
        ("spec: {volumeClaimTemplates: []}", "spec.volumeClaimTemplates", "`workloadPatch`"),
        ("[{op: add}]", "", "JSON Patch"),
        ("'spec: {}'", "", "without quotes"),
    ] {
        assert_refused(patch_pod(patch), path, fix);
    }
}

#[test]
fn a_patch_that_would_break_the_pod_is_refused() {
    for (fields, path, fix) in [
        ("resourcse: {}", "resourcse", "did you mean `resources`?"),
        ("env: {A: b}", "env", "`- name: ...`"),
        ("image: null", "image", "set one"),
        ("livenessProbe: {httpGet: {port: 80}}", "livenessProbe", "`tcpSocket: null`"),
        ("env: [{name: HOST, valueFrom: {fieldRef: {fieldPath: a}}}]", "env[name=HOST]", "`value: null`"),
    ] {
        assert_refused(patch_pod(&on_main(fields)), &format!("spec.containers[name=main].{path}"), fix);
    }
    for (spec, path, fix) in [
        ("containers: [{name: mian, tty: true}]", "containers[name=mian]", "it has main, proxy"),
        ("initContainers: [{name: main}]", "initContainers[name=main]", "it has none"),
        ("initContainers: [{image: a}]", "initContainers[0]", "needs `name`"),
        ("containers: [{name: main, image: a, $patch: replace}]", "containers", "no container is left"),
        ("volumes: [{name: data, hostPath: {path: /a}}]", "volumes[name=data]", "`$retainKeys`"),
    ] {
        assert_refused(patch_pod(&format!("spec: {{{spec}}}")), &format!("spec.{path}"), fix);
    }
}

#[test]
fn identity_and_selected_or_reserved_labels_are_protected_in_pod_and_child() {
    for (metadata, path, fix) in [
        ("labels: {app: other}", "labels.app", "the selector relies"),
        ("labels: {app: null}", "labels.app", "the selector relies"),
        ("labels: {tier: back}", "labels.tier", "the selector relies"),
        ("labels: {retired: 'yes'}", "labels.retired", "the selector relies"),
        (
            "labels: {$patch: replace, app: web, tier: front}",
            "labels[apps.kruise.io/subset-name]",
            "reserved",
        ),
        (
            "labels: {apps.kruise.io/controller-revision-hash: a}",
            "labels[apps.kruise.io/controller-revision-hash]",
            "reserved",
        ),
        ("annotations: {trefoil.dev/anything: a}", "annotations[trefoil.dev/anything]", "reserved"),
        ("name: other", "name", "a patch can"),
        ("namespace: other", "namespace", "a patch can"),
        ("ownerReferences: [{uid: a}]", "ownerReferences", "a patch can"),
    ] {
        let (text, path) = (format!("metadata: {{{metadata}}}"), format!("metadata.{path}"));
        assert_refused(patch_pod(&text), &path, fix);
        assert_refused(workload(child(), &yaml(&text)), &path, fix);
        let nested = json!({"spec": {"template": yaml(&text)}});
        assert_refused(workload(child(), &nested), &format!("spec.template.{path}"), fix);
    }
}

#[test]
fn harmless_patches_pass_without_a_warning() {
    for patch in [
        "metadata: {labels: {app: web, tier: edge, extra: a}}",
        "spec: {tolerations: [{key: gpu}, {key: spot, operator: Exists}]}",
        "spec: {containers: [{name: sidecar, image: a}, {name: proxy, $patch: delete}]}",
        "spec: {volumes: [{name: data, $retainKeys: [name, hostPath], hostPath: {path: /a}}]}",
        &with_terms(
            "[{matchExpressions: [{key: zone, operator: In, values: [a]}, {key: ssd, operator: Exists}]}]",
        ),
        &on_main("livenessProbe: {tcpSocket: null, httpGet: {port: 80}}"),
        &on_main("env: [{name: HOST}, {name: URL, value: $(HOST)}]"),
        &on_main("env: [{name: URL, value: $$(HOST) $(URL) $(FROM_ELSEWHERE) $(HOST}]"),
    ] {
        assert_eq!(patch_pod(patch).map(|patched| patched.warnings), Ok(vec![]), "{patch}");
    }
}

#[test]
fn replaced_placement_and_forward_references_are_applied_with_a_warning() {
    for (patch, warning) in [
        ("spec: {tolerations: [{key: gpu}]}", "spec.tolerations: the patch replaces"),
        ("spec: {affinity: null}", "spec.affinity.nodeAffinity: the patch replaces"),
        (&with_terms("[{matchExpressions: [{key: ssd, operator: Exists}]}]"), "spec.affinity.nodeAffinity: "),
        (
            &on_main("env: [{name: URL, value: $$$(HOST)}]"),
            "spec.containers[name=main].env: URL comes before HOST",
        ),
    ] {
        let patched = patch_pod(patch).unwrap();
        assert_ne!(patched.value, child()["spec"]["template"]);
        assert!(matches!(&patched.warnings[..], [only] if only.starts_with(warning)), "{patched:?}");
    }
}

#[test]
fn a_workload_patch_reaches_labels_strategy_and_claims() {
    let claim = yaml(
        "{metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
    );
    let patch = json!({
        "metadata": {"labels": {"team": "a"}},
        "spec": {"updateStrategy": {"$retainKeys": ["type"], "type": "OnDelete"}, "volumeClaimTemplates": [claim]},
    });
    let mut expected = child();
    expected["metadata"]["labels"]["team"] = json!("a");
    expected["spec"]["updateStrategy"] = json!({"type": "OnDelete"});
    expected["spec"]["volumeClaimTemplates"] = json!([claim]);
    assert_eq!(workload(child(), &patch), Ok(Patched { value: expected, warnings: vec![] }));
}

#[test]
fn a_workload_patch_that_would_break_the_child_is_refused() {
    for (patch, path, fix) in [
        ("spec: {replicas: 3}", "spec.replicas", "the subset's `replicas`"),
        ("spec: {$retainKeys: [selector, template]}", "spec.replicas", "cannot change"),
        ("spec: {selector: {matchLabels: {a: b}}}", "spec.selector", "cannot change the selector"),
        ("kind: Deployment", "kind", "cannot change"),
        ("status: {replicas: 1}", "status", "cannot change"),
        ("metadata: {finalizers: [a]}", "metadata.finalizers", "only labels and annotations"),
        ("spec: {containers: []}", "spec.containers", "set it in `patch`"),
        ("spec: {strategy: {}}", "spec.strategy", "unknown field of StatefulSetSpec"),
        ("spec: {updateStrategy: {type: OnDelete}}", "spec.updateStrategy", "`$retainKeys: [type]`"),
        ("spec: {volumeClaimTemplates: [{metadata: {name: a}}]}", "spec.volumeClaimTemplates[0]", "in full"),
        (
            "spec: {template: {spec: {containers: [{name: mian}]}}}",
            "spec.template.spec.containers[name=mian]",
            "main",
        ),
    ] {
        assert_refused(workload(child(), &yaml(patch)), path, fix);
    }
}

#[test]
fn the_pod_template_of_a_kruise_child_merges_by_key_too() {
    let mut base = child();
    base["apiVersion"] = json!("apps.kruise.io/v1beta1");
    let patch = json!({"spec": {"reserveOrdinals": [1], "template": yaml(&on_main("image: next"))}});
    let patched = workload(base.clone(), &patch).unwrap().value;
    base["spec"]["reserveOrdinals"] = json!([1]);
    base["spec"]["template"]["spec"]["containers"][0]["image"] = json!("next");
    assert_eq!(patched, base);
}
