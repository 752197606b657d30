//! Prometheus metrics. Names and labels are public interface.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use kube::core::ApiResource;
use kube::runtime::reflector::Store;
use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

use crate::crd::{ConditionStatus, STALLED};
use crate::k8s::Object;
use crate::k8s::object::conditions_of;

const DURATION_BUCKETS: [f64; 9] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0];

type Labels<const N: usize> = [(&'static str, &'static str); N];
type TextLabels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    reconciles: Family<Labels<2>, Counter>,
    errors: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    in_flight: Family<Labels<1>, Gauge>,
    requests: Family<TextLabels<2>, Counter>,
    watch_errors: Family<TextLabels<1>, Counter>,
    cached: Family<TextLabels<1>, Gauge>,
    leader: Gauge,
    conditions: Conditions,
}

impl Metrics {
    pub fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("trefoil"),
            reconciles: Family::default(),
            errors: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(DURATION_BUCKETS)),
            in_flight: Family::default(),
            requests: Family::default(),
            watch_errors: Family::default(),
            cached: Family::default(),
            leader: Gauge::default(),
            conditions: Conditions::default(),
        };
        let registry = &mut metrics.registry;
        registry.register("reconciles", "Passes over an object, by result", metrics.reconciles.clone());
        registry.register("reconcile_errors", "Failed reconciles, by reason", metrics.errors.clone());
        registry.register("reconcile_duration_seconds", "Length of a reconcile", metrics.durations.clone());
        registry.register("reconciles_in_flight", "Passes under way", metrics.in_flight.clone());
        registry.register(
            "api_requests",
            "Requests to the API server; code 0 is no answer",
            metrics.requests.clone(),
        );
        registry.register("watch_errors", "Failed lists and watches", metrics.watch_errors.clone());
        registry.register("cached_objects", "Objects held in memory", metrics.cached.clone());
        registry.register("leader", "1 while this replica runs the controllers", metrics.leader.clone());
        registry.register(
            "build",
            "The running version",
            Info::new([("version", env!("CARGO_PKG_VERSION"))]),
        );
        registry.register_collector(Box::new(metrics.conditions.clone()));
        metrics
    }

    pub fn encode(&self) -> Result<String, fmt::Error> {
        let mut page = String::new();
        text::encode(&mut page, &self.registry)?;
        Ok(page)
    }

    pub fn set_leader(&self) {
        self.leader.set(1);
    }

    pub fn count_request(&self, verb: &str, code: u16) {
        self.requests.get_or_create(&[("verb", verb.to_owned()), ("code", code.to_string())]).inc();
    }

    pub fn count_watch_error(&self, resource: &ApiResource) {
        self.watch_errors.get_or_create(&resource_label(resource)).inc();
    }

    pub fn cache_size(&self, resource: &ApiResource) -> CacheSize {
        CacheSize { gauge: self.cached.get_or_create_owned(&resource_label(resource)), share: 0 }
    }

    pub fn start_reconcile(&self, controller: &'static str) -> ReconcileTimer<'_> {
        self.in_flight.get_or_create(&[("controller", controller)]).inc();
        ReconcileTimer { metrics: self, controller, started: Instant::now() }
    }

    /// Exports the conditions of the objects in `store` until the result is dropped.
    pub fn export_conditions(&self, resource: &ApiResource, store: Store<Object>) -> Exported {
        self.conditions.0.lock().insert(resource.kind.clone(), store);
        Exported { conditions: self.conditions.clone(), kind: resource.kind.clone() }
    }
}

fn resource_label(resource: &ApiResource) -> TextLabels<1> {
    [("resource", format!("{}.{}", resource.plural, resource.group).trim_end_matches('.').to_owned())]
}

/// One cache's share of the objects of its kind.
pub struct CacheSize {
    gauge: Gauge,
    share: i64,
}

impl CacheSize {
    pub fn set(&mut self, objects: usize) {
        let share = i64::try_from(objects).unwrap_or(i64::MAX);
        self.gauge.inc_by(share - std::mem::replace(&mut self.share, share));
    }
}

impl Drop for CacheSize {
    fn drop(&mut self) {
        self.set(0);
    }
}

pub struct ReconcileTimer<'a> {
    metrics: &'a Metrics,
    controller: &'static str,
    started: Instant,
}

impl ReconcileTimer<'_> {
    pub fn finish(self, result: &'static str, error_reason: Option<&'static str>) {
        let controller = ("controller", self.controller);
        self.metrics.reconciles.get_or_create(&[controller, ("result", result)]).inc();
        self.metrics.durations.get_or_create(&[controller]).observe(self.started.elapsed().as_secs_f64());
        if let Some(reason) = error_reason {
            self.metrics.errors.get_or_create(&[controller, ("reason", reason)]).inc();
        }
    }
}

impl Drop for ReconcileTimer<'_> {
    fn drop(&mut self) {
        self.metrics.in_flight.get_or_create(&[("controller", self.controller)]).dec();
    }
}

/// Reads conditions from the stores at each scrape: no memory between scrapes, and no series outlives its object.
#[derive(Debug, Clone, Default)]
struct Conditions(Arc<Mutex<BTreeMap<String, Store<Object>>>>);

impl Collector for Conditions {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let mut reasons = Vec::new();
        let help = "A condition of an object: 1 for True, 0 for False, -1 for Unknown.";
        let mut family = encoder.encode_descriptor("condition", help, None, MetricType::Gauge)?;
        for (kind, store) in &*self.0.lock() {
            for object in store.state() {
                // The encoder does not escape, and anyone who may write status can invent a type or a reason.
                let is_word = |text: &str| text.chars().all(char::is_alphanumeric);
                for condition in conditions_of(&object).iter().filter(|condition| is_word(&condition.r#type))
                {
                    let labels = [
                        ("kind", kind.as_str()),
                        ("namespace", object.namespace()),
                        ("name", object.name()),
                        ("type", &condition.r#type),
                    ];
                    let value: i64 = match condition.status {
                        ConditionStatus::True => 1,
                        ConditionStatus::False => 0,
                        ConditionStatus::Unknown => -1,
                    };
                    ConstGauge::new(value).encode(family.encode_family(&labels)?)?;
                    if (value < 1 || condition.r#type == STALLED)
                        && !condition.message.is_empty()
                        && is_word(&condition.reason)
                    {
                        let labels = labels.into_iter().chain([("reason", condition.reason.as_str())]);
                        reasons.push(labels.map(|(key, value)| (key, value.to_owned())).collect::<Vec<_>>());
                    }
                }
            }
        }
        let help = "The reason of Stalled, and of a condition that is not True and says why.";
        let mut family = encoder.encode_descriptor("condition_reason", help, None, MetricType::Gauge)?;
        reasons.iter().try_for_each(|labels| ConstGauge::new(1_i64).encode(family.encode_family(labels)?))
    }
}

pub struct Exported {
    conditions: Conditions,
    kind: String,
}

impl Drop for Exported {
    fn drop(&mut self) {
        self.conditions.0.lock().remove(&self.kind);
    }
}
