//! Takes the planners of rotations and of the encryption through random histories: an operator that is killed after
//! any write, pods that restart at any moment, and requests that are deleted, paused or made again.
//!
//! After every step, no client that was told to work has stopped working, and no key exists only in a pod.
//! A pod starts with the keys that Trefoil admits and with no others, whatever a person puts into a Secret.
//! From the rewrite of the tenant's Secrets on, no earlier version of the key's Secret lets a pod write with another key.
//! At the end, no old export of a Secret brings a dropped key back, through Trefoil or through a pod's restart.

mod operator;
mod start;
mod tenant;

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use serde_json::{Value, json};

use self::operator::{CLUSTER, CONFIG_MAP, World};
use self::start::Starts;
use self::tenant::{Keys, Worker, signer_among};
use super::stored;
use crate::backup::at_rest::managed::PLAIN;
use crate::controllers::cluster::pki::overlap;
use crate::controllers::cluster::pki::trust::{self, AUTHORITIES, Trust};
use crate::crd::Condition;
use crate::crd::cluster::CertificateType::{self, Admin, Ca, Encryption, Etcd, Sa};
use crate::crd::key_rotation::{Key, RotationPhase};
use crate::crd::keys::{
    ACCEPT_KEYS_ANNOTATION, PAUSED_ANNOTATION, PROMOTE_ANNOTATION, ROTATION_FINALIZER,
    ROTATION_REPORT_ANNOTATION,
};
use crate::hosted::kubeconfig::Kubeconfig;
use crate::hosted::rotation::{Report, has_ended};
use crate::hosted::worker_commands;
use crate::hosted::x509::key_ids;
use crate::k8s::fixtures::object;
use crate::k8s::secret;

const KEYS: [(Key, CertificateType); 5] = [
    (Key::Admin, Admin),
    (Key::ServiceAccount, Sa),
    (Key::Etcd, Etcd),
    (Key::Encryption, Encryption),
    (Key::Ca, Ca),
];
const STEPS: usize = 150;
const ENCRYPTION_SECRET: &str = "Secret/demo-encryption-keys";

struct History {
    world: World,
    random: Rng,
    /// The keys that were in use when each KeyRotation was created.
    earlier: Vec<(String, CertificateType, String)>,
    reasons: BTreeSet<String>,
    starts: Starts,
    /// Each version that the Secret of the encryption has had.
    exports: Vec<Value>,
}

impl History {
    fn new(seed: u64) -> Self {
        let encryption = (!seed.is_multiple_of(3)).then(|| json!({"enabled": true}));
        let mut world = World::new(&json!({"replicas": 3, "encryption": encryption}));
        // It stays in Git, and must let no old export in once a rotation has begun.
        let (observed, _, pki) = world.observe();
        let acceptance = Trust::new(&pki).unaccepted(&observed).unwrap().acceptance;
        world.edit(CLUSTER, &json!({"metadata": {"annotations": {ACCEPT_KEYS_ANNOTATION: acceptance}}}));
        world.log = vec![format!("seed {seed}")];
        let (reasons, starts, exports) = Default::default();
        Self { world, random: Rng::with_seed(seed), earlier: Vec::new(), reasons, starts, exports }
    }

    fn step(&mut self, is_calm: bool) {
        if !is_calm && self.random.u32(..3) == 0 {
            self.disturb();
            self.check();
        }
        let writes = if is_calm || self.random.bool() { usize::MAX } else { self.random.usize(..4) };
        if self.world.reconcile(writes).is_none() {
            (self.world.tenant.rewrite, self.world.tenant.rewritten) = (None, None);
            // This is when the Secrets are furthest from each other.
            let pod = self.random.usize(..6);
            self.restart(pod);
        } else {
            self.check_condition();
            self.check_writer();
            if !is_calm && self.random.u32(..8) == 0 {
                self.reasons.insert(self.starts.check_edit(&self.world, &mut self.random));
            }
        }
        self.check();
        for pod in self.world.tenant.stale_pods() {
            if is_calm || self.random.u32(..3) > 0 {
                self.restart(pod);
                self.check();
            }
        }
        if self.random.u32(..4) == 0 {
            self.world.tenant.finish_rewrite();
        }
        self.world.tenant.minutes += self.random.i64(0..30);
        self.attend();
    }

