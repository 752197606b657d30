//! Chooses between the v1beta1 and the v1beta2 spelling of a setting.

/// Collects the parts of a spec that have no effect.
#[derive(Default)]
pub struct Ignored(pub Vec<String>);

impl Ignored {
    pub fn note(&mut self, field: &str, why: impl std::fmt::Display) {
        self.0.push(format!("spec.{field} is ignored: {why}"));
    }

    /// The older spelling where it is set, else the newer. Each comes with its path under `spec`.
    ///
    /// k0smotron stores the newer one, so a manifest with the older one is the more recent word.
    pub fn pick<T: PartialEq>(&mut self, older: (&str, Option<T>), newer: (&str, Option<T>)) -> Option<T> {
        if older.1.is_some() && newer.1.is_some() && older.1 != newer.1 {
            self.note(newer.0, format_args!("spec.{} says otherwise; remove one of the two", older.0));
        }
        older.1.or(newer.1)
    }
}

/// k0smotron stores an empty string where the user wrote nothing.
pub fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}
