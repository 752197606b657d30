//! The ConfigMaps and Secrets that `manifests` and `mounts` name.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Config;
use crate::k8s::json;

/// Each costs a request at every poll.
pub const MOST_FOLLOWED: usize = 256;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub is_secret: bool,
    pub name: String,
    /// Empty for all.
    pub keys: BTreeSet<String>,
    pub is_optional: bool,
}

/// Those whose edits are followed, and how many more there are.
pub fn references(config: &Config) -> (Vec<Reference>, usize) {
    let mut found = BTreeSet::new();
    for volume in config.manifests.iter().chain(&config.mounts) {
        let projections =
            volume.source.get("projected").into_iter().flat_map(|it| json::items(it, "sources"));
        for source in projections.filter_map(Value::as_object).chain([&volume.source]) {
            found.extend(source.get("configMap").and_then(|fields| reference(fields, false)));
            found.extend(source.get("secret").and_then(|fields| reference(fields, true)));
        }
    }
    let excess = found.len().saturating_sub(MOST_FOLLOWED);
    (found.into_iter().take(MOST_FOLLOWED).collect(), excess)
}

fn reference(fields: &Value, is_secret: bool) -> Option<Reference> {
    let name = fields["secretName"].as_str().or(fields["name"].as_str())?;
    let keys = json::items(fields, "items").iter().filter_map(|item| item["key"].as_str());
    Some(Reference {
        is_secret,
        name: name.to_owned(),
        keys: keys.map(str::to_owned).collect(),
        is_optional: fields["optional"] == true,
    })
}
