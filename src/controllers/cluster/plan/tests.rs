//! The decisions about data, keys and restarts, on a Cluster that the phases themselves have built.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::child::{self, Update};
use super::*;
use crate::controllers::cluster::config::children::{CHILDREN, ChildId, ChildKind, Component};
use crate::controllers::cluster::observe;
use crate::controllers::cluster::observe::data::DataState;
use crate::controllers::cluster::observe::etcd::state::{Size, State};
use crate::controllers::cluster::observe::etcd::{Members, views};
use crate::controllers::cluster::observe::workload::Workload;
use crate::crd::keys::PAUSED_ANNOTATION;
use crate::hosted::names::Names;
use crate::hosted::x509;
use crate::k8s::builtin;
use crate::k8s::fixtures::object;
use crate::runtime::child::owner::controller_reference;
use crate::runtime::child::write::Write;

/// A Cluster and its objects, by `<kind>/<name>`.
#[derive(Clone)]
struct World {
    cluster: Value,
    objects: BTreeMap<String, Value>,
    days: i32,
}

impl World {
    fn new(spec: Value) -> Self {
        let mut cluster = json!({"metadata": {"name": "demo", "namespace": "tenant", "uid": "1"}});
        cluster["spec"] = spec;
        Self { cluster, objects: BTreeMap::new(), days: 0 }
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
        world.reconcile();
        assert_eq!(world.reconcile(), "");
        world
    }

    fn edit(&mut self, spec: &Value) {
        json_patch::merge(&mut self.cluster["spec"], spec);
    }

    fn lose(&mut self, prefix: &str) {
        self.objects.retain(|key, _| !key.starts_with(prefix));
    }

    fn observe(&self, config: Option<&Config>) -> Observed {
        let find = |kind: &str, name: &str| self.objects.get(&format!("{kind}/{name}")).map(object);
        let (cluster, names) =
            (object(&self.cluster), Names { cluster: "demo".into(), namespace: "tenant".into() });
        let workload = |name: &str| {
            let claims = self
                .objects
                .iter()
                .filter(|(key, _)| key.starts_with("Claim/") && key.ends_with(&format!("-{name}-0")));
            let claims = claims.map(|(_, claim)| object(claim).into()).collect();
            Workload { set: find("StatefulSet", name).map(Into::into), pods: Vec::new(), claims }
        };
        let child = |&(kind, component, name): &(ChildKind, Component, fn(&Names) -> String)| {
            Some((ChildId { kind, component, name: name(&names) }, find(kind.name(), &name(&names))?))
        };
        let mut seen = Observed {
            owner: controller_reference(&builtin::POD, "demo", "1"),
            now: Timestamp::from_second(1_800_000_000).unwrap() + x509::DAY * self.days,
            is_paused: cluster.annotation(PAUSED_ANNOTATION).is_some(),
            children: CHILDREN.iter().filter_map(child).collect(),
            control_plane: workload("kmc-demo"),
            etcd: workload("kmc-demo-etcd"),
            kubeconfig: find("Secret", "demo-kubeconfig"),
            generated_authorities: ["demo-ca", "demo-sa"]
                .iter()
                .filter_map(|name| find("Secret", name))
                .collect(),
            cluster,
            ..Observed::default()
        };
        seen.data = DataState::trace(
            &seen.cluster,
            &seen.control_plane,
            &seen.etcd,
            seen.generated_authorities.first(),
        );
        let Some(config) = config else { return seen };
        seen.secrets = config
            .pairs()
            .into_iter()
            .filter_map(|pair| Some((pair, find("Secret", &config.secret(pair))?)))
            .collect();
        seen.pairs = observe::certificates::inventory(&seen.cluster, config, &seen.secrets);
        seen.members = config.etcd().map(|etcd| {
            let set = seen.etcd.set.as_ref().map(|set| views::SetView::new(set, etcd));
            let claims = seen.etcd.claims.iter().map(|claim| views::claim(claim, None)).enumerate().collect();
            let state = State { set: set.as_ref().map(|view| view.set), claims, ..State::default() };
            Members { state, set, size: Size::AtLeast(1), leader: None }
        });
        seen
    }

