//! The connection to the API server: watches that would miss edits without a word, and a proxy.

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use serde_json::json;
use trefoil_lab::{Depth, Fault, Lab, Options, Proxy, Scenario, eventually};

use crate::manager::apply_example;

const UD: &str = "uniteddeployments.apps.kruise.io";

fn edit_and_wait(s: &Scenario, name: &str, replicas: i64) {
    let generation =
        s.patch(UD, name, &json!({"spec": {"replicas": replicas}}))["metadata"]["generation"].take();
    s.wait(UD, name, |object| object["status"]["observedGeneration"] == generation);
}

#[test]
fn edits_are_seen_after_the_hosts_etcd_is_restored_to_an_older_state() {
    let mut s = Scenario::prepare(&Lab::start(&Options { depth: Depth::ApiServer, ..Options::default() }));
    // While it starts, the API server has yet to read the roles.
    s.expects_denials = true;
    let (name, backup) = (apply_example(&s, "united-deployment"), s.lab().sandbox().path("backup"));
    s.lab().restart_etcd(|data| {
        assert!(Command::new("cp").arg("-r").args([&data, &backup]).status().unwrap().success());
    });
    s.restart();
    (10..40).for_each(|replicas| edit_and_wait(&s, &name, replicas));
    s.lab().restart_etcd(|data| fs::remove_dir_all(&data).and_then(|()| fs::rename(&backup, &data)).unwrap());
    edit_and_wait(&s, &name, 7);
}

#[test]
fn no_child_is_changed_while_its_parent_or_its_pods_wait_for_a_new_list() {
    let (s, proxy, name) = ready_behind_a_proxy();
    let child = s.list("deploy", "")[0]["metadata"]["name"].as_str().unwrap().to_owned();
    let refuse = |kind: &'static str| {
        proxy
            .set_policy(move |call| if call.path.ends_with(kind) { Fault::Refuse(503) } else { Fault::None });
        proxy.cut_watches();
    };
    let errors = |kind| s.operator().metric(&["trefoil_watch_errors_total", kind]);
    refuse("/uniteddeployments");
    eventually("the watch to fail", || (errors("uniteddeployments") > 0).then_some(()).ok_or("it works"));
    // As a restore of etcd does, this takes back an edit of the spec together with its effect.
    s.operator().wait_idle(1);
    s.patch(UD, &name, &json!({"spec": {"replicas": 0}}));
    let reconciles = || s.operator().metric(&["trefoil_reconciles_total"]);
    let (before, scaled) = (reconciles(), s.patch("deploy", &child, &json!({"spec": {"replicas": 0}})));
    eventually("a reconcile", || (reconciles() > before).then_some(()).ok_or("there is none"));
    assert_eq!(s.get("deploy", &child)["metadata"]["generation"], scaled["metadata"]["generation"]);

    refuse("/pods");
    s.wait(UD, &name, |object| object["status"]["conditions"].to_string().contains("CacheNotSynced"));
    proxy.set_policy(|_| Fault::None);
    let rested = s.wait_condition(UD, &name, "Ready=True");
    assert_eq!(
        (&rested["status"]["replicas"], &s.get("deploy", &child)["spec"]["replicas"]),
        (&json!(0), &json!(0))
    );
}

#[test]
fn idle_connections_to_the_health_port_are_closed_and_keep_no_probe_out() {
    let s = Scenario::start();
    let mut idle: Vec<_> = (0..100).map(|_| s.operator().connect().unwrap()).collect();
    assert_eq!(s.operator().fetch("/healthz").unwrap(), "ok\n");
    for connection in &mut idle[..50] {
        connection.set_read_timeout(Some(Duration::from_mins(1))).unwrap();
        assert_eq!(io::Read::read(connection, &mut [0]).unwrap(), 0);
    }
}

/// Also returns the name of a UnitedDeployment that is ready.
fn ready_behind_a_proxy() -> (Scenario, Proxy, String) {
    let mut s = Scenario::prepare(&Lab::shared());
    let proxy = Proxy::start(s.lab());
    s.variables.push(("KUBECONFIG", proxy.kubeconfig().into()));
    s.restart();
    let name = apply_example(&s, "united-deployment");
    s.wait_condition(UD, &name, "Ready=True");
    (s, proxy, name)
}

#[test]
fn a_watch_that_falls_silent_is_given_up() {
    let (s, proxy, name) = ready_behind_a_proxy();
    proxy.hold_events(true);
    edit_and_wait(&s, &name, 7);
}

