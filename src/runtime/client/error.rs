//! Failed requests, worded for a condition.

use kube::core::Status;

use crate::k8s::wording::root_cause;

const MESSAGE_LIMIT: usize = 600;
/// A longer value in a refusal is an echo of what was sent.
const QUOTED_VALUE_LIMIT: usize = 100;

/// The reasons for which a request to a hosted cluster fails.
pub const UNREACHABLE: &str = "APIServerUnreachable";
pub const REFUSED: &str = "APIServerRefused";

/// A request that failed. Its text names the step, the object and the cause, and is fit for status.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{context}{cause}")]
pub struct ApiError {
    context: String,
    pub cause: Cause,
}

// kube's `Status` lacks `Eq`, though it holds only text and integers.
impl Eq for ApiError {}

/// A hosted cluster's causes have no status code, so that its 404 or 409 is not taken for a stale cache.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Cause {
    #[error("{}", without_echo(&.0.message))]
    Refused(Box<Status>),
    #[error("{0}")]
    Unreachable(String),
    #[error("the API server did not answer in time")]
    TimedOut,
    #[error("the name is not a valid Kubernetes object name")]
    ImpossibleName,
    #[error("this replica no longer holds the Lease")]
    LeaseLost,
    #[error("nothing is changed until the API server has listed all {0} again")]
    Relisting(String),
    #[error("{0}")]
    HostedUnreachable(String),
    #[error("{0}")]
    HostedRefused(String),
    #[error("there is no {0}")]
    HostedNotFound(String),
    #[error("the hosted cluster's {0} is larger than Trefoil reads: take out what was added to it")]
    HostedTooLarge(String),
}

impl Cause {
    /// The server applies a patch before it compares versions. A guarded patch fits the version that it was made for,
    /// so if it cannot be applied, as when an annotation to remove is gone already, that is a conflict.
    pub(super) fn of_guarded_patch(mut self) -> Self {
        if let Self::Refused(status) = &mut self
            && status.code == 422
            && status.message.starts_with("the server rejected our request")
        {
            (status.code, status.message) = (409, "the object has changed meanwhile".to_owned());
        }
        self
    }
}

impl From<Cause> for ApiError {
    fn from(cause: Cause) -> Self {
        Self { context: String::new(), cause }
    }
}

impl From<kube::Error> for Cause {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status),
            other => Self::Unreachable(root_cause(&other)),
        }
    }
}

impl ApiError {
    pub(super) fn new(action: &'static str, kind: &str, name: &str, cause: Cause) -> Self {
        let error = Self::from(cause);
        match error.reason() {
            // A hosted cluster's cause names the server or the path itself.
            UNREACHABLE | REFUSED => error,
            _ => Self { context: format!("cannot {action} {kind} {name}: "), ..error },
        }
    }

    /// For a call made on kube's own client.
    pub fn from_kube(action: &'static str, kind: &str, name: &str, error: kube::Error) -> Self {
        Self::new(action, kind, name, error.into())
    }

    /// The HTTP status, if the server answered.
    pub fn code(&self) -> Option<u16> {
        self.status().map(|status| status.code)
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404) || matches!(self.cause, Cause::ImpossibleName)
    }

    pub fn is_already_exists(&self) -> bool {
        self.status().is_some_and(Status::is_already_exists)
    }

    /// The object changed after it was read.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409) && !self.is_already_exists()
    }

    /// RBAC, a quota or an admission policy said no.
    pub fn is_forbidden(&self) -> bool {
        self.code() == Some(403)
    }

    /// The server will never accept what was sent.
    pub fn is_invalid(&self) -> bool {
        matches!(self.code(), Some(400 | 422)) || self.is_too_large()
    }

    /// The API server passes etcd's refusal on as an internal error.
    pub fn is_too_large(&self) -> bool {
        self.code() == Some(413)
            || self.says(500, "request is too large")
            || self.says(500, "message larger than max")
    }

    pub fn is_over_quota(&self) -> bool {
        self.says(403, "exceeded quota")
    }

    /// Whether what answered has no certificate from the cluster CA. rustls looks at the name only after the issuer.
    pub fn is_of_another_issuer(&self) -> bool {
        let Cause::HostedUnreachable(text) = &self.cause else { return false };
        text.contains("invalid peer certificate") && !text.contains("not valid") && !text.contains("expired")
    }

    /// The kind of failure, from a closed set.
    pub fn reason(&self) -> &'static str {
        match self.cause {
            Cause::Relisting(_) => return "CacheNotSynced",
            Cause::HostedUnreachable(_) => return UNREACHABLE,
            Cause::HostedRefused(_) | Cause::HostedNotFound(_) | Cause::HostedTooLarge(_) => return REFUSED,
            _ => {}
        }
        match self.code() {
            _ if self.is_not_found() => "NotFound",
            _ if self.is_already_exists() => "AlreadyExists",
            _ if self.is_conflict() => "WriteConflict",
            _ if self.is_invalid() => "Invalid",
            Some(401 | 403) => "Forbidden",
            Some(429) => "Throttled",
            Some(_) => "ServerError",
            None => "ServerUnreachable",
        }
    }

    fn says(&self, code: u16, phrase: &str) -> bool {
        self.status().is_some_and(|status| status.code == code && status.message.contains(phrase))
    }

    fn status(&self) -> Option<&Status> {
        match &self.cause {
            Cause::Refused(status) => Some(status),
            _ => None,
        }
    }
}

/// A refusal may quote the whole object, which is long and can hold credentials.
fn without_echo(message: &str) -> String {
    let mut parts = String::new();
    let mut rest = message;
    while let Some((before, after)) = rest.split_once("Invalid value: ") {
        let (value, tail) = after.split_at(value_length(after));
        parts.extend([before, "Invalid value"]);
        if value.len() <= QUOTED_VALUE_LIMIT {
            parts.extend([": ", value]);
        }
        rest = tail;
    }
    // Refusals of an immutable field end in a diff on further lines.
    parts.push_str(rest);
    let line = parts.lines().next().unwrap_or_default();
    line[..line.floor_char_boundary(MESSAGE_LIMIT)].to_owned()
}

/// The length of the JSON or Go value that starts `text`: up to the first colon outside quotes and brackets.
fn value_length(text: &str) -> usize {
    let (mut depth, mut quoted, mut escaped) = (0_usize, false, false);
    for (position, letter) in text.char_indices() {
        match letter {
            _ if escaped => escaped = false,
            '\\' if quoted => escaped = true,
            '"' => quoted = !quoted,
            _ if quoted => {}
            '{' | '[' | '(' => depth += 1,
            '}' | ']' | ')' => depth = depth.saturating_sub(1),
            ':' if depth == 0 => return position,
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::without_echo;

    #[test]
    fn an_echoed_object_is_cut_and_the_cause_kept() {
        let filler = "x".repeat(200);
        for echo in [
            format!(r#""{{\"password\":\"a: {filler}\"}}""#),
            format!(r#"{{"password":"}}: {filler}"}}"#),
            format!(r#"core.Secret{{Password:"{filler}", Next:(*int)(nil)}}"#),
        ] {
            let message = format!(r#"patch: Invalid value: {echo}: unknown field "spec.replica""#);
            assert_eq!(without_echo(&message), r#"patch: Invalid value: unknown field "spec.replica""#);
        }
    }

    #[test]
    fn a_short_value_stays() {
        let message =
            r#"[spec.replicas: Invalid value: -1: too low, name: Invalid value: "A": not lower case]"#;
        assert_eq!(without_echo(message), message);
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        assert_eq!(without_echo(&format!("a{}", "é".repeat(400))).len(), 599);
    }
}
