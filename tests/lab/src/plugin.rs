//! `kubectl trefoil`, as kubectl finds and runs it.

use std::{
    env,
    ffi::OsString,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;

use crate::{Kube, programs, trefoil};

/// How a command ended.
#[derive(Debug, PartialEq)]
pub struct Run {
    /// The exit code.
    pub code: i32,
    /// Standard output.
    pub out: String,
    /// Standard error.
    pub err: String,
}

impl Run {
    /// Runs a command with no input.
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }

    /// Standard output, if it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.out, self.err);
        self.out
    }

    /// Standard output, parsed.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("no JSON: {self:?}"))
    }

    /// Checks the exit code, and that the last line of standard error has `words`.
    #[track_caller]
    pub fn fails(&self, code: i32, words: &str) {
        assert!(self.code == code && self.err.lines().last().unwrap_or_default().contains(words), "{self:?}");
    }
}

impl Kube {
    /// A folder that has the program under the names that kubectl looks for.
    pub fn plugin_folder(&self) -> PathBuf {
        let folder = self.kubeconfig().with_extension("plugins");
        fs::create_dir_all(&folder).unwrap();
        for name in ["kubectl-trefoil", "kubectl_complete-trefoil"] {
            // Another test may have made it.
            let _ = symlink(trefoil().get_program(), folder.join(name));
        }
        folder
    }

    fn search_path(&self) -> OsString {
        let own = [self.plugin_folder(), programs::path("kubectl").parent().unwrap().to_owned()];
        env::join_paths(own.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap()
    }

    /// kubectl, with the plugin installed.
    pub fn kubectl_with_plugin(&self) -> Command {
        self.with_plugin(&programs::path("kubectl"))
    }

    /// What `kubectl trefoil LINE` runs, in the default namespace. Only runbooks and the tests of the connection
    /// go through kubectl, whose start costs more than most verbs.
    pub fn plugin_command(&self, line: &str) -> Command {
        let mut command = self.with_plugin(&self.plugin_folder().join("kubectl-trefoil"));
        command.args(["-n", self.namespace()]).args(line.split_whitespace());
        command
    }

    /// Any program, in surroundings where kubectl is aimed at this cluster and finds the plugin.
    pub fn with_plugin(&self, program: &Path) -> Command {
        let mut command = self.command_at(program);
        command.env("PATH", self.search_path());
        for variable in ["TREFOIL_API_GROUP", "KUBERNETES_SERVICE_HOST", "NO_COLOR", "CLICOLOR_FORCE"] {
            command.env_remove(variable);
        }
        command
    }

    /// Runs [`Kube::plugin_command`].
    pub fn plugin(&self, line: &str) -> Run {
        Run::of(&mut self.plugin_command(line))
    }
}
