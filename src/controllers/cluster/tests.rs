//! The decisions about data, keys and restarts, on a Cluster that the plans themselves have built.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::config::children::{CHILDREN, ChildId, ChildKind, Component};
use super::config::{Config, DataVolume};
use super::control_plane::observe::Mounted;
use super::control_plane::plan::{Address, Inputs, may_publish};
use super::control_plane::{self, leftovers, nats, service};
use super::data::{Data, annotations, claims, pins, record};
use super::error::Error;
use super::etcd::observe::{Members, views};
use super::etcd::state::{Size, State};
use super::holds::{Holds, KeyHold};
use super::host::update::{self, Update};
use super::host::{Action, Cached, Observed, Plan, Workload};
use super::pki::{Pki, issue};
use super::{etcd, spec};
use crate::crd::keys::{
    CONTENTS_ANNOTATION, COPY_ANNOTATION, DATA_CLAIMS_ANNOTATION, DISCARD_ANNOTATION, FOUNDED_ANNOTATION,
    PAUSED_ANNOTATION,
};
use crate::hosted::names::Names;
use crate::hosted::x509;
use crate::k8s::builtin;
use crate::k8s::fixtures::object;
use crate::runtime::Problem;
use crate::runtime::child::owner::controller_reference;
use crate::runtime::child::write::Write;

/// In place of the digest of the mounts, when reading them fails.
const UNREADABLE: &str = "unreadable";

/// A Cluster and its objects, by `<kind>/<name>`.
#[derive(Clone)]
struct World {
    cluster: Value,
    objects: BTreeMap<String, Value>,
    days: i32,
    /// The digest of what `mounts` names.
    mounted: Option<&'static str>,
    oldest_node: Option<Timestamp>,
    /// What the server gives a new Service.
    cluster_ip: &'static str,
    read_only: Option<Error>,
    log: Vec<String>,
}

impl World {
    fn new(spec: Value) -> Self {
        let mut cluster = json!({"metadata": {"name": "demo", "namespace": "tenant", "uid": "1"}});
        cluster["spec"] = spec;
        Self {
            cluster,
            objects: BTreeMap::new(),
            days: 0,
            mounted: Some("first"),
            oldest_node: None,
            cluster_ip: "10.96.0.7",
            read_only: None,
            log: Vec::new(),
        }
    }

    /// After every write has been made, with a claim if the spec has a template for one.
    fn settled(spec: Value) -> Self {
        let mut world = Self::new(spec);
        world.reconcile();
        let size = json!({"resources": {"requests": {"storage": "1Gi"}}});
        for template in ["kmc-demo", "kmc-demo-etcd"]
            .map(|set| (set, world.objects.get(&format!("StatefulSet/{set}")).cloned()))
        {
            let (set, Some(live)) = template else { continue };
            if let Some(template) = live["spec"]["volumeClaimTemplates"][0]["metadata"]["name"].as_str() {
                let name = format!("{template}-{set}-0");
                let claim = json!({"metadata": {"name": name}, "spec": size, "status": {"phase": "Bound"}});
                world.objects.insert(format!("Claim/{name}"), claim);
            }
        }
        // The claim gets its record, and then the Cluster counts it.
        world.reconcile();
        world.reconcile();
        assert_eq!(world.reconcile(), "");
        world
    }

    fn edit(&mut self, spec: &Value) {
        json_patch::merge(&mut self.cluster["spec"], spec);
    }

    fn object(&mut self, key: &str) -> &mut Value {
        self.objects.get_mut(key).unwrap()
    }

    /// Gives the control plane a pod in which k0s runs.
    fn start_pod(&mut self) {
        let mut pod = self.object("StatefulSet/kmc-demo")["spec"]["template"].clone();
        let metadata =
            json!({"name": "kmc-demo-0", "uid": "7", "creationTimestamp": self.observe().now.to_string()});
        let status = json!({"containerStatuses": [{"name": "controller", "state": {"running": {}}}]});
        json_patch::merge(&mut pod, &json!({"metadata": metadata, "status": status}));
        self.objects.insert("Pod/kmc-demo-0".into(), pod);
    }

