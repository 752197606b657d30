//! Finds the placement in anything that has a pod template under `spec.template`.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::k8s::Object;
use crate::k8s::placement::Placement;

/// The spec of anything that keeps a pod template where a Deployment does.
#[derive(Deserialize)]
pub struct Templated {
    template: Template,
}

#[derive(Deserialize)]
struct Template {
    spec: Box<RawValue>,
}

impl Templated {
    /// `None` if the template turns out to be of something other than a pod.
    pub fn placement(&self) -> Option<Placement> {
        #[derive(Deserialize)]
        struct PodSpec {
            #[serde(rename = "containers")]
            _containers: serde::de::IgnoredAny,
        }
        let text = self.template.spec.get();
        serde_json::from_str::<PodSpec>(text).ok()?;
        serde_json::from_str(text).ok()
    }
}

pub fn template_placement(object: &Object) -> Option<Placement> {
    serde_json::from_str::<Templated>(object.raw("spec")?).ok()?.placement()
}