    fn restart(&mut self, pod: usize) {
        let mut pki = self.world.observe().2;
        // The pod mounts the key of the encryption only once its template says so.
        if self.world.tenant.template.all(Encryption) == [PLAIN] {
            pki.pairs.remove(&Encryption);
        }
        self.world.log.push(format!("!! pod {pod} restarts"));
        assert_eq!(self.starts.try_pods(&self.world, &pki), [true; 2], "{}", self.world.log.join("\n"));
        self.world.tenant.restart(pod, Keys::of(&pki, self.world.tenant.template.writer_check.clone()));
    }

    fn disturb(&mut self) {
        let request = self.random.choice(self.world.all("KeyRotation/"));
        let annotate = |key: &str, value: Value| json!({"metadata": {"annotations": {key: value}}});
        match (self.random.u32(..16), request) {
            (0..=2, _) | (_, None) => {
                let count = self.random.usize(1..=3);
                self.request(count);
            }
            (3, Some(request)) => {
                self.world.edit(&request, &json!({"metadata": {"deletionTimestamp": self.world.now()}}));
            }
            (4, Some(request)) => {
                self.world.log.push(format!("!! {request} is deleted by force"));
                let former = self.world.objects.remove(&request).unwrap();
                if self.random.bool() {
                    self.create(&request, &former["spec"]["keys"]);
                }
            }
            (5, Some(request)) => {
                let paused = (self.random.u32(..3) == 0).then_some("true");
                self.world.edit(&request, &annotate(PAUSED_ANNOTATION, json!(paused)));
            }
            (6, Some(request)) => {
                self.world.edit(&request, &annotate(ROTATION_REPORT_ANNOTATION, Value::Null));
            }
            (7, _) => {
                let encryption = (self.random.u32(..3) > 0).then(|| json!({"enabled": true}));
                self.world.edit(CLUSTER, &json!({"spec": {"encryption": encryption}}));
            }
            (8, _) => self.world.tenant.is_away = self.random.u32(..3) == 0,
            (9, _) => self.world.tenant.minutes += 600,
            _ => {
                let pod = self.random.usize(..6);
                self.restart(pod);
            }
        }
    }

    fn request(&mut self, count: usize) {
        if self.world.all("KeyRotation/").iter().filter(|key| !self.has_ended(key)).count() < 2 {
            let mut keys = KEYS.to_vec();
            self.random.shuffle(&mut keys);
            keys.truncate(count);
            let name = format!("KeyRotation/r{}", self.world.log.len());
            let in_use = &self.world.tenant.servers[0].1;
            self.earlier
                .extend(keys.iter().map(|(_, purpose)| (name.clone(), *purpose, in_use.first(*purpose))));
            self.create(&name, &json!(keys.iter().map(|(key, _)| key).collect::<Vec<_>>()));
        }
    }

    fn create(&mut self, key: &str, keys: &Value) {
        let spec = json!({"clusterName": "demo", "keys": keys});
        self.world.create(key, json!({"metadata": {"finalizers": [ROTATION_FINALIZER]}, "spec": spec}));
        self.world.log.push(format!("!! {keys}"));
    }

    fn has_ended(&self, request: &str) -> bool {
        has_ended(&object(&self.world.objects[request]))
    }

    /// What the KeyRotation's controller does, and a person who follows its status.
    fn attend(&mut self) {
        let authorities = secret::text(&object(&self.world.objects["Secret/demo-ca"]), "tls.crt").unwrap();
        for key in self.world.all("KeyRotation/") {
            let request = object(&self.world.objects[&key]);
            let report = Report::on(&request);
            if request.is_deleting() && (report.is_none() || has_ended(&request)) {
                self.world.objects.remove(&key);
            }
            let Some(report) = report else { continue };
            self.reasons.insert(report.reason.clone());
            if report.phase() == RotationPhase::Succeeded {
                self.check_revoked(&key, &report);
            }
            let Some(live) = self.world.objects.get_mut(&key) else { continue };
            live["status"] = json!(report.status);
            let commands = worker_commands::for_gate(&report, &authorities);
            let Some((gate, commands)) = report.status.gate.zip(commands) else { continue };
            // An approval that comes before the worker is ready must not count yet.
            live["metadata"]["annotations"][PROMOTE_ANNOTATION] = gate.clone().into();
            if self.random.u32(..3) == 0 && !self.world.tenant.is_away {
                self.run_on_worker(&commands, gate);
                self.check();
            }
        }
    }

