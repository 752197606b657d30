//! Holds the source to the two rules of `docs/architecture.md`: imports run one way, and decisions do no I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

const LAYERS: [&str; 7] = ["cli", "controllers", "backup", "hosted", "runtime", "k8s", "crd"];
/// A controller does I/O only in files and folders of these names, and in a `mod.rs` outside the pure parts.
const IO_PARTS: [&str; 8] =
    ["apply", "discover", "finalize", "observe", "poll", "preflight", "tenant", "turns"];
const PURE_PARTS: [&str; 5] = ["config", "error", "plan", "resources", "status"];
const SIGNS_OF_IO: [&str; 9] =
    ["async ", "tokio", "std::fs", "std::env", "::now()", "&Api,", "Cache<", "&Context", "kube::Client"];

/// Each module's path and its code, without tests and comments.
fn modules(folder: &Path, parent: &[String]) -> Vec<(Vec<String>, String)> {
    let declarations =
        ["mod.rs", "lib.rs"].map(|file| fs::read_to_string(folder.join(file)).unwrap_or_default()).concat();
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let file = entry.unwrap().path();
        let name = file.file_stem().unwrap().to_str().unwrap();
        let path = if name == "mod" { parent.to_vec() } else { [parent, &[name.to_owned()]].concat() };
        if ["mod", "pub mod"].iter().any(|it| declarations.contains(&format!("#[cfg(test)]\n{it} {name};"))) {
            continue;
        }
        if file.is_dir() {
            found.extend(modules(&file, &path));
        } else if file.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&file).unwrap();
            let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            found.push((
                path,
                lines.filter(|line| !line.trim().starts_with("//")).collect::<Vec<_>>().join("\n"),
            ));
        }
    }
    found
}

fn source() -> Vec<(Vec<String>, String)> {
    let found = modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[]);
    assert!(found.len() > 100);
    found
}

/// The paths that a module imports from this crate.
fn imports(module: &[String], code: &str) -> Vec<Vec<String>> {
    let statements =
        code.split(';').filter_map(|statement| statement.split_once("use ")).map(|(_, path)| path);
    let expand = |statement: &str| {
        let (stem, names) = statement.split_once("::{").or_else(|| statement.rsplit_once("::"))?;
        let mut steps = stem.split("::");
        let root = match steps.next()? {
            "crate" => &[],
            "self" => module,
            "super" => &module[..module.len() - 1],
            _ => return None,
        };
        let stem: Vec<_> = root.iter().cloned().chain(steps.map(str::to_owned)).collect();
        Some(
            names
                .split([',', '}'])
                .filter(|name| !name.trim().is_empty())
                .map(move |name| [&stem[..], &[name.trim().to_owned()]].concat())
                .collect::<Vec<_>>(),
        )
    };
    statements.filter_map(expand).flatten().collect()
}

#[test]
fn imports_run_one_way() {
    // Each import counts between the two siblings at which its ends part.
    let mut edges = BTreeMap::<String, BTreeSet<String>>::new();
    let source = source();
    let own_items = |(module, code): &(Vec<String>, String)| {
        let items = imports(module, code).into_iter().filter(|path| path.starts_with(module));
        items.map(|path| ([&module[..], &path[path.len() - 1..]].concat(), path)).collect::<Vec<_>>()
    };
    // A name that a parent passes on stands for the child that defines it.
    let origins: BTreeMap<_, _> = source.iter().flat_map(own_items).collect();
    for (module, code) in source {
        for import in imports(&module, &code) {
            let import = origins.get(&import).cloned().unwrap_or(import);
            let Some(fork) = module.iter().zip(&import).position(|(own, other)| own != other) else {
                continue;
            };
            let [from, to] = [&module, &import].map(|path| path[..=fork].join("::"));
            let layer = |name| LAYERS.iter().position(|layer| *layer == name);
            assert!(
                fork > 0 || layer(&from) < layer(&to),
                "{module:?} imports {import:?}, which is above it"
            );
            assert!(fork != 1 || module[0] != "controllers", "{from} imports the controller {to}");
            edges.entry(from).or_default().insert(to);
        }
    }
    // What remains once everything with no way onward or no way in has been peeled off lies on a cycle.
    loop {
        let before = edges.clone();
        edges.retain(|from, targets| {
            targets.retain(|to| before.contains_key(to));
            !targets.is_empty() && before.values().any(|others| others.contains(from))
        });
        if edges == before {
            break;
        }
    }
    assert!(edges.is_empty(), "these import each other: {edges:#?}");
}

#[test]
fn decisions_do_no_io() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for (module, code) in source() {
        let is_in = |parts: &[&str]| module.iter().any(|part| parts.contains(&&**part));
        let is_wiring = root.join(module.join("/")).is_dir() || module == ["controllers", "kinds"];
        let is_pure_part =
            module[0] == "controllers" && (is_in(&PURE_PARTS) || !is_wiring && !is_in(&IO_PARTS));
        if is_pure_part || ["k8s", "crd"].contains(&&*module[0]) {
            let sign = SIGNS_OF_IO.iter().find(|sign| code.contains(*sign));
            assert_eq!(sign, None, "in {}", module.join("::"));
        }
    }
}
