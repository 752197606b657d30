//! Which elements of two lists are the same, and in what order the merged ones come out.

use std::collections::HashMap;
use std::mem::discriminant;

use serde_json::Value;

use super::{PATCH, SET_ORDER};
use crate::k8s::openapi::{Fault, Path};

/// What identifies a list's elements: the value of this merge key or, in a list of scalars, the element itself.
#[derive(Clone, Copy)]
pub struct MergeKey(pub Option<&'static str>);

impl MergeKey {
    pub fn of<'v>(self, element: &'v Value, at: &Path) -> Result<&'v Value, Fault> {
        let Some(key) = self.0 else { return Ok(element) };
        element
            .get(key)
            .ok_or_else(|| at.fault(format!("every element needs `{key}`, the key that this list merges by")))
    }

    pub fn of_each<'v>(
        self,
        list: impl IntoIterator<Item = &'v Value>,
        at: &Path,
    ) -> Result<Vec<Value>, Fault> {
        list.into_iter().map(|element| self.of(element, at).cloned()).collect()
    }

    /// Only maps merge by key, and only scalars of one type by value.
    pub fn check_types(self, base: &[Value], patch: &[Value], at: &Path) -> Result<(), Fault> {
        let mut elements = base.iter().chain(patch);
        let first = elements.clone().next().map(discriminant);
        let is_scalar = |element: &Value| element.is_string() || element.is_number() || element.is_boolean();
        match self.0 {
            Some(key) if !elements.all(Value::is_object) => {
                Err(at.fault(format!("every element must be a map with `{key}`")))
            }
            None if !elements.all(|element| is_scalar(element) && Some(discriminant(element)) == first) => {
                Err(at.fault(
                    "this list has no merge key, so only plain values of one type can be picked from it",
                ))
            }
            _ => Ok(()),
        }
    }

    /// A `$setElementOrder` must list the patch's elements in the patch's order.
    pub fn check_order(self, patch: &[Value], order: &[Value], at: &Path) -> Result<(), Fault> {
        if order.is_empty() {
            return Ok(());
        }
        let mut rest = order.iter();
        for element in patch {
            let in_order = match element.get(PATCH) {
                Some(directive) => directive == "delete" || rest.len() > 0,
                None => self.of(element, at).map(|id| rest.any(|listed| listed == id))?,
            };
            if !in_order {
                return Err(
                    at.fault(format!("{SET_ORDER} must name all of the patch's elements, in the same order"))
                );
            }
        }
        Ok(())
    }

    /// Puts the elements that are `named` in that order, and weaves the others in where they stood `before`.
    ///
    /// An unnamed element waits for the first named one that used to follow it. New elements followed nothing,
    /// so they land as early as possible.
    pub fn arrange(
        self,
        list: Vec<Value>,
        named: &[Value],
        before: &[Value],
        at: &Path,
    ) -> Result<Vec<Value>, Fault> {
        let (named, before) = (first_positions(named), first_positions(before));
        let (mut listed, mut others) = (Vec::new(), Vec::new());
        for element in list {
            let id = self.of(&element, at)?;
            let stood = before.get(id).copied();
            match named.get(id) {
                Some(&rank) => listed.push((rank, stood, element)),
                None => others.push((stood, element)),
            }
        }
        listed.sort_by_key(|(rank, ..)| *rank);
        others.sort_by_key(|(stood, _)| *stood);

        let mut others = others.into_iter().peekable();
        let mut arranged = Vec::new();
        for (_, stood, element) in listed {
            while let Some((_, other)) = others.next_if(|(other, _)| other.is_some() && *other < stood) {
                arranged.push(other);
            }
            arranged.push(element);
        }
        arranged.extend(others.map(|(_, other)| other));
        Ok(arranged)
    }
}

/// Where each identity first occurs.
pub fn first_positions(ids: &[Value]) -> HashMap<&Value, usize> {
    ids.iter().enumerate().rev().map(|(position, id)| (id, position)).collect()
}
