//! Merges that are well formed but give a workload that the API server would refuse.

use serde_json::Value;

use super::{elements, part};
use crate::k8s::openapi::{Fault, Path};

/// Checks a patched child against the one it was made from.
pub fn check(before: &Value, after: &Value) -> Result<(), Fault> {
    let spec = Path::Root.field("spec");
    let (old, new) = (&before["spec"], &after["spec"]);
    // Kruise's kinds have rules of their own for strategies.
    if before["apiVersion"] == "apps/v1" {
        for name in ["strategy", "updateStrategy"] {
            check_strategy(&old[name], &new[name], &spec.field(name))?;
        }
    }
    let name = "volumeClaimTemplates";
    if old[name] == new[name] { Ok(()) } else { check_claims(elements(&new[name]), &spec.field(name)) }
}

fn check_strategy(old: &Value, new: &Value, at: &Path) -> Result<(), Fault> {
    let never_rolls = matches!(new["type"].as_str(), Some("Recreate" | "OnDelete"));
    if new != old && never_rolls && !new["rollingUpdate"].is_null() {
        return Err(
            at.fault("this type allows no `rollingUpdate`; add `$retainKeys: [type]` to drop the template's")
        );
    }
    Ok(())
}

fn check_claims(claims: &[Value], at: &Path) -> Result<(), Fault> {
    for (index, claim) in claims.iter().enumerate() {
        let needed = ["/metadata/name", "/spec/accessModes", "/spec/resources/requests/storage"];
        if let Some(missing) = needed.iter().find(|pointer| part(claim, pointer).is_null()) {
            let missing = missing.trim_start_matches('/').replace('/', ".");
            return Err(Path::Index(at, index).fault(format!(
                "the claim lacks `{missing}`; this list is replaced, not merged, so write each claim out in full"
            )));
        }
    }
    Ok(())
}