    /// As `kubectl replace` does, with the manifest that the Cluster was made from.
    fn replace(&mut self) {
        self.cluster = Self::new(self.cluster["spec"].take()).cluster;
    }

    fn unannotate(&mut self, key: &str) {
        self.cluster["metadata"]["annotations"].as_object_mut().unwrap().remove(key).unwrap();
    }

    fn lose(&mut self, prefix: &str) {
        self.objects.retain(|key, _| !key.starts_with(prefix));
    }

    fn observe(&self) -> Observed {
        let find = |kind: &str, name: &str| self.objects.get(&format!("{kind}/{name}")).map(object);
        let (cluster, names) =
            (object(&self.cluster), Names { cluster: "demo".into(), namespace: "tenant".into() });
        let workload = |name: &str| {
            let claims = self
                .objects
                .iter()
                .filter(|(key, _)| key.starts_with("Claim/") && key.ends_with(&format!("-{name}-0")));
            let claims = claims.map(|(_, claim)| object(claim).into()).collect();
            let pods = Vec::from_iter(find("Pod", &format!("{name}-0")).map(Into::into));
            Workload { set: find("StatefulSet", name).map(Into::into), pods, claims }
        };
        let child = |&(kind, component, name): &(ChildKind, Component, fn(&Names) -> String)| {
            Some((ChildId { kind, component, name: name(&names) }, find(kind.name(), &name(&names))?))
        };
        Observed {
            owner: controller_reference(&builtin::POD, "demo", "1"),
            now: Timestamp::from_second(1_800_000_000).unwrap() + x509::DAY * self.days,
            is_paused: cluster.annotation(PAUSED_ANNOTATION).is_some(),
            children: CHILDREN.iter().filter_map(child).collect(),
            control_plane: workload("kmc-demo"),
            etcd: workload("kmc-demo-etcd"),
            kubeconfig: find("Secret", "demo-kubeconfig"),
            generated_authorities: ["demo-ca", "demo-sa", "demo-admin-signer"]
                .iter()
                .filter_map(|name| find("Secret", name))
                .collect(),
            cluster,
            ..Observed::default()
        }
    }

    fn config(&self) -> Result<Config, Error> {
        let seen = self.observe();
        let data = Data::of(&seen);
        spec::with_data_source(spec::resolve(&seen, &data)?, None, &data)
    }

    fn pki(&self, config: &Config) -> Pki {
        let mut pki = Pki::default();
        for (_, secret) in self.objects.iter().filter(|(key, _)| key.starts_with("Secret/")) {
            pki.insert(config, &object(&self.cluster), &object(secret));
        }
        pki
    }

    /// Runs the plans in the controller's order, and lists the writes that matter and then the reason of the first error.
    fn reconcile(&mut self) -> String {
        self.read_only = None;
        self.run(annotations::put_back(&self.observe()).unwrap_or_default()).unwrap();
        let errors = match self.config() {
            Ok(config) => self.follow_spec(&config, &Data::of(&self.observe())),
            Err(error) => vec![error],
        };
        self.log.extend(errors.first().map(|error| error.problem().reason.to_owned()));
        std::mem::take(&mut self.log).join(", ")
    }

