//! Which keys a Cluster's stored objects may be encrypted with, as far as its EncryptionConfigurations tell.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::key_ring::KeyRing;

/// Its keys are a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct KeyUse {
    /// Every key that the pods have been given since the objects were last rewritten. A restore can put any to use.
    stored: KeyRing,
    /// Those with which some pod may write.
    writing: KeyRing,
    /// The digest of the newest pod template, and the keys with which its pods write.
    template: String,
    next: KeyRing,
    /// The UIDs of the pods that may have read a file with other writers than `next`, whatever their template.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    suspects: BTreeSet<String>,
    /// Those of them that started wholly unseen, and so may have keys that no record has.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    unseen: BTreeSet<String>,
    /// The resource version of the object with the file, and each pod's start at that time, or else its UID.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    starts: BTreeSet<String>,
}

/// A pod. Each time that its API server starts, it reads the file as it is then.
pub struct Reader<'a> {
    pub uid: &'a str,
    pub template: Option<&'a str>,
    /// Tells its present start from all others, once that has served.
    pub start: Option<String>,
}

/// The keys that a configuration lacks, and that stored objects may need.
#[derive(Debug, PartialEq, Eq)]
pub struct Removal {
    pub digests: BTreeSet<String>,
    pub names: BTreeSet<String>,
    /// As an EncryptionConfiguration names them.
    pub resources: BTreeSet<String>,
    /// Whether a pod may still write with one, so that no rewrite can free it.
    pub is_written: bool,
}

impl KeyUse {
    pub fn new(keys: &KeyRing, template: &str) -> Self {
        Self {
            stored: keys.clone(),
            writing: keys.writers(),
            template: template.into(),
            next: keys.writers(),
            suspects: BTreeSet::new(),
            unseen: BTreeSet::new(),
            version: None,
            starts: BTreeSet::new(),
        }
    }

    pub fn is_comparable(&self, keys: &KeyRing) -> bool {
        self.stored.is_comparable(keys)
    }

    /// Forgets the earlier writers once every pod is known to have read the newest ones.
    ///
    /// Between two `version`s the file may have been anything, so a start in between may write with any key.
    #[must_use]
    pub fn with_pods(mut self, pods: &[Reader], version: Option<&str>) -> Self {
        self.suspects.retain(|uid| pods.iter().any(|pod| pod.uid == uid));
        self.unseen.retain(|uid| self.suspects.contains(uid));
        let is_new = |pod: &&Reader| pod.start.as_ref().is_none_or(|start| !self.starts.contains(start));
        for pod in pods.iter().filter(is_new).filter(|_| self.version.as_deref() != version) {
            self.suspects.insert(pod.uid.to_owned());
            self.writing = self.writing.union(&self.stored);
            if self.version.is_some() && pod.start.is_some() && !self.starts.contains(pod.uid) {
                self.unseen.insert(pod.uid.to_owned());
            }
        }
        if self.suspects.is_empty() && pods.iter().all(|pod| pod.template == Some(&self.template)) {
            self.writing = self.next.clone();
        }
        let starts = pods.iter().map(|pod| pod.start.as_deref().unwrap_or(pod.uid).to_owned()).collect();
        Self { version: version.map(str::to_owned), starts, ..self }
    }

    pub fn has_missed_start(&self, uid: &str) -> bool {
        self.unseen.contains(uid)
    }

    pub fn removal(&self, keys: &KeyRing) -> Option<Removal> {
        let dropped = self.stored.dropped_by(keys);
        (!dropped.is_empty()).then(|| Removal {
            digests: dropped.iter().map(|(_, key)| (*key).to_owned()).collect(),
            names: dropped.iter().map(|(_, key)| self.stored.name_of(key).to_owned()).collect(),
            resources: dropped.iter().map(|(resource, _)| (*resource).to_owned()).collect(),
            is_written: !self.writing.dropped_by(keys).is_empty(),
        })
    }

