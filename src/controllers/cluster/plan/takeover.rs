//! What the phases would do to the pods of a Cluster that k0smotron made.

use super::pairs;
use super::{child, control_plane, data, rollout, service, spec};
use crate::controllers::cluster::config::children::ChildKind;
use crate::controllers::cluster::config::{Config, issuer_of};
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::observe::etcd::state::{Size, State};
use crate::controllers::cluster::observe::etcd::views::SetView;
use crate::controllers::cluster::resources::k0s::CONTAINER;
use crate::crd::cluster::CertificateType;
use crate::hosted::clusters::owning_control_plane;
use crate::runtime::Takeover;

pub fn judge(config: &Config, seen: &Observed) -> Result<Takeover, Error> {
    if let Some(owner) = owning_control_plane(&seen.cluster) {
        return Ok(Takeover::refused(format!(
            "K0smotronControlPlane {owner} owns it, and Trefoil does not serve Cluster API. Without k0smotron that \
             owner would freeze, and its deletion would take the Cluster and its CAs: keep k0smotron, and run Trefoil \
             beside it with --set apiGroup=trefoil.dev"
        )));
    }
    let mut results = spec::judge(config, seen);
    results.refusal.take().map_or(Ok(()), Err)?;
    let mut takeover = Takeover { notes: results.ignored.clone(), ..Takeover::default() };
    let due = pairs::due(config, &seen.pairs, data::may_exist(config, seen), seen.now)?;
    let Some(live) = &seen.control_plane.set else {
        takeover.notes.push("it has no control plane yet, so Trefoil would make one".into());
        return Ok(takeover);
    };
    for pair in due.issue.into_iter().chain(due.renew) {
        let secret = config.secret(pair);
        match issuer_of(pair) {
            Some(CertificateType::Etcd) => takeover
                .restarts
                .push(format!("the certificate in Secret {secret} is due, so its pods would restart")),
            _ if pair == CertificateType::IngressProxy => {
                takeover.restarts.push(format!(
                    "the certificate in Secret {secret} is due, so the workers' proxies would restart"
                ));
            }
            _ => {}
        }
    }

    // A Service of another type would be made first, and only then would there be an address.
    let is_served = seen.service(config.service.type_).is_some();
    if is_served {
        service::choose_address(config, seen, &mut results)?;
    }
    let address = results.address.unwrap_or_default();
    let runtime = control_plane::runtime_inputs(config, seen, &address, results.service_ips)?;
    let children = control_plane::render(config, seen, &runtime)?;
    if let Some(set) =
        children.iter().find(|it| it.kind == ChildKind::StatefulSet && child::would_rewrite(it, seen))
    {
        let image = live.container(CONTAINER).and_then(|it| it.image.as_deref()).unwrap_or_default();
        let cause = match () {
            () if rollout::moves_ports(live, set) => {
                "it listens on other ports than the spec names".to_owned()
            }
            () if rollout::differs_plainly(live, set) => {
                format!("it runs {image}, and the spec names {}", config.image)
            }
            () if runtime.renewed_at.is_some() => {
                "the certificates that k0s made at its start are due".to_owned()
            }
            () => "its StatefulSet differs from the spec".to_owned(),
        };
        takeover.restarts.push(format!("the control plane would restart, since {cause}"));
    } else if seen.control_plane.lacks_fixes() {
        takeover
            .notes
            .push("the pods get Trefoil's fixes with their next rollout, as RolloutPending will say".into());
    }
    if live.replicas() > config.replicas {
        takeover.restarts.push(format!(
            "the control plane would go from {} to {} pods",
            live.replicas(),
            config.replicas
        ));
    }
    takeover.restarts.extend(etcd_restart(config, seen));
    takeover.notes.extend(pairs::expiry_notice(config, &seen.pairs, seen.now));
    Ok(takeover)
}

/// k0smotron's members are left alone until their number has to change.
fn etcd_restart(config: &Config, seen: &Observed) -> Option<String> {
    let etcd = config.etcd()?;
    let set = SetView::new(seen.etcd.set.as_ref()?, etcd).set;
    let size = Size::of(etcd.members, config.replicas);
    let target = State { set: Some(set), ..State::default() }.target(size);
    (set.inherited && set.replicas != target)
        .then(|| format!("etcd would go from {} to {target} members, and restart each", set.replicas))
}
