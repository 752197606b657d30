//! `trefoil render`: the workloads that UnitedDeployments yield, and their faults, with no cluster.

mod manifest;
mod report;
mod rules;
mod schema;
mod workloads;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::{Serialize, Serializer};
use serde_json::Value;

use self::report::Report;
use self::workloads::Admitted;
use crate::k8s::yaml::{self, Document, InputError};

const STANDARD_INPUT: &str = "-";

#[derive(Debug, clap::Args)]
#[group(id = "render")]
pub struct Args {
    /// A YAML or JSON file, a folder of them, or - for standard input; may be repeated
    #[arg(short, long = "filename", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// Print a YAML stream, or one JSON List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    Yaml,
    Json,
}

/// Prints every fault and warning, and the workloads only if there is no fault: a pipe must not get half of them.
pub fn run(args: &Args) -> ExitCode {
    let mut rendering = Rendering::default();
    for path in &args.files {
        match files_at(path) {
            Ok(files) => files.iter().for_each(|file| rendering.add_file(file)),
            Err(error) => rendering.report.error(&path.display(), &InputError::Io(error)),
        }
    }
    let Rendering { mut report, objects, .. } = rendering;
    if !report.has_errors() {
        if objects.is_empty() {
            report.warning(&"the input", &"no UnitedDeployment found");
        }
        match print(&objects, args.output) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                report.error(&"standard output", &error);
            }
            _ => {}
        }
    }
    // If standard error is closed too, the exit code is all that is left to tell.
    _ = write!(io::stderr(), "{report}");
    if report.has_errors() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

#[derive(Default)]
struct Rendering {
    report: Report,
    objects: Vec<Admitted>,
    identities: HashSet<[Value; 4]>,
}

impl Rendering {
    fn add_file(&mut self, path: &Path) {
        let (file, documents) = if path == Path::new(STANDARD_INPUT) {
            ("standard input".to_owned(), yaml::read(io::stdin()))
        } else {
            (path.display().to_string(), File::open(path).map_err(InputError::Io).and_then(yaml::read))
        };
        match documents {
            Ok(documents) => documents.into_iter().for_each(|document| self.add_document(&file, document)),
            Err(error) => self.report.error(&file, &error),
        }
    }

    fn add_document(&mut self, file: &str, Document { line, value, warnings }: Document) {
        let place = format!("{file}: line {line}");
        let found = manifest::united_deployments(value);
        if found.is_empty() {
            return;
        }
        for warning in &warnings {
            self.report.warning(&file, warning);
        }
        for object in found {
            match object {
                Ok(object) => self.add_object(&format!("{place}: {}", manifest::title(&object)), object),
                Err(fault) => self.report.error(&place, &fault),
            }
        }
    }

    fn add_object(&mut self, place: &str, object: Value) {
        let Ok(object) = Admitted::new(object).inspect_err(|fault| self.report.error(&place, fault)) else {
            return;
        };
        for identity in object.check(place, &mut self.report) {
            if let Some([.., name]) = self.identities.replace(identity) {
                self.report
                    .warning(&place, &format!("an earlier object also yields a workload named {name}"));
            }
        }
        self.objects.push(object);
    }
}

/// Like kubectl, takes a folder for the manifests directly in it.
fn files_at(path: &Path) -> io::Result<Vec<PathBuf>> {
    if path == Path::new(STANDARD_INPUT) || !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json"));
    files.sort();
    Ok(files)
}

fn print(objects: &[Admitted], format: Format) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match format {
        Format::Yaml => {
            for workload in objects.iter().flat_map(Admitted::workloads) {
                write!(out, "---\n{}", serde_saphyr::to_string(&workload).map_err(io::Error::other)?)?;
            }
        }
        Format::Json => {
            serde_json::to_writer_pretty(
                &mut out,
                &List { api_version: "v1", items: objects, kind: "List" },
            )?;
            writeln!(out)?;
        }
    }
    out.flush()
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct List<'a> {
    api_version: &'a str,
    #[serde(serialize_with = "workloads_of")]
    items: &'a [Admitted],
    kind: &'a str,
}

fn workloads_of<S: Serializer>(objects: &[Admitted], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(objects.iter().flat_map(Admitted::workloads))
}
