//! Child processes and scratch files that cannot outlive the process that made them.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::atomic::{AtomicUsize, Ordering},
};

/// A scratch folder and a process group.
///
/// Destructors do not run for a static, on Ctrl-C or on SIGKILL. So a janitor process waits for a pipe from
/// this one to close, which happens however it ends, and then kills the group and removes the folder.
pub struct Sandbox {
    folder: PathBuf,
    group_leader: Child,
    janitor: Child,
    spawned: AtomicUsize,
}

impl Sandbox {
    /// An empty folder and an empty group.
    pub fn create() -> Self {
        let folder = tempfile::Builder::new().prefix("trefoil-lab-").tempdir().unwrap().keep();
        let shell = |script: &str| {
            let mut command = Command::new("sh");
            command.args(["-c", script, "lab"]).process_group(0);
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            command
        };
        let group_leader = shell("read -r _").spawn().unwrap();
        let janitor = shell(r#"read -r _; kill -s KILL -- "-$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }"#)
            .arg(group_leader.id().to_string())
            .arg(&folder)
            .spawn()
            .unwrap();
        Self { folder, group_leader, janitor, spawned: AtomicUsize::new(0) }
    }

    /// A path in the scratch folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Writes a scratch file, with any folders above it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Starts a program in the group, with its output in a log file.
    pub fn spawn(&self, command: &mut Command) -> Process {
        let name = Path::new(command.get_program()).file_name().unwrap().display().to_string();
        let log = self.path(&format!("{name}-{}.log", self.spawned.fetch_add(1, Ordering::Relaxed)));
        let file = File::create(&log).unwrap();
        command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file);
        let child = without_proxies(command).process_group(self.group_leader.id().cast_signed()).spawn();
        Process { child: child.unwrap_or_else(|error| panic!("cannot start {name}: {error}")), name, log }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.janitor.wait();
        let _ = self.group_leader.wait();
    }
}

/// A running program, killed when dropped.
pub struct Process {
    child: Child,
    name: String,
    log: PathBuf,
}

impl Process {
    /// A line of its status in `/proc`, such as `VmHWM`.
    pub fn kibibytes(&self, field: &str) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).ok()?;
        status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().nth(1)?.parse().ok()
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn log_path(&self) -> &Path {
        &self.log
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// The last lines that it has printed.
    pub fn log_tail(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(30)..].join("\n")
    }

    /// How it ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    /// Panics with the end of its log if it has ended.
    #[track_caller]
    pub fn assert_running(&mut self) {
        if let Some(status) = self.exit_status() {
            panic!("{} ended ({status}):\n{}", self.name, self.log_tail());
        }
    }

    /// Sends a signal such as `TERM` or `STOP`.
    pub fn signal(&self, signal: &str) {
        output_of(Command::new("sh").arg("-c").arg(format!("kill -s {signal} {}", self.id())), "").unwrap();
    }

    /// Kills it and waits until it is gone.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may be why the test has failed, and its log is about to go.
        if let Ok(Some(status)) = self.child.try_wait()
            && std::thread::panicking()
        {
            eprintln!("{} had ended ({status}):\n{}", self.name, self.log_tail());
        }
        self.kill();
    }
}

/// Runs a program to its end on `input`: its standard output if it succeeded, else its standard error.
pub fn output_of(command: &mut Command, input: &str) -> Result<String, String> {
    without_proxies(command).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child =
        command.spawn().map_err(|error| format!("{}: {error}", command.get_program().display()))?;
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().unwrap()
    });
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

fn without_proxies(command: &mut Command) -> &mut Command {
    for variable in ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"] {
        // Only the machine's own: a test may set one.
        if command.get_envs().all(|(name, _)| name != variable) {
            command.env_remove(variable);
        }
    }
    command
}
