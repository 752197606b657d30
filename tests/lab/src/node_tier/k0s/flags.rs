//! The command line of `k0s controller`.

use super::{DATA, Result};

const SWITCHES: &str = "debug enable-cloud-provider enable-dynamic-config enable-k0s-cloud-provider \
    enable-metrics-scraper enable-worker ignore-pre-flight-checks no-taints single verbose";
const WITH_VALUE: &str = "config cri-socket data-dir debugListenOn disable-components feature-gates \
    iptables-mode k0s-cloud-provider-port k0s-cloud-provider-update-frequency kube-controller-manager-extra-args \
    kubelet-extra-args kubelet-root-dir labels logging profile status-socket taints token-file";

#[derive(Debug, PartialEq)]
pub struct Flags {
    pub config: String,
    pub dynamic_config: bool,
    pub disabled: Vec<String>,
}

impl Flags {
    pub fn parse(arguments: &[String]) -> Result<Self> {
        let mut flags =
            Self { config: "/etc/k0s/k0s.yaml".to_owned(), dynamic_config: false, disabled: Vec::new() };
        let mut arguments = arguments.iter().map(String::as_str);
        while let Some(argument) = arguments.next() {
            let (flag, value) =
                argument.split_once('=').map_or((argument, None), |(flag, value)| (flag, Some(value)));
            let name = match flag {
                "-c" => "config",
                "-d" => "debug",
                "-l" => "logging",
                "-v" => "verbose",
                _ => flag
                    .strip_prefix("--")
                    .ok_or_else(|| format!("{argument:?} is no flag and no join token"))?,
            };
            let is_in = |names: &str| names.split(' ').any(|known| known == name);
            let value = if is_in(SWITCHES) {
                value.unwrap_or("true")
            } else if is_in(WITH_VALUE) {
                value.or_else(|| arguments.next()).ok_or_else(|| format!("flag needs an argument: {flag}"))?
            } else {
                return Err(format!("unknown flag: {flag}").into());
            };
            match name {
                "config" => value.clone_into(&mut flags.config),
                "enable-dynamic-config" => flags.dynamic_config = value.parse()?,
                "disable-components" => flags.disabled.extend(value.split(',').map(str::to_owned)),
                "data-dir" if value != DATA => {
                    return Err(format!("the stand-in keeps its data in {DATA}").into());
                }
                _ => {}
            }
        }
        Ok(flags)
    }

    pub fn disables(&self, component: &str) -> bool {
        self.disabled.iter().any(|name| name == component)
    }
}
