//! Lists a store, whose credentials the operator never has.

use super::stores;
use crate::backup::catalogue::Listing;
use crate::backup::task::{List, Report};

pub fn run(task: &List) -> Report<Listing> {
    Ok(stores::catalogue(&*stores::open(&task.store)?, &task.source)?.listing())
}
