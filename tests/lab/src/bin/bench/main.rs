//! Measures Trefoil's speed and memory beside a large fleet. `bench [PART...]` runs some parts only.

mod backups;
mod churn;
mod clusters;
mod failover;
mod fleet;
mod fronts;
mod gauges;
mod members;
mod neighbours;
mod pods;
mod scaler;
mod sites;
mod tenants;
mod united;

use std::{env, process::ExitCode};

use trefoil_lab::{Depth, Lab, Options};

const PARTS: [&str; 17] = [
    "united",
    "scaler",
    "unrelated",
    "tenfold",
    "floor",
    "pods",
    "sequences",
    "sites",
    "waiting",
    "clusters",
    "tenants",
    "planes",
    "remote",
    "backups",
    "neighbours",
    "churn",
    "failover",
];

fn main() -> ExitCode {
    let chosen: Vec<String> = env::args().skip(1).collect();
    if let Some(unknown) = chosen.iter().find(|part| !PARTS.contains(&part.as_str())) {
        eprintln!("there is no part {unknown}; choose from {}", PARTS.join(", "));
        return ExitCode::FAILURE;
    }
    let wants = |part: &str| chosen.is_empty() || chosen.iter().any(|chosen| chosen == part);
    let start = || {
        Lab::start(&Options {
            depth: Depth::ApiServer,
            audit: false,
            as_in_production: true,
            ..Options::default()
        })
    };

    if PARTS[..4].iter().any(|part| wants(part)) {
        let lab = start();
        fleet::load(&lab);
        scaler::install(&lab);
        if wants("united") {
            united::costs(&lab);
        }
        if wants("scaler") {
            scaler::reaction(&lab);
        }
        if wants("unrelated") {
            fleet::unrelated_objects(&lab);
        }
        if wants("tenfold") {
            united::tenfold(&lab);
        }
    }
    // Without the fleet: beside it, one garbage collection of the API server outlasts a turn.
    if wants("floor") {
        united::against_the_floor(&start());
    }
    if wants("pods") {
        pods::events(start);
    }
    if wants("sequences") || wants("sites") {
        let lab = Lab::start(&Options { audit: false, as_in_production: true, ..Options::default() });
        sites::add_nodes(&lab);
        if wants("sequences") {
            sites::rollouts(&lab);
        }
        if wants("sites") {
            sites::scalers(&lab);
        }
    }
    if wants("clusters") {
        clusters::some_never_answer(&start());
    }
    if wants("waiting") {
        clusters::pods_cannot_start(&start());
    }
    if wants("tenants") {
        tenants::healthy(&start());
    }
    if wants("planes") {
        fronts::planes(&start());
    }
    if wants("remote") {
        fronts::remote_clusters(start);
    }
    if wants("backups") {
        backups::large_database(&Lab::start(&Options { audit: false, ..Options::default() }));
    }
    if wants("neighbours") {
        neighbours::worst_cases(start);
    }
    if wants("churn") {
        churn::memory_over_time(&start());
    }
    if wants("failover") {
        failover::takeover_times(&start());
    }
    ExitCode::SUCCESS
}