    /// Runs the phases, and lists the writes that matter and then the reason of the first error.
    fn reconcile(&mut self) -> String {
        let seen = self.observe(None);
        let config = match spec::resolve(&seen).and_then(|config| spec::with_data_source(config, &seen)) {
            Ok(config) => config,
            Err(error) => return error.problem().reason.to_owned(),
        };
        let (mut results, mut log) = (spec::judge(&config, &seen), Vec::new());
        for phase in &PHASES {
            let seen = self.observe(Some(&config));
            if !(phase.is_due)(&seen, &results) {
                continue;
            }
            let done = (phase.plan)(&config, &seen, &mut results).and_then(|plan| {
                let hold = hold(&config, &seen, &results);
                plan.actions(hold.is_some())
                    .try_for_each(|action| self.take(action, hold.as_ref(), &seen, &mut log))
            });
            done.unwrap_or_else(|error| results.note(phase.reports_to, error));
        }
        log.extend(results.errors().next().map(|error| error.problem().reason.to_owned()));
        log.join(", ")
    }

    fn take(
        &mut self,
        action: Action,
        hold: Option<&Error>,
        seen: &Observed,
        log: &mut Vec<String>,
    ) -> Result<(), Error> {
        let (kind, verb, write) = match action {
            Action::Apply(child) | Action::ApplyNodePorts(child, _) => {
                let patch = |patch| Write::Patch { name: child.name.clone(), patch };
                let live = self.objects.get(&format!("{}/{}", child.kind.name(), child.name));
                let (verb, write) = match live.map(|live| child::update(&child, &object(live), &seen.owner)) {
                    None => ("create", Write::Create(child::creation(&child, &seen.owner))),
                    Some(Update::Nothing | Update::Metadata(_)) => return Ok(()),
                    Some(Update::Adjustment(change)) => ("scale", patch(change)),
                    Some(Update::Rewrite(change)) if child.inputs.get("staged").is_some() => {
                        ("stage", patch(change))
                    }
                    Some(Update::Rewrite(change) | Update::Repair(change)) => ("rewrite", patch(change)),
                };
                (child.kind.name(), verb, write)
            }
            _ if hold.is_some() => return Err(hold.unwrap().clone()),
            Action::Write(Cached::Secret, write) => ("Secret", "write", write),
            Action::Write(Cached::StatefulSet, write) => ("StatefulSet", "adjust", write),
            Action::Write(_, write) => ("Claim", "", write),
            Action::GrowClaim(write) => ("Claim", "grow", write),
            Action::PatchCluster(patch) => {
                json_patch::patch(&mut self.cluster, patch.operations()).unwrap();
                return Ok(());
            }
            Action::Stop(error) => return Err(error),
            other => {
                log.extend(match other {
                    Action::DryRun(child) => Some(format!("try {}", child.name)),
                    Action::Delete { id, .. } => Some(format!("delete {}", id.name)),
                    Action::Etcd(step) => Some(format!("{step:?}")),
                    _ => None,
                });
                return Ok(());
            }
        };
        hold.cloned().map_or(Ok(()), Err)?;
        let name = match write {
            Write::Create(created) => {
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
            log.push(format!("{verb} {kind} {name}"));
        }
        Ok(())
    }
}

type Change = fn(&mut World);

fn check(spec: &Value, cases: &[(Change, &str)]) {
    let settled = World::settled(spec.clone());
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
            && writes.starts_with("write Secret demo-ca"),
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
            (|it| it.edit(&json!({"persistence": null})), "StorageChangeRefused"),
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
fn no_pod_is_planned_while_the_cache_lacks_its_service() {
    let mut world = World::settled(json!({}));
    world.lose("Service/kmc-demo");
    let config = spec::resolve(&world.observe(None)).unwrap();
    let mut results = PhaseResults::default();
    let error = service::choose_address(&config, &world.observe(Some(&config)), &mut results).err().unwrap();
    assert!(error.problem().is_stale() && results.address.is_none());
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
