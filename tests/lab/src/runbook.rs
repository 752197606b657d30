//! Runs the commands of a page in `docs/` as they are printed there.

use std::{fs, path::Path};

use crate::{Kube, Lab, Run, project_path};

/// Runs every shell block of the section with this title, after those at the top of the page. All share one folder.
#[track_caller]
pub fn follow(lab: &Lab, kube: &Kube, page: &str, title: &str) {
    let page = fs::read_to_string(project_path(&format!("docs/how-to/{page}.md"))).unwrap();
    let prelude = page.split("\n## ").next().unwrap();
    let section = page.split_once(&format!("\n## {title}\n")).unwrap().1.split("\n## ").next().unwrap();
    run(lab, kube, &(blocks(prelude) + &blocks(section)));
}

/// Runs every shell block of a tutorial, and returns what they print.
#[track_caller]
pub fn follow_tutorial(lab: &Lab, kube: &Kube, page: &str) -> String {
    run(lab, kube, &blocks(&fs::read_to_string(project_path(&format!("docs/tutorials/{page}.md"))).unwrap()))
}

/// Runs a script with the namespace of `kube` as kubectl's default, and returns what it prints.
#[track_caller]
pub fn run(lab: &Lab, kube: &Kube, script: &str) -> String {
    let namespace = kube.namespace();
    // kubectl takes no flag ahead of a plugin's name.
    let prelude =
        format!(r#"kubectl() {{ first=$1; shift; command kubectl "$first" --namespace {namespace} "$@"; }}"#);
    let mut shell = kube.with_plugin(Path::new("sh"));
    shell.args(["-ec", &format!("{prelude}\n{script}")]).current_dir(lab.sandbox().path(""));
    Run::of(&mut shell).ok()
}

fn blocks(text: &str) -> String {
    text.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect()
}