    fn run_on_worker(&mut self, commands: &str, gate: String) {
        let data = commands.rsplit_once("certificate-authority-data: ").unwrap().1.split('|').next().unwrap();
        let trusted = key_ids(&String::from_utf8(BASE64_STANDARD.decode(data).unwrap()).unwrap());
        let tenant = &mut self.world.tenant;
        let server = &tenant.servers[self.random.usize(..3)].1;
        let mut signer = tenant.worker.signer.clone();
        if commands.contains("rm -rf") {
            signer = server.first(Ca);
        }
        // A kubelet that restarts asks for new tokens.
        tenant.tokens.clear();
        self.world.log.push(format!("!! the worker is prepared for {gate}"));
        tenant.worker = Worker { trusted, signer, gate };
    }

    fn check(&mut self) {
        self.world.tenant.serve();
        if let Some(fault) = self.world.tenant.fault().or_else(|| self.fault_of_secrets()) {
            panic!("{fault}:\n{}", self.world.log.join("\n"));
        }
    }

    /// `SecretsEncrypted` is absent only if no server has a key, and True only if none reads a plain Secret.
    fn check_condition(&self) {
        let mut keys = self.world.tenant.servers.iter().flat_map(|(_, keys)| keys.all(Encryption));
        let is_right = match &self.world.encrypted {
            None => keys.all(|key| key == PLAIN),
            Some(condition) => !condition.is_true() || keys.all(|key| key != PLAIN),
        };
        assert!(is_right, "{:?}:\n{}", self.world.encrypted, self.world.log.join("\n"));
    }

    fn check_writer(&mut self) {
        let Some(secret) = self.world.objects.get(ENCRYPTION_SECRET) else { return };
        if self.exports.last().is_none_or(|last| last["data"] != secret["data"]) {
            self.exports.push(secret.clone());
        }
        let tenant = &self.world.tenant;
        let has_one_key = matches!(tenant.template.all(Encryption), [key] if key != PLAIN);
        if (tenant.rewrite.is_some() || has_one_key)
            && self.starts.check_stale_keys(&self.world, &self.exports)
        {
            self.reasons.insert("StaleKeysRefused".into());
        }
    }

    fn fault_of_secrets(&self) -> Option<String> {
        let ((seen, _, pki), tenant) = (self.world.observe(), &self.world.tenant);
        let aside = stored::changes(&seen);
        let pairs =
            aside.iter().flat_map(|change| [&change.old, &change.new].map(|pair| (change.purpose, pair)));
        let mut kept: Vec<_> = pairs.flat_map(|(purpose, pair)| overlap::ids(purpose, pair)).collect();
        kept.extend(AUTHORITIES.iter().flat_map(|purpose| pki.trusted_ids(*purpose)).chain([PLAIN.into()]));
        let kubeconfig = Kubeconfig::read(seen.kubeconfig.as_ref().unwrap()).unwrap();
        let signer = signer_among(&kubeconfig.client.certificate, &pki.pair(Admin).unwrap().certificate);
        for (_, server) in &tenant.servers {
            if let Some(purpose) = AUTHORITIES.iter().find(|purpose| !kept.contains(&server.first(**purpose)))
            {
                return Some(format!("only a pod has the key for {purpose:?}"));
            }
            let is_let_in = signer.as_ref().is_some_and(|signer| server.trusts(Admin, signer));
            if !is_let_in || !key_ids(&kubeconfig.authority).contains(&server.first(Ca)) {
                return Some("the admin kubeconfig does not work".into());
            }
        }
        None
    }

    fn check_revoked(&self, request: &str, report: &Report) {
        for (_, purpose, id) in self.earlier.iter().filter(|(name, _, id)| name == request && id != PLAIN) {
            let mut pods = self.world.tenant.servers.iter().map(|(_, keys)| keys);
            let log = || self.world.log.join("\n");
            assert!(
                !pods.any(|keys| keys.trusts(*purpose, id)),
                "{purpose:?} after {}:\n{}",
                report.message,
                log()
            );
        }
    }

