//! Turns `spec.encryption` on or off, by the steps of a rotation from or to the provider that does not encrypt.
//!
//! It needs no record: each step follows from the order of the keys in their Secret.

use super::inputs::Inputs;
use super::stored;
use crate::backup::at_rest::managed::{ManagedKeys, PLAIN, RESOURCE};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::control_plane::hosted_spec::Rewrite;
use crate::controllers::cluster::host::{Action, Observed};
use crate::controllers::cluster::jobs::AGAIN;
use crate::controllers::cluster::pki::{Pki, Trust, overlap, write_pair};
use crate::crd::Condition;
use crate::crd::cluster::CertificateType::Encryption;
use crate::crd::cluster::{REWRITE_FAILED, SECRETS_ENCRYPTED};
use crate::crd::key_rotation::{Key, RotationPhase};
use crate::runtime::Event;

/// The next write to the keys' Secret, and the condition `SecretsEncrypted`.
pub fn plan(inputs: &Inputs, seen: &Observed) -> (Vec<Action>, Option<Condition>) {
    let keys = present(inputs.pki).filter(|_| inputs.rollout.is_allowed && rotation(seen).is_none());
    let write = keys
        .and_then(|keys| next_keys(inputs, seen, &keys))
        .map(|next| write_pair(inputs.config, seen, inputs.pki, Encryption, &overlap::of_keys(&next), None));
    (write.into_iter().flat_map(|write| [write, AGAIN]).collect(), condition(inputs, seen))
}

/// The record, if the pods have a key while some of them store Secrets plain.
pub fn has_both_kinds(seen: &Observed) -> Option<Trust> {
    Trust::read(seen).filter(|trust| trust.writes_plain() && !trust.is_plain())
}

/// An old export has only a key, and with that alone no API server would start while some Secrets are plain.
pub fn put_back_plain(config: &Config, seen: &Observed, pki: &Pki) -> Vec<Action> {
    let Some((trust, keys)) = has_both_kinds(seen).zip(present(pki)) else { return Vec::new() };
    let (names, plain) = (keys.names(), ManagedKeys::plain());
    if names.iter().any(|name| name == PLAIN) {
        return Vec::new();
    }
    // A strange key stays first, and so is held.
    let is_known = names.iter().all(|name| trust.ids(Encryption).contains(&&**name));
    let keys = if is_known { plain.followed_by(&keys) } else { keys.followed_by(&plain) };
    let note = format!(
        "Secret {} was overwritten while some hosted Secrets are plain, so Trefoil has added the provider {PLAIN} again: \
         take the old copy out of whatever has brought it back",
        config.secret(Encryption)
    );
    let write = write_pair(config, seen, pki, Encryption, &overlap::of_keys(&keys), None);
    vec![write, Action::Publish(Event::warning("KeysOverwritten", note))]
}

fn next_keys(inputs: &Inputs, seen: &Observed, keys: &ManagedKeys) -> Option<ManagedKeys> {
    let Some(wanted) = wanted(inputs.config, keys) else {
        let added =
            if inputs.config.wants_encryption { ManagedKeys::generate()? } else { ManagedKeys::plain() };
        return Some(keys.followed_by(&added));
    };
    let switched = wanted.followed_by(keys);
    if !inputs.is_rolled_out(seen, Encryption) || wanted == *keys {
        None
    } else if switched != *keys {
        Some(switched)
    } else {
        (rewritten(inputs, seen) == Some(&Ok(()))).then_some(wanted)
    }
}

/// The provider with which every new pod must write, unless a switch to another lies ahead.
///
/// The pod template names it, since a pod may mount an earlier version of the Secret than Trefoil has seen. Such a pod
/// would rewrite the tenant's Secrets under the key that is about to go.
pub fn writer(config: &Config, seen: &Observed, pki: &Pki) -> Option<String> {
    let keys = present(pki).filter(|_| config.manages_encryption())?;
    let names = keys.names();
    let staying = match rotation(seen) {
        _ if names.len() == 1 => return names.into_iter().next(),
        Some(RotationPhase::Trusting | RotationPhase::Reverting) => return None,
        Some(_) => stored::changes(seen).iter().find(|change| change.purpose == Encryption)?.new_id(),
        None => wanted(config, &keys)?.names().concat(),
    };
    (names[0] == staying).then_some(staying)
}

