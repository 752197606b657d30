//! The KeyRotation controller: keeps a request until its rotation has ended, and shows how far that has come.
//!
//! The Cluster's controller does the rotation, so that its Secrets keep one writer.

mod remote;
mod status;

use crate::crd::cluster::CertificateType;
use crate::crd::key_rotation::{KeyRotation, KeyRotationStatus};
use crate::crd::keys::ROTATION_FINALIZER;
use crate::hosted::clusters::Clusters;
use crate::hosted::remote::is_remote;
use crate::hosted::rotation::{Order, Report, has_ended};
use crate::hosted::worker_commands;
use crate::k8s::{builtin, secret};
use crate::runtime::{Context, FullObject, Outcome, Problem, Queue, Reconciler, Request, Severity};

pub struct Controller {
    context: Context,
    clusters: Clusters<FullObject>,
}

impl Reconciler for Controller {
    type Kind = KeyRotation;
    const NAME: &'static str = "key-rotation";

    fn start(context: Context, queue: Queue) -> Self {
        Self {
            clusters: Clusters::new(&context, &queue, |request| Some(Order::read(request).ok()?.1)),
            context,
        }
    }

    async fn reconcile(&self, request: &mut Request) -> Outcome<KeyRotationStatus> {
        let result = self.converge(request).await;
        if request.object.is_deleting() && !request.object.has_finalizer(ROTATION_FINALIZER) {
            return Outcome::default();
        }
        result.unwrap_or_else(|problem| status::held_up(request.status::<KeyRotation>(), problem))
    }
}

impl Controller {
    async fn converge(&self, request: &mut Request) -> Result<Outcome<KeyRotationStatus>, Problem> {
        let (_, names) = Order::read(&request.object)
            .map_err(|fault| Problem::new(Severity::Stalled, "InvalidSpec", fault))?;
        let cluster = self.clusters.get(&names).await?.1.map(|cached| cached.0.clone());
        let cluster = cluster.filter(|cluster| !cluster.is_deleting());
        if let Some(cluster) = cluster.as_deref().filter(|cluster| is_remote(cluster)) {
            return remote::converge(&self.context, request, cluster).await;
        }
        let object = &request.object;
        // Without a report nothing has begun, or the Cluster's controller goes back by itself.
        let is_open = !has_ended(object) && (!object.is_deleting() || Report::on(object).is_some());
        if !is_open || cluster.is_none() {
            request.remove_finalizer(ROTATION_FINALIZER).await?;
        } else if !object.is_deleting() && !object.has_finalizer(ROTATION_FINALIZER) {
            request.patch(|patch, object| patch.add_finalizer(object, ROTATION_FINALIZER)).await?;
        }
        let mut outcome = status::outcome(&request.object, &names, cluster.as_deref());
        if let Some((status, report)) = outcome.status.as_mut().zip(Report::on(&request.object))
            && report.needs_workers
        {
            let secrets = self.context.api().objects(&builtin::SECRET, &names.namespace);
            let authorities = secrets.get(&names.generated_secret(CertificateType::Ca)).await?;
            let authorities = authorities.and_then(|live| secret::text(&live, "tls.crt"));
            status.worker_commands = worker_commands::for_gate(&report, &authorities.unwrap_or_default());
        }
        Ok(outcome)
    }
}
