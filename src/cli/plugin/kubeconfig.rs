//! `kubeconfig`.

use anstream::println;
use serde_json::json;

use super::failure::Failure;
use super::health::Health;
use super::session::Session;
use super::target::Named;
use super::wait::{DRY_RUN, Timeout, say};
use crate::controllers::{CLUSTER, KUBECONFIG_REQUEST};
use crate::hosted::kubeconfig::KEY;
use crate::hosted::names::Names;
use crate::k8s::{builtin, secret};

#[derive(Debug, clap::Args)]
#[group(id = "access")]
pub struct Args {
    #[command(flatten)]
    target: Named,
    /// Issue a kubeconfig that has this ClusterRole, expires and can be revoked
    #[arg(long, value_name = "ROLE")]
    role: Option<String>,
    /// Print the administrator's kubeconfig, which has full control and is revoked only by `rotate`
    #[arg(long, conflicts_with = "role")]
    admin: bool,
    /// Grant the role only in this namespace of the hosted cluster
    #[arg(long, value_name = "NS", requires = "role")]
    role_namespace: Option<String>,
    /// How long the kubeconfig is valid, at least 10m [default: 24h]
    #[arg(long, value_name = "TIME", requires = "role")]
    expiry: Option<String>,
    #[command(flatten)]
    timeout: Timeout,
}

pub async fn run(session: &Session, args: Args) -> Result<(), Failure> {
    let target = session.cluster(args.target.of(&CLUSTER)?).await?;
    if args.role.is_none() && !args.admin {
        return Err(Failure::unusable(
            "add --role, such as --role view, for a kubeconfig that expires and can be revoked; \
             or --admin for the administrator's, which only a rotation of its signer revokes",
        ));
    }
    let cluster = session.get(&target).await?;
    let name = if let Some(role) = args.role {
        let spec = json!({"clusterName": target.name, "clusterRole": role, "namespace": args.role_namespace, "expiry": args.expiry});
        let Some(request) = session.create(&KUBECONFIG_REQUEST, &target.name, &spec).await? else {
            say(&format!("issuing a kubeconfig for {target} with the role {role} {DRY_RUN}"));
            return Ok(());
        };
        say(&format!("to revoke it: kubectl delete --namespace {} {request}", session.namespace));
        args.timeout.ready(session, &request).await?;
        request.name
    } else {
        Names::of(&cluster).kubeconfig()
    };
    let found = session.api.objects(&builtin::SECRET, &session.namespace).get(&name).await?;
    let absent = || format!("{target} has no Secret {name} yet: {}", Health::of(&CLUSTER, &cluster).cause());
    let kubeconfig =
        found.and_then(|found| secret::text(&found, KEY)).ok_or_else(|| Failure::new(absent()))?;
    if session.is_dry_run() {
        say(&format!("printing the administrator's kubeconfig of {target} {DRY_RUN}"));
    } else {
        println!("{}", kubeconfig.trim_end());
    }
    Ok(())
}
