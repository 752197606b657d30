//! Has a hosted API server store every object of some resources with the key that writes now.
//!
//! Only metadata reaches Trefoil, a page at a time. Any answer that is not as expected fails the pass.

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use kube::api::ListParams;
use kube::core::ApiResource;
use serde_json::Value;
use url::form_urlencoded::byte_serialize;

use crate::hosted::client::{ApiServer, Hosted, Picked};
use crate::k8s::{builtin, json};
use crate::runtime::{Fence, discovery_path};

const API_GROUPS: &str = "/apis";
const PAGE: u32 = 100;
/// Before each request, so that one tenant takes little of the thread, and of its own API server.
const PAUSE: Duration = Duration::from_millis(10);
/// About 2 MiB. Objects beyond these are written again after a failure.
const MOST_REMEMBERED: usize = 200_000;

pub struct Pass {
    /// As an EncryptionConfiguration names them.
    resources: BTreeSet<String>,
    /// Hashes of the UIDs that have been written, so that the next try gets further.
    done: HashSet<u64>,
    hasher: RandomState,
}

/// An object's namespace, name and UID.
type Item = [String; 3];

impl Pass {
    pub fn new(resources: BTreeSet<String>) -> Self {
        Self { resources, done: HashSet::new(), hasher: RandomState::new() }
    }

    pub async fn run(&mut self, server: &ApiServer, fence: &Fence) -> Result<(), String> {
        let hosted = &server.connect(fence).map_err(|error| error.to_string())?;
        let mut versions = vec![(String::new(), "v1".to_owned())];
        versions
            .extend(expect(API_GROUPS, hosted.pick_path(API_GROUPS, |list| group_versions(&list)).await)?);
        versions.retain(|(group, _)| self.resources.iter().any(|resource| is_in(resource, group)));
        let api_services = builtin::resource("apiregistration.k8s.io", "v1", "APIService", "apiservices");
        for (group, version) in versions {
            tokio::time::sleep(PAUSE).await;
            // An aggregated API keeps its objects elsewhere, and may well be down.
            let is_aggregated = |api: Value| api["spec"]["service"].is_object();
            let name = format!("{version}.{group}");
            if hosted.objects(&api_services, "").pick(&name, is_aggregated).await == Ok(Some(true)) {
                continue;
            }
            let mut resource = builtin::resource(&escaped(&group), &escaped(&version), "", "");
            let path = discovery_path(&resource.api_version);
            for plural in expect(&path, hosted.pick_path(&path, |list| stored_plurals(&list)).await)? {
                if self.resources.iter().any(|encrypted| covers(encrypted, &group, &plural)) {
                    resource.plural = escaped(&plural);
                    self.rewrite(hosted, &resource).await?;
                }
            }
        }
        Ok(())
    }

    async fn rewrite(&mut self, hosted: &Hosted, resource: &ApiResource) -> Result<(), String> {
        let (all, mut params) = (hosted.objects(resource, ""), ListParams::default());
        loop {
            let list = async |limit| {
                tokio::time::sleep(PAUSE).await;
                expect(&all.path, all.pick_list(&params.clone().limit(limit), |list| page(&list)).await)
            };
            // Annotations can make a page larger than Trefoil reads.
            let (items, next) = match list(PAGE).await {
                Ok(page) => page,
                Err(_) => list(1).await?,
            };
            for [namespace, name, uid] in items {
                let hash = self.hasher.hash_one(uid);
                if self.done.contains(&hash) {
                    continue;
                }
                tokio::time::sleep(PAUSE).await;
                let objects = hosted.objects(resource, &namespace);
                let path = format!("{}/{}", objects.path, escaped(&name));
                objects.rewrite(&name).await.map_err(|error| format!("{path:.200}: {error}"))?;
                if self.done.len() < MOST_REMEMBERED {
                    self.done.insert(hash);
                }
            }
            if next.is_empty() {
                return Ok(());
            }
            params.continue_token = Some(next);
        }
    }
}

fn expect<T>(path: &str, answer: Picked<Option<T>>) -> Result<T, String> {
    let answer = answer.map_err(|error| format!("{path:.200}: {error}"))?;
    answer.flatten().ok_or_else(|| format!("{path:.200}: the answer is not that of an API server"))
}

fn group_versions(list: &Value) -> Option<Vec<(String, String)>> {
    let versions = list["groups"].as_array()?.iter().flat_map(|group| json::items(group, "versions"));
    let split = |version: &Value| {
        let (group, version) = version["groupVersion"].as_str()?.split_once('/')?;
        Some((group.to_owned(), version.to_owned()))
    };
    versions.map(split).collect()
}

/// Leaves out subresources, and those that are only questions, such as a `TokenReview`.
fn stored_plurals(list: &Value) -> Option<Vec<String>> {
    let is_stored = |resource: &&Value| {
        ["list", "patch"].iter().all(|verb| json::items(resource, "verbs").contains(&(*verb).into()))
    };
    list["resources"]
        .as_array()?
        .iter()
        .filter(is_stored)
        .map(|resource| resource["name"].as_str().map(str::to_owned))
        .collect()
}

/// The items of a page, and the token for the next page.
fn page(list: &Value) -> Option<(Vec<Item>, String)> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let item = |item: &Value| ["namespace", "name", "uid"].map(|field| text(&item["metadata"][field]));
    (list["kind"] == "PartialObjectMetadataList")
        .then(|| (json::items(list, "items").iter().map(item).collect(), text(&list["metadata"]["continue"])))
}

/// `resource` is as an EncryptionConfiguration names it.
fn is_in(resource: &str, group: &str) -> bool {
    resource == "*.*" || resource.split_once('.').map_or("", |(_, own)| own) == group
}

fn covers(resource: &str, group: &str, plural: &str) -> bool {
    is_in(resource, group) && resource.split('.').next().is_some_and(|own| own == "*" || own == plural)
}

/// The tenant's server names the groups, versions and plurals, and kube puts those into a URL as they are.
fn escaped(segment: &str) -> String {
    byte_serialize(segment.as_bytes()).collect::<String>().replace('+', "%20")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_resource_is_covered_as_the_api_server_reads_its_name() {
        for (resource, group, plural, expected) in [
            ("secrets", "", "secrets", true),
            ("secrets", "", "configmaps", false),
            ("secrets", "zoo.example", "secrets", false),
            ("pandas.zoo.example", "zoo.example", "pandas", true),
            ("*.", "", "pods", true),
            ("*.", "apps", "deployments", false),
            ("*.apps", "apps", "deployments", true),
            ("*.*", "zoo.example", "pandas", true),
        ] {
            assert_eq!(covers(resource, group, plural), expected, "{resource}, {plural}.{group}");
        }
    }

    #[test]
    fn an_answer_of_another_kind_does_not_pass_for_an_empty_one() {
        for answer in [Value::Null, json!({"kind": "Status"})] {
            assert!(
                page(&answer).is_none()
                    && stored_plurals(&answer).is_none()
                    && group_versions(&answer).is_none()
            );
        }
    }
}
