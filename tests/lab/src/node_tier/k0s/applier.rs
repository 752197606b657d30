//! k0s's applier: each folder of manifests is a stack, applied when its files change and pruned of the rest.

use std::{collections::BTreeMap, fs, path::PathBuf};

use serde_json::{Value, json};

use super::{DATA, Result};
use crate::Kube;

const STACK_LABEL: &str = "k0s.k0sproject.io/stack";
const CHECKSUM_ANNOTATION: &str = "k0s.k0sproject.io/stack-checksum";
/// k0s prunes every kind. These are the ones that its own stacks hold.
const PRUNED: [&str; 9] = [
    "charts.helm.k0sproject.io",
    "deployments",
    "daemonsets",
    "services",
    "configmaps",
    "serviceaccounts",
    "clusterroles",
    "clusterrolebindings",
    "customresourcedefinitions",
];
/// These are applied from memory, and their folders are left alone.
const IGNORED: [&str; 4] = ["api-config", "autopilot", "bootstraprbac", "etcd-member"];

#[derive(Default)]
pub struct Applier {
    /// The files of each stack when it was last applied, or found not to parse.
    seen: BTreeMap<String, Vec<String>>,
}

impl Applier {
    pub fn run(&mut self, kube: &Kube) {
        for folder in children(format!("{DATA}/manifests").into()) {
            let stack = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let files =
                children(folder).into_iter().filter(|path| path.extension().is_some_and(|it| it == "yaml"));
            let texts: Vec<_> = files.filter_map(|path| fs::read_to_string(path).ok()).collect();
            if IGNORED.contains(&stack.as_str()) || self.seen.get(&stack) == Some(&texts) {
                continue;
            }
            let parsed: Result<Vec<Vec<Value>>, _> =
                texts.iter().map(|text| serde_saphyr::from_multiple(text)).collect();
            // A stack that does not parse is neither applied nor pruned. One that fails otherwise is tried again.
            match parsed.map_or(Ok(()), |objects| apply(kube, &stack, objects.concat())) {
                Ok(()) => drop(self.seen.insert(stack, texts)),
                Err(error) => eprintln!("stack {stack}: {error}"),
            }
        }
    }
}

fn children(folder: PathBuf) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
    paths.sort();
    paths
}

fn apply(kube: &Kube, stack: &str, objects: Vec<Value>) -> Result {
    let mut kept = Vec::new();
    for mut object in objects {
        object["metadata"]["annotations"][CHECKSUM_ANNOTATION] = json!(object.to_string().len().to_string());
        object["metadata"]["labels"][STACK_LABEL] = json!(stack);
        kept.push(kube.try_apply(&object)?["metadata"]["uid"].take());
    }
    for kind in PRUNED.into_iter().filter(|kind| kube.serves(kind)) {
        let collection = kube.collection(kind);
        let list = kube.read(&format!("{collection}?labelSelector={STACK_LABEL}={stack}"))?;
        for object in crate::json::items(&list["items"]).filter(|it| !kept.contains(&it["metadata"]["uid"])) {
            let path = format!("{collection}/{}", crate::json::text(&object["metadata"]["name"]));
            kube.request("DELETE", &path, "application/json", &Value::Null)?;
        }
    }
    Ok(())
}
