//! The stacks that k0s writes itself, as bare objects of the kinds that the real ones have.

use std::fs;

use serde_json::{Value, json};

use super::{Context, DATA, Result, flags::Flags};

/// Each add-on's folder, its name in `--disable-components`, and its kinds beside account and role binding.
const ADD_ONS: [(&str, &str, &str); 6] = [
    ("kubeproxy", "kube-proxy", "DaemonSet ConfigMap"),
    ("coredns", "coredns", "Deployment Service ConfigMap ClusterRole"),
    ("calico", "network-provider", "DaemonSet Deployment ConfigMap ClusterRole"),
    ("kuberouter", "network-provider", "DaemonSet ConfigMap ClusterRole"),
    ("metricserver", "metrics-server", "Deployment Service ClusterRole"),
    ("konnectivity", "konnectivity-server", "DaemonSet"),
];

/// Makes the folders and leaves them empty. It fails where a mounted volume is in the way.
pub fn make_folders(flags: &Flags) -> Result {
    let enabled =
        ADD_ONS.iter().filter(|(_, component, _)| !flags.disables(component)).map(|(name, ..)| *name);
    enabled.chain(["helm"]).try_for_each(|stack| write(stack, ".k0s", &[]))
}

/// What k0s writes before it has read its configuration.
pub fn write_chart_crd() -> Result {
    let crd = definition("helm.k0sproject.io", "Chart", "Namespaced", &json!({}));
    write("helm", "helm-crd-helm.k0sproject.io_charts.yaml", &[crd])
}

/// What k0s writes from the `spec` of its configuration, in its order. `address` is the external one.
pub fn write_configured(spec: &Value, flags: &Flags, address: &str) -> Result {
    for chart in crate::json::items(&spec["extensions"]["helm"]["charts"]) {
        let name = crate::json::text(&chart["name"]);
        let metadata = json!({"name": format!("k0s-addon-chart-{name}"), "namespace": "kube-system"});
        let object =
            json!({"apiVersion": "helm.k0sproject.io/v1beta1", "kind": "Chart", "metadata": metadata});
        write("helm", &format!("0_helm_extension_{name}.yaml"), &[object])?;
    }
    let provider = spec["network"]["provider"].as_str().unwrap_or("kuberouter");
    for (stack, component, kinds) in ADD_ONS {
        if flags.disables(component) || component == "network-provider" && stack != provider {
            continue;
        }
        let name = if stack == "konnectivity" { "konnectivity-agent" } else { stack };
        let kinds = kinds.split(' ').chain(["ServiceAccount", "ClusterRoleBinding"]);
        let objects: Vec<_> = kinds.map(|kind| object(kind, name, address)).collect();
        write(stack, &format!("{stack}.yaml"), &objects)?;
    }
    Ok(())
}

fn object(kind: &str, name: &str, address: &str) -> Value {
    let (rbac, labels) = ("rbac.authorization.k8s.io/v1", json!({"k8s-app": name}));
    let container = json!({"name": name, "image": name, "args": [format!("--proxy-server-host={address}")]});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let mut object = match kind {
        "Deployment" | "DaemonSet" => {
            json!({"apiVersion": "apps/v1", "spec": {"selector": {"matchLabels": labels}, "template": template}})
        }
        "Service" => json!({"apiVersion": "v1", "spec": {"ports": [{"port": 53}]}}),
        "ClusterRole" => json!({"apiVersion": rbac}),
        "ClusterRoleBinding" => json!({"apiVersion": rbac, "roleRef": {"kind": "ClusterRole", "name": name}}),
        _ => json!({"apiVersion": "v1"}),
    };
    (object["kind"], object["metadata"]) = (json!(kind), json!({"name": name}));
    object
}

/// A CRD that takes any fields beside the `properties` of its spec.
pub fn definition(group: &str, kind: &str, scope: &str, properties: &Value) -> Value {
    let open = |properties: &Value| json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": properties});
    let plural = format!("{}s", kind.to_lowercase());
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": "v1beta1", "served": true, "storage": true, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": open(&json!({"spec": open(properties)}))},
            }],
        },
    })
}

pub fn write(stack: &str, file: &str, objects: &[Value]) -> Result {
    let folder = format!("{DATA}/manifests/{stack}");
    let text: Vec<_> = objects.iter().map(Value::to_string).collect();
    fs::create_dir_all(&folder)
        .and_then(|()| fs::write(format!("{folder}/{file}"), text.join("\n---\n")))
        .context(&folder)
}