    /// The record once the pods of `template` get `keys`. `is_rewritten` says that no object needs a key that `keys` lacks.
    #[must_use]
    pub fn after(mut self, keys: &KeyRing, template: &str, pods: &[Reader], is_rewritten: bool) -> Self {
        let (is_enough, next) = (is_rewritten || self.removal(keys).is_none(), keys.writers());
        // An edit that is undone brings the earlier template back, so that alone proves nothing.
        if next != self.next {
            self.suspects.extend(pods.iter().map(|pod| pod.uid.to_owned()));
        }
        Self {
            stored: if is_enough { keys.clone() } else { self.stored.union(keys) },
            writing: self.writing.union(&next),
            template: template.into(),
            next,
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use serde_json::json;

    use super::super::key_ring::ring;
    use super::*;

    #[test]
    fn a_key_that_a_resource_loses_is_named() {
        for (earlier, later, expected) in [
            (("secrets", "two=b one=a"), ("secrets", "one=a two=b three=c"), ""),
            (("secrets", "two=b one=a"), ("*.*", "two=b one=a identity"), ""),
            (("secrets", "two=b one=a"), ("secrets", "two=b"), "the aescbc key one for secrets"),
            (("secrets", "two=b one=a"), ("secrets", "two=b one=c"), "the aescbc key one for secrets"),
            (("secrets", "two=b one=a"), ("secrets", "one=a"), "the aescbc key two for secrets, written"),
            (("secrets", "one=a identity"), ("secrets", "one=a"), "the provider identity for secrets"),
            (("secrets", "identity one=a"), ("pods", "identity one=a"), "the aescbc key one for secrets"),
            (("*.*", "identity one=a"), ("secrets", "identity one=a"), "the aescbc key one for *.*"),
        ] {
            let [before, after] = [earlier, later].map(|(resource, keys)| ring(resource, keys, "s").unwrap());
            let found = KeyUse::new(&before, "t").removal(&after).map(|removal| {
                let [names, resources] =
                    [removal.names, removal.resources].map(|all| Vec::from_iter(all).join(" "));
                format!("{names} for {resources}{}", if removal.is_written { ", written" } else { "" })
            });
            assert_eq!(found.unwrap_or_default(), expected, "{earlier:?}, then {later:?}");
        }
    }

    #[derive(Debug)]
    struct Pod {
        uid: String,
        template: String,
        /// The number of its start, and the key with which that writes.
        serves: Option<(u32, String)>,
    }

    fn readers(pods: &[Pod]) -> Vec<Reader<'_>> {
        let start = |pod: &Pod| pod.serves.as_ref().map(|(start, _)| start.to_string());
        pods.iter()
            .map(|pod| Reader { uid: &pod.uid, template: Some(&pod.template), start: start(pod) })
            .collect()
    }

    /// Pods are replaced, restart and write while the file goes back and forth. Trefoil misses some of it.
    #[test]
    fn no_configuration_reaches_the_pods_without_the_key_of_each_stored_object() {
        let read = |keys: &str| ring("secrets", keys, "s").unwrap();
        let mut removals = 0;
        for seed in 0..120 {
            let (mut random, mut given) = (Rng::with_seed(seed), "a=a".to_owned());
            let (mut file, mut version) = (given.clone(), "first".to_owned());
            let new_pod = |uid: String, template: &str| Pod { uid, template: template.into(), serves: None };
            let mut pods: Vec<_> =
                (0..=seed % 3).map(|index| new_pod(format!("first {index}"), &given)).collect();
            let (mut record, mut objects) = (KeyUse::new(&read(&given), &given), vec![given.clone(); 2]);
            for step in 0..300 {
                let pod = random.choice(&mut pods).unwrap();
                match random.u8(..8) {
                    0 | 1 => {
                        let keys = &mut ["a=a", "b=b", "c=c"][..if seed % 4 == 0 { 3 } else { 2 }];
                        random.shuffle(keys);
                        let count = if random.bool() { keys.len() } else { random.usize(1..=keys.len()) };
                        (file, version) = (keys[..count].join(" "), step.to_string());
                    }
                    2 => *pod = new_pod(step.to_string(), &given),
                    // Nothing can be known of a key that Trefoil has never seen, or has seen go.
                    choice if (choice == 3 || pod.serves.is_none()) && given.contains(&file[..3]) => {
                        pod.serves = Some((step, file[..3].to_owned()));
                    }
                    _ => {}
                }
                let writers: Vec<_> = pods.iter().filter_map(|pod| Some(pod.serves.clone()?.1)).collect();
                let Some(writer) = random.choice(&writers) else { continue };
                objects[random.usize(..2)].clone_from(writer);
                if random.u8(..5) == 0 {
                    continue;
                }
                let (keys, readers) = (read(&file), readers(&pods));
                let looked = record.clone().with_pods(&readers, Some(&version));
                let removal = looked.removal(&keys);
                if removal.as_ref().is_some_and(|removal| removal.is_written) {
                    continue;
                }
                if removal.is_some() {
                    objects.fill_with(|| random.choice(&writers).unwrap().clone());
                    removals += 1;
                }
                (record, given) = (looked.after(&keys, &file, &readers, removal.is_some()), file.clone());
                let mut needed = objects.iter().chain(&writers);
                assert!(needed.all(|key| given.contains(key)), "seed {seed}: {given}, {objects:?}, {pods:?}");
            }
        }
        assert!(removals > 40, "only {removals} keys were ever removed");
    }

    #[test]
    fn the_record_is_stored_as_pinned() {
        let key = r#""keys":{"secrets":["bc2f0bb51a735389f215"]}"#;
        let (names, rest) = (
            r#""names":{"bc2f0bb51a735389f215":"the aescbc key one"}"#,
            r#""salt":"28a3d6d537e5d5090d33","version":1"#,
        );
        let stored = format!(
            r#"{{"next":{{{key},{rest}}},"stored":{{{key},{names},{rest}}},"template":"t","writing":{{{key},{rest}}}}}"#
        );
        let record = KeyUse::new(&ring("secrets", "one=a", "s").unwrap(), "t");
        assert_eq!(json!(record).to_string(), stored);
        assert_eq!(serde_json::from_str::<KeyUse>(&stored).unwrap(), record);
        let pod = Reader { uid: "u", template: None, start: Some("s".into()) };
        let later = json!(record.with_pods(&[], Some("1")).with_pods(&[pod], Some("2")));
        let added = ["suspects", "unseen", "version", "starts"].map(|key| &later[key]);
        assert_eq!(json!(added), json!([["u"], ["u"], "2", ["s"]]));
    }
}
