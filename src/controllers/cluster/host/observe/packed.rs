//! How the caches keep a Cluster's children: compressed against the same child of another Cluster.
//!
//! The two differ in little but names and keys, so a child takes a fraction of its size.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Weak};

use flate2::{
    Compress, CompressError, Compression, Decompress, DecompressError, FlushCompress, FlushDecompress, Status,
};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::crd::keys::CLUSTER_LABEL;
use crate::k8s::Object;
use crate::k8s::stateful_set::split_ordinal;
use crate::runtime::{Projection, Whole};

const LONGEST_SAMPLE: usize = 32 << 10;
/// A reconcile reads its children again after each write.
const RECENT_OBJECTS: usize = 96;

/// By role. Each lasts as long as an object that was compressed against it.
static SAMPLES: Mutex<BTreeMap<String, Weak<String>>> = Mutex::new(BTreeMap::new());
static RECENT: Mutex<VecDeque<(u64, Arc<Object>)>> = Mutex::new(VecDeque::new());
static COUNT: AtomicU64 = AtomicU64::new(0);
/// These are large and aligned, and the allocator does not reuse such blocks well. So they are made once.
static DEFLATE: LazyLock<Mutex<Compress>> =
    LazyLock::new(|| Mutex::new(Compress::new(Compression::default(), false)));
static INFLATE: LazyLock<Mutex<Decompress>> = LazyLock::new(|| Mutex::new(Decompress::new(false)));

pub struct Packed {
    id: u64,
    version: u64,
    pub is_deleting: bool,
    keys: Box<[Box<str>]>,
    bytes: Box<[u8]>,
    text_length: usize,
    sample: Arc<String>,
}

impl PartialEq for Packed {
    fn eq(&self, other: &Self) -> bool {
        self.version == other.version
    }
}

impl Projection for Packed {
    fn project(object: &Object) -> Option<Self> {
        let [metadata, rest] = object.text();
        let text = format!("{metadata}{rest}");
        // A Secret's data must not outlive it in another's sample.
        let sample = sample(object, if object.raw("type").is_some() { &metadata } else { &text });
        Some(Self {
            id: COUNT.fetch_add(1, Ordering::Relaxed),
            version: object.version(),
            is_deleting: object.is_deleting(),
            keys: keys(object),
            bytes: deflate(&text, &sample).expect("any text compresses").as_slice().into(),
            text_length: text.len(),
            sample,
        })
    }

    fn index_keys(&self) -> impl Iterator<Item = String> {
        self.keys.iter().map(ToString::to_string)
    }
}

impl Whole for Packed {
    fn object(&self) -> Arc<Object> {
        if let Some((_, object)) = RECENT.lock().iter().find(|(id, _)| *id == self.id) {
            return object.clone();
        }
        let text = inflate(&self.bytes, &self.sample, self.text_length).unwrap_or_default();
        let object: Arc<Object> = serde_json::from_slice(&text).expect("it was made from an object");
        if text.len() <= LONGEST_SAMPLE {
            let mut recent = RECENT.lock();
            recent.truncate(RECENT_OBJECTS - 1);
            recent.push_front((self.id, object.clone()));
        }
        object
    }
}

impl Drop for Packed {
    fn drop(&mut self) {
        RECENT.lock().retain(|(id, _)| *id != self.id);
    }
}

fn deflate(text: &str, sample: &str) -> Result<Vec<u8>, CompressError> {
    // More room than text that does not compress at all would take.
    let (mut state, mut bytes) = (DEFLATE.lock(), Vec::with_capacity(text.len() * 5 / 4 + 64));
    state.reset();
    state.set_dictionary(sample.as_bytes())?;
    let status = state.compress_vec(text.as_bytes(), &mut bytes, FlushCompress::Finish)?;
    assert_eq!(status, Status::StreamEnd);
    Ok(bytes)
}

fn inflate(bytes: &[u8], sample: &str, length: usize) -> Result<Vec<u8>, DecompressError> {
    let (mut state, mut text) = (INFLATE.lock(), Vec::with_capacity(length));
    state.reset(false);
    state.set_dictionary(sample.as_bytes())?;
    state.decompress_vec(bytes, &mut text, FlushDecompress::Finish).map(|_| text)
}

/// The Cluster of a KeyRotation, or the StatefulSets that a pod or a claim may belong to.
fn keys(object: &Object) -> Box<[Box<str>]> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Spec {
        cluster_name: Option<Box<str>>,
        containers: Option<IgnoredAny>,
        access_modes: Option<IgnoredAny>,
    }
    let Spec { cluster_name, containers, access_modes } = object.parse("spec").unwrap_or_default();
    let stem = containers.or(access_modes).and(split_ordinal(object.name())).map_or("", |(stem, _)| stem);
    // A claim's name starts with that of its template, which may be any.
    stem.match_indices("kmc-").map(|(start, _)| stem[start..].into()).chain(cluster_name).collect()
}

/// The text of an earlier object in this one's role, or else `own`.
fn sample(object: &Object, own: &str) -> Arc<String> {
    let cluster = object.label("cluster").or(object.label(CLUSTER_LABEL)).unwrap_or_default();
    let after_cluster = object.name().split_once(cluster).map_or("", |(_, rest)| rest);
    let own = &own[..own.floor_char_boundary(LONGEST_SAMPLE)];
    // The start of the spec tells kinds apart, and the length a pod that is new from one that runs.
    let kind = object.raw("spec").and_then(|spec| spec.split('"').nth(1)).unwrap_or_default();
    let role = format!("{kind} {after_cluster} {}", own.len() >> 10);
    let mut samples = SAMPLES.lock();
    samples.get(&role).and_then(Weak::upgrade).unwrap_or_else(|| {
        let sample = Arc::new(own.to_owned());
        samples.retain(|_, other| other.strong_count() > 0);
        samples.insert(role, Arc::downgrade(&sample));
        sample
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::k8s::fixtures::{object, seeded};

    proptest! {
        #![proptest_config(seeded(50))]

        #[test]
        fn every_object_comes_back_as_it_was(parts in prop::collection::vec((".{0,40}", 0..3000_usize, any::<bool>()), 1..4)) {
            let make = |(text, count, is_secret): &(String, usize, bool)| {
                let annotations = if *count % 2 == 0 { json!({}) } else { json!({text: text}) };
                let metadata = json!({"name": "kmc-a-0", "labels": {"cluster": "a"}, "annotations": annotations});
                object(&json!({"metadata": metadata, if *is_secret { "type" } else { "spec" }: {text: text.repeat(*count)}}))
            };
            let packed: Vec<_> = parts.iter().map(make).map(|it| (Packed::project(&it).unwrap(), it)).collect();
            for (packed, original) in &packed {
                prop_assert_eq!(packed.object().text(), original.text());
            }
        }
    }

    #[test]
    fn a_claim_is_found_by_any_statefulset_that_its_name_may_end_with() {
        let claim = Packed::project(&object(
            &json!({"metadata": {"name": "kmc-demo-kmc-demo-0"}, "spec": {"accessModes": []}}),
        ))
        .unwrap();
        assert_eq!(claim.index_keys().collect::<Vec<_>>(), ["kmc-demo-kmc-demo", "kmc-demo"]);
    }

    #[test]
    fn no_sample_has_the_data_of_a_secret() {
        let secret =
            json!({"metadata": {"name": "demo-ca"}, "type": "Opaque", "data": {"key": "c3dvcmRmaXNo"}});
        assert!(!Packed::project(&object(&secret)).unwrap().sample.contains("c3dvcmRmaXNo"));
    }
}
