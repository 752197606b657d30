//! `trefoil job`, which only the Jobs of backups and restores run.

use std::fs;
use std::process::ExitCode;

use serde::Serialize;
use serde_json::json;

use crate::backup::job::{fetch, list, take};
use crate::backup::task::{Report, TASK_VARIABLE, Task, paths};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[arg(long, env = TASK_VARIABLE, value_parser = |text: &str| serde_json::from_str::<Task>(text).map(Box::new))]
    task: Box<Task>,
}

pub fn run(args: &Args) -> ExitCode {
    match &*args.task {
        Task::Backup(task) => finish(&take::run(task)),
        Task::List(task) => finish(&list::run(task)),
        Task::Fetch(task) => finish(&fetch::run(task)),
    }
}

fn finish(report: &Report<impl Serialize>) -> ExitCode {
    let text = json!(report).to_string();
    eprintln!("{text}");
    if fs::write(paths::REPORT, text).is_ok() && report.is_ok() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
