//! Random bases and patches in the shape of an example. Values come from a handful, so that keys collide.

use serde_json::{Map, Value, json};

use crate::k8s::openapi::{Strategy, Type};
use crate::k8s::strategic_merge::{DELETE_FROM_LIST, PATCH, RETAIN_KEYS, SET_ORDER};

/// Fields that are always there, or most cases would end before they reach a list.
const TRUNK: [&str; 4] = ["spec", "template", "jobTemplate", "containers"];

pub struct Cases {
    state: u64,
}

impl Cases {
    pub fn new(seed: u64) -> Self {
        Self { state: seed }
    }

    pub fn base(&mut self, of: Type, example: &Value) -> Value {
        let Value::Object(fields) = example else { return self.scalar(example) };
        let mut base = Map::new();
        for (name, example) in fields {
            if !TRUNK.contains(&name.as_str()) && self.one_in(4) {
                continue;
            }
            let (of, strategy) = of.field(name).unwrap();
            let value = match example.get(0) {
                Some(element) => self.base_list(of.element(), strategy, element),
                None => self.base(of, example),
            };
            base.insert(name.clone(), value);
        }
        base.into()
    }

    fn base_list(&mut self, of: Type, strategy: Strategy, example: &Value) -> Value {
        let mut list = Vec::new();
        for _ in 0..self.below(6) {
            let element = self.base(of, example);
            let element = self.keyed(element, strategy, example);
            // How Kubernetes orders a set that already has duplicates depends on Go's allocator.
            if strategy != Strategy::Union || !list.contains(&element) {
                list.push(element);
            }
        }
        list.into()
    }

    pub fn patch(&mut self, of: Type, example: &Value) -> Value {
        let Value::Object(fields) = example else { return self.scalar(example) };
        let mut patch = Map::new();
        for (name, example) in fields {
            let (of, strategy) = of.field(name).unwrap();
            let roll = if TRUNK.contains(&name.as_str()) { u64::MAX } else { self.below(40) };
            match (roll, example.get(0)) {
                (0..14, _) => {}
                (14..17, _) => _ = patch.insert(name.clone(), Value::Null),
                (17, _) => _ = patch.insert(name.clone(), json!("of another type")),
                (_, Some(element)) => self.patch_list(&mut patch, name, of.element(), strategy, element),
                (_, None) => _ = patch.insert(name.clone(), self.patch(of, example)),
            }
        }
        if !TRUNK.iter().any(|name| fields.contains_key(*name)) {
            self.add_map_directive(&mut patch, fields);
        }
        patch.into()
    }

    fn add_map_directive(&mut self, patch: &mut Map<String, Value>, example: &Map<String, Value>) {
        match self.below(40) {
            0 => _ = patch.insert(PATCH.into(), json!("replace")),
            1..5 => _ = patch.insert(PATCH.into(), json!(if self.one_in(80) { "merge" } else { "delete" })),
            5..10 => {
                let is_retained = |name: &&String| {
                    if patch.contains_key(*name) { !self.one_in(200) } else { self.one_in(2) }
                };
                let retained = example.keys().filter(is_retained).cloned().collect();
                patch.insert(RETAIN_KEYS.into(), retained);
            }
            _ => {}
        }
    }

    fn patch_list(
        &mut self,
        patch: &mut Map<String, Value>,
        name: &str,
        of: Type,
        strategy: Strategy,
        example: &Value,
    ) {
        let mut list = Vec::new();
        for _ in 0..self.below(4) {
            let element = self.patch(of, example);
            list.push(if self.one_in(400) { element } else { self.keyed(element, strategy, example) });
        }
        if example.is_string() && self.one_in(3) {
            // Beside the list itself, Kubernetes would apply the two in random order.
            patch.insert(format!("{DELETE_FROM_LIST}/{name}"), list.into());
            return;
        }
        if example.is_object() && self.one_in(16) {
            list.push(json!({PATCH: "replace"}));
        }
        // kubectl panics when asked to order maps that have no merge key.
        if (example.is_string() || strategy.merge_key().is_some()) && !list.is_empty() && self.one_in(3) {
            patch.insert(format!("{SET_ORDER}/{name}"), self.order(&list, strategy, example));
            if self.one_in(4) {
                return;
            }
        }
        patch.insert(name.to_owned(), list.into());
    }

    /// The patch's elements in their order, mostly, with others strewn between them.
    fn order(&mut self, list: &[Value], strategy: Strategy, example: &Value) -> Value {
        let mut order = Vec::new();
        for element in list {
            if self.one_in(2) {
                let other = if example.is_object() { json!({}) } else { self.scalar(example) };
                order.push(self.keyed(other, strategy, example));
            }
            let is_deleted = element[PATCH] == "delete";
            match strategy.merge_key() {
                _ if self.one_in(if is_deleted { 2 } else { 100 }) => {}
                Some(key) => order.push(json!({key: element.get(key).unwrap_or(&example[key])})),
                None => order.push(element.clone()),
            }
        }
        order.into()
    }

    fn keyed(&mut self, mut element: Value, strategy: Strategy, example: &Value) -> Value {
        if let Some(key) = strategy.merge_key() {
            element[key] = self.scalar(&example[key]);
            if let Some(Value::Array(retained)) = element.get_mut(RETAIN_KEYS) {
                retained.push(json!(key));
            }
        }
        element
    }

    fn scalar(&mut self, example: &Value) -> Value {
        let number = self.below(5);
        // A merge key of "1" is not a merge key of 1.
        if example.is_number() && !self.one_in(10) { json!(number) } else { json!(number.to_string()) }
    }

    fn one_in(&mut self, chances: u64) -> bool {
        self.below(chances) == 0
    }

    /// Knuth's linear congruential generator, so that a seed means the same cases with any crate versions.
    fn below(&mut self, bound: u64) -> u64 {
        self.state =
            self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 33) % bound
    }
}
