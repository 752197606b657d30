//! `trefoil run`.

use std::io;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;

use clap::ValueEnum;
use clap::builder::BoolishValueParser;
use futures::future::join_all;
use tracing::{Level, error};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::defaults;
use super::selection::{Selection, dns_label};
use crate::crd::cluster::FleetDefaults;
use crate::runtime::{self, LogWriter, Options};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Watch only this namespace [default: all]
    #[arg(long, env = "TREFOIL_NAMESPACE", value_name = "NS", value_parser = dns_label)]
    namespace: Option<String>,
    /// Act only while holding the Lease `trefoil`, so that several replicas can run
    #[arg(long, env = "TREFOIL_LEADER_ELECT", value_parser = BoolishValueParser::new())]
    leader_elect: bool,
    /// Namespace of the Lease [default: the client's own]
    #[arg(long, env = "TREFOIL_LEADER_ELECT_NAMESPACE", value_name = "NS", value_parser = dns_label)]
    leader_elect_namespace: Option<String>,
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, env = "TREFOIL_HTTP_ADDR", value_name = "ADDR", default_value = "127.0.0.1:8080")]
    http_addr: SocketAddr,
    /// Let a JoinTokenRequest name a Cluster in another namespace
    #[arg(long, env = "TREFOIL_ALLOW_CROSS_NAMESPACE_JOIN_TOKENS", value_parser = BoolishValueParser::new())]
    allow_cross_namespace_join_tokens: bool,
    /// Trefoil's own image, which the Jobs of backups and restores run
    #[arg(long, env = "TREFOIL_JOB_IMAGE", value_name = "IMAGE", default_value = concat!("trefoil:", env!("CARGO_PKG_VERSION")))]
    job_image: String,
    /// Defaults for every Cluster, as JSON or YAML: registry, imagePullSecrets, resources, etcd.resources, nodeSelector, tolerations, networkPolicy.enabled
    #[arg(long, env = "TREFOIL_CONTROL_PLANE_DEFAULTS", value_name = "JSON", value_parser = defaults::parse)]
    control_plane_defaults: Option<Arc<FleetDefaults>>,
    /// Format of the log on standard error; RUST_LOG sets the level
    #[arg(long, env = "TREFOIL_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub fn run(args: Args) -> ExitCode {
    start_logging(args.log_format);
    let controllers = args.selection.controllers();
    let options = Options {
        namespace: args.namespace,
        api_group: args.selection.api_group,
        leader_elect: args.leader_elect,
        leader_elect_namespace: args.leader_elect_namespace,
        own_namespace: String::new(),
        http_addr: args.http_addr,
        job_image: args.job_image,
        control_plane_defaults: args.control_plane_defaults.unwrap_or_default(),
        allow_cross_namespace_join_tokens: args.allow_cross_namespace_join_tokens,
    };
    let result = runtime::run(options, async |context| {
        join_all(controllers.into_iter().map(|controller| controller.run(context.clone()))).await;
    });
    result.inspect_err(|error| error!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn start_logging(format: LogFormat) {
    // kube logs every failed request, and at debug level whole bodies, which may be Secrets.
    let quiet = |targets: Targets| {
        let is_named = targets.iter().any(|(target, _)| target.starts_with("kube"));
        if is_named { targets } else { targets.with_target("kube", None) }
    };
    let requested =
        std::env::var("RUST_LOG").ok().filter(|text| !text.is_empty()).map(|text| text.parse::<Targets>());
    let filter = requested.and_then(Result::ok).unwrap_or_else(|| Targets::new().with_default(Level::INFO));
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(|| LogWriter(io::stderr()))
        .with_ansi(false)
        .with_target(false);
    let lines = match format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(quiet(filter)).init();
}