    fn follow_spec(&mut self, config: &Config, data: &Data) -> Vec<Error> {
        let verdict = spec::judge(config, &self.observe(), data);
        self.read_only = spec::read_only(config, &self.observe(), &verdict, false);
        self.run(pins::write(config, &self.observe(), data)).unwrap();

        let issued = issue::certificates(config, &self.observe(), data, &self.pki(config), KeyHold::None);
        let issued = issued.and_then(|plan| self.run(plan));
        self.read_only =
            spec::read_only_without_keys(self.read_only.take(), &self.observe(), issued.as_ref().err());
        let (pki, holds) = (&self.pki(config), &Holds::default());
        let inputs = issued.is_ok().then_some(Inputs { config, data, pki, holds, writer: None });
        let exposed = self.expose(config, data, inputs);
        let mut results = vec![issued, exposed.clone().map(drop)];
        if let Some(inputs) = inputs {
            let stored = self.keep_storage(inputs);
            let (address, mut takes_address) = (exposed.ok(), false);
            let is_due = control_plane::plan::is_due(&self.observe(), holds, stored.is_err());
            results.push(stored);
            if self.mounted == Some(UNREADABLE) {
                results.push(Err(Problem::failure("ServerError", "").into()));
            } else if is_due {
                let mounted = Mounted { digest: self.mounted.map(str::to_owned), ..Mounted::default() };
                let decision =
                    control_plane::plan::decide(inputs, &self.observe(), &mounted, None, address.as_ref());
                results.extend(decision.report.errors.into_iter().map(Err));
                results.push(decision.plan.and_then(|plan| self.run(plan)));
                takes_address = decision.report.takes_address;
            }
            if let Some(address) = address
                && may_publish(config, &self.observe(), &address, takes_address)
            {
                results.push(
                    issue::kubeconfig(config, &self.observe(), pki, &address.host)
                        .and_then(|plan| self.run(plan)),
                );
            }
        }
        results.push(self.run(claims::grow(config, &self.observe()).0));
        results.push(self.run(record::write(config, &self.observe(), data)));
        results.push(self.run(annotations::keep_copy(&self.observe())));
        if results.iter().all(Result::is_ok) {
            results.push(self.run(leftovers::prune(config, &self.observe())));
        }
        verdict.refusal.into_iter().chain(results.into_iter().filter_map(Result::err)).collect()
    }

    fn expose(&mut self, config: &Config, data: &Data, pods: Option<Inputs>) -> Result<Address, Error> {
        let wanted = service::plan::service(config, &self.observe(), self.oldest_node)?.service;
        self.run(service::plan::stage_ports(&wanted, &self.observe(), pods)?)?;
        self.run(Plan::required([Action::Apply(wanted)]))?;
        let (address, _) = service::plan::choose_address(config, &self.observe(), None)?;
        self.run(service::plan::pin_node_ports(config, &self.observe(), data))?;
        self.run(service::routes::plan(config, &self.observe(), pods, &address)?)?;
        Ok(address)
    }

    /// No member of etcd answers, and NATS never gets its token.
    fn keep_storage(&mut self, Inputs { config, pki, holds, .. }: Inputs) -> Result<(), Error> {
        let seen = self.observe();
        let Some(wanted) = config.etcd() else {
            return config.nats().map_or(Ok(()), |wanted| self.run(nats::plan(config, wanted, &seen, None)?));
        };
        let set = seen.etcd.set.as_ref().map(|set| views::SetView::new(set, wanted));
        let claims = seen.etcd.claims.iter().map(|claim| views::claim(claim, None)).enumerate().collect();
        let state = State { set: set.as_ref().map(|view| view.set), claims, ..State::default() };
        let members = Members { state, set, size: Size::AtLeast(1), leader: None, snapshots_due: [].into() };
        let decision = etcd::plan::decide(config, wanted, &seen, pki, &members, holds)?;
        self.run(decision.dry_run)?;
        if self.read_only.is_none() {
            self.log.extend(decision.change.map(|step| format!("{step:?}")));
        }
        self.run(decision.children)?;
        self.run(etcd::plan::prune(config, &seen))
    }

    fn run(&mut self, plan: Plan) -> Result<(), Error> {
        plan.actions(self.read_only.is_some()).try_for_each(|action| self.take(action))
    }

