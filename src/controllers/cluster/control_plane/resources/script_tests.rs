//! Runs the pod's shell scripts.

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::json;
use trefoil_lab::eventually;

use super::tests::runtime;
use super::{config, scripts, stacks};
use crate::controllers::cluster::config::fixture;

/// A folder that stands for the pod's root. What a script leaves running there ends with it.
pub struct Pod {
    root: tempfile::TempDir,
    groups: Vec<u32>,
}

impl Pod {
    pub fn new() -> Self {
        Self { root: tempfile::tempdir().unwrap(), groups: Vec::new() }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    pub fn write(&self, path: &str, text: &str) {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), text).unwrap();
    }

    pub fn run(&mut self, script: &str, environment: &[(&str, &str)]) -> String {
        self.try_run(script, environment).unwrap()
    }

    /// Runs `script` with its absolute paths moved under the root. As `exec k0s`, k0s prints its arguments.
    pub fn try_run(&mut self, script: &str, environment: &[(&str, &str)]) -> Result<String, String> {
        let root = self.root.path().to_str().unwrap();
        let moved = [" /etc/k0s", ">/etc/k0s", "=/var/lib/k0s", " /var/lib/k0s", " /run/k0s", " /certs-init"]
            .iter()
            .fold(script.replace("exec k0s", r"exec printf '%s\0'"), |script, path| {
                script.replace(path, &format!("{}{root}{}", &path[..1], &path[1..]))
            });
        let mut command = Command::new("sh");
        command.args(["-c", &moved]).envs(environment.iter().copied()).process_group(0);
        let shell = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        self.groups.push(shell.id());
        let output = shell.wait_with_output().unwrap();
        let [said, complaint] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        if output.status.success() { Ok(said) } else { Err(complaint) }
    }

    /// The stacks that k0s can neither apply nor prune.
    fn guarded(&self) -> String {
        let folders = std::fs::read_dir(self.path("var/lib/k0s/manifests")).unwrap().flatten();
        let guarded = folders.filter(|folder| folder.path().join("not-yet-written-by-k0s.yaml").exists());
        let names: BTreeSet<_> = guarded.map(|folder| folder.file_name().into_string().unwrap()).collect();
        Vec::from_iter(names).join(" ")
    }

    #[track_caller]
    fn wait_guarded(&self, expected: &str) {
        eventually(expected, || {
            Some(self.guarded()).filter(|it| it == expected).ok_or_else(|| self.guarded())
        });
    }
}

impl Drop for Pod {
    fn drop(&mut self) {
        for group in &self.groups {
            let _ = Command::new("sh").args(["-c", &format!("kill -s KILL -- -{group}")]).output();
        }
    }
}

#[test]
fn each_stack_that_k0s_will_write_is_guarded() {
    const STATIC: &str = "api-config autopilot bootstraprbac";
    let provider = |name: &str| json!({"spec": {"network": {"provider": name}}});
    for (spec, expected) in [
        (
            json!({}),
            "calico calico_init coredns etcd etcd-member helm konnectivity kubeproxy kuberouter metricserver windows",
        ),
        (
            json!({"version": "v1.36.1", "k0sConfig": provider("kuberouter"), "controlPlaneFlags": ["--enable-metrics-scraper"]}),
            "coredns etcd-member helm konnectivity kubeproxy kuberouter metrics metricserver",
        ),
        (
            json!({
                "k0sConfig": provider("custom"),
                "controlPlaneFlags": ["--disable-components", "helm,kube-proxy"],
                "mounts": [{"path": "/var/lib/k0s/manifests/coredns/", "emptyDir": {}}],
            }),
            "etcd etcd-member konnectivity metricserver",
        ),
    ] {
        let guarded: Vec<_> = stacks::guarded(&fixture(spec)).collect();
        assert_eq!(guarded.join(" "), format!("{STATIC} {expected}"));
    }
}

/// Guards some stacks, in a hosted cluster that gives `answer` when it is asked for its charts.
fn guard(pod: &mut Pod, stacks: &str, answer: &str) {
    let script = format!(
        "set -eu\nk0s() {{ echo '{answer}'; }}\n{}\nguard_stacks {stacks}",
        include_str!("stacks.sh")
    );
    pod.run(&script, &[]);
}

const CHART_CRD: &str = "var/lib/k0s/manifests/helm/helm-crd-helm.k0sproject.io_charts.yaml";

