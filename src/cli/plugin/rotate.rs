//! `rotate`.

use serde_json::json;

use super::failure::{Exit, Failure};
use super::health::{Health, State, Verdict};
use super::session::Session;
use super::target::Named;
use super::wait::{Step, WaitFlags};
use crate::controllers::{CLUSTER, KEY_ROTATION};
use crate::crd::key_rotation::{AWAITING_TOKEN_REFRESH, Key, KeyRotationStatus};
use crate::k8s::Object;

#[derive(Debug, clap::Args)]
#[group(id = "rotate")]
#[command(mut_arg("object", |arg| {
    arg.value_name("kmc/NAME KEYS")
        .help("The Cluster, and one or more of admin, serviceAccount, etcd, encryption and ca, separated by commas")
}))]
pub struct Args {
    #[command(flatten)]
    target: Named,
    #[command(flatten)]
    wait: WaitFlags,
}

pub async fn run(session: &Session, Args { target, wait }: Args) -> Result<(), Failure> {
    let (target, words) = target.with_word(&CLUSTER)?;
    let words =
        words.ok_or_else(|| Failure::unusable(format!("name the keys, as in `rotate {target} admin`")))?;
    let keys: Vec<Key> = serde_json::from_value(words.split(',').map(str::trim).collect())
        .map_err(|error| Failure::unusable(error.to_string().replace("variant", "key")))?;
    let target = session.cluster(target).await?;
    session.get_unpaused(&target).await?;
    let spec = json!({"clusterName": target.name, "keys": keys});
    let Some(rotation) = session.create(&KEY_ROTATION, &target.name, &spec).await? else {
        return wait.end_dry_run(session, &target, &format!("replacing the keys {words} of {target}")).await;
    };
    let written =
        format!("to go back before the switch: kubectl delete --namespace {} {rotation}", session.namespace);
    let end =
        wait.timeout.on(session, &rotation, |object, health| step(&rotation.to_string(), object, health));
    wait.follow(session, &rotation, &written, end).await
}

/// A gate ends the wait as a pause does, since the rotation is well and only a person or an hour lets it go on.
fn step(title: &str, rotation: &Object, health: &Health) -> Result<Step<(Object, String)>, Failure> {
    let status: KeyRotationStatus = rotation.parse("status").unwrap_or_default();
    match health.verdict(title) {
        Verdict::Succeeded => Ok(Step::Done((rotation.clone(), health.message.clone()))),
        Verdict::Pending if health.reason == AWAITING_TOKEN_REFRESH => {
            Err(Failure::with(Exit::Paused, health.message.clone()))
        }
        Verdict::Pending => Ok(Step::Waiting(health.cause())),
        Verdict::Failed(failure) if health.state == State::Stalled && status.gate.is_some() => {
            Err(Failure::with(Exit::Paused, failure.message))
        }
        Verdict::Failed(failure) => Err(failure),
    }
}
