//! A `trefoil run` process.

use std::{
    env,
    io::{self, Read, Write},
    net::TcpStream,
    ops::{Deref, DerefMut},
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use crate::{Lab, Process, chart, eventually, free_port};

/// A write leads to another pass after a moment: when a controller answers it, or as the retry of a conflict.
const ECHO: Duration = Duration::from_millis(250);
/// On a busy machine, `ECHO` can pass while the operator does not run at all. It has run if it has answered this often.
const QUIET_ANSWERS: u32 = 5;

/// The program under test: the one that Cargo built for this test, else the one beside this program.
pub fn trefoil() -> Command {
    let beside = || env::current_exe().unwrap().with_file_name("trefoil");
    isolated(&env::var_os("CARGO_BIN_EXE_trefoil").map_or_else(beside, PathBuf::from))
}

pub(crate) fn isolated(program: &Path) -> Command {
    let mut command = Command::new(program);
    // The user's own settings and cluster must not leak in.
    for (variable, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"TREFOIL_")) {
        command.env_remove(variable);
    }
    command.env("KUBECONFIG", "/dev/null").env_remove("KUBERNETES_SERVICE_HOST").env_remove("RUST_LOG");
    command
}

/// A running operator, killed when dropped.
pub struct Operator {
    process: Process,
    port: u16,
}

impl Deref for Operator {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Operator {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}

impl Lab {
    /// Starts `trefoil run` under the chart's RBAC, and waits until it is ready. `adjust` may add flags and
    /// variables, such as another `KUBECONFIG`.
    pub fn operator(&self, adjust: impl FnOnce(&mut Command)) -> Operator {
        self.operator_from(trefoil(), adjust)
    }

    pub(crate) fn operator_from(&self, mut command: Command, adjust: impl FnOnce(&mut Command)) -> Operator {
        let port = free_port();
        command.args(["run", "--http-addr", &format!("127.0.0.1:{port}")]);
        adjust(command.env("KUBECONFIG", self.account_kubeconfig("trefoil")));
        let mut operator = Operator { process: self.sandbox().spawn(&mut command), port };
        eventually("Trefoil to be ready", || {
            operator.assert_running();
            operator.fetch("/readyz")
        });
        operator
    }

    /// A kubeconfig for the service account of a release that [`Lab::grant`] installed.
    pub fn account_kubeconfig(&self, release: &str) -> PathBuf {
        self.kubeconfig_for(self.server(), chart::NAMESPACE, release)
    }
}

impl Operator {
    /// Where it serves its pages, on loopback.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The body of one of its pages, if it answers 200.
    pub fn fetch(&self, path: &str) -> io::Result<String> {
        let mut connection = self.connect()?;
        connection.set_read_timeout(Some(Duration::from_secs(70)))?;
        connection.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
        let mut answer = String::new();
        connection.read_to_string(&mut answer)?;
        match answer.split_once("\r\n\r\n") {
            Some((head, body)) if head.contains(" 200 ") => Ok(body.to_owned()),
            _ => Err(io::Error::other(answer)),
        }
    }

    /// A connection to its HTTP port.
    pub fn connect(&self) -> io::Result<TcpStream> {
        TcpStream::connect(("127.0.0.1", self.port))
    }

    /// The sum of the counters or gauges whose name and labels contain every one of `parts`.
    pub fn metric(&self, parts: &[&str]) -> i64 {
        sum(&self.fetch("/metrics").unwrap(), parts)
    }

    /// Waits for a value of [`Operator::metric`]. A gauge can lag the status that it repeats.
    #[track_caller]
    pub fn wait_metric(&self, parts: &[&str], expected: i64) {
        eventually(&format!("{parts:?} to be {expected}"), || {
            Some(self.metric(parts)).filter(|found| *found != expected).map_or(Ok(()), Err)
        });
    }

    /// How many writes this process has made, by its own count.
    pub fn write_count(&self) -> i64 {
        writes(&self.fetch("/metrics").unwrap())
    }

    /// How many passes and how many writes this process has made, as of one moment.
    pub fn work_done(&self) -> (i64, i64) {
        let page = self.fetch("/metrics").unwrap();
        (sum(&page, &["trefoil_reconciles_total"]), writes(&page))
    }

    /// Waits until it has made at least `passes` passes over objects, is in none, and has stopped writing.
    pub fn wait_idle(&self, passes: usize) {
        assert!(!self.log().contains("elected leader"), "a leader renews its Lease, and so is never idle");
        let (mut quiet_since, mut quiet_answers) = ((Instant::now(), -1), 0);
        eventually("Trefoil to be idle", || {
            let page = self.fetch("/metrics").unwrap();
            let (done, written) = (sum(&page, &["trefoil_reconciles_total"]), writes(&page));
            if usize::try_from(done).unwrap() < passes {
                return Err(format!("{done} of {passes} passes are done"));
            }
            if written != quiet_since.1 {
                (quiet_since, quiet_answers) = ((Instant::now(), written), 0);
            }
            quiet_answers += 1;
            let is_quiet = written == 0 || quiet_answers >= QUIET_ANSWERS && quiet_since.0.elapsed() > ECHO;
            let is_idle = is_quiet && sum(&page, &["reconciles_in_flight"]) == 0;
            is_idle.then_some(()).ok_or(format!("it is still at work, after {written} writes"))
        });
    }
}

fn sum(page: &str, parts: &[&str]) -> i64 {
    let series =
        page.lines().filter(|line| !line.starts_with('#') && parts.iter().all(|part| line.contains(part)));
    series.map(|line| line.rsplit(' ').next().unwrap().parse::<i64>().unwrap()).sum()
}

fn writes(page: &str) -> i64 {
    ["create", "patch", "delete"].iter().map(|verb| sum(page, &["trefoil_api_requests_total", verb])).sum()
}