#[test]
fn a_watch_that_a_proxy_cuts_goes_on_without_a_list_and_misses_nothing() {
    let (s, proxy, name) = ready_behind_a_proxy();
    let (calls, seen) = mpsc::channel();
    proxy.set_policy(move |call| {
        if call.path.ends_with("/uniteddeployments") {
            calls
                .send(["watch=true", "metadata.name"].iter().position(|part| call.query.contains(part)))
                .unwrap();
        }
        Fault::None
    });
    proxy.hold_events(true);
    let generation = s.patch(UD, &name, &json!({"spec": {"replicas": 7}}))["metadata"]["generation"].take();
    // Only a stream that has lasted is resumed, and only if the server then answers at once.
    eventually("a cut that is resumed", || {
        proxy.cut_watches();
        let until_watch: Vec<_> = seen.iter().take_while(|call| *call != Some(0)).collect();
        (until_watch == [Some(1)]).then_some(()).ok_or_else(|| {
            thread::sleep(Duration::from_secs(1));
            format!("{until_watch:?}")
        })
    });
    proxy.hold_events(false);
    s.wait(UD, &name, |object| object["status"]["observedGeneration"] == generation);
    s.patch(UD, &name, &json!({"spec": {"replicas": 8}}));
    s.wait(UD, &name, |object| object["status"]["replicas"] == 8);
}

#[test]
fn a_server_that_asks_for_a_pause_gets_it_from_every_controller() {
    let (s, proxy, name) = ready_behind_a_proxy();
    let (calls, seen) = mpsc::channel();
    let mut is_first = true;
    proxy.set_policy(move |call| {
        let _ = call.is_write.then(|| calls.send(Instant::now()));
        if call.is_write && std::mem::take(&mut is_first) { Fault::Throttle(3) } else { Fault::None }
    });
    s.patch(UD, &name, &json!({"metadata": {"annotations": {"trefoil.dev/command": "pause"}}}));
    let refused = seen.recv().unwrap();
    s.operator().wait_metric(&["trefoil_api_requests_total", "429"], 1);
    apply_example(&s, "node-count-scaler");
    assert!(seen.recv().unwrap() - refused >= Duration::from_secs(3));
    s.wait(UD, &name, |object| object["status"]["switches"]["paused"] == true);
}

#[test]
fn a_patch_that_no_longer_fits_is_a_conflict_and_no_fault() {
    let (s, proxy, name) = ready_behind_a_proxy();
    let own_path = format!("uniteddeployments/{name}");
    proxy.set_policy(move |call| {
        if call.is_write && call.path.ends_with(&own_path) { Fault::Refuse(500) } else { Fault::None }
    });
    s.patch(UD, &name, &json!({"metadata": {"annotations": {"trefoil.dev/command": "pause"}}}));
    s.wait(UD, &name, |object| object["status"]["switches"]["paused"] == true);

    proxy.hold_events(true);
    s.patch(UD, &name, &json!({"metadata": {"annotations": null}}));
    proxy.set_policy(|_| Fault::None);
    let refusals = || s.writes().iter().filter(|write| write.code == 422).count();
    eventually("a second try to remove the annotation", || {
        (refusals() > 1).then_some(()).ok_or("there is none")
    });
    assert!(!s.operator().log().contains("Invalid"), "{}", s.operator().log());
}

#[test]
fn https_proxy_and_no_proxy_are_obeyed() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (mut s, (tunnels, opened)) = (Scenario::prepare(&Lab::shared()), mpsc::channel());
    s.variables.push(("HTTPS_PROXY", format!("http://{}", listener.local_addr().unwrap()).into()));
    let server = s.lab().server().trim_start_matches("https://").to_owned();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let upstream = TcpStream::connect(&server).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            for ends in [[&client, &upstream], [&upstream, &client]] {
                let [mut from, mut to] = ends.map(|end| end.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
            let _ = tunnels.send(head.concat());
        }
    });
    for (exempt, is_proxied) in [("127.0.0.1", false), ("other.example.test", true)] {
        s.variables.extend(["NO_PROXY", "no_proxy"].map(|name| (name, exempt.into())));
        s.restart();
        let name = apply_example(&s, "united-deployment");
        edit_and_wait(&s, &name, 7 + i64::from(is_proxied));
        assert_eq!(opened.try_recv().is_ok_and(|head| head.starts_with("CONNECT 127.0.0.1")), is_proxied);
    }
}
