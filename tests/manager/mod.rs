//! What all controllers share: the process, its CRD files and its behaviour under faults.

mod command_line;
mod connection;
mod crd_files;
mod empty_keys;
mod faults;
mod field_reference;
mod lab;
mod leadership;
mod manual;
mod monitoring;
mod openapi_table;
mod start_up;
mod structure;
mod watches;

use trefoil_lab::{Kube, documents, example};

/// Applies one of the demo's manifests, and returns the name of Trefoil's object in it.
fn apply_example(kube: &Kube, name: &str) -> String {
    let text = example(name);
    kube.apply_yaml(&text);
    let own =
        documents(&text).into_iter().find(|object| object["apiVersion"].as_str().unwrap().contains(".io/"));
    own.unwrap()["metadata"]["name"].as_str().unwrap().to_owned()
}
