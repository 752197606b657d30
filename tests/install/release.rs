//! What a release ships: the plain manifest, the chart's notes, and the workflow.

use std::{env, fs, process::Command};

use trefoil_lab::{Depth, Run, documents, eventually, output_of, programs, project_path};

use crate::helm::{Helm, NAMESPACE, bare_lab, restricted_namespace};

const HEAD: &str = "\
# Trefoil with the chart's default values. `make crds` generates this file.
# Do not delete it whole: its CRDs would take every object of their kinds along.
apiVersion: v1
kind: Namespace
metadata:
  name: trefoil-system
";

#[test]
fn the_plain_manifest_is_the_charts_and_installs() {
    let mut helm = programs::command("helm");
    helm.args(["template", "trefoil", "--namespace", NAMESPACE]).arg(project_path("charts/trefoil"));
    let rendered = output_of(helm.env("KUBECONFIG", "/dev/null"), "")
        .unwrap()
        .replace("managed-by: Helm", "managed-by: kubectl");
    let lines = rendered.lines().filter(|line| !line.starts_with("# Source: ") && !line.is_empty());
    let (generated, path) =
        (lines.fold(HEAD.to_owned(), |text, line| text + line + "\n"), project_path("install.yaml"));
    if env::var_os("TREFOIL_UPDATE").is_some() {
        fs::write(&path, &generated).unwrap();
    }
    assert!(
        documents(&fs::read_to_string(&path).unwrap()) == documents(&generated),
        "install.yaml is stale: run `make crds`"
    );

    let lab = bare_lab(Depth::ApiServer);
    let kubectl = |line: &str| Run::of(lab.command("kubectl").args(line.split(' ')).arg(&path));
    kubectl("apply --server-side -f").ok();
    lab.within(NAMESPACE).get("deployment", "trefoil");
    let operator = lab.operator(|_| ());
    lab.apply_yaml(&trefoil_lab::example("united-deployment"));
    lab.wait("deployment", "web-zone-a", |_| true);
    drop(operator);
    eventually("the policy", || {
        let refusals = kubectl("delete --dry-run=server -f").err;
        (refusals.matches("deletion-protection").count() >= 6).then_some(()).ok_or(refusals)
    });
}

#[test]
fn helm_prints_next_steps_for_the_controllers_that_are_on() {
    let lab = bare_lab(Depth::ApiServer);
    let notes = Helm::v4(&restricted_namespace(&lab))
        .trefoil("install", "--set controlPlane.enabled=false,apiGroup=own.test")
        .unwrap();
    assert!(
        notes.contains("rollout status deployment/trefoil") && notes.contains("UnitedDeployment"),
        "{notes}"
    );
    assert!(notes.contains("own.test") && !notes.contains("tutorials/cluster.md"), "{notes}");
}

#[test]
fn the_workflow_passes_actionlint_and_the_krew_manifest_names_its_archives() {
    let tools = programs::installed("actionlint", &["actionlint", "shellcheck"]);
    let mut actionlint = Command::new(tools.join("actionlint"));
    Run::of(
        actionlint
            .arg("-shellcheck")
            .arg(tools.join("shellcheck"))
            .arg(project_path(".github/workflows/ci.yaml")),
    )
    .ok();

    let folder = tempfile::tempdir().unwrap();
    for platform in ["linux-amd64", "darwin-arm64"] {
        fs::write(folder.path().join(format!("trefoil-{platform}.tar.gz")), "").unwrap();
    }
    let mut script = Command::new(project_path(".github/krew-manifest"));
    let manifest = documents(
        &Run::of(script.args(["v1.2.3", "https://code.example/trefoil"]).current_dir(&folder)).ok(),
    )
    .remove(0);
    let first = &manifest["spec"]["platforms"][0];
    assert_eq!(
        first["uri"],
        "https://code.example/trefoil/releases/download/v1.2.3/trefoil-darwin-arm64.tar.gz"
    );
    assert_eq!(
        [&first["selector"]["matchLabels"]["os"], &first["selector"]["matchLabels"]["arch"]],
        ["darwin", "arm64"]
    );
    assert!(first["sha256"].as_str().unwrap().starts_with("e3b0c442"));
}
