//! Runs the scripts with which the pods start, on the Secrets and ConfigMaps as they stand.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use serde_json::{Value, json};

use super::operator::{CLUSTER, World};
use crate::backup::at_rest::managed::ManagedKeys;
use crate::controllers::cluster::config::built_in_volumes::files_of;
use crate::controllers::cluster::control_plane::resources::script_tests::Pod;
use crate::controllers::cluster::control_plane::resources::scripts::install_certificates;
use crate::controllers::cluster::data::Data;
use crate::controllers::cluster::holds::KeyHold;
use crate::controllers::cluster::host::Plan;
use crate::controllers::cluster::keys::stored;
use crate::controllers::cluster::pki::trust::AUTHORITIES;
use crate::controllers::cluster::pki::{Pki, Trust, issue, overlap, plan, start_check, write_pair};
use crate::crd::cluster::CertificateType::{Admin, Encryption, Etcd, Proxy};
use crate::crd::keys::ACCEPT_KEYS_ANNOTATION;
use crate::hosted::x509::{self, Pair};
use crate::k8s::hash::digest;

/// Remembers each outcome, since a shell is slow.
#[derive(Default)]
pub struct Starts(BTreeMap<String, [bool; 2]>);

impl Starts {
    /// Whether a pod of the control plane starts with the keys of `pki`, and whether one of etcd does.
    pub fn try_pods(&mut self, world: &World, pki: &Pki) -> [bool; 2] {
        let read = |name: &str, key: &str| {
            let config_map = world.objects.get(&format!("ConfigMap/kmc-demo-{name}"));
            config_map.map_or("", |it| it["data"][key].as_str().unwrap())
        };
        let variables = |pod| {
            [("DROPPED_KEYS", read("dropped-keys", "traces")), ("TRUSTED_KEYS", read("trusted-keys", pod))]
        };
        let variables = ["control-plane", "etcd"].map(variables);
        let writer_check = &world.tenant.template.writer_check;
        let inputs = digest([pki.digest(AUTHORITIES), json!([variables, writer_check]).to_string()]);
        *self.0.entry(inputs).or_insert_with(|| {
            let mut pod = Pod::new();
            if writer_check.is_some() {
                // Once the Secret has no key, it is no part of `pki`, but such a template still mounts it.
                pod.write(&format!("certs-init/{}", files_of(Encryption).0), &ManagedKeys::plain().text());
            }
            for (purpose, pair) in AUTHORITIES.into_iter().filter_map(|it| Some((it, pki.pair(it)?))) {
                let (trusting, signing) = files_of(purpose);
                pod.write(&format!("certs-init/{trusting}"), &pair.certificate);
                signing.inspect(|file| pod.write(&format!("certs-init/{file}"), &pair.key));
            }
            pod.write("var/lib/k0s/etcd/ca.crt", &pki.pair(Etcd).unwrap().certificate);
            let checks =
                "refuse_dropped_keys /var/lib/k0s/etcd/ca.crt; refuse_replaced_keys /var/lib/k0s/etcd";
            let scripts =
                [install_certificates(writer_check.as_deref()), format!("{}\n{checks}", start_check::SCRIPT)];
            [0, 1].map(|which| {
                let complaint = pod.try_run(&scripts[which], &variables[which]).err();
                complaint.inspect(|text| assert!(text.contains("condition Stalled"), "{text}")).is_none()
            })
        })
    }

    /// A pod mounts the last of `versions` of the encryption's Secret in which another provider writes than now. An old
    /// export has brought it back for a moment, with ConfigMaps that have no rules. Says whether there is one.
    pub fn check_stale_keys(&mut self, world: &World, versions: &[Value]) -> bool {
        let (config, writer) = (world.observe().1, world.tenant.template.first(Encryption));
        let [mut present, mut stale] =
            [(); 2].map(|()| World { objects: world.objects.clone(), ..World::default() });
        present.objects.retain(|key, _| !key.starts_with("ConfigMap/") || !key.ends_with("-keys"));
        present.tenant.template = world.tenant.template.clone();
        versions.iter().rev().any(|version| {
            stale.objects.insert(format!("Secret/{}", config.secret(Encryption)), version.clone());
            let mounted = stale.observe().2;
            let differs = mounted.trusted_ids(Encryption).first().is_some_and(|first| *first != writer);
            assert!(!differs || !self.try_pods(&present, &mounted)[0], "{}", world.log.join("\n"));
            differs
        })
    }

