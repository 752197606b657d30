//! `preflight`: the controllers' own verdicts on the originals' objects.

use anstream::{print, println};
use kube::core::ApiResource;
use serde_json::json;

use super::failure::Failure;
use super::handover;
use super::output::{Output, Tone, paint, print_json, table};
use super::session::Session;
use crate::controllers::kinds::OwnKind;
use crate::controllers::{
    CLUSTER, JOIN_TOKEN_REQUEST, NODE_COUNT_SCALER, UNITED_DEPLOYMENT, cluster, node_count_scaler,
    united_deployment,
};
use crate::k8s::Object;
use crate::k8s::wording::counted;
use crate::runtime::{Takeover, rehearse};

#[derive(Debug, clap::Args)]
#[group(id = "preflight")]
pub struct Args {
    /// Look in every namespace, as it does unless -n names one
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    #[command(flatten)]
    output: Output,
}

/// Fails if a takeover would refuse an object or cost a pod.
pub async fn run(session: &Session, args: Args) -> Result<(), Failure> {
    let (mut entries, mut resources, mut troubled) = (Vec::new(), Vec::new(), 0);
    for kind in [&NODE_COUNT_SCALER, &UNITED_DEPLOYMENT, &CLUSTER, &JOIN_TOKEN_REQUEST] {
        let Some(resource) = session.discovery.in_group(kind, kind.names.group) else { continue };
        let objects = session
            .api
            .objects(&resource, session.flags.namespace.as_deref().unwrap_or_default())
            .list("")
            .await?;
        for (object, takeover) in objects.iter().zip(verdicts(session, kind, &resource, &objects).await?) {
            let (tone, verdict, words) = match &takeover {
                Takeover { refusals, .. } if !refusals.is_empty() => {
                    (Tone::Bad, "Refused", "would be refused")
                }
                Takeover { restarts, .. } if !restarts.is_empty() => {
                    (Tone::Notice, "RestartsPods", "would lose or restart pods")
                }
                _ => (Tone::Good, "KeepsPods", "keeps every pod"),
            };
            troubled += i32::from(tone != Tone::Good);
            if !args.output.is_json() {
                let title = format!("{} {}/{}", kind.names.kind, object.namespace(), object.name());
                print!("{}", table([vec![(Tone::Heading, title), (tone, words.into())]]));
                let Takeover { refusals, restarts, notes } = &takeover;
                for (label, lines) in [("refused", refusals), ("pods", restarts), ("note", notes)] {
                    for line in lines {
                        println!("  {label}: {}", paint(Tone::Plain, line));
                    }
                }
            }
            let mut entry = json!({"kind": kind.names.kind, "namespace": object.namespace(), "name": object.name(), "verdict": verdict});
            json_patch::merge(&mut entry, &json!(takeover));
            entries.push(entry);
        }
        resources.push(resource);
    }
    let commands = handover::commands(&handover::read(&session.api, &resources).await?);
    if args.output.is_json() {
        print_json(&json!({"objects": entries, "commands": commands}));
    } else {
        println!("{}", if entries.is_empty() { "There is no object to take over.\n" } else { "" });
        for line in &commands {
            println!("{}", paint(Tone::Plain, line));
        }
    }
    if troubled == 0 {
        Ok(())
    } else {
        Err(Failure::new(format!("see to {} first", counted(troubled, "object"))))
    }
}

async fn verdicts(
    session: &Session,
    kind: &OwnKind,
    resource: &ApiResource,
    objects: &[Object],
) -> Result<Vec<Takeover>, Failure> {
    let (api, namespace) = (&session.api, session.flags.namespace.as_deref());
    let verdicts = match () {
        () if objects.is_empty() => Ok(Vec::new()),
        () if *kind == NODE_COUNT_SCALER => {
            rehearse::<node_count_scaler::Controller>(api, resource, namespace, objects).await
        }
        () if *kind == UNITED_DEPLOYMENT => {
            rehearse::<united_deployment::Controller>(api, resource, namespace, objects).await
        }
        () if *kind == CLUSTER => rehearse::<cluster::Controller>(api, resource, namespace, objects).await,
        // It has no pods.
        () => Ok(objects
            .iter()
            .map(|it| {
                (kind.check)(it)
                    .map_or_else(Takeover::refused, |notes| Takeover { notes, ..Takeover::default() })
            })
            .collect()),
    };
    verdicts.map_err(|problem| Failure::new(format!("there is no verdict, since {problem}")))
}
