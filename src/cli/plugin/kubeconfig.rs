//! `kubeconfig`.

use anstream::println;
use serde_json::json;

use super::failure::Failure;
use super::health::Health;
use super::session::Session;
use super::target::{self, Typed};
use super::wait::{Patience, say};
use crate::controllers::{CLUSTER, KUBECONFIG_REQUEST};
use crate::hosted::kubeconfig::KEY;
use crate::hosted::names::Names;
use crate::k8s::{builtin, secret};

#[derive(Debug, clap::Args)]
#[group(id = "access")]
pub struct Args {
    #[arg(value_name = "kmc/NAME", value_parser = target::parse)]
    target: Typed,
    /// Issue one that has this ClusterRole, expires and can be revoked [default: the administrator's, which cannot]
    #[arg(long, value_name = "ROLE")]
    role: Option<String>,
    /// Grant the role only in this namespace of the hosted cluster
    #[arg(long, value_name = "NS", requires = "role")]
    role_namespace: Option<String>,
    /// How long it works, at least 10m [default: 24h]
    #[arg(long, value_name = "TIME", requires = "role")]
    expiry: Option<String>,
    #[command(flatten)]
    patience: Patience,
}

pub async fn run(session: &Session, args: Args) -> Result<(), Failure> {
    let target = args.target.of(&CLUSTER)?;
    let cluster = session.get(&target).await?;
    let name = if let Some(role) = args.role {
        let spec = json!({"clusterName": target.name, "clusterRole": role, "namespace": args.role_namespace, "expiry": args.expiry});
        let request = session.create(&KUBECONFIG_REQUEST, &target.name, &spec).await?;
        say(&format!("to revoke it: kubectl delete --namespace {} {request}", session.namespace));
        args.patience.ready(session, &request).await?;
        request.name
    } else {
        Names::of(&cluster).kubeconfig()
    };
    let found = session.api.objects(&builtin::SECRET, &session.namespace).get(&name).await?;
    let absent = || format!("{target} has no Secret {name} yet: {}", Health::of(&CLUSTER, &cluster).cause());
    println!(
        "{}",
        found.and_then(|it| secret::text(&it, KEY)).ok_or_else(|| Failure::new(absent()))?.trim_end()
    );
    Ok(())
}