    fn take(&mut self, action: Action) -> Result<(), Error> {
        let (owner, read_only) = (self.observe().owner, self.read_only.clone());
        let (kind, verb, write) = match action {
            Action::Apply(child) => {
                let patch = |patch| Write::Patch { name: child.name.clone(), patch };
                let live = self.objects.get(&format!("{}/{}", child.kind.name(), child.name));
                let (verb, write) = match live.map(|live| update::update(&child, &object(live), &owner)) {
                    None => ("create", Write::Create(update::creation(&child, &owner))),
                    Some(Update::Metadata(change)) if read_only.is_none() => ("", patch(change)),
                    Some(Update::Nothing | Update::Metadata(_)) => return Ok(()),
                    Some(Update::Adjustment(change)) => ("scale", patch(change)),
                    Some(Update::Rewrite(change)) if child.inputs.get("staged").is_some() => {
                        ("stage", patch(change))
                    }
                    Some(Update::Rewrite(change) | Update::Repair(change)) => ("rewrite", patch(change)),
                };
                (child.kind.name(), verb, write)
            }
            _ if read_only.is_some() => return Err(read_only.unwrap()),
            Action::Write(Cached::Secret, Write::Patch { name, patch })
                if json!(patch.operations()).to_string().contains("~1cluster-annotations") =>
            {
                ("Secret", "", Write::Patch { name, patch })
            }
            Action::Write(Cached::Secret, write) => ("Secret", "write", write),
            Action::Write(Cached::Child(ChildKind::StatefulSet), write) => ("StatefulSet", "adjust", write),
            Action::Write(_, write) => ("Claim", "", write),
            Action::GrowClaim(write) => ("Claim", "grow", write),
            Action::PatchCluster(patch) => {
                json_patch::patch(&mut self.cluster, patch.operations()).unwrap();
                return Ok(());
            }
            Action::Stop(error) => return Err(error),
            other => {
                self.log.extend(match other {
                    Action::DryRun(child) => Some(format!("try {}", child.name)),
                    Action::Delete { name, .. } => Some(format!("delete {name}")),
                    _ => None,
                });
                return Ok(());
            }
        };
        read_only.map_or(Ok(()), Err)?;
        let name = match write {
            Write::Create(mut created) => {
                if kind == "Service" {
                    created["spec"]["clusterIPs"] = json!([self.cluster_ip]);
                }
                let name = created["metadata"]["name"].as_str().unwrap().to_owned();
                self.objects.insert(format!("{kind}/{name}"), created);
                name
            }
            Write::Patch { name, patch } => {
                json_patch::patch(
                    self.objects.get_mut(&format!("{kind}/{name}")).unwrap(),
                    patch.operations(),
                )
                .unwrap();
                name
            }
        };
        if !verb.is_empty() && !["ConfigMap", "PodDisruptionBudget"].contains(&kind) {
            self.log.push(format!("{verb} {kind} {name}"));
        }
        Ok(())
    }
}

const ROLLOUT: &str = "stage StatefulSet kmc-demo, rewrite StatefulSet kmc-demo";

type Change = fn(&mut World);

fn check(spec: &Value, cases: &[(Change, &str)]) {
    check_from(&World::settled(spec.clone()), cases);
}

fn check_from(settled: &World, cases: &[(Change, &str)]) {
    for (position, (change, expected)) in cases.iter().enumerate() {
        let mut world = settled.clone();
        change(&mut world);
        assert_eq!(world.reconcile(), *expected, "case {position}");
    }
}

fn pause(world: &mut World) {
    world.cluster["metadata"]["annotations"][PAUSED_ANNOTATION] = json!("true");
}

fn on_sqlite() -> Value {
    let claim = json!({"spec": {"resources": {"requests": {"storage": "1Gi"}}}});
    json!({"storage": {"type": "kine"}, "persistence": {"type": "pvc", "persistentVolumeClaim": claim}})
}

#[test]
fn nothing_starts_before_its_keys() {
    let writes = World::new(json!({})).reconcile();
    assert!(
        writes.find("Secret demo-etcd-peer") < writes.find("StatefulSet")
            && writes.starts_with("write Secret demo-admin-signer, write Secret demo-ca"),
        "{writes}"
    );
}

#[test]
fn a_lost_authority_stops_every_write_and_any_other_key_is_issued_again() {
    check(
        &json!({}),
        &[
            (|it| it.lose("Secret/demo-ca"), "AuthorityMissing"),
            (
                |it| {
                    it.lose("Secret/demo-sa");
                    it.edit(&json!({"service": {"apiPort": 7443}}));
                },
                "AuthorityMissing",
            ),
            (
                |it| {
                    it.lose("Secret/");
                    it.lose("StatefulSet/");
                },
                "AuthorityMissing",
            ),
            (|it| it.lose("Secret/demo-kubeconfig"), "write Secret demo-kubeconfig"),
            (
                |it| {
                    it.lose("Secret/demo-etcd-peer");
                    it.days = 1;
                },
                "write Secret demo-etcd-peer, rewrite StatefulSet kmc-demo-etcd",
            ),
            (|it| it.days = 200, "write Secret demo-kubeconfig"),
            (
                |it| {
                    it.days = 280;
                    pause(it);
                },
                "",
            ),
            (
                |it| {
                    it.days = 366;
                    pause(it);
                },
                "Paused",
            ),
        ],
    );
}