    /// While Trefoil is away, a person edits the Secret of a key and a pod restarts. Gives Trefoil's verdict.
    pub fn check_edit(&mut self, world: &World, random: &mut Rng) -> String {
        let (seen, config, pki) = world.observe();
        let present: Vec<_> = AUTHORITIES.into_iter().filter(|it| pki.pair(*it).is_some()).collect();
        let (purpose, edit) = (random.choice(present).unwrap(), random.u32(..4));
        // In the middle of a switch, an old export has only the key that is on its way out.
        let switch = stored::changes(&seen).into_iter().find(|change| {
            pki.trusted_ids(change.purpose).first() == overlap::ids(change.purpose, &change.new).first()
                && pki.trusted_ids(change.purpose).len() > 1
                && !change.old.key.is_empty()
        });
        let purpose = switch.as_ref().map_or(purpose, |change| change.purpose);
        let (own, fresh) =
            (pki.pair(purpose).unwrap(), issue::pair(purpose, &config, &pki, seen.now).unwrap());
        let pair = match edit {
            _ if let Some(change) = &switch => change.old.clone(),
            0 => overlap::join(purpose, own, &fresh),
            // No pod signs with these, so a pod is right as long as it trusts the signer.
            1 if ![Etcd, Admin].contains(&purpose) => overlap::join(purpose, &fresh, own),
            2 if purpose == Encryption && own.key.contains("\"secret\"") => {
                let secret = own.key.split('"').find(|word| word.ends_with('=')).unwrap();
                Pair { key: own.key.replace(secret, &BASE64_STANDARD.encode([7; 32])), ..own.clone() }
            }
            2 if ![Etcd, Admin].contains(&purpose) => Pair { key: fresh.key, ..own.clone() },
            _ => fresh,
        };
        let mut edited = World { objects: world.objects.clone(), writes_left: 1, ..World::default() };
        edited.edit(CLUSTER, &json!({"status": {"clusterID": "served"}}));
        edited.run(Plan::required([write_pair(&config, &seen, &pki, purpose, &pair, None)]));
        let (seen, config, pki) = edited.observe();
        let refusal = plan::due(&config, &seen, &Data::default(), &pki, KeyHold::None).err();
        assert!(switch.is_none() || refusal.is_some(), "{purpose:?}:\n{}", world.log.join("\n"));
        // Or Trefoil is back, and the ConfigMap with the rules has been pruned meanwhile.
        if refusal.is_some() && random.bool() {
            edited.objects.remove("ConfigMap/kmc-demo-trusted-keys");
            edited.writes_left = usize::MAX;
            edited.run(start_check::plan(&config, &edited.observe().0, &pki, false));
        }
        let expected = [refusal.is_none(), refusal.is_none() || purpose != Etcd];
        assert_eq!(
            self.try_pods(&edited, &pki),
            expected,
            "edit {edit} of {purpose:?}:\n{}",
            world.log.join("\n")
        );
        refusal.map_or("Admitted".into(), |error| error.problem().reason.to_string())
    }
}

#[test]
fn a_key_without_its_public_half_starts_a_pod_even_while_another_secret_is_at_fault() {
    let mut world = World::new(&json!({}));
    let (seen, config, pki) = world.observe();
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap();
    let certificate = rcgen::CertificateParams::default().self_signed(&key).unwrap().pem();
    // PKCS #8 as OpenSSL writes it: the header, and the seed alone.
    let private = &key.serialized_der()[16..48];
    let bare = [&hex::decode("302e020100300506032b657004220420").unwrap(), private].concat();
    let pair = Pair { certificate, key: pem::encode(&pem::Pem::new("PRIVATE KEY", bare)) };
    assert!(x509::id_of_key(&pair).is_some());
    world.run(Plan::required([write_pair(&config, &seen, &pki, Proxy, &pair, None)]));
    let (seen, _, pki) = world.observe();
    let acceptance = Trust::new(&pki).unaccepted(&seen).unwrap().acceptance;
    world.edit(CLUSTER, &json!({"metadata": {"annotations": {ACCEPT_KEYS_ANNOTATION: acceptance}}}));
    world.reconcile(usize::MAX);
    for is_deleted in [false, true] {
        if is_deleted {
            world.objects.remove("ConfigMap/kmc-demo-trusted-keys").unwrap();
        }
        world.run(start_check::plan(&config, &world.observe().0, &pki, false));
        assert_eq!(Starts::default().try_pods(&world, &pki), [true; 2]);
    }
}