    /// Each Secret comes back as it was at the start, with no pod running, to a Cluster that has been made again.
    fn check_old_exports(&mut self, exports: &BTreeMap<String, Value>) {
        let mut changed = (World { objects: self.world.objects.clone(), ..World::default() }, Vec::new());
        for purpose in AUTHORITIES {
            let (_, config, pki) = self.world.observe();
            let key = format!("Secret/{}", config.secret(purpose));
            let (Some(export), true) = (exports.get(&key), pki.pair(purpose).is_some()) else { continue };
            let mut world = World { objects: self.world.objects.clone(), ..World::default() };
            world.objects.remove(CONFIG_MAP);
            world.objects.insert(key.clone(), export.clone());
            let (seen, config, old) = world.observe();
            let is_same = old.trusted_ids(purpose) == pki.trusted_ids(purpose);
            let verdict = trust::check(&config, &seen, &old);
            assert_eq!(verdict.is_ok(), is_same, "{purpose:?}:\n{}", self.world.log.join("\n"));
            if !is_same {
                // One annotation accepts all the keys that are held, so its message must name them all.
                changed.0.objects.insert(key, export.clone());
                changed.1.push(format!("Secret {} ", config.secret(purpose)));
                let (seen, config, old) = changed.0.observe();
                let message = trust::check(&config, &seen, &old).unwrap_err().to_string();
                assert!(changed.1.iter().all(|secret| message.contains(secret)), "{message}");
            }
            let expected = [is_same, is_same || purpose != Etcd];
            assert_eq!(self.starts.try_pods(&world, &old), expected, "{purpose:?}");
        }
    }

    /// Left alone, every rotation ends, and one key remains for each purpose.
    fn settle(&mut self) {
        self.world.tenant.is_away = false;
        for request in self.world.all("KeyRotation/") {
            self.world.edit(&request, &json!({"metadata": {"annotations": {PAUSED_ANNOTATION: null}}}));
        }
        for _ in 0..STEPS {
            let before = self.world.log.len();
            self.step(true);
            let (seen, config, _) = self.world.observe();
            // A rotation of the CA that is past its switch needs a request, for its gate.
            if let Some(record) =
                seen.rotation().filter(|record| seen.rotation_request(&record.order.id).is_none())
                && record.phase == RotationPhase::Switching
                && !self.world.objects.contains_key(&format!("KeyRotation/{}", record.order.name))
            {
                self.create(&format!("KeyRotation/{}", record.order.name), &json!(record.order.keys));
            }
            let tenant = &self.world.tenant;
            let is_single = AUTHORITIES.iter().all(|purpose| tenant.template.all(*purpose).len() == 1);
            let have_ended = self.world.all("KeyRotation/").iter().all(|key| self.has_ended(key));
            if self.world.log.len() == before && seen.rotation_secret.is_none() && is_single && have_ended {
                let is_encrypted = self.world.encrypted.as_ref().is_some_and(Condition::is_true);
                assert_eq!([is_encrypted, !tenant.stored.contains(PLAIN)], [config.wants_encryption; 2]);
                return;
            }
        }
        panic!("it does not settle:\n{}", self.world.log.join("\n"));
    }
}

#[test]
fn no_history_cuts_a_client_off_or_keeps_a_key_only_in_memory() {
    let seeds = std::env::var("TREFOIL_HISTORIES").map_or(4, |count| count.parse().unwrap());
    let mut reasons = BTreeSet::new();
    for seed in 0..seeds {
        let mut history = History::new(seed);
        let exports = history.world.objects.clone();
        history.request(if seed % 3 == 1 { KEYS.len() } else { 1 });
        (0..STEPS).for_each(|_| history.step(false));
        history.settle();
        history.check_old_exports(&exports);
        reasons.extend(history.reasons);
    }
    let of_edits = ["Admitted", "KeyChangeHeld", "CertificateInvalid", "StaleKeysRefused"];
    let of_rotations =
        ["Rotated", "Cancelled", "ClientsNotReady", "AwaitingTokenRefresh", "RewritingSecrets"];
    for reason in of_rotations.into_iter().chain(of_edits) {
        assert!(reasons.contains(reason), "no history reached {reason}: {reasons:?}");
    }
}

#[test]
fn a_decryption_ends_though_an_old_export_brings_back_the_key_alone_at_any_step() {
    for steps in 1.. {
        let mut history = History::new(1);
        let export = history.world.objects[ENCRYPTION_SECRET]["data"].clone();
        history.world.edit(CLUSTER, &json!({"spec": {"encryption": null}}));
        (0..steps).for_each(|_| history.step(true));
        if Trust::read(&history.world.observe().0).unwrap().is_plain() {
            assert!(steps > 3);
            return;
        }
        history.world.edit(ENCRYPTION_SECRET, &json!({"data": export}));
        history.settle();
    }
}
