//! Pieces of messages.

/// `1 node`, `2 nodes`.
pub fn counted(count: i32, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Joins the first few remarks, so that a message stays readable with hundreds of subsets or components.
pub fn listed(remarks: impl IntoIterator<Item = String>) -> String {
    const SHOWN: usize = 6;
    let mut remarks = remarks.into_iter();
    let shown = remarks.by_ref().take(SHOWN).collect::<Vec<_>>().join("; ");
    match remarks.count() {
        0 => shown,
        more => format!("{shown}; and {more} more"),
    }
}

/// The outer layers of an error describe the client, and the innermost says "connection refused".
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