#[test]
fn pods_restart_only_for_what_they_read_and_the_server_sees_their_template_first() {
    check(
        &json!({}),
        &[
            (|it| it.edit(&json!({"replicas": 0})), "scale StatefulSet kmc-demo"),
            (|it| it.cluster["metadata"]["labels"] = json!({"team": "red"}), "write Secret demo-kubeconfig"),
            (
                |it| it.edit(&json!({"controlPlaneFlags": ["--debug"]})),
                "stage StatefulSet kmc-demo, rewrite StatefulSet kmc-demo",
            ),
            (
                |it| it.edit(&json!({"etcd": {"args": ["--log-level=debug"]}})),
                "rewrite StatefulSet kmc-demo-etcd",
            ),
            (
                |it| it.edit(&json!({"service": {"apiPort": 7443}})),
                "stage StatefulSet kmc-demo, rewrite Service kmc-demo, rewrite StatefulSet kmc-demo, write Secret demo-kubeconfig",
            ),
            (
                |it| {
                    it.edit(&json!({"controlPlaneFlags": ["--debug"]}));
                    pause(it);
                },
                "Paused",
            ),
            (pause, ""),
        ],
    );
}

#[test]
fn an_edit_that_the_data_would_not_survive_writes_nothing() {
    check(
        &json!({}),
        &[
            (|it| it.edit(&json!({"storage": {"type": "kine"}})), "StorageChangeRefused"),
            (|it| it.edit(&json!({"version": "v1.34.0", "replicas": 3})), "DowngradeRefused"),
            (|it| it.edit(&json!({"version": "v1.37.0"})), "VersionSkipRefused"),
            (|it| it.edit(&json!({"etcd": {"image": "etcd:v3.6.11"}})), "DowngradeRefused"),
        ],
    );
    check(
        &on_sqlite(),
        &[
            (|it| it.edit(&json!({"persistence": {"type": "emptyDir"}})), "StorageChangeRefused"),
            (|it| it.edit(&json!({"persistence": null})), ""),
            (
                |it| it.edit(&json!({"mounts": [{"path": "/var/lib/k0s/db", "emptyDir": {}}]})),
                "StorageChangeRefused",
            ),
            (|it| it.edit(&json!({"mounts": [{"path": "/var/lib/k0s/d", "emptyDir": {}}]})), ROLLOUT),
            (
                |it| {
                    it.lose("StatefulSet/");
                    it.lose("Claim/");
                },
                "AwaitingClaims",
            ),
            (|it| it.lose("StatefulSet/"), "create StatefulSet kmc-demo"),
        ],
    );
}

#[test]
fn no_pod_starts_on_a_claim_that_took_the_place_of_the_one_with_the_data() {
    let nats = World::settled(json!({"storage": {"type": "nats"}}));
    for mut world in [World::settled(on_sqlite()), nats] {
        let claim = world.objects.keys().find(|key| key.starts_with("Claim/")).unwrap().clone();
        world.object(&claim)["metadata"]["annotations"] = json!({});
        world.replace();
        let mut successor = world.clone();
        successor.cluster["metadata"]["uid"] = json!("2");
        assert!(annotations::put_back(&successor.observe()).is_none());
        for _ in 0..2 {
            assert!(world.reconcile().ends_with("DataMissing"));
            assert_eq!(world.object("StatefulSet/kmc-demo")["spec"]["replicas"], 0);
            world.cluster["metadata"]["annotations"][DATA_CLAIMS_ANNOTATION] = json!("0");
        }
        world.object(&claim)["metadata"]["annotations"]["trefoil.dev/replacement"] = json!("accepted");
        world.reconcile();
        assert_eq!(world.object("StatefulSet/kmc-demo")["spec"]["replicas"], 1);
    }
}

#[test]
fn a_replaced_cluster_gets_its_annotations_back_and_no_child_changes() {
    for spec in [json!({}), on_sqlite(), json!({"kineDataSourceURL": "mysql://db"})] {
        let settled = World::settled(spec);
        let mut world = settled.clone();
        world.replace();
        assert_eq!(world.reconcile(), "");
        assert_eq!((world.cluster, world.objects), (settled.cluster, settled.objects));
    }
}

