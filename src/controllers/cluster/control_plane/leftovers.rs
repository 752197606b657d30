//! Deletes what an optional feature needed, once the spec and the pods no longer do.

use super::resources::ingress::routes;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::children::{ChildId, ChildKind, Component};
use crate::controllers::cluster::data::{pins, protection};
use crate::controllers::cluster::host::{Action, Cached, Observed, Plan};
use crate::crd::cluster::CertificateType;
use crate::runtime::Event;

pub fn prune(config: &Config, seen: &Observed) -> Plan {
    let (routes, pods) = (routes(config), &seen.control_plane);
    let is_needed = |id: &ChildId| match (id.component, id.kind) {
        (Component::Monitoring, _) => config.monitoring.is_some() || pods.mounts(&id.name),
        (Component::Audit, _) => config.audit.is_some() || pods.mounts(&id.name),
        (Component::Ingress, ChildKind::ConfigMap) => {
            config.needs_own_agents() && id.name == config.names.ingress_agents() || pods.mounts(&id.name)
        }
        (Component::Ingress, _) => routes.iter().any(|route| route.id() == *id),
        _ => true,
    };
    let children = seen.children.iter().filter(|(id, live)| !is_needed(id) && !live.is_deleting());
    let children = children.map(|(id, live)| Action::delete(Cached::Child(id.kind), live));

    let is_used =
        |name: &str| config.pairs().into_iter().any(|pair| config.secret(pair) == name) || pods.mounts(name);
    // A signer that has been passed over must not come back, as the cluster CA has signed a kubeconfig meanwhile.
    let signer = seen.generated(CertificateType::Admin).filter(|_| !config.can_trust_bundles());
    // A key may have come back since `config` was resolved.
    let spent = seen.generated(CertificateType::Encryption).filter(|secret| !pins::may_have_key(secret));
    let keys = signer.into_iter().chain(spent);
    let secrets = seen.feature_leaves.iter().map(|leaf| &**leaf).chain(keys);
    let secrets = secrets.filter(|secret| !secret.is_deleting() && !is_used(secret.name()));
    let warning = signer.filter(|signer| !is_used(signer.name())).map(|_| {
        let note = "with a config file, an entrypoint or CA flags of your own, the cluster CA signs the admin kubeconfig: \
            replace each copy of the earlier one";
        Action::Publish(Event::warning("AdminSignerRemoved", note))
    });
    Plan::optional(children.chain(secrets.flat_map(protection::delete_secret)).chain(warning))
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde_json::json;

    use super::*;
    use crate::backup::at_rest::managed::ManagedKeys;
    use crate::controllers::cluster::config::fixture;
    use crate::controllers::cluster::pki::overlap;
    use crate::k8s::fixtures::object;

    #[test]
    fn the_secret_of_an_encryption_that_is_off_goes_only_if_it_has_no_key() {
        let config = fixture(json!({}));
        for (keys, goes) in [(ManagedKeys::plain(), true), (ManagedKeys::generate().unwrap(), false)] {
            let data = json!({"encryption.yaml": BASE64_STANDARD.encode(overlap::of_keys(&keys).key)});
            let metadata = json!({"name": config.secret(CertificateType::Encryption)});
            let seen = Observed {
                cluster: object(&json!({"metadata": {"name": config.names.cluster}})),
                generated_authorities: vec![object(&json!({"metadata": metadata, "data": data}))],
                ..Observed::default()
            };
            assert_eq!(prune(&config, &seen).actions(false).next().is_some(), goes);
        }
    }
}
