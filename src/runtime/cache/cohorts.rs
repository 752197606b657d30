//! Many objects, in groups that are alike in what their index key says.
//!
//! A question about those traits is asked of one object in each group. So its cost does not grow with their number.

use std::sync::Arc;

use super::Snapshot;

#[derive(Debug)]
pub struct Cohorts<P>(pub(super) Vec<Snapshot<P>>);

impl<P> Default for Cohorts<P> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<P> Cohorts<P> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<P>> + Clone {
        self.0.iter().flat_map(|cohort| cohort.values())
    }

    /// One object of each cohort.
    pub fn samples(&self) -> impl Iterator<Item = &P> {
        self.0.iter().filter_map(|cohort| Some(&**cohort.values().next()?))
    }

    /// The cohorts that pass, each in order of name. `has_trait` must read nothing but what the index key has.
    pub fn each(
        &self,
        has_trait: impl Fn(&P) -> bool + Clone,
    ) -> impl Iterator<Item = impl DoubleEndedIterator<Item = &Arc<P>> + ExactSizeIterator + Clone> + Clone
    {
        self.0.iter().map(|cohort| cohort.values()).filter(move |cohort| {
            let passes = cohort.clone().next().is_some_and(|sample| has_trait(sample));
            debug_assert!(cohort.clone().all(|other| has_trait(other) == passes));
            passes
        })
    }

    pub fn those(&self, has_trait: impl Fn(&P) -> bool + Clone) -> impl Iterator<Item = &Arc<P>> + Clone {
        self.each(has_trait).flatten()
    }

    pub fn count(&self, has_trait: impl Fn(&P) -> bool + Clone) -> usize {
        self.each(has_trait).map(|cohort| cohort.len()).sum()
    }

    pub fn append(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }
}

impl<P: Clone> Cohorts<P> {
    /// Edits copies, which leaves the cache as it is.
    pub fn edit(&mut self, has_trait: impl Fn(&P) -> bool, edit: impl Fn(&mut P)) {
        for cohort in
            self.0.iter_mut().filter(|cohort| cohort.values().next().is_some_and(|sample| has_trait(sample)))
        {
            for object in Arc::make_mut(cohort).values_mut() {
                edit(Arc::make_mut(object));
            }
        }
    }
}

#[cfg(test)]
impl<P: super::Projection> Cohorts<P> {
    pub fn of(objects: impl IntoIterator<Item = Arc<P>>, name: impl Fn(&P) -> &str) -> Self {
        let mut cohorts = std::collections::BTreeMap::<String, Snapshot<P>>::new();
        for object in objects {
            Arc::make_mut(cohorts.entry(object.index_keys().collect()).or_default())
                .insert(name(&object).into(), object);
        }
        Self(cohorts.into_values().collect())
    }
}
