//! What happens between restores: the last one is cleared away, and the next begins.

use crate::backup::catalogue::{LATEST, Source};
use crate::backup::failure::{Failure, Reason};
use crate::backup::records::{Order, RestoreRecord};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::data::{Data, History};
use crate::controllers::cluster::host::{Action, Observed};
use crate::controllers::cluster::jobs::{AGAIN, JobView};
use crate::controllers::cluster::restore::observe::View;
use crate::controllers::cluster::restore::record;
use crate::controllers::cluster::restore::state::{self, State};
use crate::crd::cluster::RestoreFrom;
use crate::crd::cluster_restore::Phase;
use crate::crd::keys::{DATA_CLAIMS_ANNOTATION, FOUNDED_ANNOTATION};
use crate::hosted::record::Record;
use crate::k8s::JsonPatch;

pub fn next(config: &Config, seen: &Observed, data: &Data, state: &State, view: &View) -> Vec<Action> {
    let secrets = &seen.restore_secrets;
    let mut actions: Vec<_> = view.job.iter().map(JobView::deletion).collect();
    // The next record takes its place, and a ClusterRestore that had not heard of its end would run again.
    if state.latest.as_ref().is_some_and(|last| record::report(&view.restores, last).is_some()) {
        return actions;
    }
    // Under a record in doubt they may be the only keys of the earlier data.
    if state.doubt.is_none() {
        actions.extend(secrets.earlier_keys.as_deref().map(Action::delete_secret));
    }
    let mut record = RestoreRecord { phase: Phase::Verifying, started: seen.now, ..RestoreRecord::default() };
    if !state.awaits_keys(Some(config), seen, data) {
        let Some(order) = state::placed_order(seen, &view.restores) else {
            actions.extend(secrets.handover.as_deref().map(Action::delete_secret));
            // The ClusterRestore that placed it takes it away, if there is one.
            if Order::of(&seen.cluster)
                .is_none_or(|order| state::restore_of(&view.restores, &order).is_none())
            {
                let erasure = JsonPatch::if_any(&seen.cluster, |patch| Order::erase(patch, &seen.cluster));
                actions.extend(erasure.map(Action::PatchCluster));
            }
            return actions;
        };
        record.order = Some(order);
        if let Some(ended) = without_work(config, &data.history, view, &record) {
            return actions.into_iter().chain(record::report(&view.restores, &ended)).collect();
        }
    }
    let used = secrets.handover.as_deref().filter(|secret| RestoreRecord::is_on(secret));
    match used.map(Action::delete_secret).or_else(|| record::prepare_secret(seen)) {
        Some(preparation) => actions.push(preparation),
        None => actions.extend(record::store(seen, state, record)),
    }
    actions.push(AGAIN);
    actions
}

/// The end of an order for which nothing is to be done.
fn without_work(
    config: &Config,
    history: &History,
    view: &View,
    record: &RestoreRecord,
) -> Option<RestoreRecord> {
    let order = record.order.as_ref()?;
    let failed =
        |failure| Some(RestoreRecord { phase: Phase::Failed, failure: Some(failure), ..record.clone() });
    let done = |remark: &str| {
        Some(RestoreRecord { phase: Phase::Succeeded, remarks: vec![remark.to_owned()], ..record.clone() })
    };
    // A report that no record stands behind is of a restore whose Cluster or claim has gone since.
    let restore = state::restore_of(&view.restores, order)?;
    if let Some(failure) = RestoreRecord::reported_on(restore).and_then(|report| report.failure) {
        failed(failure)
    } else if restore.is_deleting() {
        failed(Failure::cancelled())
    } else if config.etcd().is_none() {
        failed(Failure::new(Reason::IncompatibleBackup, "only a Cluster on etcd can be restored"))
    } else if history.has(record) {
        done(
            "a ClusterRestore of this name has already restored this backup, and \
             nothing was done now; use another name to restore again",
        )
    } else if !order.is_trial && history.origin.as_ref().is_some_and(|origin| order.created <= origin.served)
    {
        // GitOps brings old ones along to a new management cluster.
        done(
            "the Cluster got its data from spec.restoreFrom after this \
             ClusterRestore was created, so nothing more was done",
        )
    } else {
        None
    }
}

/// Says why `restoreFrom` has no effect, unless the data did come from there.
pub fn unused_source(config: &Config, seen: &Observed, data: &Data) -> Option<String> {
    let (from, history) = (config.restore_from.as_ref()?, &data.history);
    if !data.may_exist(config, seen)
        || State::read(seen, data).active().is_some_and(|record| record.order.is_none())
    {
        return None;
    }
    let cause = match &history.origin {
        Some(origin)
            if origin.source == source(config, from) && [LATEST, &origin.backup].contains(&backup(from)) =>
        {
            return None;
        }
        Some(origin) => {
            format!("the Cluster has the data of backup {} of Cluster {}", origin.backup, origin.source)
        }
        // An earlier release recorded no more than that the data is from a backup.
        None if history.etcd_prefix.is_some() && data.has_data() => return None,
        None if data.has_data() || data.has_unlabelled_claim => "the Cluster has data of its own".to_owned(),
        None => {
            return Some(format!(
                "spec.restoreFrom is ignored: the annotations {FOUNDED_ANNOTATION} and \
                 {DATA_CLAIMS_ANNOTATION} say that the Cluster has had data. If that \
                 data is gone for good, remove both annotations"
            ));
        }
    };
    Some(format!(
        "spec.restoreFrom is ignored: {cause}, and the field counts only for a Cluster \
         without data. A ClusterRestore replaces the data with a backup of this Cluster. \
         To start from spec.restoreFrom instead, delete the Cluster and the claims and \
         Secrets that it leaves, and apply it again"
    ))
}

/// It never leaves its own namespace's folder unless it names another.
pub fn source(config: &Config, from: &RestoreFrom) -> Source {
    let or_own = |given: &Option<String>, own: &String| {
        given.clone().filter(|name| !name.is_empty()).unwrap_or(own.clone())
    };
    Source {
        cluster: or_own(&from.cluster, &config.names.cluster),
        namespace: or_own(&from.namespace, &config.names.namespace),
    }
}

pub fn backup(from: &RestoreFrom) -> &str {
    from.backup.as_deref().map(str::trim).filter(|name| !name.is_empty()).unwrap_or(LATEST)
}
