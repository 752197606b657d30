//! Keeps a pod from starting with keys that `trust::check` would hold, even while Trefoil is away.
//!
//! A pod has only a shell, and so cannot work out a key's ID. It searches its files for traces instead: words that
//! any file with that key has. The traces are in ConfigMaps, so that no change of them restarts a pod.

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::EnvVar;
use serde_json::{Value, json};

use super::secrets::Pki;
use super::trust::{AUTHORITIES, Trust};
use crate::backup::at_rest::managed::PLAIN;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::built_in_volumes::{ENCRYPTION_FILE, files_of};
use crate::controllers::cluster::config::children::{ChildKind, Component};
use crate::controllers::cluster::host::{Action, Child, Observed, Plan, Workload};
use crate::crd::cluster::CertificateType::{self, Encryption, Etcd};
use crate::hosted::names::Names;
use crate::hosted::x509::{Pair, id_of_key};
use crate::k8s::build::optional_variable;

/// Defines the functions `refuse_dropped_keys FILE...` and `refuse_replaced_keys DIRECTORY`.
pub const SCRIPT: &str = include_str!("start_check.sh");
const TRACES_KEY: &str = "traces";

/// What [`SCRIPT`] reads in a pod of the control plane or of etcd.
pub fn variables(names: &Names, pod: Component) -> [EnvVar; 2] {
    [
        optional_variable("DROPPED_KEYS", &names.dropped_keys(), TRACES_KEY),
        optional_variable("TRUSTED_KEYS", &names.trusted_keys(), pod.name()),
    ]
}

/// `is_allowed` says that the keys of `pki` have passed the check of trust. A pod always starts with such keys.
///
/// The dropped keys have a ConfigMap of their own, so that an export from before the drop cannot overwrite it.
pub fn plan(config: &Config, seen: &Observed, pki: &Pki, is_allowed: bool) -> Plan {
    let allowed = is_allowed.then_some(pki);
    let (names, trust) = (&config.names, Trust::read(seen).unwrap_or_default());
    let keep = |name: String, is_needed: bool, data: &dyn Fn() -> Value| {
        (is_needed || seen.child(ChildKind::ConfigMap, &name).is_some()).then(|| {
            let data = data();
            Action::Apply(Child::new(
                config,
                ChildKind::ConfigMap,
                Component::Config,
                name,
                &data,
                data.clone(),
            ))
        })
    };
    let dropped = keep(
        names.dropped_keys(),
        !trust.retired.is_empty(),
        &|| json!({TRACES_KEY: dropped(&trust, allowed)}),
    );
    // Without `allowed`, the rules that are there are better than any that the record alone gives.
    let is_kept = allowed.is_none() && seen.child(ChildKind::ConfigMap, &names.trusted_keys()).is_some();
    let trusted = (!is_kept).then(|| {
        keep(names.trusted_keys(), trust.has_served(seen), &|| trusted(config, seen, &trust, pki, is_allowed))
    });
    Plan::optional(dropped.into_iter().chain(trusted.flatten()))
}

/// For the pod template, and to be run among the copies that the API server reads. Unlike the ConfigMaps, it cannot be
/// as stale as the Secret. `None` if a person has put the Secret's fields in an order that hides the trace.
pub fn of_writer(name: &str, pki: &Pki) -> Option<String> {
    let trace = as_first_provider(name);
    has_trace(&pki.pair(Encryption)?.key, &trace).then(|| {
        let complaint = format!("The provider {name} is not the first in {ENCRYPTION_FILE}.");
        format!("has_trace \"$(letters_of {ENCRYPTION_FILE})\" {trace} || refuse '{complaint}'\n")
    })
}

/// A person may have taken a dropped key back.
fn dropped(trust: &Trust, allowed: Option<&Pki>) -> String {
    let allowed: Vec<_> = allowed
        .iter()
        .flat_map(|pki| AUTHORITIES.map(|purpose| pki.trusted_ids(purpose)))
        .flatten()
        .collect();
    let dropped = trust.retired.iter().filter(|id| !allowed.contains(id));
    dropped.flat_map(|id| traces(trust, id)).collect::<Vec<_>>().join(" ")
}

