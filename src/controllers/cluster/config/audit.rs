//! `spec.audit`, and the rules by which an API server refuses to start on an audit policy.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::Config;
use crate::controllers::cluster::error::Error;
use crate::crd::cluster::{AuditLevel, AuditSpec};
use crate::k8s::footprint::{CopyBudget, MIB};
use crate::k8s::names::{is_dns_label, is_host};
use crate::k8s::yaml;

pub const POLICY_FILE: &str = "policy.yaml";
pub const POLICY_FLAG: &str = "audit-policy-file";
pub const LOG_FLAG: &str = "audit-log-path";
const API_VERSION: &str = "audit.k8s.io/v1";
const MOST_KIB: usize = 128;

#[derive(Clone)]
pub enum Audit {
    Level(AuditLevel),
    ConfigMap(String),
}

impl Audit {
    pub fn resolve(spec: AuditSpec) -> Result<Self, Error> {
        match (spec.level, spec.policy_config_map_name) {
            (Some(level), None) => Ok(Self::Level(level)),
            (None, Some(name)) if is_host(&name) => Ok(Self::ConfigMap(name)),
            (None, Some(_)) => {
                Err(Error::invalid("audit.policyConfigMapName", "must be the name of a ConfigMap"))
            }
            _ => Err(Error::invalid("audit", "set either level or policyConfigMapName")),
        }
    }
}

impl Config {
    pub(super) fn check_audit(&self) -> Result<(), Error> {
        let has_own = [POLICY_FLAG, LOG_FLAG].into_iter().any(|flag| self.api_flag(flag).is_some());
        if self.audit.is_some() && (has_own || !self.writes_k0s_files()) {
            let complaint = "cannot be used beside audit flags, a config file or an entrypoint of your own";
            return Err(Error::invalid("audit", complaint));
        }
        Ok(())
    }
}

/// Logs every request once, and never the content of one that may hold a credential.
pub fn policy_at(level: AuditLevel) -> Value {
    let sensitive = json!([
        {"group": "", "resources": ["secrets", "configmaps", "serviceaccounts/token"]},
        {"group": "authentication.k8s.io", "resources": ["tokenreviews"]},
    ]);
    let rules = json!([{"level": "Metadata", "resources": sensitive}, {"level": level}]);
    json!({"apiVersion": API_VERSION, "kind": "Policy", "omitStages": ["RequestReceived"], "rules": rules})
}

/// The policy in a user's file, or why no API server would start with it.
pub fn read_policy(text: &str) -> Result<Value, String> {
    if text.len() > MOST_KIB << 10 {
        return Err(format!("it is larger than the limit of {MOST_KIB} KiB"));
    }
    let documents =
        yaml::read_within(text.as_bytes(), &mut CopyBudget::new(MIB)).map_err(|error| error.to_string())?;
    let Ok([yaml::Document { value, .. }]) = <[_; 1]>::try_from(documents) else {
        return Err("it must be one YAML or JSON document".into());
    };
    if value["apiVersion"] != API_VERSION || value["kind"] != "Policy" {
        return Err(format!("it must have the apiVersion {API_VERSION} and the kind Policy"));
    }
    let policy: Policy = serde_path_to_error::deserialize(&value).map_err(|error| error.to_string())?;
    let rules = policy.rules.filter(|rules| !rules.is_empty()).ok_or("it has no rules")?;
    for (position, rule) in rules.iter().enumerate() {
        rule.check().map_err(|complaint| format!("rules[{position}]: {complaint}"))?;
    }
    Ok(value)
}

type List<T = String> = Option<Vec<T>>;

/// An unknown field is refused, since a misspelt one would make a rule match more than was meant.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[expect(dead_code, reason = "parsing is the check")]
struct Policy {
    api_version: IgnoredAny,
    kind: IgnoredAny,
    metadata: Option<kube::core::ObjectMeta>,
    rules: List<Rule>,
    omit_stages: List<Stage>,
    omit_managed_fields: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[expect(dead_code, reason = "parsing is the check")]
struct Rule {
    level: Level,
    users: List,
    user_groups: List,
    verbs: List,
    resources: List<Resources>,
    namespaces: List,
    #[serde(rename = "nonResourceURLs")]
    non_resource_urls: List,
    omit_stages: List<Stage>,
    omit_managed_fields: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Resources {
    group: Option<String>,
    #[serde(rename = "resources")]
    plurals: List,
    resource_names: List,
}

#[derive(Deserialize)]
enum Level {
    None,
    Metadata,
    Request,
    RequestResponse,
}

#[derive(Deserialize)]
enum Stage {
    RequestReceived,
    ResponseStarted,
    ResponseComplete,
    Panic,
}

impl Rule {
    fn check(&self) -> Result<(), &'static str> {
        let has_any = |list: &List| list.iter().flatten().next().is_some();
        let has_resources = self.resources.iter().flatten().next().is_some();
        if has_any(&self.non_resource_urls) && (has_resources || has_any(&self.namespaces)) {
            return Err("a rule with nonResourceURLs cannot have resources or namespaces");
        }
        let is_path = |url: &str| url.starts_with('/') && !url.strip_suffix('*').unwrap_or(url).contains('*');
        if self.non_resource_urls.iter().flatten().any(|url| url != "*" && !is_path(url)) {
            return Err("each of nonResourceURLs must start with /, and may have a * only at its end");
        }
        for entry in self.resources.iter().flatten() {
            let group = entry.group.as_deref().unwrap_or_default();
            if !group.is_empty() && (group.len() > 253 || !group.split('.').all(is_dns_label)) {
                return Err("a group must be empty or the name of an API group, with no version and no *");
            }
            if has_any(&entry.resource_names) && !has_any(&entry.plurals) {
                return Err("resourceNames needs resources");
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_that_an_api_server_would_refuse_is_refused_with_its_place() {
        let policy =
            |rules: &str| read_policy(&format!("apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: {rules}"));
        for (rules, cause) in [
            ("[]", "no rules"),
            ("[{level: metadata}]", "rules[0].level"),
            ("[{users: [a]}]", "missing field `level`"),
            ("[{level: None, user: [a]}]", "unknown field `user`"),
            ("[{level: None, verbs: get}]", "rules[0].verbs"),
            ("[{level: None, omitStages: [Received]}]", "omitStages[0]"),
            ("[{level: None}, {level: None, nonResourceURLs: [healthz]}]", "rules[1]: each of"),
            ("[{level: None, nonResourceURLs: ['/a*/b']}]", "only at its end"),
            ("[{level: None, nonResourceURLs: [/a], namespaces: [b]}]", "cannot have"),
            ("[{level: None, resources: [{group: apps/v1}]}]", "no version"),
            ("[{level: None, resources: [{resourceNames: [a]}]}]", "needs resources"),
            ("[{level: None}]\n---\na: b", "one YAML"),
        ] {
            let refusal = policy(rules).unwrap_err();
            assert!(refusal.contains(cause), "{rules}: {refusal}");
        }
        assert!(read_policy("kind: Policy").unwrap_err().contains("apiVersion"));
        assert!(read_policy(&"#".repeat(200_000)).unwrap_err().contains("128 KiB"));
    }

    #[test]
    fn a_file_as_people_save_it_gives_the_same_policy() {
        let clean = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules:\n- level: None\n  nonResourceURLs: ['/healthz*']\n";
        assert_eq!(read_policy(&format!("\u{feff}---\n{}", clean.replace('\n', "\r\n"))), read_policy(clean));
        assert!(
            read_policy(clean).is_ok() && read_policy(&policy_at(AuditLevel::Request).to_string()).is_ok()
        );
    }
}
