//! Runs the commands of a page in `docs/` as they are printed there.

use std::fs;

use crate::{Kube, Lab, output_of, programs, project_path};

/// Runs every shell block of the section with this title, after those under `Runbooks`. All share one folder.
#[track_caller]
pub fn follow(lab: &Lab, kube: &Kube, page: &str, title: &str) {
    let page = fs::read_to_string(project_path(&format!("docs/{page}.md"))).unwrap();
    let script = blocks(&page, "## Runbooks") + &blocks(&page, &format!("### {title}"));
    let namespace = kube.namespace();
    let prelude = format!(r#"kubectl() {{ "$KUBECTL" --namespace {namespace} "$@"; }}"#);
    let mut shell = std::process::Command::new("sh");
    shell.args(["-ec", &format!("{prelude}\n{script}")]).current_dir(lab.sandbox().path(""));
    shell.envs(kube.command("kubectl").get_envs().filter_map(|(name, value)| Some((name, value?))));
    if let Err(error) = output_of(shell.env("KUBECTL", programs::path("kubectl")), "") {
        panic!("{title}: {error}");
    }
}

fn blocks(page: &str, heading: &str) -> String {
    let (_, rest) = page.split_once(&format!("\n{heading}\n")).unwrap();
    let section = rest.split("\n##").next().unwrap();
    section.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect()
}
