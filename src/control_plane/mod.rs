//! Hosts k0s control planes, and issues the tokens with which nodes join them.
//!
//! A [`pass`] resolves a Cluster into [`settings`], takes each step that it can and notes what stopped the others.
//! [`status`] then words the conditions from those findings and from what is running.

mod address;
mod caches;
mod child;
mod controller;
mod diagnose;
mod etcd;
mod family;
mod hosted;
mod join_token;
mod k0s;
mod lineage;
mod names;
mod pass;
mod patches;
mod pki;
mod problem;
mod settings;
mod status;
#[cfg(test)]
mod stored_hashes;
mod sync;
#[cfg(test)]
mod testing;
mod version;

use crate::manager::{Context, run_controller};

/// Runs the controllers of Clusters and of JoinTokenRequests.
pub async fn run(context: Context) {
    tokio::join!(
        run_controller::<controller::Clusters>(context.clone()),
        run_controller::<join_token::JoinTokens>(context)
    );
}
