//! Releases that serve another group, one namespace or one controller.
//!
//! The operator runs outside the cluster, with the arguments and the account of the release's Deployment.

use serde_json::Value;
use trefoil_lab::{Depth, Kube, Lab, Operator, eventually, host_control_planes};

use crate::install::{
    helm::{Helm, NAMESPACE, bare_lab, restricted_namespace},
    objects::{self, CLUSTER_GROUP, SCALER_GROUP, UNITED_GROUP, create_namespace, wait_healthy},
};

fn run_as_deployed(lab: &Lab) -> Operator {
    let deployment = lab.within(NAMESPACE).get("deployment", "trefoil");
    let arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap();
    let flags = arguments.iter().skip(1).map(|flag| flag.as_str().unwrap());
    lab.operator(|command| {
        command.args(flags.filter(|flag| !flag.starts_with("--http-addr")));
        command.args(["--leader-elect-namespace", NAMESPACE]);
    })
}

/// Creates `objects`, and checks that they turn healthy with no request refused.
fn assert_served(lab: &Lab, operator: &Operator, tenant: &Kube, objects: &[Value]) {
    host_control_planes(lab, tenant.namespace());
    for object in objects {
        tenant.create(object);
    }
    for object in objects {
        wait_healthy(tenant, object);
    }
    let denied: Vec<_> =
        lab.requests_in(tenant.namespace()).into_iter().filter(|request| request.is_denied).collect();
    assert_eq!(denied, []);
    // Requests outside the namespace, such as for nodes, show only here.
    assert!(!operator.log().contains("forbidden: User"), "{}", operator.log_tail());
}

fn may(kube: &Kube, verb: &str, resource: &str) -> bool {
    let account = format!("--as=system:serviceaccount:{NAMESPACE}:trefoil");
    kube.try_kubectl(&["auth", "can-i", verb, resource, &account], "").is_ok()
}

fn crds(lab: &Lab) -> Vec<String> {
    lab.list("crd", "").iter().map(|crd| crd["metadata"]["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_release_with_a_group_and_a_namespace_of_its_own_keeps_to_them() {
    const GROUP: &str = "trefoil.dev";
    let lab = bare_lab(Depth::Simulated);
    let (tenant, other) = (create_namespace(&lab, "tenant"), create_namespace(&lab, "other"));
    let helm = Helm::v4(&restricted_namespace(&lab));
    helm.trefoil("install", &format!("--set apiGroup={GROUP} --set watchNamespace=tenant")).unwrap();
    let plurals = [
        "clusterrestores",
        "clusters",
        "jointokenrequests",
        "keyrotations",
        "kubeconfigrequests",
        "nodecountscalers",
        "uniteddeployments",
    ];
    assert_eq!(crds(&lab), plurals.map(|plural| format!("{plural}.{GROUP}")));
    let unserved = other.create(&objects::united_deployment(GROUP));

    let operator = run_as_deployed(&lab);
    let all = [
        objects::scaled_deployment(),
        objects::scaler(GROUP),
        objects::united_deployment(GROUP),
        objects::cluster(GROUP),
    ];
    assert_served(&lab, &operator, &tenant, &all);

    assert_eq!(other.get("ud", "web")["metadata"], unserved["metadata"]);
    assert_eq!(lab.requests_in("other"), []);
    assert!(may(&tenant, "get", "secrets") && !may(&other, "get", "secrets"));
    assert_built_in_roles_cover(&tenant, &format!("uniteddeployments.{GROUP}"));
}

fn assert_built_in_roles_cover(tenant: &Kube, resource: &str) {
    let can = |user: &str, verb| tenant.try_kubectl(&["auth", "can-i", verb, resource, "--as", user], "");
    for (role, verb) in [("admin", "create"), ("view", "list")] {
        tenant.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", role]);
        eventually(role, || can(role, verb));
    }
    assert!(can("view", "create").is_err());
}

#[test]
fn each_controller_works_alone_with_only_its_own_crds_and_rights() {
    let lab = bare_lab(Depth::Simulated);
    let system = restricted_namespace(&lab);
    let helm = Helm::v4(&system);
    let mut expected_crds = 0;
    for (controller, own_crds, objects) in [
        ("nodeCountScaler", 1, vec![objects::scaled_deployment(), objects::scaler(SCALER_GROUP)]),
        ("unitedDeployment", 1, vec![objects::united_deployment(UNITED_GROUP)]),
        ("controlPlane", 5, vec![objects::cluster(CLUSTER_GROUP)]),
    ] {
        let switches = ["nodeCountScaler", "unitedDeployment", "controlPlane"]
            .map(|name| format!("--set {name}.enabled={}", name == controller));
        helm.trefoil("upgrade --install", &switches.join(" ")).unwrap();
        // Switching a controller off keeps its CRDs.
        expected_crds += own_crds;
        assert_eq!(crds(&lab).len(), expected_crds);

        let tenant = create_namespace(&lab, &controller.to_lowercase());
        assert_served(&lab, &run_as_deployed(&lab), &tenant, &objects);
        assert_eq!(may(&tenant, "get", "secrets"), controller == "controlPlane");
        assert_eq!(may(&tenant, "create", "deployments.apps"), controller == "unitedDeployment");
        // The operator was killed, and the next would wait for its Lease to run out.
        system.delete("lease", "trefoil");
    }
}
