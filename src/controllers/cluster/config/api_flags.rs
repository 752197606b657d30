//! Which of the API server's flags the user sets, and whether one that Trefoil sets would reach the server.

use serde_json::Value;

use super::built_in_volumes::{CONFIG_KEY, ENTRYPOINT_FILE};
use super::children::{ChildKind, Component};
use super::{Config, patches};
use crate::k8s::json;

/// The flags by which the API server trusts more CAs than the one that k0s signs with.
pub const CLIENT_CA: &str = "client-ca-file";
pub const KUBELET_CA: &str = "kubelet-certificate-authority";
pub const PROXY_CA: &str = "requestheader-client-ca-file";

impl Config {
    /// The value that `k0sConfig` gives to a flag.
    pub fn api_flag(&self, flag: &str) -> Option<&str> {
        let api = &self.k0s_config["spec"]["api"];
        let raw: Vec<_> = json::items(api, "rawArgs").iter().filter_map(Value::as_str).collect();
        // k0s puts the raw arguments last, and the last wins.
        let of_raw = raw.iter().enumerate().rev().find_map(|(position, word)| {
            match word.strip_prefix("--")?.strip_prefix(flag)? {
                "" => raw.get(position + 1).copied(),
                rest => rest.strip_prefix('='),
            }
        });
        of_raw.or(api["extraArgs"][flag].as_str()).filter(|value| !value.is_empty())
    }

    /// Whether k0s starts from the config file and the entrypoint that Trefoil writes.
    pub fn writes_k0s_files(&self) -> bool {
        !self.has_own_config_file()
            && ![CONFIG_KEY, ENTRYPOINT_FILE].into_iter().any(|file| self.patches_to_k0s_files_name(file))
    }

    /// Whether Trefoil decides which CAs the API server trusts.
    pub fn can_trust_bundles(&self) -> bool {
        self.writes_k0s_files()
            && [CLIENT_CA, KUBELET_CA, PROXY_CA].into_iter().all(|flag| self.api_flag(flag).is_none())
    }

    pub(super) fn patches_to_k0s_files_name(&self, text: &str) -> bool {
        let names_it = |component| {
            patches::inputs(&self.patches, ChildKind::ConfigMap, component).to_string().contains(text)
        };
        [Component::Config, Component::Entrypoint].into_iter().any(names_it)
    }
}
