//! `trefoil crds`.

use std::io::{self, Write};
use std::process::ExitCode;

use super::selection::Selection;

pub fn run(selection: &Selection) -> ExitCode {
    let api_group = selection.api_group.as_deref();
    let definitions =
        selection.controllers().into_iter().flat_map(|controller| controller.definitions(api_group));
    let printed = definitions.into_iter().try_for_each(|definition| {
        let yaml = serde_saphyr::to_string(&definition).map_err(io::Error::other)?;
        write!(io::stdout(), "---\n{yaml}")
    });
    match printed {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("cannot print the CRDs: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
