//! The contents of a cache, and how watch events and our own writes change them.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::runtime::watcher::Event;

use super::{Projection, Snapshot};
use crate::k8s::Object;

pub struct Table<P> {
    namespaces: BTreeMap<Box<str>, Namespace<P>>,
    len: usize,
    /// The newest version that the watch has delivered.
    watched_version: u64,
    /// Counts lists, so that entries which the latest one did not mention can be told apart.
    list: u32,
}

struct Namespace<P> {
    entries: BTreeMap<Arc<str>, Entry<P>>,
    index: BTreeMap<String, Snapshot<P>>,
}

struct Entry<P> {
    value: Arc<P>,
    version: u64,
    list: u32,
}

pub struct Difference<P> {
    pub namespace: String,
    pub name: String,
    pub old: Option<Arc<P>>,
    pub new: Option<Arc<P>>,
}

impl<P> Default for Table<P> {
    fn default() -> Self {
        Self { namespaces: BTreeMap::new(), len: 0, watched_version: 0, list: 0 }
    }
}

impl<P: Projection> Table<P> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<P>> {
        self.entry(namespace, name).map(|entry| entry.value.clone())
    }

    pub fn snapshot(&self, namespace: &str, key: &str) -> Option<Snapshot<P>> {
        self.namespaces.get(namespace)?.index.get(key).cloned()
    }

    pub fn snapshots(&self, namespace: &str, prefix: &str) -> Vec<Snapshot<P>> {
        let from = self
            .namespaces
            .get(namespace)
            .into_iter()
            .flat_map(|found| found.index.range(prefix.to_owned()..));
        from.take_while(|(key, _)| key.starts_with(prefix)).map(|(_, snapshot)| snapshot.clone()).collect()
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = (&str, &P)> {
        let entries = self.namespaces.get(namespace).into_iter().flat_map(|namespace| &namespace.entries);
        entries.map(|(name, entry)| (&**name, &*entry.value))
    }

    /// A list updates entries in place and removes the rest at its end, so readers never see a partial one.
    pub fn apply(&mut self, event: &Event<Object>) -> Vec<Difference<P>> {
        let difference = match event {
            Event::Init => {
                self.list = self.list.wrapping_add(1);
                // Versions go backwards when etcd is restored from a snapshot.
                self.watched_version = 0;
                None
            }
            Event::InitApply(object) => self.put(object, P::project(object)),
            Event::InitDone => return self.remove_unlisted(),
            // The echo of a write that has been recorded.
            Event::Apply(object) if self.version_of(object) == Some(object.version()) => {
                self.watched_version = object.version();
                None
            }
            Event::Apply(object) => self.put_watched(object, P::project),
            Event::Delete(object) => self.put_watched(object, |_| None),
        };
        difference.into_iter().collect()
    }

    pub fn record(&mut self, object: &Object) {
        // Once the watch is past this write, it may also have delivered the object's deletion.
        if object.version() > self.watched_version && !self.has_newer(object) {
            self.put(object, P::project(object));
        }
    }

    pub fn remove(&mut self, namespace: &str, name: &str) -> Option<Arc<P>> {
        let Namespace { entries, index } = self.namespaces.get_mut(namespace)?;
        let (name, entry) = entries.remove_entry(name)?;
        for key in entry.value.index_keys() {
            if let Some(indexed) = index.get_mut(&key)
                && Arc::make_mut(indexed).remove(&name).is_some()
                && indexed.is_empty()
            {
                index.remove(&key);
            }
        }
        if entries.is_empty() {
            self.namespaces.remove(namespace);
        }
        self.len -= 1;
        Some(entry.value)
    }

    fn entry(&self, namespace: &str, name: &str) -> Option<&Entry<P>> {
        self.namespaces.get(namespace)?.entries.get(name)
    }

    fn has_newer(&self, object: &Object) -> bool {
        self.version_of(object) > Some(object.version())
    }

    fn version_of(&self, object: &Object) -> Option<u64> {
        Some(self.entry(object.namespace(), object.name())?.version)
    }

    fn put_watched(
        &mut self,
        object: &Object,
        project: impl FnOnce(&Object) -> Option<P>,
    ) -> Option<Difference<P>> {
        self.watched_version = object.version();
        if self.has_newer(object) { None } else { self.put(object, project(object)) }
    }

    fn put(&mut self, object: &Object, value: Option<P>) -> Option<Difference<P>> {
        let (namespace, name) = (object.namespace(), object.name());
        let old = self.remove(namespace, name);
        let is_same = old.as_deref() == value.as_ref();
        let new = value.map(Arc::new);
        if let Some(value) = new.clone() {
            let empty = || Namespace { entries: BTreeMap::new(), index: BTreeMap::new() };
            let Namespace { entries, index } = self.namespaces.entry(namespace.into()).or_insert_with(empty);
            let name = Arc::<str>::from(name);
            for key in value.index_keys() {
                Arc::make_mut(index.entry(key).or_default()).insert(name.clone(), value.clone());
            }
            entries.insert(name, Entry { value, version: object.version(), list: self.list });
            self.len += 1;
        }
        (!is_same).then(|| Difference { namespace: namespace.to_owned(), name: name.to_owned(), old, new })
    }

    fn remove_unlisted(&mut self) -> Vec<Difference<P>> {
        let mut unlisted = Vec::new();
        for (namespace, Namespace { entries, .. }) in &self.namespaces {
            let names = entries.iter().filter(|(_, entry)| entry.list != self.list).map(|(name, _)| name);
            unlisted.extend(names.map(|name| (namespace.to_string(), name.to_string())));
        }
        let removed = |(namespace, name): (String, String)| {
            let old = self.remove(&namespace, &name);
            Difference { namespace, name, old, new: None }
        };
        unlisted.into_iter().map(removed).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(Debug, PartialEq)]
    struct Owner(String);

    impl Projection for Owner {
        fn project(object: &Object) -> Option<Self> {
            object.label("owner").map(|owner| Self(owner.to_owned()))
        }

        fn index_keys(&self) -> impl Iterator<Item = String> {
            [self.0.clone()].into_iter()
        }
    }

    fn object(name: &str, version: u32, owner: &str) -> Object {
        let metadata = json!({"namespace": "n", "name": name, "resourceVersion": version.to_string(), "labels": {"owner": owner}});
        serde_json::from_str(&json!({"metadata": metadata}).to_string()).unwrap()
    }

    fn contents(table: &Table<Owner>) -> Vec<(&str, &str)> {
        table.in_namespace("n").map(|(name, owner)| (name, owner.0.as_str())).collect()
    }

    #[test]
    fn an_update_that_leaves_the_projection_equal_is_no_difference() {
        let mut table = Table::<Owner>::default();
        assert_eq!(table.apply(&Event::Apply(object("a", 1, "x"))).len(), 1);
        assert!(table.apply(&Event::Apply(object("a", 2, "x"))).is_empty());
    }

    #[test]
    fn the_index_follows_a_changed_key() {
        let mut table = Table::<Owner>::default();
        for object in [object("a", 1, "x"), object("b", 2, "x"), object("c", 3, "xy"), object("a", 4, "y")] {
            table.apply(&Event::Apply(object));
        }
        assert_eq!(
            ["x", "xy", "y", "z"].map(|key| table.snapshot("n", key).map_or(0, |snapshot| snapshot.len())),
            [1, 1, 1, 0]
        );
        assert_eq!(table.len(), 3);
    }

    #[test]
    fn a_snapshot_outlives_later_changes_and_an_empty_key_is_dropped() {
        let mut table = Table::<Owner>::default();
        table.apply(&Event::Apply(object("other", 1, "y")));
        table.apply(&Event::Apply(object("a", 2, "x")));
        let before = table.snapshot("n", "x").unwrap();
        table.apply(&Event::Delete(object("a", 3, "x")));
        assert_eq!((before.len(), table.snapshot("n", "x")), (1, None));
    }

    #[test]
    fn a_new_list_is_never_seen_in_part_and_reports_what_vanished() {
        let mut table = Table::<Owner>::default();
        for event in [Event::Apply(object("a", 1, "x")), Event::Apply(object("b", 2, "x")), Event::Init] {
            table.apply(&event);
        }
        table.apply(&Event::InitApply(object("a", 1, "x")));
        assert_eq!(table.len(), 2);
        let gone: Vec<_> =
            table.apply(&Event::InitDone).into_iter().map(|difference| difference.name).collect();
        assert_eq!((gone, contents(&table)), (vec!["b".to_owned()], vec![("a", "x")]));
    }

    #[test]
    fn a_lagging_watch_does_not_undo_a_recorded_write() {
        let mut table = Table::<Owner>::default();
        table.record(&object("a", 5, "new"));
        table.apply(&Event::Apply(object("a", 3, "old")));
        table.apply(&Event::Delete(object("a", 4, "old")));
        assert_eq!(contents(&table), [("a", "new")]);
    }

    #[test]
    fn a_late_reply_does_not_bring_a_deleted_object_back() {
        let mut table = Table::<Owner>::default();
        table.apply(&Event::Apply(object("a", 5, "x")));
        table.apply(&Event::Delete(object("a", 6, "x")));
        table.record(&object("a", 5, "x"));
        assert_eq!(contents(&table), []);
    }
}
