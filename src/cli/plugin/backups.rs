//! `backup`, `backups` and `restore`.

use anstream::print;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::failure::{Exit, Failure};
use super::health::{Health, State, cause};
use super::output::{Output, age, heading, plain, print_json, table};
use super::session::Session;
use super::target::{Named, Target};
use super::wait::{DRY_RUN, Step, Timeout, WaitFlags, say};
use crate::backup::catalogue::{LATEST, UNDO, is_by, time_of};
use crate::controllers::{CLUSTER, CLUSTER_RESTORE};
use crate::crd::Condition;
use crate::crd::cluster::{BACKED_UP, BackupStatus, ClusterStatus, RESTORING, STORAGE_HEALTHY};
use crate::crd::cluster_restore::{ClusterRestoreStatus, Phase};
use crate::crd::keys::{BACKUP_REQUESTED_ANNOTATION, LIST_REQUESTED_ANNOTATION};
use crate::hosted::remote::known_host;
use crate::k8s::Object;
use crate::k8s::object::conditions_of;

#[derive(Debug, clap::Args)]
pub struct TakeArgs {
    #[command(flatten)]
    target: Named,
    #[command(flatten)]
    wait: WaitFlags,
}

#[derive(Debug, clap::Args)]
pub struct ListArgs {
    #[command(flatten)]
    target: Named,
    /// Show the list saved in the Cluster's status, without reading the backup store again
    #[arg(long)]
    cached: bool,
    #[command(flatten)]
    timeout: Timeout,
    #[command(flatten)]
    output: Output,
}

#[derive(Debug, clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
#[command(mut_arg("object", |arg| {
    arg.value_name("kmc/NAME [BACKUP]").help("The Cluster, and a name from `backups` [default: latest]")
}))]
pub struct RestoreArgs {
    #[command(flatten)]
    target: Named,
    /// The Secret that holds the age identity of an encrypted backup
    #[arg(long, value_name = "NAME")]
    identity_secret: Option<String>,
    /// Only check that the backup can be restored, and leave the Cluster as it is
    #[arg(long)]
    trial: bool,
    /// Do not back up the present data first
    #[arg(long)]
    skip_undo: bool,
    /// Also restore the backup's CA and keys. Needed for a backup of an earlier Cluster of this name
    #[arg(long)]
    replace_keys: bool,
    /// Confirm that every write since the backup is to be dropped
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    wait: WaitFlags,
}

fn require_store(target: &Target, cluster: &Object) -> Result<(), Failure> {
    if cluster.field("spec")["backup"].is_object() {
        return Ok(());
    }
    Err(Failure::new(format!("{target} has no store for backups: set spec.backup")))
}

pub async fn take(session: &Session, args: TakeArgs) -> Result<(), Failure> {
    let target = session.cluster(args.target.of(&CLUSTER)?).await?;
    let cluster = session.get_unpaused(&target).await?;
    require_store(&target, &cluster)?;
    let request = Timestamp::now().to_string();
    session.annotate(&target, &cluster, BACKUP_REQUESTED_ANNOTATION, &request).await?;
    let end =
        args.wait.timeout.on(session, &target, |cluster, health| backup_step(cluster, health, &request));
    args.wait.follow(session, &target, &format!("backing up {target}"), end).await
}

fn backup_status(cluster: &Object) -> BackupStatus {
    cluster.parse::<ClusterStatus>("status").unwrap_or_default().backup.unwrap_or_default()
}

/// A later request stands in for this one, since its Job begins later. A GitOps tool may erase the annotation.
fn is_answered(answered: Option<&str>, request: &str, annotation: Option<&str>) -> bool {
    let time = |text: &str| text.parse::<Timestamp>().ok();
    answered.is_some_and(|answered| {
        answered == request || Some(answered) == annotation && time(answered) > time(request)
    })
}

fn backup_step(cluster: &Object, health: &Health, request: &str) -> Result<Step<(Object, String)>, Failure> {
    let answered = backup_status(cluster).last_request;
    let has_ended =
        is_answered(answered.as_deref(), request, cluster.annotation(BACKUP_REQUESTED_ANNOTATION));
    let conditions = conditions_of(cluster);
    let Some(backed_up) = Condition::find(&conditions, BACKED_UP) else {
        return Err(Failure::new(format!("no backup can be taken: {}", health.cause())));
    };
    let said = cause(backed_up);
    match &*backed_up.reason {
        "BackupStored" | "PruneFailed" if has_ended => {
            Ok(Step::Done((cluster.clone(), backed_up.message.clone())))
        }
        "NotConfigured" | "UnsupportedStorage" | "InvalidSpec" => Err(Failure::new(said)),
        _ if has_ended => Err(Failure::new(said)),
        _ if health.state == State::Paused => Err(Failure::with(Exit::Paused, said)),
        "BackupStored" | "NoBackupYet" if health.state == State::Stalled => {
            Ok(Step::Waiting(format!("the backup is due, but the Cluster is stalled: {}", health.cause())))
        }
        "BackupStored" | "NoBackupYet" => Ok(Step::Waiting("the backup is being taken".into())),
        _ => Ok(Step::Waiting(said)),
    }
}

