//! Runs `start.sh` with shell functions and stubs in place of the programs that it calls.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use trefoil_lab::{Sandbox, eventually};

const FIRST: &str = "a1, started, e-0, https://e-0.e:2380, https://e-0.e:2379, false";
const VOTER: &str = "b2, started, e-1, https://e-1.e:2380, https://e-1.e:2379, false";
const ADMITTED: &str = "c3, unstarted, , https://e-1.e:2380, , true";

const FOUNDS: &str = "--flag --initial-cluster-state=new --initial-cluster=e-1=https://e-1.e:2380";
const GOES_ON: &str = "--flag --initial-cluster-state=existing --initial-cluster=e-1=https://e-1.e:2380";
const JOINS: &str =
    "--flag --initial-cluster-state=existing --initial-cluster=e-0=https://e-0.e:2380,e-1=https://e-1.e:2380";

/// Starts pod `e-1`, on the data of member `data` if there is one. Returns etcd's arguments or else the
/// termination message, and whether that data is still there.
fn start(data: Option<&str>, founder: &str, members: &[&str]) -> (String, bool) {
    let sandbox = Sandbox::create();
    let etcd = sandbox.write("bin/etcd", "#!/bin/sh\necho \"$@\"\n");
    fs::set_permissions(etcd, fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.write("data/joined-as", data.unwrap_or_default());
    let log = data.map(|_| sandbox.write("data/member/wal/0.wal", ""));
    let stubs = r#"PATH="$STUBS:$PATH"; sleep() { :; }; etcdctl() { printf %s "$MEMBERS"; }"#;
    let output = Command::new("sh")
        .args(["-c", &format!("{stubs}\n{}", super::pod::start_script()), "start", "--flag"])
        .envs([
            ("POD_NAME", "e-1"),
            ("SVC_NAME", "e"),
            ("FOUNDER", founder),
            ("MEMBERS", &members.join("\n")),
        ])
        .envs(
            [("STUBS", "bin"), ("DATA_DIR", "data"), ("TERMINATION_LOG", "ended")]
                .map(|(name, path)| (name, sandbox.path(path))),
        )
        .output()
        .unwrap();
    let said = fs::read(sandbox.path("ended")).unwrap_or(output.stdout);
    (String::from_utf8(said).unwrap().trim().to_owned(), log.is_some_and(|log| log.exists()))
}

#[test]
fn an_empty_volume_needs_the_bootstrap_config_map_or_a_new_identity() {
    let cases: [(&str, &[&str], &str); 5] = [
        ("e-1", &[], FOUNDS),
        ("e-0", &[], "empty"),
        ("", &[], "empty"),
        ("", &[FIRST, VOTER], "lost b2"),
        ("", &[FIRST, ADMITTED], JOINS),
    ];
    for (founder, members, expected) in cases {
        assert_eq!(start(None, founder, members).0, expected, "founder {founder:?}, members {members:?}");
    }
}

#[test]
fn data_is_discarded_only_when_the_cluster_has_admitted_a_successor() {
    let never_started = "d4, unstarted, , https://e-1.e:2380, , false";
    for members in [&[][..], &[FIRST], &[FIRST, VOTER], &[FIRST, never_started]] {
        assert_eq!(start(Some("b2"), "e-1", members), (GOES_ON.to_owned(), true), "{members:?}");
    }
    assert_eq!(start(Some("c3"), "", &[FIRST, ADMITTED]), (GOES_ON.to_owned(), true));
    assert_eq!(start(Some("b2"), "", &[FIRST, ADMITTED]), (JOINS.to_owned(), false));
}

#[test]
fn the_data_from_before_a_restore_goes_only_once_the_restore_says_so() {
    let sandbox = Sandbox::create();
    let etcd = sandbox.write("bin/etcd", "#!/bin/sh\n");
    fs::set_permissions(etcd, fs::Permissions::from_mode(0o755)).unwrap();
    let [earlier, present] =
        ["before-1", "member"].map(|it| sandbox.write(&format!("data/{it}/wal/0.wal"), ""));
    // The word comes at the third asking. Each call notes whether the earlier data is still there.
    let stubs = r#"PATH="$PWD/bin:$PATH"; sleep() { :; }; etcdctl() {
        [ "$1" = member ] || echo "$1" $(ls data) >>calls
        if [ "$1 $(cat calls | wc -l)" = "get 3" ]; then echo discard; fi
    }"#;
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{stubs}\n{}", super::pod::start_script())]).current_dir(sandbox.path(""));
    shell.envs([("POD_NAME", "e-0"), ("SVC_NAME", "e"), ("DATA_DIR", "data")]).output().unwrap();
    let expected = format!("{}put member\n", "get before-1 member\n".repeat(3));
    eventually("the answer", || {
        let calls = fs::read_to_string(sandbox.path("calls")).unwrap_or_default();
        (calls == expected).then_some(()).ok_or(calls)
    });
    assert!(!earlier.exists() && present.exists());
}

#[test]
fn a_member_follows_the_certificates_of_its_own_ca_until_it_serves() {
    for (ca, serves, expected) in
        [("first", false, "second"), ("other", false, "first"), ("first", true, "first")]
    {
        let sandbox = Sandbox::create();
        let etcd = sandbox.write("bin/etcd", "#!/bin/sh\n");
        fs::set_permissions(etcd, fs::Permissions::from_mode(0o755)).unwrap();
        for file in ["ca.crt", "server.crt", "peer.crt"] {
            sandbox.write(&format!("mounted/{file}"), "first");
        }
        // The Secrets change in the first pause, and the second is the last.
        let stubs = format!(
            r#"PATH="$PWD/bin:$PATH"; etcdctl() {{ {serves} && touch ended; }}; sleep() {{
                [ ! -e paused ] || {{ touch ended; exit; }}
                touch paused; echo {ca} >mounted/ca.crt; printf second >mounted/server.crt
            }}"#
        );
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{stubs}\n{}", super::pod::start_script())]).current_dir(sandbox.path(""));
        shell.envs([("POD_NAME", "e-0"), ("FOUNDER", "e-0"), ("SVC_NAME", "e"), ("DATA_DIR", "data")]);
        shell.envs([("MOUNTED_PKI", "mounted"), ("ETCDCTL_CACERT", "copy/ca.crt")]).output().unwrap();
        eventually("the end", || fs::metadata(sandbox.path("ended")));
        let copies =
            ["ca", "server"].map(|file| fs::read_to_string(sandbox.path(&format!("copy/{file}.crt"))));
        assert_eq!(copies.map(Result::unwrap), ["first", expected], "{ca} {serves}");
    }
}