/// The rewrite after which every Secret is under the key that is to stay, once every API server writes with that.
pub fn rewrite(inputs: &Inputs, seen: &Observed) -> Option<Rewrite> {
    let (names, pods) = (present(inputs.pki)?.names(), &seen.control_plane.pods);
    let is_switched = writer(inputs.config, seen, inputs.pki).is_some()
        && rotation(seen).is_none_or(|phase| phase == RotationPhase::Switching);
    let is_due = is_switched && names.len() > 1 && !pods.is_empty() && inputs.is_rolled_out(seen, Encryption);
    is_due.then(|| Rewrite {
        resources: [RESOURCE.to_owned()].into(),
        keys: names.into_iter().skip(1).collect(),
        pods: pods.iter().map(|pod| pod.uid().to_owned()).collect(),
    })
}

/// How that very rewrite has ended, or why it has failed so far.
pub fn rewritten<'a>(inputs: &Inputs<'a>, seen: &Observed) -> Option<&'a Result<(), String>> {
    let (done, outcome) = inputs.rewritten?;
    (rewrite(inputs, seen)? == *done).then_some(outcome)
}

fn present(pki: &Pki) -> Option<ManagedKeys> {
    ManagedKeys::read(&pki.pair(Encryption)?.key)
}

/// The one key that is to remain, if the Secret has it yet.
fn wanted(config: &Config, keys: &ManagedKeys) -> Option<ManagedKeys> {
    keys.find(|name| (name != PLAIN) == config.wants_encryption)
}

/// The phase of a rotation that has these keys in hand.
fn rotation(seen: &Observed) -> Option<RotationPhase> {
    let record = seen.rotation()?;
    (record.phase.overlaps() && record.order.keys.contains(&Key::Encryption)).then_some(record.phase)
}

/// It goes by what the pods have, and by the Secret only as far as they may get that.
fn condition(inputs: &Inputs, seen: &Observed) -> Option<Condition> {
    let (is_wanted, trust) = (inputs.config.wants_encryption, Trust::read(seen).unwrap_or_default());
    let keys = present(inputs.pki).filter(|_| is_wanted || inputs.rollout.is_allowed);
    if keys.is_none() && trust.is_plain() {
        return None;
    }
    let mut names = keys.iter().flat_map(ManagedKeys::names);
    if is_wanted && !names.any(|name| name == PLAIN) && !trust.ids(Encryption).contains(&PLAIN) {
        return Some(Condition::new(SECRETS_ENCRYPTED, true, "Encrypted", ""));
    }
    let (reason, how) = if is_wanted { ("Encrypting", "encrypted") } else { ("Decrypting", "decrypted") };
    let (reason, message) = match (rewrite(inputs, seen), rewritten(inputs, seen)) {
        (_, Some(Err(cause))) => (REWRITE_FAILED, format!("the stored Secrets cannot be {how}: {cause}")),
        (Some(_), _) => (reason, format!("the stored Secrets are being {how}")),
        _ if !inputs.rollout.is_allowed => (reason, "the change waits while the Cluster is held up".into()),
        _ if !inputs.config.manages_encryption() => {
            (reason, "the stored Secrets are decrypted, and the pods restart without the key".into())
        }
        _ if inputs.config.replicas == 0 => {
            (reason, format!("the stored Secrets are {how} once a replica runs"))
        }
        _ => (reason, format!("the pods restart with the keys by which the stored Secrets are {how}")),
    };
    Some(Condition::new(SECRETS_ENCRYPTED, false, reason, message))
}
