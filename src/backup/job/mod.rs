//! The two things that Trefoil's own image does in a Job.

pub mod fetch;
mod stores;
pub mod take;