#[test]
fn a_guard_is_lifted_only_once_k0s_has_filled_the_folder() {
    let mut pod = Pod::new();
    pod.write("var/lib/k0s/manifests/kept/earlier.yaml", "");
    pod.write("var/lib/k0s/manifests/konnectivity/the user's.yaml", "");
    guard(&mut pod, "autopilot calico coredns helm kept konnectivity", r#"{"items":[{}]}"#);
    assert_eq!(pod.guarded(), "autopilot calico coredns helm");

    // The CRD alone would prune the charts.
    pod.write(CHART_CRD, "");
    pod.write("var/lib/k0s/manifests/autopilot/crd.yaml", "");
    pod.wait_guarded("calico coredns helm");
    pod.write("var/lib/k0s/manifests/coredns/coredns.yaml", "");
    pod.wait_guarded("calico");
}

#[test]
fn the_helm_stack_is_freed_by_a_chart_or_by_having_none_to_lose_but_never_while_it_is_empty() {
    let chart = "var/lib/k0s/manifests/helm/0_helm_extension_a.yaml";
    let cases = [
        (&[CHART_CRD, chart][..], "timed out", false),
        (&[CHART_CRD], "Error from server (NotFound): no such resource", false),
        (&[CHART_CRD], r#"{"items":[],"kind":"ChartList"}"#, false),
        (&[CHART_CRD], "timed out", true),
        (&["var/lib/k0s/manifests/coredns/coredns.yaml"], r#"{"items":[]}"#, true),
    ];
    for (files, answer, stays_guarded) in cases {
        let mut pod = Pod::new();
        guard(&mut pod, "coredns first helm second", answer);
        for file in files {
            pod.write(file, "");
        }
        // Once two other guards have gone in turn, the script has judged these files.
        for stack in ["first", "second"] {
            pod.write(&format!("var/lib/k0s/manifests/{stack}/a.yaml"), "");
            eventually(stack, || if pod.guarded().contains(stack) { Err("it is guarded") } else { Ok(()) });
        }
        assert_eq!(pod.guarded().contains("helm"), stays_guarded, "{files:?} {answer}");
    }
}

#[test]
fn k0s_gets_the_etcd_ca_only_once_after_the_api_server_has_started() {
    let mut pod = Pod::new();
    pod.write("var/lib/k0s/pki/etcd-ca.crt", "CA ");
    pod.write("run/k0s/kube-apiserver.pid", "from an earlier container");
    let file =
        config::document(&fixture(json!({})), &runtime())["spec"]["storage"]["etcd"]["externalCluster"]
            ["caFile"]
            .take();
    let script = format!(
        "set -eu\n{}\nlimit_etcd_access; cat {file}; cat {file}; touch /run/k0s/kube-apiserver.pid; cat {file}; cat {file} || echo refused
        cd /var/lib/k0s; cat {file}",
        include_str!("etcd_access.sh")
    );
    assert_eq!(pod.run(&script, &[]), "CA CA CA refused\nCA ");
}

#[test]
fn only_the_versions_that_would_change_etcds_members_are_kept_from_it() {
    for (spec, is_limited) in [
        (json!({"version": "v1.35.4"}), false),
        (json!({"version": "v1.35.5"}), true),
        (json!({"version": "v1.35.12"}), true),
        (json!({"version": "v1.36.1"}), false),
        (json!({"version": "v1.35.7", "storage": {"type": "kine"}}), false),
    ] {
        assert_eq!(
            scripts::entrypoint(&fixture(spec.clone()), &runtime()).contains("limit_etcd_access"),
            is_limited,
            "{spec}"
        );
    }
}

#[test]
fn the_init_container_replaces_the_keys_and_clears_k0ss_own_certificates() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    let mut pod = Pod::new();
    let (pki, mounted) = (pod.path("var/lib/k0s/pki"), pod.path("certs-init"));
    let first = "-----BEGIN CERTIFICATE-----\r\nfirst\r\n-----END CERTIFICATE-----\r\n";
    pod.write("certs-init/ca.crt", &format!("{first}{}", first.replace("first", "second")));
    pod.write(
        "certs-init/front-proxy-ca.crt",
        &format!("{}\u{feff}{first}", first.replace("CERTIFICATE", "PRIVATE KEY")),
    );
    let key = first.replace("CERTIFICATE", "EC PRIVATE KEY");
    pod.write("certs-init/ca.key", &format!("{first}{key}{first}"));
    pod.write("certs-init/front-proxy-ca.key", &key);
    for (directory, files) in
        [(&pki, &["admin.crt", "server.key", "ccm.conf", "client.key"][..]), (&mounted, &[".key"])]
    {
        std::fs::create_dir_all(directory).unwrap();
        for file in files {
            std::fs::write(directory.join(file), file).unwrap();
            std::fs::set_permissions(directory.join(file), PermissionsExt::from_mode(0o600)).unwrap();
        }
    }
    std::os::unix::fs::symlink(".key", mounted.join("client.key")).unwrap();
    pod.run(&scripts::install_certificates(None), &[]);
    assert_eq!(std::fs::read_dir(&pki).unwrap().count(), 5);
    assert_eq!(std::fs::read_to_string(pki.join("ca.key")).unwrap(), key);
    for authority in ["ca.crt", "front-proxy-ca.crt"] {
        assert_eq!(std::fs::read_to_string(pki.join(authority)).unwrap(), first);
    }
    assert_eq!(std::fs::read_to_string(pki.join("client.key")).unwrap(), ".key");
    assert_eq!(std::fs::symlink_metadata(pki.join("client.key")).unwrap().mode() & 0o777, 0o644);
}

#[test]
fn the_audit_log_is_printed_whole_across_a_rotation_and_to_its_end() {
    let mut pod = Pod::new();
    let (log, printed) = (pod.path("audit.log"), pod.path("printed"));
    let mut sidecar = Command::new("sh");
    sidecar.args(["-c", include_str!("audit_log.sh"), "audit-log"]).arg(&log).process_group(0);
    let mut sidecar = sidecar.stdout(std::fs::File::create(&printed).unwrap()).spawn().unwrap();
    pod.groups.push(sidecar.id());
    let text = || std::fs::read_to_string(&printed).unwrap();
    let wait_for =
        |expected: &str| eventually(expected, || (text() == expected).then_some(()).ok_or_else(text));
    pod.write("audit.log", "1\n");
    wait_for("1\n");
    pod.run(r#"echo 2 >>"$log"; mv "$log" "$log.1"; echo 3 >"$log""#, &[("log", log.to_str().unwrap())]);
    wait_for("1\n2\n3\n");
    pod.run(&format!(r#"echo 4 >>"$log"; kill {}"#, sidecar.id()), &[("log", log.to_str().unwrap())]);
    assert!(sidecar.wait().unwrap().success());
    assert_eq!(text(), "1\n2\n3\n4\n");
}
