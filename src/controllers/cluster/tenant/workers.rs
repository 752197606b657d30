//! Counts a hosted cluster's Nodes, and has its API server reach one.
//!
//! A look reads one page of a table, however many Nodes there are. So a large tenant's count takes several looks.

use std::time::Duration;

use kube::api::ListParams;
use serde_json::Value;
use tokio::time::Instant;

use crate::crd::cluster::WorkersStatus;
use crate::hosted::client::Hosted;
use crate::k8s::json;
use crate::k8s::names::is_host;

const PAGE: u32 = 200;
/// One Node that has just gone down says nothing of the way to the others.
const SAMPLES: usize = 3;
/// konnectivity's agents take some seconds to find an API server that has just started.
const GRACE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Workers {
    pub count: WorkersStatus,
    /// The last of the ready Nodes that were tried, if the API server reaches none of them.
    pub unreachable: Option<String>,
}

/// A count that is under way.
#[derive(Default)]
pub struct Census {
    next_page: Option<String>,
    count: WorkersStatus,
    samples: Vec<String>,
    /// Since when no look has reached a Node.
    failing_since: Option<Instant>,
}

impl Census {
    /// Whether the next look should come as soon as it can.
    pub fn is_urgent(&self) -> bool {
        self.next_page.is_some() || self.failing_since.is_some()
    }

    /// The result, if this look has ended the count.
    pub async fn look(&mut self, hosted: &Hosted) -> Option<Workers> {
        let params =
            ListParams { continue_token: self.next_page.take(), ..ListParams::default().limit(PAGE) };
        if params.continue_token.is_none() {
            (self.count, self.samples) = Default::default();
        }
        hosted.pick_table("/api/v1/nodes", &params, |table| self.take_in(&table)).await.ok()???;
        if self.next_page.is_some() {
            return None;
        }
        let mut unreachable = None;
        for node in &self.samples {
            let answer = hosted.pick_path(&format!("/api/v1/nodes/{node}/proxy/healthz"), drop).await;
            unreachable = answer.err().map(|_| node.clone());
            if unreachable.is_none() {
                break;
            }
        }
        self.conclude(unreachable, Instant::now())
    }

    fn conclude(&mut self, unreachable: Option<String>, now: Instant) -> Option<Workers> {
        self.failing_since = unreachable.as_ref().map(|_| self.failing_since.unwrap_or(now));
        let is_certain = self.failing_since.is_none_or(|since| now >= since + GRACE);
        is_certain.then_some(Workers { count: self.count, unreachable })
    }

    fn take_in(&mut self, table: &Value) -> Option<()> {
        (table["kind"] == "Table").then_some(())?;
        for row in json::items(table, "rows").iter().take(PAGE as usize) {
            let cell = |column: usize| row["cells"][column].as_str().unwrap_or_default();
            // A cordoned Node is "Ready,SchedulingDisabled".
            let is_ready = cell(1).split(',').next() == Some("Ready");
            self.count.total = self.count.total.saturating_add(1);
            self.count.ready = self.count.ready.saturating_add(is_ready.into());
            if is_ready && self.samples.len() < SAMPLES && is_host(cell(0)) {
                self.samples.push(cell(0).to_owned());
            }
        }
        self.next_page =
            table["metadata"]["continue"].as_str().filter(|token| !token.is_empty()).map(str::to_owned);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn nodes_are_unreachable_only_once_every_look_has_failed_for_half_a_minute() {
        let (mut census, start) = (Census::default(), Instant::now());
        for (second, has_failed, told) in [
            (0, true, None),
            (1, true, None),
            (20, false, Some(false)),
            (30, true, None),
            (59, true, None),
            (60, true, Some(true)),
            (70, false, Some(false)),
        ] {
            let workers = census.conclude(has_failed.then(String::new), start + Duration::from_secs(second));
            assert_eq!(workers.map(|workers| workers.unreachable.is_some()), told, "{second}");
        }
    }

    #[test]
    fn pages_add_up_and_only_ready_nodes_with_plain_names_are_tried() {
        let page = |rows: &[[&str; 2]], token: &str| {
            let rows: Vec<_> = rows.iter().map(|cells| json!({"cells": cells})).collect();
            json!({"kind": "Table", "metadata": {"continue": token}, "rows": rows})
        };
        let mut census = Census::default();
        census.take_in(&page(
            &[["a", "NotReady"], ["b", "Ready,SchedulingDisabled"], ["../c", "Ready"]],
            "more",
        ));
        assert!(census.is_urgent());
        census.take_in(&page(&[["d", "Unknown"], ["e", "Ready"]], ""));
        assert_eq!((census.count, census.is_urgent()), (WorkersStatus { ready: 3, total: 5 }, false));
        assert_eq!(census.samples, ["b", "e"]);
        assert_eq!(census.take_in(&json!({"kind": "Status"})), None);
    }
}