/// The store's credentials stay in the cluster, so a Job lists it.
pub async fn list(session: &Session, args: ListArgs) -> Result<(), Failure> {
    let target = session.cluster(args.target.of(&CLUSTER)?).await?;
    let mut cluster = session.get(&target).await?;
    require_store(&target, &cluster)?;
    if !args.cached {
        let with_advice = |failure: Failure| Failure {
            message: format!("{}; --cached shows the last listing", failure.message.trim_end_matches('.')),
            ..failure
        };
        cluster = list_again(session, &target, args.timeout).await.map_err(with_advice)?;
    }
    let store = backup_status(&cluster).store.unwrap_or_default();
    let (mut entries, mut rows) = (Vec::new(), vec![heading(&["NAME", "AGE", "NOTE"])]);
    let uid_in_host = known_host(&cluster).and_then(|host| host.cluster_uid);
    for name in &store.backups {
        let note = match () {
            () if store.unverified.contains(name) => "not verified",
            () if name.ends_with(UNDO) => "what a restore replaced",
            () if !is_by(name, uid_in_host.as_deref().unwrap_or(cluster.uid())) => {
                "of an earlier Cluster of this name"
            }
            () => "",
        };
        entries.push(json!({"name": name, "time": time_of(name), "note": note}));
        rows.push(vec![plain(name), plain(time_of(name).map(age).unwrap_or_default()), plain(note)]);
    }
    match store.time {
        None => return Err(Failure::new(format!("the store of {target} has not been listed yet"))),
        Some(_) if args.output.is_json() => print_json(&entries.into()),
        Some(_) if entries.is_empty() => say(&format!("the store has no backup of {target}")),
        Some(_) => print!("{}", table(rows)),
    }
    if let Some(count) = store.omitted {
        say(&format!("the store has {count} older backups that are not shown"));
    }
    Ok(())
}

async fn list_again(session: &Session, target: &Target, timeout: Timeout) -> Result<Object, Failure> {
    let (cluster, request) = (session.get_unpaused(target).await?, Timestamp::now().to_string());
    session.annotate(target, &cluster, LIST_REQUESTED_ANNOTATION, &request).await?;
    if session.is_dry_run() {
        say(&format!("listing the store of {target} {DRY_RUN}"));
        return Ok(cluster);
    }
    let step = |cluster: &Object, health: &Health| {
        let store = backup_status(cluster).store.unwrap_or_default();
        let annotation = cluster.annotation(LIST_REQUESTED_ANNOTATION);
        if is_answered(store.last_request.as_deref(), &request, annotation) {
            return store.failure.map_or(Ok(Step::Done(cluster.clone())), |why| Err(Failure::new(why)));
        }
        let conditions = conditions_of(cluster);
        let is_restoring = Condition::has_reason(&conditions, STORAGE_HEALTHY, RESTORING);
        match Condition::find(&conditions, BACKED_UP) {
            _ if annotation.is_none() => {
                Err(Failure::new(format!("something has removed the annotation {LIST_REQUESTED_ANNOTATION}")))
            }
            _ if is_restoring => Err(Failure::new(health.cause())),
            Some(backed_up) if backed_up.reason == "UnsupportedStorage" => {
                Err(Failure::new(cause(backed_up)))
            }
            Some(backed_up) if !backed_up.is_true() && backed_up.reason != "NoBackupYet" => {
                Ok(Step::Waiting(cause(backed_up)))
            }
            _ => Ok(Step::Waiting("the store is being listed".into())),
        }
    };
    timeout.on(session, target, step).await
}

pub async fn restore(session: &Session, args: RestoreArgs) -> Result<(), Failure> {
    let RestoreArgs { identity_secret, trial, skip_undo, replace_keys, yes, wait, target } = args;
    let (target, backup) = target.with_word(&CLUSTER)?;
    let (target, backup) = (session.cluster(target).await?, backup.unwrap_or_else(|| LATEST.into()));
    let cluster = session.get_unpaused(&target).await?;
    if !cluster.field("spec")["restoreFrom"].is_object() {
        require_store(&target, &cluster)?;
    }
    if !trial && !yes && !session.is_dry_run() {
        let message = format!(
            "this drops every write to {target} since backup {backup}: add --yes, or --trial to check the backup only"
        );
        return Err(Failure::with(Exit::Unusable, message));
    }
    let spec = json!({
        "clusterName": target.name, "backup": backup, "identitySecretName": identity_secret, "trial": trial,
        "skipUndo": skip_undo, "replaceKeys": replace_keys,
    });
    let Some(restore) = session.create(&CLUSTER_RESTORE, &target.name, &spec).await? else {
        let action = if trial { "trying" } else { "restoring" };
        return wait.end_dry_run(session, &target, &format!("{action} backup {backup} of {target}")).await;
    };
    let cancel = format!("kubectl delete --namespace {} {restore}", session.namespace);
    let written = format!("to cancel before it ends: {cancel}");
    let end = async {
        let object = match wait.timeout.ready(session, &restore).await {
            Ok(object) => object,
            Err(failure) if trial => return Err(failure),
            Err(failure) => {
                let message = match session.get_if_any(&restore).await {
                    Ok(Some(object)) if goes_on(&object) => format!(
                        "{}. The restore has not ended, and replaces the data as soon as it can. To cancel it: {cancel}",
                        failure.message.trim_end_matches('.')
                    ),
                    Ok(None) => format!(
                        "{restore} has been deleted. That cancels a restore, unless the restored data has served. In \
                         that case the Event CancelTooLate names the backup of the earlier data: \
                         kubectl describe --namespace {} {target}",
                        session.namespace
                    ),
                    _ => failure.message,
                };
                return Err(Failure { message, ..failure });
            }
        };
        let text = Health::of(&CLUSTER_RESTORE, &object).message;
        Ok((object, text))
    };
    wait.follow(session, &restore, &written, end).await
}

fn goes_on(restore: &Object) -> bool {
    let phase = restore.parse::<ClusterRestoreStatus>("status").unwrap_or_default().phase;
    !restore.is_deleting() && !phase.is_some_and(Phase::is_over)
}
