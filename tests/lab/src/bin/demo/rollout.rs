//! A bad image that is stopped in its first zone, and aborted.

use serde_json::json;
use trefoil_lab::Kube;

use crate::{show_plugin, step};

pub fn run(kube: &Kube) {
    step("Rolling out an image that does not exist, one zone at a time");
    let image = "/spec/template/deploymentTemplate/spec/template/spec/containers/0/image";
    kube.patch(
        "ud",
        "web",
        &json!([
            {"op": "add", "path": "/spec/updateStrategy", "value": {"type": "Sequential"}},
            {"op": "replace", "path": image, "value": "nginx:missing"},
        ]),
    );
    kube.wait_condition("ud", "web", "Ready=False/ImagePullFailed");
    show_plugin(kube, "status ud/web");

    step("It has got no further than the first zone. Aborting it, and putting the spec back");
    for verb in ["abort", "history", "undo"] {
        show_plugin(kube, &format!("{verb} ud/web"));
    }
}
