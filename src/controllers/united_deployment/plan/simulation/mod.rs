//! The planner against simulated workloads: chosen stories, and random histories.

mod histories;
mod stories;
mod workload;
mod world;