#[test]
fn only_a_person_who_removes_the_annotation_lets_a_cluster_start_without_its_claims() {
    for (spec, key) in [(json!({}), FOUNDED_ANNOTATION), (on_sqlite(), DATA_CLAIMS_ANNOTATION)] {
        let mut world = World::new(spec.clone());
        world.reconcile();
        let early_export = world.cluster.clone();
        world = World::settled(spec);
        if key == FOUNDED_ANNOTATION {
            world.cluster["metadata"]["annotations"][key] = json!("true");
            world.reconcile();
        }
        world.lose("StatefulSet/");
        world.lose("Claim/");
        world.replace();
        assert_eq!(world.reconcile(), "AwaitingClaims");
        world.cluster = early_export;
        assert_eq!(world.reconcile(), "AwaitingClaims");
        world.unannotate(key);
        assert!(world.reconcile().starts_with("create StatefulSet"), "{key}");
    }
}

#[test]
fn the_copy_of_the_annotations_is_stored_as_pinned_and_counts_only_for_its_own_cluster() {
    let mut world = World::settled(on_sqlite());
    let stored = r#"{"annotations":{"trefoil.dev/data-claims":"1","trefoil.dev/default-requests":"true","trefoil.dev/k0s-version":"v1.35.7-k0s.0"},"cluster":"1","version":1}"#;
    assert_eq!(world.object("Secret/demo-ca")["metadata"]["annotations"][COPY_ANNOTATION], stored);
    world.replace();
    let (foreign, later) =
        (stored.replace(r#""1","version"#, r#""2","version"#), stored.replace(":1}", ":2}"));
    for (text, counts) in [(stored, true), ("", false), ("{}", false), (&foreign, false), (&later, false)] {
        world.object("Secret/demo-ca")["metadata"]["annotations"][COPY_ANNOTATION] = json!(text);
        assert_eq!(annotations::put_back(&world.observe()).is_some(), counts, "{text}");
    }
}

#[test]
fn no_pod_is_planned_while_the_cache_lacks_its_service() {
    let mut world = World::settled(json!({}));
    world.lose("Service/kmc-demo");
    let error =
        service::plan::choose_address(&world.config().unwrap(), &world.observe(), None).err().unwrap();
    assert!(error.problem().is_stale());
}

#[test]
fn a_stateful_set_is_deleted_only_after_its_successor_has_been_tried() {
    fn grow(world: &mut World) {
        world.edit(&json!({"etcd": {"persistence": {"size": "2Gi"}}}));
    }
    fn misspell(world: &mut World) {
        let patch = json!({"type": "merge", "content": "spec: {minReadySecond: 1}"});
        world.edit(
            &json!({"patches": [{"target": {"kind": "StatefulSet", "component": "etcd"}, "patch": patch}]}),
        );
    }
    check(
        &json!({}),
        &[
            (grow, "try kmc-demo-etcd, Recreate, grow Claim etcd-data-kmc-demo-etcd-0"),
            (
                |it| {
                    grow(it);
                    misspell(it);
                },
                "InvalidPatch",
            ),
            (
                |it| it.edit(&json!({"persistence": on_sqlite()["persistence"]})),
                "try kmc-demo, delete kmc-demo, ChildTerminating",
            ),
        ],
    );
}

#[test]
fn new_sqlite_gets_a_claim_and_keeps_it_whatever_becomes_of_the_cluster_object() {
    for spec in [
        json!({"storage": {"type": "kine"}}),
        json!({"storage": {"type": "kine"}, "persistence": {"type": "PVC"}}),
        json!({"kineDataSourceURL": "sqlite:///var/lib/k0s/other.db", "persistence": {}}),
    ] {
        let mut world = World::settled(spec.clone());
        let before = world.object("StatefulSet/kmc-demo")["spec"]["volumeClaimTemplates"].clone();
        assert_eq!(before[0]["metadata"]["name"], "kmc-demo", "{spec}");
        world.cluster = World::new(spec).cluster;
        assert_eq!(world.reconcile(), "");
        world.lose("StatefulSet/");
        assert_eq!(world.reconcile(), "create StatefulSet kmc-demo");
        assert_eq!(world.object("StatefulSet/kmc-demo")["spec"]["volumeClaimTemplates"], before);
    }
    assert!(
        World::new(json!({"kineDataSourceURL": "sqlite:///tmp/a.db"})).reconcile().ends_with("InvalidSpec")
    );
    for spec in
        [json!({"kineDataSourceURL": "mysql://db"}), json!({"kineDataSourceSecretName": "db"}), json!({})]
    {
        let mut config = World::new(spec.clone()).config().unwrap();
        assert_eq!(config.data_volume, DataVolume::EmptyDir);
        config.set_sqlite_secret(true);
        assert_eq!(config.data_volume != DataVolume::EmptyDir, config.uses_sqlite(), "{spec}");
    }
}

#[test]
fn a_pod_whose_data_is_in_an_empty_dir_goes_only_on_a_persons_word() {
    const WAITS: &str = "RestartWouldLoseData";
    fn flag(world: &mut World) {
        world.edit(&json!({"controlPlaneFlags": ["--debug"]}));
    }
    fn discard(world: &mut World, uid: &str) {
        flag(world);
        world.cluster["metadata"]["annotations"][DISCARD_ANNOTATION] = json!(uid);
    }
    let mounts = json!([{"path": "/etc/a", "secret": {"secretName": "a"}}]);
    let spec = json!({"storage": {"type": "kine"}, "persistence": {"type": "emptyDir"}, "mounts": mounts});
    let mut world = World::settled(spec);
    // As an earlier release made it.
    world.edit(&json!({"persistence": null}));
    world.start_pod();
    check_from(
        &world,
        &[
            (|_| (), ""),
            (World::replace, ""),
            (flag, WAITS),
            (|it| it.edit(&json!({"replicas": 0})), WAITS),
            (|it| it.edit(&json!({"externalAddress": "a.test"})), WAITS),
            (
                |it| {
                    it.edit(&json!({"externalAddress": "a.test"}));
                    it.mounted = Some(UNREADABLE);
                },
                "ServerError",
            ),
            (|it| it.edit(&json!({"service": {"apiPort": 7443}})), WAITS),
            (|it| it.mounted = Some("second"), WAITS),
            (|it| it.days = 340, "write Secret demo-kubeconfig, RestartWouldLoseData"),
            (|it| it.lose("StatefulSet/"), WAITS),
            (
                |it| {
                    let set = it.object("StatefulSet/kmc-demo");
                    (set["metadata"]["generation"], set["spec"]["minReadySeconds"]) = (json!(9), json!(1));
                },
                WAITS,
            ),
            (
                |it| {
                    let status = json!({"observedGeneration": 0, "updateRevision": "newer"});
                    it.object("StatefulSet/kmc-demo")["status"] = status;
                },
                WAITS,
            ),
            (|it| it.edit(&json!({"persistence": on_sqlite()["persistence"]})), "StorageChangeRefused"),
            (|it| it.edit(&json!({"kineDataSourceURL": "mysql://db"})), "StorageChangeRefused"),
            (
                |it| {
                    flag(it);
                    it.lose("ConfigMap/kmc-demo-config");
                    assert_eq!(it.reconcile(), WAITS);
                    it.object("ConfigMap/kmc-demo-config");
                    it.edit(&json!({"controlPlaneFlags": null}));
                },
                "",
            ),
            (|it| discard(it, "another pod"), WAITS),
            (|it| discard(it, "7"), ROLLOUT),
            (
                |it| {
                    flag(it);
                    it.object("Pod/kmc-demo-0")["status"] = json!({"phase": "Pending"});
                },
                ROLLOUT,
            ),
        ],
    );
}

#[test]
fn an_edit_of_what_is_mounted_restarts_the_pods_and_its_loss_does_not() {
    fn as_before_the_upgrade(world: &mut World) {
        let annotations = &mut world.object("ConfigMap/kmc-demo-config")["metadata"]["annotations"];
        annotations.as_object_mut().unwrap().remove(CONTENTS_ANNOTATION).unwrap();
    }
    fn edit(world: &mut World) {
        world.mounted = Some("second");
        assert_eq!(world.reconcile(), ROLLOUT);
    }
    let projected = json!({"sources": [{"configMap": {"name": "a"}}]});
    check(
        &json!({"manifests": [{"name": "a", "projected": projected}]}),
        &[
            (edit, ""),
            (|it| it.mounted = None, ""),
            (
                |it| {
                    edit(it);
                    it.mounted = None;
                },
                "",
            ),
            (
                |it| {
                    edit(it);
                    it.mounted = Some("first");
                },
                ROLLOUT,
            ),
            (
                |it| {
                    as_before_the_upgrade(it);
                    assert_eq!(it.reconcile(), "");
                    edit(it);
                },
                "",
            ),
        ],
    );
    check(&json!({}), &[(|it| it.mounted = Some("second"), "")]);
}

#[test]
fn a_former_api_port_stays_open_until_no_node_is_from_before() {
    fn ports(world: &mut World) -> Value {
        world.reconcile();
        let ports = world.object("Service/kmc-demo")["spec"]["ports"].as_array().unwrap();
        ports.iter().map(|port| json!([port["port"], port["targetPort"]])).collect()
    }
    let mut world = World::settled(json!({"kineDataSourceURL": "mysql://db"}));
    let moved = world.observe().now;
    world.edit(&json!({"service": {"apiPort": 443}}));
    world.oldest_node = Some(Timestamp::MAX);
    let open = json!([[443, "api"], [30132, 30132], [30443, "api"]]);
    assert_eq!([ports(&mut world), ports(&mut world)], [open.clone(), open.clone()]);

    world.days = 1;
    for oldest in [None, Some(moved - x509::DAY), Some(moved)] {
        world.oldest_node = oldest;
        assert_eq!(ports(&mut world), open);
    }
    for lost in [&["Service/"][..], &["Service/", "ConfigMap/", "StatefulSet/"]] {
        for prefix in lost {
            world.lose(prefix);
        }
        assert_eq!(ports(&mut world), open);
    }
    let opened = json!([{"op": "add", "path": "/spec/ports/-", "value": {"name": "own", "port": 30443, "targetPort": "api"}}]);
    let patch = json!({"type": "json", "content": opened.to_string()});
    let mut patched = world.clone();
    patched.edit(
        &json!({"patches": [{"target": {"kind": "Service", "component": "control-plane"}, "patch": patch}]}),
    );
    assert_eq!(ports(&mut patched), open);
    check_from(&world, &[(|it| it.edit(&json!({"service": {"konnectivityPort": 30443}})), "InvalidSpec")]);

    let mut back = world.clone();
    back.edit(&json!({"service": {"apiPort": null}}));
    assert_eq!(ports(&mut back), json!([[30443, "api"], [30132, 30132], [443, "api"]]));
    world.oldest_node = Some(moved + x509::DAY);
    assert_eq!(
        world.reconcile(),
        "rewrite Service kmc-demo, write Secret demo-ca, write Secret demo-sa, write Secret demo-admin-signer"
    );
    world.oldest_node = None;
    assert_eq!(ports(&mut world), json!([[443, 443], [30132, 30132]]));
}

#[test]
fn a_new_cluster_ip_restarts_only_pods_that_are_reached_at_it() {
    fn make_service_again(world: &mut World, ip: &'static str) -> String {
        world.lose("Service/");
        world.cluster_ip = ip;
        world.reconcile().replace("create Service kmc-demo", "")
    }
    for (address, restarts) in [(json!(null), true), (json!("a.test"), false)] {
        let mut world =
            World::settled(json!({"externalAddress": address, "kineDataSourceURL": "mysql://db"}));
        assert_eq!(make_service_again(&mut world, "10.96.0.7"), "");
        assert_eq!(make_service_again(&mut world, "10.96.0.8").contains(ROLLOUT), restarts);
        assert_eq!(world.reconcile(), "");
        world.edit(&json!({"controlPlaneFlags": ["--debug"]}));
        assert!(world.reconcile().starts_with(ROLLOUT));
        assert!(world.object("ConfigMap/kmc-demo-config")["data"].to_string().contains("10.96.0.8"));
    }
}
