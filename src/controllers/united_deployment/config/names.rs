//! The names of workloads and revisions.

use serde_json::json;

use super::workload::WorkloadKind;
use crate::k8s::hash::hash;

const LABEL_LIMIT: usize = 63;
pub const REVISION_HASH_LENGTH: usize = 10;
/// Leaves room in a label for a revision's hash, be it Trefoil's or a StatefulSet's.
const STEM_LIMIT: usize = LABEL_LIMIT - 1 - REVISION_HASH_LENGTH;

/// What the names of an object's revisions, and the revision labels of its pods, start with.
pub fn stem(owner: &str) -> String {
    if owner.len() <= STEM_LIMIT { owner.to_owned() } else { hashed(owner, &hash(&json!(owner)), STEM_LIMIT) }
}

/// The usual name of a subset's workload.
pub fn usual(kind: WorkloadKind, owner: &str, subset: &str) -> String {
    let name = format!("{owner}-{subset}");
    if suits(kind, &name) { name } else { alternative(kind, owner, subset, 0) }
}

/// A name for when the usual one is too long or taken. `a-b` with subset `c` and `a` with `b-c` get different ones.
pub fn alternative(kind: WorkloadKind, owner: &str, subset: &str, attempt: u8) -> String {
    let readable = format!("{owner}-{subset}").replace('.', "-");
    hashed(&readable, &hash(&json!([owner, subset, attempt])), limit(kind))
}

/// Whether a workload of this name can make pods. A StatefulSet's name becomes a host name.
pub fn suits(kind: WorkloadKind, name: &str) -> bool {
    name.len() <= limit(kind) && !(kind.is_stateful() && name.contains('.'))
}

/// Whether the name ends in the five random characters that Kruise has the server add.
pub fn is_generated(name: &str, owner: &str, subset: &str) -> bool {
    const PREFIX_LIMIT: usize = 58;
    let prefix = format!("{owner}-{subset}-");
    let prefix = prefix.get(..PREFIX_LIMIT).unwrap_or(&prefix);
    name.strip_prefix(prefix).is_some_and(|suffix| suffix.len() == 5)
}

/// Whether `name` starts as the names of this owner's workloads and revisions do.
pub fn may_derive_from(name: &str, owner: &str) -> bool {
    const NEVER_CUT: usize = 40;
    let dashed = |letter: u8| if letter == b'.' { b'-' } else { letter };
    let start = owner.bytes().chain(*b"-").take(NEVER_CUT);
    start.clone().map(dashed).eq(name.bytes().take(start.count()).map(dashed))
}

fn limit(kind: WorkloadKind) -> usize {
    if kind == WorkloadKind::Deployment { LABEL_LIMIT } else { STEM_LIMIT }
}

fn hashed(readable: &str, hash: &str, limit: usize) -> String {
    const DIGITS: usize = 8;
    let start = readable.get(..limit - 1 - DIGITS).unwrap_or(readable).trim_end_matches(['-', '.']);
    format!("{start}-{hash:.DIGITS$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workload_is_named_after_owner_and_subset_where_that_works() {
        assert_eq!(usual(WorkloadKind::Deployment, "shop.v2", "east"), "shop.v2-east");
        assert!(usual(WorkloadKind::StatefulSet, "shop.v2", "east").starts_with("shop-v2-east-"));
    }

    #[test]
    fn long_names_are_cut_to_fit_and_stay_distinct() {
        let (one, other) = (format!("{}.a", "x".repeat(250)), format!("{}.b", "x".repeat(250)));
        for kind in WorkloadKind::ALL {
            let names = [usual(kind, &one, "a"), usual(kind, &one, "b"), usual(kind, &other, "a")];
            assert!(names.iter().all(|name| suits(kind, name)), "{names:?}");
            assert!(may_derive_from(&names[0], &one) && !may_derive_from(&names[0], "x"));
            assert!(names[0] != names[1] && names[0] != names[2]);
        }
        assert_eq!(stem(&one).len(), 52);
        assert_ne!(stem(&one), stem(&other));
    }
}
