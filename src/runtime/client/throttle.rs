//! The pauses that a busy API server asks for with `Retry-After`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{Response, StatusCode, Uri};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

const LONGEST_PAUSE: Duration = Duration::from_mins(1);
const EVERYTHING: &str = "";

/// Until when nothing is sent to a path, or to any. Cheap to clone.
#[derive(Clone, Default)]
pub struct Throttle(Arc<Mutex<HashMap<String, Instant>>>);

impl Throttle {
    pub fn note<Body>(&self, uri: &Uri, answer: &Response<Body>) {
        let seconds = answer.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let Some(seconds) = seconds.filter(|_| answer.status() == StatusCode::TOO_MANY_REQUESTS) else {
            return;
        };
        // The server answers a list or a watch so for as long as one kind's conversion webhook is down.
        let is_of_one_kind =
            uri.query().is_some_and(|query| query.contains("watch=") || query.contains("limit="));
        let (now, mut pauses) = (Instant::now(), self.0.lock());
        pauses.retain(|_, end| *end > now);
        let end =
            pauses.entry(if is_of_one_kind { uri.path() } else { EVERYTHING }.to_owned()).or_insert(now);
        *end = (*end).max(now + Duration::from_secs(seconds).min(LONGEST_PAUSE));
    }

    pub async fn wait(&self, path: &str) {
        while let Some(end) = self.end_of_pause(path) {
            sleep_until(end).await;
        }
    }

    fn end_of_pause(&self, path: &str) -> Option<Instant> {
        let pauses = self.0.lock();
        [EVERYTHING, path]
            .into_iter()
            .filter_map(|key| pauses.get(key).copied())
            .max()
            .filter(|end| *end > Instant::now())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_request_pauses_all_and_a_refused_list_only_its_kind() {
        for (uri, status, retry_after, expected) in [
            ("/pods/a", 429, "10", [Some(10), Some(10)]),
            ("/pods/a", 429, "86400", [Some(60), Some(60)]),
            ("/pods?&limit=100", 429, "10", [Some(10), None]),
            ("/pods?&watch=true", 429, "10", [Some(10), None]),
            ("/pods/a", 429, "soon", [None, None]),
            ("/pods/a", 500, "10", [None, None]),
        ] {
            let (throttle, before) = (Throttle::default(), Instant::now());
            let answer = Response::builder().status(status).header(RETRY_AFTER, retry_after);
            throttle.note(&uri.parse().unwrap(), &answer.body(()).unwrap());
            let pause = |path| throttle.end_of_pause(path).map(|end| (end - before).as_secs() / 10 * 10);
            assert_eq!(["/pods", "/nodes"].map(pause), expected, "{uri} {status} {retry_after}");
        }
    }
}
