//! Generates private keys in the background, so that a fleet of new Clusters holds up no running one.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::hosted::names::Names;
use crate::hosted::x509::generate_key;
use crate::runtime::{PerNamespace, Queue};

/// How many threads generate keys at once.
const WORKERS: usize = 2;

/// The keys that have been generated for each Cluster and not yet used.
pub struct Keys {
    queue: Queue,
    /// Keeps one namespace's fleet from filling the line for the workers.
    turns: Arc<PerNamespace>,
    workers: Arc<Semaphore>,
    stocks: Arc<Mutex<HashMap<Names, Stock>>>,
}

#[derive(Default)]
struct Stock {
    keys: Vec<String>,
    is_ordered: bool,
}

impl Keys {
    pub fn new(queue: Queue) -> Self {
        Self {
            queue,
            turns: Arc::new(PerNamespace::new(WORKERS)),
            workers: Arc::new(Semaphore::new(WORKERS)),
            stocks: Arc::default(),
        }
    }

    /// The keys in stock. One leaves it only when it `is_used`, so a write that fails costs none.
    pub fn ready(&self, cluster: &Names, is_used: impl Fn(&str) -> bool) -> Vec<String> {
        let mut stocks = self.stocks.lock();
        let Some(stock) = stocks.get_mut(cluster) else { return Vec::new() };
        stock.keys.retain(|key| !is_used(key));
        stock.keys.clone()
    }

    /// Has keys generated until `count` are ready, and then enqueues the Cluster.
    pub fn order(&self, cluster: &Names, count: usize) {
        let mut stocks = self.stocks.lock();
        let stock = stocks.entry(cluster.clone()).or_default();
        if !std::mem::replace(&mut stock.is_ordered, true) {
            self.generate(cluster.clone(), count.saturating_sub(stock.keys.len()));
        }
    }

    pub fn forget(&self, cluster: &Names) {
        self.stocks.lock().remove(cluster);
    }

    fn generate(&self, cluster: Names, count: usize) {
        let (queue, workers, stocks) = (self.queue.clone(), self.workers.clone(), self.stocks.clone());
        let turns = self.turns.clone();
        tokio::spawn(async move {
            let _turn = (turns.acquire(&cluster.namespace).await, workers.acquire().await);
            if !stocks.lock().contains_key(&cluster) {
                return;
            }
            let generate = move || (0..count).filter_map(|_| generate_key().ok()).collect::<Vec<_>>();
            let keys = tokio::task::spawn_blocking(generate).await.unwrap_or_default();
            if let Some(stock) = stocks.lock().get_mut(&cluster) {
                stock.keys.extend(keys);
                stock.is_ordered = false;
            }
            queue.enqueue(&cluster.namespace, &cluster.cluster);
        });
    }
}
