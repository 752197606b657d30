//! Helm, and small charts for it to install.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::{Value, json};
use trefoil_lab::{Depth, Kube, Lab, Options, eventually, output_of, programs, project_path};

use crate::install::objects::create_namespace;

/// Trefoil's namespace, which enforces the restricted Pod Security profile.
pub const NAMESPACE: &str = "trefoil-system";

/// One version of Helm, aimed at a cluster and a namespace.
pub struct Helm {
    kube: Kube,
    program: PathBuf,
    /// What it takes to adopt objects that another release owns.
    pub adoption_flags: &'static str,
}

impl Helm {
    pub fn v4(kube: &Kube) -> Self {
        Self {
            kube: kube.clone(),
            program: programs::path("helm"),
            adoption_flags: "--take-ownership --force-conflicts",
        }
    }

    pub fn v3(kube: &Kube) -> Self {
        let program = programs::installed("helm-3", &["kubernetes-helm=3"]).join("helm");
        Self { kube: kube.clone(), program, adoption_flags: "--take-ownership" }
    }

    /// Runs `helm LINE`, on `chart` if there is one.
    pub fn run(&self, line: &str, chart: Option<&Path>) -> Result<String, String> {
        let mut command = self.kube.command_at(&self.program);
        command.args(line.split_whitespace()).args(chart).args(["--namespace", self.kube.namespace()]);
        output_of(&mut command, "")
    }

    /// Runs `helm VERB trefoil charts/trefoil FLAGS`.
    pub fn trefoil(&self, verb: &str, flags: &str) -> Result<String, String> {
        self.run(&format!("{verb} {flags} trefoil"), Some(&project_path("charts/trefoil")))
    }

    #[track_caller]
    pub fn uninstall(&self, release: &str) {
        self.run(&format!("uninstall {release}"), None).unwrap();
    }
}

/// Creates [`NAMESPACE`] and returns a client in it.
pub fn restricted_namespace(kube: &Kube) -> Kube {
    let system = create_namespace(kube, NAMESPACE);
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    kube.patch("namespace", NAMESPACE, &json!({"metadata": {"labels": labels}}));
    system
}

/// A cluster that has never seen Trefoil.
pub fn bare_lab(depth: Depth) -> Arc<Lab> {
    Lab::start(&Options { depth, install: false, ..Options::default() })
}

/// Runs `scenario` with Helm 3 and with Helm 4, each time with no release and no CRD in the cluster.
pub fn with_each_helm(scenario: impl Fn(&Lab, &Helm)) {
    let lab = bare_lab(Depth::ApiServer);
    let system = restricted_namespace(&lab);
    for (major, helm) in [("v3.", Helm::v3(&system)), ("v4.", Helm::v4(&system))] {
        let version = helm.run("version --short", None).unwrap();
        println!("with Helm {version}");
        assert!(version.starts_with(major));
        scenario(&lab, &helm);
        helm.run("list --short", None).unwrap().lines().for_each(|release| helm.uninstall(release));
        eventually("the policy to go", || lab.try_kubectl(&["delete", "crd", "--all"], ""));
    }
}

/// Writes a chart whose only template is `objects`.
pub fn chart_of(lab: &Lab, name: &str, objects: &[Value]) -> PathBuf {
    let template: Vec<_> = objects.iter().map(|object| format!("{object:#}")).collect();
    lab.sandbox().write(&format!("{name}/templates/objects.yaml"), template.join("\n---\n"));
    lab.sandbox().write(
        &format!("{name}/Chart.yaml"),
        json!({"apiVersion": "v2", "name": name, "version": "1.0.0"}).to_string(),
    );
    lab.sandbox().path(name)
}
