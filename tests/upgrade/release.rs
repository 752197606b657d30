//! Builds a released Trefoil from the repository's history.

use std::{
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::Command,
};

use trefoil_lab::{output_of, project_path};

/// The program of `commit`. Without the history, this says that the test is skipped, or panics in CI.
pub fn build(commit: &str) -> Option<PathBuf> {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let source = target.join("releases").join(commit);
    if let Err(cause) = export(commit, &source) {
        let in_ci = env::var_os("CI").is_some_and(|value| !value.is_empty());
        assert!(!in_ci, "CI must test the upgrade from {commit}, but git says: {cause}");
        // The harness would hide what `eprintln!` says in a test that passes.
        let _ =
            writeln!(io::stderr(), "\n*** SKIPPED the upgrade from {commit}: it is not in the history ***\n");
        return None;
    }
    let name = format!("trefoil-{commit}");
    let mut cargo = Command::new(env!("CARGO"));
    // In the same target folder and with the whole workspace's features, so that the dependencies are reused.
    cargo.args(["build", "--locked", "--workspace", "--bin", &name, "--target-dir"]).arg(target);
    output_of(cargo.current_dir(source), "").unwrap();
    Some(target.join("debug").join(name))
}

/// Writes the commit's files, under a version and program name that do not displace today's build.
fn export(commit: &str, source: &Path) -> Result<(), String> {
    let (archive, complete) = (source.with_extension("tar"), source.join(".complete"));
    fs::create_dir_all(source).unwrap();
    let mut git = Command::new("git");
    output_of(git.current_dir(project_path("")).args(["archive", commit, "--output"]).arg(&archive), "")?;
    if complete.exists() {
        return Ok(());
    }
    output_of(Command::new("tar").arg("-xf").arg(&archive).current_dir(source), "").unwrap();
    let package = "name = \"trefoil\"\nversion = \"";
    let program = format!("\n[[bin]]\nname = \"trefoil-{commit}\"\npath = \"src/main.rs\"\n");
    for (file, addition) in [("Cargo.toml", program.as_str()), ("Cargo.lock", "")] {
        let text = fs::read_to_string(source.join(file)).unwrap();
        let (before, after) = text.split_once(package).unwrap();
        let (version, after) = after.split_once('"').unwrap();
        fs::write(source.join(file), format!("{before}{package}{version}-at{commit}\"{after}{addition}"))
            .unwrap();
    }
    fs::write(complete, "").unwrap();
    Ok(())
}
