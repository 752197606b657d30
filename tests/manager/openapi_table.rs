//! Generates `src/k8s/openapi/fields.txt` from the OpenAPI document of the lab's API server, and checks that it is current.
//!
//! To follow a new Kubernetes release, run this test against it with `TREFOIL_UPDATE=1`.

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
};

use serde_json::Value;
use trefoil::VALIDATED_KINDS;
use trefoil_lab::{Depth, Lab, Options, project_path};

/// Rows for fields that older supported releases still have, but only behind an alpha feature gate.
const RETIRED: [&str; 2] = ["ClaimSource ", "PodResourceClaim source "];

#[test]
fn the_table_matches_the_api_servers_document() {
    let lab =
        Lab::start(&Options { depth: Depth::ApiServer, install: false, audit: false, ..Options::default() });
    let document = lab.read("/openapi/v2").unwrap();
    let release = document["info"]["version"].as_str().unwrap().trim_start_matches('v');
    let release = release.split('.').take(2).collect::<Vec<_>>().join(".");
    let generated = Generator::table(&release, &document["definitions"]);
    let path = project_path("src/k8s/openapi/fields.txt");
    if env::var_os("TREFOIL_UPDATE").is_some() {
        return fs::write(path, generated).unwrap();
    }

    let stored = fs::read_to_string(path).unwrap();
    let rows = |table: &str| table.lines().skip(1).map(str::to_owned).collect::<BTreeSet<_>>();
    let (served, ours) = (rows(&generated), rows(&stored));
    let missing: Vec<_> = served
        .difference(&ours)
        .filter(|row| !RETIRED.iter().any(|retired| row.starts_with(retired)))
        .collect();
    assert!(missing.is_empty(), "Kubernetes {release} has rows that the table lacks: {missing:#?}");
    // An older release has fewer fields.
    if generated.lines().next() == stored.lines().next() {
        assert_eq!(ours.difference(&served).collect::<Vec<_>>(), Vec::<&String>::new());
    }
}

struct Generator<'d> {
    definitions: &'d Value,
    /// Each struct's name in the table, and the definition that it stands for.
    named: BTreeMap<String, String>,
    rows: BTreeSet<String>,
}

impl<'d> Generator<'d> {
    fn table(release: &str, definitions: &'d Value) -> String {
        let mut generator = Self { definitions, named: BTreeMap::new(), rows: BTreeSet::new() };
        for (_, kind, package) in VALIDATED_KINDS {
            generator.definition(&format!("io.k8s.api.{package}.{kind}"));
        }
        let header = format!(
            "# Generated from the OpenAPI document of Kubernetes {release} by a test. Do not edit.\n"
        );
        generator.rows.iter().fold(header, |table, row| table + row + "\n")
    }

    /// Adds the rows of a definition and of all that it refers to, and returns its type.
    fn definition(&mut self, full_name: &str) -> String {
        let (schema, name) = (&self.definitions[full_name], full_name.rsplit('.').next().unwrap());
        let Some(properties) = schema["properties"].as_object() else {
            // The document calls a quantity a string, though a number is accepted too.
            return if name == "Quantity" { "quantity".to_owned() } else { self.type_of(schema) };
        };
        if let Some(earlier) = self.named.insert(name.to_owned(), full_name.to_owned()) {
            assert_eq!(earlier, full_name, "two types share a name");
            return name.to_owned();
        }
        for (field, property) in properties {
            // Nothing that Trefoil checks may set a status.
            let is_status = field == "status" && schema.get("x-kubernetes-group-version-kind").is_some();
            let of_field = if is_status { "any".to_owned() } else { self.type_of(property) };
            self.rows.insert(format!("{name} {field} {of_field}{}", strategy(property)));
        }
        name.to_owned()
    }

    fn type_of(&mut self, schema: &Value) -> String {
        if let Some(reference) = schema["$ref"].as_str() {
            return self.definition(reference.trim_start_matches("#/definitions/"));
        }
        match (
            schema["type"].as_str().unwrap(),
            schema["format"].as_str(),
            schema.get("additionalProperties"),
        ) {
            ("array", ..) => format!("[]{}", self.type_of(&schema["items"])),
            ("object", _, Some(values)) => format!("{{}}{}", self.type_of(values)),
            ("object", _, None) => "any".to_owned(),
            (_, Some(name @ ("int32" | "int64" | "int-or-string")), _)
            | (name @ ("boolean" | "string"), ..) => name.to_owned(),
            _ => panic!("the table has no type for {schema}"),
        }
    }
}

fn strategy(property: &Value) -> String {
    let strategies = property["x-kubernetes-patch-strategy"].as_str().unwrap_or_default();
    let has = |wanted| strategies.split(',').any(|strategy| strategy == wanted);
    match property["x-kubernetes-patch-merge-key"].as_str() {
        Some(key) if has("merge") => format!(" merge={key}"),
        None if has("merge") => " merge".to_owned(),
        _ if has("replace") => " replace".to_owned(),
        _ => String::new(),
    }
}
