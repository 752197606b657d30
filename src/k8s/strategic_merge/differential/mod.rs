//! Compares the engine with `kubectl patch --local` on generated cases.
//!
//! One run of kubectl applies one patch to a batch of bases. It prints those that it could patch, so
//! refusals are compared too. `TREFOIL_SEED` picks other cases.

mod cases;

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use self::cases::Cases;
use super::engine;
use crate::k8s::openapi::Type;

const BASES_PER_PATCH: usize = 16;

/// Each kind's example stands for its cases: they have some of its fields, and lists of elements like its one.
const CONTAINER: &str = "
  {name: a, image: a, args: [a], envFrom: [{prefix: a}], resources: {limits: {cpu: a, memory: a}, claims: [{name: a}]},
   env: [{name: a, value: a, valueFrom: {fieldRef: {fieldPath: a}}}], ports: [{containerPort: 1, protocol: a}],
   volumeMounts: [{mountPath: a, name: a}], volumeDevices: [{devicePath: a, name: a}]}";
const METADATA: &str = "{labels: {a: a, b: a, c: a}, finalizers: [a], ownerReferences: [{uid: a, name: a}]}";
const POD: &str = "
  {metadata: METADATA,
   spec: {containers: [CONTAINER], initContainers: [CONTAINER], ephemeralContainers: [{name: a, env: [{name: a}]}],
          volumes: [{name: a, emptyDir: {medium: a}, ephemeral: {volumeClaimTemplate: {metadata: METADATA}}}],
          nodeSelector: {a: a, b: a}, tolerations: [{key: a, value: a}], imagePullSecrets: [{name: a}],
          schedulingGates: [{name: a}], resourceClaims: [{name: a, resourceClaimName: a}],
          hostAliases: [{ip: a, hostnames: [a]}], topologySpreadConstraints: [{topologyKey: a, maxSkew: 1}]}}";
const KINDS: [(usize, &str, &str, &str); 5] = [
    (40, "apps/v1", "Deployment", "{template: POD, strategy: {type: a, rollingUpdate: {maxSurge: 1}}}"),
    (12, "apps/v1", "StatefulSet", "{template: POD, volumeClaimTemplates: [{metadata: METADATA}]}"),
    (4, "batch/v1", "CronJob", "{jobTemplate: {spec: {template: POD}}}"),
    (4, "v1", "Service", "{ports: [{port: 1, name: a}], selector: {a: a, b: a}, externalIPs: [a]}"),
    (4, "policy/v1", "PodDisruptionBudget", "{minAvailable: 1, selector: {matchLabels: {a: a, b: a, c: a}}}"),
];

#[test]
fn generated_patches_give_the_same_result_as_kubectl() {
    let seed =
        std::env::var("TREFOIL_SEED").map_or(1, |seed| seed.parse().expect("TREFOIL_SEED is a number"));
    let mut cases = Cases::new(seed);
    let (mut merged, mut refused) = (0, 0);
    for (patches, api_version, kind, spec) in KINDS {
        let spec = spec.replace("POD", POD).replace("CONTAINER", CONTAINER).replace("METADATA", METADATA);
        let example: Value = serde_saphyr::from_str(&format!("spec: {spec}")).unwrap();
        let header = json!({"apiVersion": api_version, "kind": kind});
        let of = Type::of(&header);
        for _ in 0..patches {
            let patch = cases.patch(of, &example);
            let bases: Vec<_> =
                (0..BASES_PER_PATCH).map(|n| named(n, &header, cases.base(of, &example))).collect();
            let (printed, complaints) = kubectl_patch(&bases, &patch);
            for base in bases {
                let theirs = printed.iter().find(|result| result["metadata"] == base["metadata"]);
                let ours = engine::merge(of, base.clone(), &patch).map(|patched| patched.value);
                assert!(
                    ours.as_ref().ok() == theirs,
                    "seed {seed}\nbase: {base}\npatch: {patch}\nfrom kubectl's result to ours: {}\n{complaints}",
                    difference(theirs, &ours.map_err(|fault| fault.to_string())),
                );
                *if theirs.is_some() { &mut merged } else { &mut refused } += 1;
            }
        }
    }
    println!("{merged} cases merged and {refused} were refused");
    assert!(merged >= 500 && refused > 0, "too few cases prove anything");
}

fn named(number: usize, header: &Value, mut base: Value) -> Value {
    json_patch::merge(&mut base, header);
    base["metadata"] = json!({"name": format!("base-{number}")});
    base
}

fn difference(theirs: Option<&Value>, ours: &Result<Value, String>) -> String {
    match (theirs, ours) {
        (Some(theirs), Ok(ours)) => json_patch::diff(theirs, ours).to_string(),
        (None, _) => "only kubectl refuses it".to_owned(),
        (_, Err(fault)) => format!("only we refuse it: {fault}"),
    }
}

fn kubectl_patch(bases: &[Value], patch: &Value) -> (Vec<Value>, String) {
    let mut kubectl = trefoil_lab::programs::command("kubectl")
        .args([
            "patch",
            "--local",
            "--type=strategic",
            "--filename=-",
            "--output=json",
            "--kubeconfig=/dev/null",
        ])
        .arg(format!("--patch={patch}"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = kubectl.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || bases.iter().try_for_each(|base| input.write_all(base.to_string().as_bytes())));
        kubectl.wait_with_output().unwrap()
    });
    let complaints = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{patch}: {complaints}");
    (
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect(),
        complaints,
    )
}
