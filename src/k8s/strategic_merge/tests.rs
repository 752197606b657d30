use serde_json::json;

use super::*;

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// Applies a patch to a container, both given by their fields.
fn container(base: &str, patch: &str) -> Result<Patched, Fault> {
    let pod = |fields| yaml(&format!("spec: {{containers: [{{name: m, {fields}}}]}}"));
    let mut patched = apply(Type::POD_TEMPLATE, pod(base), &pod(patch))?;
    patched.value = patched.value["spec"]["containers"][0].take();
    patched.value.as_object_mut().unwrap().remove("name");
    Ok(patched)
}

#[test]
fn new_elements_land_as_early_as_possible() {
    let env = |names: &str| {
        let elements = names.split(' ').map(|name| match name.strip_prefix('-') {
            Some(name) => json!({"name": name, "$patch": "delete"}),
            None => json!({"name": name}),
        });
        format!("env: {}", elements.collect::<Value>())
    };
    for (patch, expected) in [
        ("X", "X A B C"),
        ("X Y", "X Y A B C"),
        ("B X", "A B X C"),
        ("X B", "X A B C"),
        ("C X", "A B C X"),
        ("A X C", "A X B C"),
        ("C A", "B C A"),
        ("C X A", "B C X A"),
        ("-B X", "X A C"),
    ] {
        assert_eq!(container(&env("A B C"), &env(patch)).unwrap().value, yaml(&env(expected)), "{patch}");
    }
}

#[test]
fn maps_lists_nulls_and_directives_merge_as_in_kubernetes() {
    for (base, patch, expected) in [
        ("image: a, tty: true", "image: b, tty: null", "image: b"),
        ("args: [a, b]", "args: [c]", "args: [c]"),
        ("args: [a, b, a]", "$deleteFromPrimitiveList/args: [a]", "args: [b]"),
        ("env: [{name: A}]", "env: []", "env: [{name: A}]"),
        ("env: [{name: A}]", "env: [{$patch: replace}, {name: B}]", "env: [{name: B}]"),
        (
            "env: [{name: A}, {name: B}]",
            "$setElementOrder/env: [{name: B}, {name: A}]",
            "env: [{name: B}, {name: A}]",
        ),
        (
            "env: [{name: A}, {name: B}, {name: A}]",
            "env: [{name: B}]",
            "env: [{name: A}, {name: A}, {name: B}]",
        ),
        ("resources: {limits: {cpu: 1}}", "resources: {$patch: delete}", "resources: {}"),
        (
            "resources: {limits: {cpu: 1}}",
            "resources: {$patch: replace, requests: {}}",
            "resources: {requests: {}}",
        ),
        ("image: a, tty: true", "$retainKeys: [name, image]", "image: a"),
        (
            "ports: [{containerPort: 53, protocol: TCP}]",
            "ports: [{containerPort: 53, protocol: UDP}]",
            "ports: [{containerPort: 53, protocol: UDP}]",
        ),
        (
            "env: [{name: A}]",
            "env: [{name: B, value: null, $retainKeys: [name]}]",
            "env: [{name: B}, {name: A}]",
        ),
    ] {
        assert_eq!(
            container(base, patch),
            Ok(Patched { value: yaml(expected), warnings: vec![] }),
            "{patch}"
        );
    }
}

#[test]
fn deleting_from_a_list_that_the_base_lacks_adds_nothing() {
    assert_eq!(
        container("image: a", "env: [{name: X, $patch: delete}]").unwrap().value,
        yaml("{image: a, env: []}")
    );
    assert_eq!(container("image: a", "$deleteFromPrimitiveList/args: [x]").unwrap().value, yaml("image: a"));
}

#[test]
fn what_kubernetes_silently_discards_is_warned_about() {
    for (base, patch, expected, warning) in [
        ("tty: true", "lifecycle: {$patch: replace, stopSignal: a}", "tty: true", "lifecycle: ignored"),
        (
            "env: [{name: A}]",
            "env: [{name: A, $patch: replace}]",
            "env: []",
            "env[name=A]: `$patch: replace`",
        ),
    ] {
        let patched = container(base, patch).unwrap();
        assert_eq!(patched.value, yaml(expected));
        assert!(matches!(&patched.warnings[..], [only] if only.contains(warning)), "{patched:?}");
    }
}

#[test]
fn a_malformed_patch_is_refused_with_its_path() {
    let base = "env: [{name: A}], envFrom: [{prefix: a}], resources: {}";
    for (patch, path) in [
        ("resources: {$patch: merge}", "resources.$patch"),
        ("env: [{value: a}]", "env"),
        ("env: [{$patch: delete}]", "env[0]"),
        ("$retainKeys: name", "$retainKeys"),
        ("$retainKeys: [name], image: a", "image"),
        ("$setElementOrder/env: [{name: A}], env: [{name: B}]", "env"),
        ("$setElementOrder/envFrom: [{prefix: a}]", "envFrom"),
        ("envFrom: [{$patch: replace}, {prefix: b}]", "envFrom[0]"),
        ("envFrom: [{prefix: a, $patch: delete}]", "envFrom[0]"),
    ] {
        assert_eq!(
            container(base, patch).unwrap_err().path,
            format!("spec.containers[name=m].{path}"),
            "{patch}"
        );
    }
}

#[test]
fn a_patch_may_reach_the_limits_but_not_pass_them() {
    let nested = |levels| (0..levels).fold(json!(1), |inner, _| json!({"a": inner}));
    assert!(apply(Type::ANY, json!({}), &nested(32)).is_ok());
    assert!(apply(Type::ANY, json!({}), &nested(33)).unwrap_err().message.contains("limit of 32 levels"));

    let sized = |bytes: usize| json!({"a": "x".repeat(bytes - r#"{"a":""}"#.len())});
    assert!(apply(Type::ANY, json!({}), &sized(131_072)).is_ok());
    assert!(apply(Type::ANY, json!({}), &sized(131_073)).unwrap_err().message.contains("limit of 131072"));
}

#[test]
fn repeating_an_entry_cannot_multiply_the_work() {
    let env: Vec<_> = (0..2000).map(|number| json!({"name": format!("V{number}")})).collect();
    let base = json!({"spec": {"containers": [{"name": "m", "env": env}]}});
    let repeated = |times| json!({"spec": {"containers": vec![json!({"name": "m", "env": []}); times]}});
    assert!(apply(Type::POD_TEMPLATE, base.clone(), &repeated(3)).is_ok());
    assert!(
        apply(Type::POD_TEMPLATE, base, &repeated(2000)).unwrap_err().to_string().contains("repeats entries")
    );
}
