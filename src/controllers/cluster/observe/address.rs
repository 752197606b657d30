//! Works out the address at which a control plane is reached.

use crate::k8s::names::is_host;
use crate::k8s::node::{Node, Taint};
use crate::k8s::typed::Service;

/// One of a load balancer's addresses: `present` for as long as it is among them.
pub fn of_load_balancer(service: &Service, present: Option<&str>) -> Option<String> {
    let addresses = service.load_balancer_addresses();
    present.filter(|present| addresses.contains(present)).or(addresses.first().copied()).map(str::to_owned)
}

/// A node's address: `present` while a node has it, since a change restarts the pods and strands the workers.
/// Otherwise a healthy node is preferred, and then an external address.
pub fn of_nodes<'a>(nodes: impl Iterator<Item = &'a Node>, present: Option<&str>) -> Option<String> {
    let mut best = None;
    for node in nodes {
        let is_unhealthy = node.taints().iter().any(Taint::is_about_health);
        for (is_internal, address) in [(false, node.external_address()), (true, node.internal_address())] {
            let (Some(address), rank) = (address, (is_unhealthy, is_internal)) else { continue };
            if Some(address) == present {
                return Some(address.to_owned());
            }
            if best.is_none_or(|(best_rank, _)| rank < best_rank) && is_host(address) {
                best = Some((rank, address));
            }
        }
    }
    best.map(|(_, address)| address.to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::k8s::fixtures::object;

    #[test]
    fn a_load_balancer_gives_its_first_ip_or_else_its_host_name() {
        let address = |ingress: Value, present| {
            of_load_balancer(
                &object(&json!({"status": {"loadBalancer": {"ingress": ingress}}})).into(),
                present,
            )
        };
        let both = json!([{"ip": "10.0.0.1", "hostname": "a.test"}, {"ip": "10.0.0.2"}]);
        assert_eq!(address(both.clone(), Some("10.0.0.9")).as_deref(), Some("10.0.0.1"));
        assert_eq!(address(both, Some("10.0.0.2")).as_deref(), Some("10.0.0.2"));
        assert_eq!(address(json!([{"hostname": "a.test"}]), None).as_deref(), Some("a.test"));
        assert_eq!(address(json!([]), Some("10.0.0.1")), None);
    }

    #[test]
    fn a_node_address_is_kept_while_a_node_has_it() {
        let node = |kind: &str, address: &str, taints: Value| {
            let status = json!({"addresses": [{"type": kind, "address": address}]});
            Node::of(&object(&json!({"spec": {"taints": taints}, "status": status})))
        };
        let nodes = [
            node(
                "ExternalIP",
                "down.test",
                json!([{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]),
            ),
            node("InternalIP", "10.0.0.1", json!([])),
            node("ExternalDNS", "first.test", json!([])),
            node("ExternalDNS", "second.test", json!([])),
        ];
        for (present, expected) in [
            (None, "first.test"),
            (Some("gone.test"), "first.test"),
            (Some("down.test"), "down.test"),
            (Some("10.0.0.1"), "10.0.0.1"),
        ] {
            assert_eq!(of_nodes(nodes.iter(), present).as_deref(), Some(expected));
        }
        assert_eq!(of_nodes([].iter(), None), None);
    }
}