/// A purpose has no rules while the pods still mount another Secret for it than the spec names.
fn trusted(config: &Config, seen: &Observed, trust: &Trust, pki: &Pki, is_allowed: bool) -> Value {
    let present = is_allowed.then(|| Trust::new(pki));
    let of_pods = |pods: &Workload, purposes: &[CertificateType]| -> String {
        let mounted = purposes.iter().filter(|purpose| mounts(pods, &config.secret(**purpose)));
        mounted.map(|purpose| rules(*purpose, trust, present.as_ref(), pki.pair(*purpose))).collect()
    };
    json!({
        Component::ControlPlane.name(): of_pods(&seen.control_plane, &AUTHORITIES),
        Component::Etcd.name(): of_pods(&seen.etcd, &[Etcd]).replace(&files_of(Etcd).0, "ca.crt"),
    })
}

/// Also true of pods that have no StatefulSet yet.
fn mounts(pods: &Workload, secret: &str) -> bool {
    pods.set.as_ref().is_none_or(|set| {
        let volumes = set.spec.template.spec.iter().flat_map(|pod| pod.volumes.iter().flatten());
        let mut sources = volumes.filter_map(|volume| volume.projected.as_ref()?.sources.as_ref()).flatten();
        sources.any(|source| source.secret.as_ref().is_some_and(|source| source.name == secret))
    })
}

/// A pod must trust each key that another pod may sign with, and sign with one that they all trust.
///
/// `present` has the Secrets' keys, if they are allowed. `pair` is the Secret for `purpose` in any case.
fn rules(purpose: CertificateType, trust: &Trust, present: Option<&Trust>, pair: Option<&Pair>) -> String {
    let allowed = present.and(pair);
    // A restore may yet go back from the keys that it has brought, so either set will do.
    let brought = present.filter(|present| trust.breaks_with(present, purpose));
    let (trusting, signing) = files_of(purpose);
    let trusted = allowed.map(|pair| if purpose == Encryption { &pair.key } else { &pair.certificate });
    let or_brought = brought.and_then(|side| Some(traces(side, side.signer(purpose)?))).unwrap_or_default();
    let for_signers = trust
        .signers(purpose)
        .filter_map(|id| rule(&trusting, &[traces(trust, id), or_brought.clone()].concat(), trusted));
    let sides = [trust].into_iter().chain(brought);
    let known = sides.flat_map(|side| side.ids(purpose).into_iter().flat_map(|id| traces(side, id)));
    let known: Vec<_> =
        known.map(|trace| if purpose == Encryption { as_first_provider(&trace) } else { trace }).collect();
    let for_key = signing.zip(pair).and_then(|(file, pair)| {
        let is_right =
            present.is_some() || id_of_key(pair).is_some_and(|id| trust.ids(purpose).contains(&&*id));
        rule(&file, &known, is_right.then_some(&pair.key))
    });
    for_signers.chain(for_key).collect()
}

/// `None` if the `allowed` text of the file has no trace, as with a private key that leaves out its public half.
fn rule(file: &str, traces: &[String], allowed: Option<&String>) -> Option<String> {
    let can_be_met = |trace: &String| allowed.is_none_or(|text| has_trace(text, trace));
    traces.iter().any(can_be_met).then(|| format!("{file} {}\n", traces.join(" ")))
}

fn has_trace(text: &str, trace: &str) -> bool {
    let is_letter = |letter: &char| letter.is_ascii_alphanumeric() || "+/-".contains(*letter);
    text.chars().filter(is_letter).collect::<String>().contains(trace)
}

/// A key of the encryption has its ID as its name. Of a tail, one of three offsets lines up with a file's base64.
fn traces(trust: &Trust, id: &str) -> Vec<String> {
    match trust.tails.get(id).and_then(|tail| hex::decode(tail).ok()) {
        Some(tail) => tail.windows(12).take(3).map(|part| BASE64_STANDARD.encode(part)).collect(),
        None => vec![id.to_owned()],
    }
}

/// The letters of an EncryptionConfiguration in which the key with this name writes.
fn as_first_provider(name: &str) -> String {
    format!("providers{}{name}", if name == PLAIN { "" } else { "secretboxkeysname" })
}
