//! The two shell scripts of a control-plane pod. They may use only what BusyBox has.

use super::config::manages_external_etcd;
use super::{RuntimeInputs, flags, nats, stacks};
use crate::backup::at_rest::managed::NAME_DIGITS;
use crate::controllers::cluster::config::built_in_volumes::{CERTIFICATES_DIR, CONFIG_KEY, ENCRYPTION_FILE};
use crate::controllers::cluster::config::k0s_config::{DATA_SOURCE_KEY, DATA_SOURCE_PLACEHOLDER, PKI_DIR};
use crate::controllers::cluster::config::{Config, Kine, Storage};
use crate::controllers::cluster::pki::start_check::SCRIPT;

/// The certificates that k0s issues for itself, at start only.
const K0S_LEAVES: &str =
    "server admin ccm scheduler konnectivity k0s-api apiserver-kubelet-client front-proxy-client";

/// Writes the configuration file and hands the process over to k0s, so that k0s gets SIGTERM.
pub fn entrypoint(config: &Config, runtime: &RuntimeInputs) -> String {
    let write_config = match config.storage {
        Storage::Kine(Kine::Secret(_)) => format!("awk {}", quote(&data_source_program())),
        _ => format!(r#"printf '%s' "${CONFIG_KEY}""#),
    };
    let mut arguments: Vec<_> = config.arguments.iter().map(|word| quote(word)).collect();
    arguments.extend(flags::of_controller_manager(config, runtime).as_deref().map(quote));
    if !config.has_own_config_file() {
        arguments.push("--config=/etc/k0s/k0s.yaml".into());
    }
    if config.switch("--enable-dynamic-config").is_none() {
        arguments.push("--enable-dynamic-config".into());
    }
    let mut parts = vec![
        format!("#!/bin/sh\nset -eu\nmkdir -p /etc/k0s\n{write_config} >/etc/k0s/k0s.yaml\n"),
        format!(
            "{}\nguard_stacks {}\n",
            include_str!("stacks.sh"),
            stacks::guarded(config).collect::<Vec<_>>().join(" ")
        ),
    ];
    parts.extend(flags::client_bundle(config, runtime));
    parts.extend(config.nats().map(|wanted| nats::script(config, wanted)));
    if manages_external_etcd(config) {
        parts.push(format!("{}\nlimit_etcd_access\n", include_str!("etcd_access.sh")));
    }
    parts.push(format!("exec k0s controller {}\n", arguments.join(" ")));
    parts.join("\n")
}

/// An awk program that prints the configuration with the data source, escaped for a quoted string, in place.
///
/// A final newline is dropped, since it is what `echo` leaves in a Secret.
fn data_source_program() -> String {
    format!(
        r#"BEGIN {{
  for (code = 1; code < 32; code++) escape[sprintf("%c", code)] = sprintf("\\u%04x", code)
  escape["\""] = "\\\""
  escape["\\"] = "\\\\"
  source = ENVIRON["{DATA_SOURCE_KEY}"]
  sub(/[\r\n]+$/, "", source)
  for (at = 1; at <= length(source); at++) {{
    letter = substr(source, at, 1)
    escaped = escaped ((letter in escape) ? escape[letter] : letter)
  }}
  config = ENVIRON["{CONFIG_KEY}"]
  placeholder = "{DATA_SOURCE_PLACEHOLDER}"
  at = index(config, placeholder)
  if (at > 0) config = substr(config, 1, at - 1) escaped substr(config, at + length(placeholder))
  printf "%s", config
}}"#
    )
}

/// Copies the Secrets into k0s's PKI directory, where k0s changes modes and so nothing can be mounted.
///
/// It clears k0s's own certificates, which would otherwise stay on a persistent volume until they expire.
/// The copies are world-readable because the API server does not run as root; k0s tightens the keys it owns.
/// They lose what stands before a PEM header on its line, such as a byte order mark, which would hide it from Go.
/// Of a CA it keeps the first certificate and the key alone, since k0s cannot sign with a file that holds more.
pub fn install_certificates(writer_check: Option<&str>) -> String {
    let writer_check = writer_check.unwrap_or_default();
    format!(
        r#"set -eu
{SCRIPT}
mkdir -p {PKI_DIR}
cd {PKI_DIR}
for leaf in {K0S_LEAVES}; do
  rm -f "$leaf.crt" "$leaf.key" "$leaf.conf"
done
for file in {CERTIFICATES_DIR}/*; do
  rm -f "${{file##*/}}"
  sed 's/^[^-]*-----BEGIN /-----BEGIN /' "$file" >"${{file##*/}}"
  chmod 0644 "${{file##*/}}"
done
for authority in ca front-proxy-ca; do
  first=$(sed -n '/-----BEGIN CERTIFICATE-----/,$p' $authority.crt | sed '/-----END CERTIFICATE-----/q')
  printf '%s\n' "$first" >$authority.crt
  key=$(sed -n '/-----BEGIN .*KEY-----/,/-----END /p' $authority.key)
  printf '%s\n' "$key" >$authority.key
done
refuse_dropped_keys $(ls {CERTIFICATES_DIR})
refuse_replaced_keys {CERTIFICATES_DIR}
# The name of a key of the encryption has the key's digest.
for secret in $(grep -so '[A-Za-z0-9+/]\{{43\}}=' {CERTIFICATES_DIR}/{ENCRYPTION_FILE}); do
  grep -q "$(printf %s "$secret" | sha256sum | cut -c-{NAME_DIGITS})" {ENCRYPTION_FILE} ||
    refuse "A key in {ENCRYPTION_FILE} has been edited."
done
{writer_check}"#
    )
}

/// Quotes `text` as one word that the shell takes literally.
fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
