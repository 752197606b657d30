//! The planner against simulated workloads: chosen stories, and random histories.

mod gates;
mod histories;
mod limit;
mod operator;
mod second_faults;
mod stories;
mod workload;
mod world;
