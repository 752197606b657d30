//! Says whether the loss of one node or zone would cost etcd its quorum.

use std::collections::BTreeMap;

use super::state::is_majority;
use crate::crd::Condition;
use crate::crd::cluster::QUORUM_SPREAD;

/// Where one member runs.
pub struct Place {
    pub pod: String,
    pub node: String,
    /// `None` also where all of the cluster's nodes are in one zone, since nothing could be done about that.
    pub zone: Option<String>,
}

/// `None` for an etcd that has no member to spare anyway.
pub fn condition(places: &[Place]) -> Option<Condition> {
    if places.len() < 3 {
        return None;
    }
    let shared = |reason, noun: &str, place_of: fn(&Place) -> Option<&String>| {
        let mut pods = BTreeMap::<_, Vec<_>>::new();
        for place in places {
            pods.entry(place_of(place)).or_default().push(&*place.pod);
        }
        pods.retain(|_, pods| !is_majority(places.len() - pods.len(), places.len()));
        let (name, pods) = pods.into_iter().find_map(|(name, pods)| Some((name?, pods)))?;
        let message = format!(
            "the members {} share the {noun} {name}, so etcd would lose its quorum with that {noun}",
            pods.join(", ")
        );
        Some(Condition::new(QUORUM_SPREAD, false, reason, message))
    };
    let risk = shared("SharedNode", "node", |place| Some(&place.node))
        .or_else(|| shared("SharedZone", "zone", |place| place.zone.as_ref()));
    Some(risk.unwrap_or_else(|| Condition::new(QUORUM_SPREAD, true, "Spread", "")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_or_zone_is_named_only_if_the_rest_would_be_no_majority() {
        // Each word is a member's node, and then its zone.
        for (members, expected) in [
            ("1a", None),
            ("1a 2b 3c", Some("Spread")),
            ("1 2 3", Some("Spread")),
            ("1a 1a 3c", Some("SharedNode")),
            ("1a 2a 3c", Some("SharedZone")),
            ("1a 1a 2b 3b 4c", Some("Spread")),
            ("1a 2a 3a 4b 5c", Some("SharedZone")),
        ] {
            let place = |word: &str| Place {
                pod: word.into(),
                node: word[..1].into(),
                zone: Some(word[1..].to_owned()).filter(|zone| !zone.is_empty()),
            };
            let places: Vec<_> = members.split(' ').map(place).collect();
            assert_eq!(condition(&places).map(|it| it.reason).as_deref(), expected, "{members}");
        }
    }
}
