//! Merges that work, but probably not as their author meant.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::pod::CONTAINER_LISTS;
use super::{elements, part, with_namesakes};
use crate::k8s::openapi::Path;

const REQUIRED_TERMS: &str =
    "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";

/// Warnings about a patched pod spec, given the one it was made from.
pub fn find(before: &Value, after: &Value, at: &Path) -> Vec<String> {
    let mut warnings = Vec::new();
    if !contains_all(&after["tolerations"], &before["tolerations"]) {
        warnings.push(format!(
            "{}: the patch replaces the tolerations of the template and the subset; to add some, use the \
             subset's `tolerations`",
            at.field("tolerations")
        ));
    }
    if !keeps_placement(elements(part(before, REQUIRED_TERMS)), elements(part(after, REQUIRED_TERMS))) {
        warnings.push(format!(
            "{}: the patch replaces the required node affinity, so pods may run outside the subset's nodes; to \
             narrow it, use the subset's `nodeSelectorTerm`",
            at.field("affinity").field("nodeAffinity")
        ));
    }
    for list in CONTAINER_LISTS {
        for (index, (old, container)) in with_namesakes(&before[list], &after[list]).enumerate() {
            let list_at = at.field(list);
            let at = list_at.element(index, Some("name"), container);
            let known = forward_references(&old["env"]);
            // One warning for a container is enough, however many variables are out of order.
            warnings
                .extend(forward_references(&container["env"]).difference(&known).next().map(|(user, used)| {
                format!(
                    "{}: {user} comes before {used}, so its $({used}) is not expanded; list `- name: {used}` \
                     ahead of {user} in the patch",
                    at.field("env")
                )
            }));
        }
    }
    warnings
}

fn contains_all(list: &Value, wanted: &Value) -> bool {
    let present: HashSet<_> = elements(list).iter().collect();
    elements(wanted).iter().all(|element| present.contains(element))
}

/// Terms are alternatives, so placement holds if each is at least as strict as one of the old ones.
fn keeps_placement(before: &[Value], after: &[Value]) -> bool {
    let narrows = |new: &Value, old: &Value| {
        ["matchExpressions", "matchFields"].iter().all(|list| contains_all(&new[list], &old[list]))
    };
    before == after
        || before.is_empty()
        || !after.is_empty() && after.iter().all(|new| before.iter().any(|old| narrows(new, old)))
}

/// Pairs of a variable and a later one that its value refers to.
fn forward_references(env: &Value) -> BTreeSet<(&str, &str)> {
    let variables =
        || elements(env).iter().enumerate().filter_map(|(at, var)| Some((at, var["name"].as_str()?, var)));
    let defined_at: HashMap<_, _> = variables().rev().map(|(position, name, _)| (name, position)).collect();
    let mut found = BTreeSet::new();
    for (position, user, variable) in variables() {
        let used = references(variable["value"].as_str().unwrap_or_default());
        found.extend(used.filter(|used| defined_at.get(used) > Some(&position)).map(|used| (user, used)));
    }
    found
}

/// The names in `$(NAME)`, where `$$` is an escaped dollar sign.
fn references(value: &str) -> impl Iterator<Item = &str> {
    let starts = value.split("$$").flat_map(|unescaped| unescaped.split("$(").skip(1));
    starts.filter_map(|rest| Some(rest.split_once(')')?.0))
}
