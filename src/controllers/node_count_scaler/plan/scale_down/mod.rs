//! Decides how much of a wanted scale-in may happen now.

#[cfg(test)]
mod tests;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::crd::node_count_scaler::ScaleDown;

const DEFAULT_LARGE_DROP_DELAY_SECONDS: i32 = 600;

/// Bounds the record while a cluster shrinks node by node.
const MAX_PEAKS: usize = 8;

/// One component's past, as far as the limits need it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct History {
    /// The last count that the scaler set, or found to be right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub set: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    wanted: Option<i32>,
    /// Higher counts that were wanted within the stabilization window, highest and oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    peaks: Vec<Peak>,
    #[serde(skip_serializing_if = "Option::is_none")]
    large_drop_since: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Peak {
    replicas: i32,
    until: Time,
}

#[derive(Debug, Clone, Copy)]
pub struct Demand {
    pub current: i32,
    pub wanted: i32,
    /// What will be wanted if the nodes that are not Ready stay so.
    pub outlook: i32,
    /// No limit but the large-drop delay keeps more than this.
    pub ceiling: i32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScaleDownLimit {
    LargeDrop { until: Timestamp },
    Window { until: Timestamp },
    Disabled,
}

impl ScaleDownLimit {
    pub fn until(self) -> Option<Timestamp> {
        match self {
            Self::LargeDrop { until } | Self::Window { until } => Some(until),
            Self::Disabled => None,
        }
    }
}

#[derive(Debug)]
pub struct Allowance {
    pub replicas: i32,
    /// What keeps `replicas` above the wanted count.
    pub limit: Option<ScaleDownLimit>,
    pub history: History,
}

impl History {
    pub fn settled_at(replicas: i32) -> Self {
        Self { set: Some(replicas), wanted: Some(replicas), ..Self::default() }
    }

    /// For a component that is being left alone: time in which nobody looked counts towards no delay.
    pub fn interrupted(&self) -> Self {
        self.set.map(Self::settled_at).unwrap_or_default()
    }

    fn peaks_after(&self, request: Demand, window: SignedDuration, now: Timestamp) -> Vec<Peak> {
        let mut peaks = self.peaks.clone();
        peaks.retain(|peak| peak.replicas > request.wanted && now < after(&peak.until, window));
        let previous = self.wanted.unwrap_or(request.current);
        if previous > request.wanted && window.is_positive() {
            let until = next_second(now);
            let full = peaks.len() >= MAX_PEAKS;
            match peaks.last_mut() {
                // Extending a higher peak errs on the side of keeping replicas.
                Some(last) if full || last.until == until => last.until = until,
                _ => peaks.push(Peak { replicas: previous, until }),
            }
        }
        peaks
    }
}

pub fn allow(settings: ScaleDown, past: &History, request: Demand, now: Timestamp) -> Allowance {
    let seconds = |seconds: i32| SignedDuration::from_secs(seconds.into());
    let window = seconds(settings.stabilization_window_seconds.unwrap_or_default());
    let delay = seconds(settings.large_drop_delay_seconds.unwrap_or(DEFAULT_LARGE_DROP_DELAY_SECONDS));
    let disabled = settings.disabled == Some(true);
    let keepable = request.current.min(request.ceiling);

    let peaks = past.peaks_after(request, window, now);
    let large_drop_since = |set: Option<i32>, current: i32| {
        let floor = if disabled { keepable } else { 0 };
        let waits = delay.is_positive() && is_large_drop(set?, Demand { current, ..request }, floor);
        waits.then(|| past.large_drop_since.clone().unwrap_or_else(|| next_second(now)))
    };
    let since = large_drop_since(past.set, request.current);
    let delayed_until = since.map(|since| after(&since, delay)).filter(|end| now < *end);

    let (kept, limit) = match (delayed_until, peaks.first()) {
        (Some(until), _) => (request.current, Some(ScaleDownLimit::LargeDrop { until })),
        _ if disabled => (keepable, Some(ScaleDownLimit::Disabled)),
        (None, Some(peak)) => {
            (peak.replicas.min(keepable), Some(ScaleDownLimit::Window { until: after(&peak.until, window) }))
        }
        (None, None) => (0, None),
    };
    let replicas = request.wanted.max(kept);
    let held = replicas > request.wanted;
    let set = if held && replicas == request.current { past.set } else { Some(replicas) };
    let large_drop_since = large_drop_since(set, replicas);
    let history = History { set, wanted: Some(request.wanted), peaks, large_drop_since };
    Allowance { replicas, limit: if held { limit } else { None }, history }
}

/// A partition takes nodes out seconds apart, so its first small step is judged by where it leads.
fn is_large_drop(set: i32, request: Demand, floor: i32) -> bool {
    let (from, to) = (set.min(request.current), request.outlook.min(request.wanted).max(floor));
    let drop = from.saturating_sub(to);
    request.wanted.max(floor) < request.current && drop > 2 && drop > to
}

/// `now` is rounded down to a whole second, so a delay that started then could be cut short.
fn next_second(now: Timestamp) -> Time {
    Time(after(&Time(now), SignedDuration::from_secs(1)))
}

fn after(start: &Time, wait: SignedDuration) -> Timestamp {
    start.0.checked_add(wait).unwrap_or(Timestamp::MAX)
}
