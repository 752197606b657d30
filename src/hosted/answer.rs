//! The body of an answer from a tenant's server, whose size and text are not trusted.
//!
//! All Clusters share one thread. So of the trees that are dropped before the next `await`, only one exists at a time.

use std::error::Error;

use bytes::Bytes;
use http_body::Body;
use http_body_util::BodyExt;
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::k8s::footprint::{self, MIB};

/// A probe's answer is far smaller, and so never waits for another tenant.
const SMALL_TEXT: usize = 64 << 10;
const LARGEST_TEXT: usize = MIB;
/// How many larger texts may be on their way at once, from all servers together.
const LARGE_TEXTS: usize = 16;
/// The memory of a tree that is dropped at once.
const LARGEST_TREE: usize = 8 * MIB;
/// The memory of a tree that is kept across an `await`. Every Cluster may keep one at the same time.
const LARGEST_KEPT_TREE: usize = 256 << 10;
const MESSAGE_LIMIT: usize = 300;

static TURNS: Semaphore = Semaphore::const_new(LARGE_TEXTS);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the answer is larger than Trefoil reads")]
pub struct TooLarge;

pub struct Answer {
    text: Vec<u8>,
    turn: Option<SemaphorePermit<'static>>,
}

impl Answer {
    pub async fn receive(
        mut body: impl Body<Data = Bytes, Error: Error + Send + Sync + 'static> + Unpin,
    ) -> Result<Self, Box<dyn Error + Send + Sync>> {
        let mut answer = Self { text: Vec::new(), turn: None };
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame?.into_data() else { continue };
            let length = answer.text.len() + data.len();
            if length > LARGEST_TEXT {
                return Err(TooLarge.into());
            }
            if length > SMALL_TEXT && answer.turn.is_none() {
                answer.turn = Some(TURNS.acquire().await?);
            }
            answer.text.extend_from_slice(&data);
        }
        Ok(answer)
    }

    /// What `pick` takes from the JSON, which is null if the text is anything else. It must take little.
    pub fn pick<T>(self, pick: impl FnOnce(Value) -> T) -> Result<T, TooLarge> {
        if footprint::exceeds(&self.text, LARGEST_TREE) {
            return Err(TooLarge);
        }
        Ok(pick(serde_json::from_slice(&self.text).unwrap_or_default()))
    }

    /// All of a small object, but for its managed fields.
    pub fn keep(self) -> Result<Value, TooLarge> {
        self.pick(|mut object| {
            if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
                metadata.remove("managedFields");
            }
            if footprint::of_value(&object) <= LARGEST_KEPT_TREE { Ok(object) } else { Err(TooLarge) }
        })?
    }

    /// The reason that the server gave for a refusal.
    pub fn refusal(self) -> String {
        let message = self.pick(|status| status["message"].as_str().map(shortened));
        message.ok().flatten().unwrap_or_else(|| "no reason given".into())
    }
}

pub fn shortened(text: &str) -> String {
    text.lines().next().unwrap_or_default().chars().take(MESSAGE_LIMIT).collect()
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use serde_json::json;

    use super::*;

    /// `None` if it has to wait.
    fn receive(value: &Value) -> Option<Result<Answer, String>> {
        let answer = Answer::receive(http_body_util::Full::new(value.to_string().into())).now_or_never()?;
        Some(answer.map_err(|error| error.to_string()))
    }

    #[test]
    fn large_texts_take_turns_and_small_ones_pass() {
        let (small, large) = (json!("a"), json!("a".repeat(SMALL_TEXT)));
        let mut held: Vec<_> = (0..LARGE_TEXTS).map(|_| receive(&large).unwrap()).collect();
        assert_eq!([&small, &large].map(|text| receive(text).is_some()), [true, false]);
        held.pop();
        assert!(receive(&large).unwrap().is_ok());
        assert_eq!(receive(&json!("a".repeat(LARGEST_TEXT))).unwrap().err(), Some(TooLarge.to_string()));
    }

    #[test]
    fn a_large_tree_can_be_picked_from_but_not_kept() {
        let answer = |value: Value| receive(&value).unwrap().unwrap();
        let maps = |count: usize| json!(vec![json!({}); count]);
        assert_eq!(answer(maps(1000)).pick(|list| list.is_array()), Ok(true));
        assert_eq!(answer(maps(1000)).keep(), Err(TooLarge));
        assert_eq!(answer(maps(20_000)).pick(drop), Err(TooLarge));
        let managed = json!({"metadata": {"managedFields": maps(1000)}});
        assert_eq!(answer(managed).keep(), Ok(json!({"metadata": {}})));
    }
}
