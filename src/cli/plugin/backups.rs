//! `backup`, `backups` and `restore`.

use anstream::print;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::failure::{Exit, Failure};
use super::health::{Health, State, cause};
use super::output::{Output, age, heading, plain, print_json, table};
use super::session::Session;
use super::target::{self, Target, Typed};
use super::wait::{Ending, Step, say};
use crate::backup::catalogue::{LATEST, UNDO, time_of};
use crate::backup::records::{BackupRecord, Record};
use crate::controllers::{CLUSTER, CLUSTER_RESTORE};
use crate::crd::Condition;
use crate::crd::cluster::{BACKED_UP, ClusterStatus};
use crate::crd::keys::BACKUP_REQUESTED_ANNOTATION;
use crate::k8s::Object;
use crate::k8s::object::conditions_of;

#[derive(Debug, clap::Args)]
pub struct TakeArgs {
    #[arg(value_name = "kmc/NAME", value_parser = target::parse)]
    target: Typed,
    #[command(flatten)]
    ending: Ending,
}

#[derive(Debug, clap::Args)]
pub struct ListArgs {
    #[arg(value_name = "kmc/NAME", value_parser = target::parse)]
    target: Typed,
    #[command(flatten)]
    output: Output,
}

#[derive(Debug, clap::Args)]
pub struct RestoreArgs {
    #[arg(value_name = "kmc/NAME", value_parser = target::parse)]
    target: Typed,
    /// A name from `backups`
    #[arg(default_value = LATEST)]
    backup: String,
    /// The Secret that holds the age identity of an encrypted backup
    #[arg(long, value_name = "NAME")]
    identity_secret: Option<String>,
    /// Only show that the backup can be restored
    #[arg(long)]
    trial: bool,
    /// Confirm that every write since the backup is to be dropped
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    ending: Ending,
}

fn require_store(target: &Target, cluster: &Object) -> Result<(), Failure> {
    let has_store = cluster.field("spec")["backup"].is_object();
    has_store
        .then_some(())
        .ok_or_else(|| Failure::new(format!("{target} has no store for backups: set spec.backup")))
}

pub async fn take(session: &Session, args: TakeArgs) -> Result<(), Failure> {
    let target = args.target.of(&CLUSTER)?;
    let cluster = session.get_unpaused(&target).await?;
    require_store(&target, &cluster)?;
    let request = Timestamp::now().to_string();
    session
        .change(&target, &cluster, |patch, live| patch.annotate(live, BACKUP_REQUESTED_ANNOTATION, &request))
        .await?;
    let end = args.ending.patience.on(session, &target, backup_step);
    args.ending.follow(session, &target, &format!("backing up {target}"), end).await
}

/// A later request stands in for this one, since its backup holds the same writes.
fn backup_step(cluster: &Object, health: &Health) -> Result<Step<(Object, String)>, Failure> {
    let backup = cluster.parse::<ClusterStatus>("status").unwrap_or_default().backup.unwrap_or_default();
    let has_ended = backup.last_request.as_deref() == cluster.annotation(BACKUP_REQUESTED_ANNOTATION);
    let conditions = conditions_of(cluster);
    let Some(it) = Condition::find(&conditions, BACKED_UP) else {
        return Err(Failure::new(format!("no backup can be taken: {}", health.cause())));
    };
    let said = cause(&it.reason, &it.message);
    match &*it.reason {
        "BackupStored" | "PruneFailed" if has_ended => Ok(Step::Done((cluster.clone(), it.message.clone()))),
        "NotConfigured" | "UnsupportedStorage" | "InvalidSpec" => Err(Failure::new(said)),
        _ if has_ended => Err(Failure::new(said)),
        _ if health.state == State::Paused => Err(Failure::with(Exit::Paused, said)),
        "BackupStored" | "NoBackupYet" => Ok(Step::Waiting("the backup is being taken".into())),
        _ => Ok(Step::Waiting(said)),
    }
}

/// The store's credentials stay in the cluster, so this is what the last backup's Job saw there.
pub async fn list(session: &Session, args: ListArgs) -> Result<(), Failure> {
    let target = args.target.of(&CLUSTER)?;
    let cluster = session.get(&target).await?;
    require_store(&target, &cluster)?;
    let last = BackupRecord::of(&cluster).and_then(|record| record.last);
    let names = last
        .iter()
        .flat_map(|last| if last.kept.is_empty() { std::slice::from_ref(&last.name) } else { &last.kept });
    let (mut entries, mut rows) = (Vec::new(), vec![heading(&["NAME", "AGE", "NOTE"])]);
    for name in names {
        let is_own = name.contains(&format!("-{:.8}", cluster.uid()));
        let note = match () {
            () if name.ends_with(UNDO) => "what a restore replaced",
            () if !is_own => "of an earlier Cluster of this name",
            () => "",
        };
        entries.push(json!({"name": name, "time": time_of(name), "note": note}));
        rows.push(vec![plain(name), plain(time_of(name).map(age).unwrap_or_default()), plain(note)]);
    }
    match entries.is_empty() {
        _ if args.output.is_json() => print_json(&entries.into()),
        true => say(&format!(
            "{target} has taken no backup; `kubectl trefoil backup {target}` takes one, and lists the store"
        )),
        false => print!("{}", table(rows)),
    }
    Ok(())
}

pub async fn restore(session: &Session, args: RestoreArgs) -> Result<(), Failure> {
    let RestoreArgs { backup, identity_secret, trial, yes, ending, target } = args;
    let target = target.of(&CLUSTER)?;
    require_store(&target, &session.get_unpaused(&target).await?)?;
    if !trial && !yes {
        let message = format!(
            "this drops every write to {target} since backup {backup}: add --yes, or --trial to check the backup only"
        );
        return Err(Failure::with(Exit::Unusable, message));
    }
    let spec = json!({"clusterName": target.name, "backup": backup, "identitySecretName": identity_secret, "trial": trial});
    let restore = session.create(&CLUSTER_RESTORE, &target.name, &spec).await?;
    let written =
        format!("to cancel before it ends: kubectl delete --namespace {} {restore}", session.namespace);
    let end = async {
        let object = ending.patience.ready(session, &restore).await?;
        let text = Health::of(&CLUSTER_RESTORE, &object).message;
        Ok((object, text))
    };
    ending.follow(session, &restore, &written, end).await
}
