//! The tutorials run as they are printed, and every link leads somewhere.

use std::{fs, path::Path};

use regex::Regex;
use trefoil_lab::{Scenario, host_control_planes, project_path, runbook::follow_tutorial};
use walkdir::WalkDir;

#[track_caller]
fn assert_prints(page: &str, parts: &[&str]) {
    let s = Scenario::start();
    host_control_planes(s.lab(), s.namespace());
    let printed = follow_tutorial(s.lab(), &s, page);
    assert!(parts.iter().all(|part| printed.contains(part)), "{printed}");
    println!("{printed}");
}

#[test]
fn story_the_scalers_tutorial_runs() {
    assert_prints("node-count-scaler", &["3/3 ready   for 3 nodes", "2/2 ready   for 3 nodes"]);
}

#[test]
fn story_the_united_deployments_tutorial_runs() {
    assert_prints(
        "united-deployment",
        &["ImagePullFailed: subset canary", "image nginx:1.27 to nginx:missing", "ud/shop is ready"],
    );
}

#[test]
fn story_the_clusters_tutorial_runs() {
    assert_prints("cluster", &["has been read back", "serves", "configmap/precious\n"]);
}

fn anchors(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let titles = text
        .lines()
        .filter_map(|line| line.strip_prefix('#'))
        .map(|title| title.trim_start_matches('#').trim());
    titles
        .map(|title| {
            title.to_lowercase().replace(' ', "-").replace(|it: char| !it.is_alphanumeric() && it != '-', "")
        })
        .collect()
}

#[test]
fn every_link_has_its_file_and_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let pages = WalkDir::new(project_path("docs"))
        .into_iter()
        .map(|entry| entry.unwrap().into_path())
        .filter(|it| it.is_file());
    let mut broken = Vec::new();
    for page in pages.chain(["README.md", "CONTRIBUTING.md"].map(project_path)) {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let file = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            if !file.exists()
                || found.get(2).is_some_and(|anchor| !anchors(&file).iter().any(|it| it == anchor.as_str()))
            {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
