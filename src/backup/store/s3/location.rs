//! Where a store's keys are. These are the rules on its fields, for the operator, the plugin and the Job alike.

use url::{Host, Url};

use crate::crd::cluster::S3Store;

const DEFAULT_REGION: &str = "us-east-1";
const AWS: [&str; 3] = ["amazonaws.com", "amazonaws.com.cn", "amazonaws.eu"];
/// Others whose host names hold the region. A private server's name may only look as if it did.
const REGIONAL: [&str; 5] =
    ["backblazeb2.com", "cloud.ovh.net", "oraclecloud.com", "scw.cloud", "wasabisys.com"];

#[derive(Debug)]
pub struct Location {
    pub endpoint: Url,
    /// With no slash at its end.
    pub bucket_url: String,
    pub region: String,
    /// Empty, or with a slash at its end.
    pub prefix: String,
}

impl Location {
    /// An error begins with the name of the field at fault.
    pub fn of(spec: &S3Store) -> Result<Self, String> {
        check_bucket(&spec.bucket)?;
        let (endpoint, prefix) = (endpoint(&spec.endpoint)?, prefix(spec.prefix.as_deref().unwrap_or(""))?);
        check_credentials(spec, &endpoint)?;
        let bucket_url = if spec.has_virtual_host() {
            virtual_host_url(&endpoint, &spec.bucket)?
        } else {
            path_url(&endpoint, &spec.bucket, &prefix)?
        };
        let region = match spec.region.as_deref().filter(|region| !region.is_empty()) {
            Some(region) if region.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c)) => region,
            Some(_) => return Err("region: must be a name such as eu-west-1".into()),
            None => region_in(&endpoint).unwrap_or(DEFAULT_REGION),
        };
        Ok(Self { region: region.to_owned(), endpoint, bucket_url, prefix })
    }

    /// AWS has a host for its token service. MinIO, Ceph and SeaweedFS serve theirs beside S3.
    pub fn token_service(&self) -> String {
        match domain_among(&self.endpoint, &AWS) {
            Some(domain) => format!("https://sts.{}.{domain}/", self.region),
            None => self.endpoint.to_string(),
        }
    }
}

fn check_bucket(bucket: &str) -> Result<(), String> {
    if bucket.starts_with(|c: char| c.is_ascii_alphanumeric())
        && bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
    {
        return Ok(());
    }
    Err("bucket: must be the bucket's name alone; a folder goes in prefix".into())
}

/// The text is not quoted, since it may hold a password.
fn endpoint(text: &str) -> Result<Url, String> {
    match Url::parse(&format!("{}/", text.trim_end_matches('/'))) {
        Ok(url) if ["http", "https"].contains(&url.scheme()) && !text.contains(['@', '?', '#']) => Ok(url),
        _ => Err("endpoint: must be a URL such as https://s3.example, with no user or query".into()),
    }
}

/// `.` and `..` mean what they do in a URL, which is where a server takes the key from.
fn prefix(text: &str) -> Result<String, String> {
    if text.contains(|c: char| c.is_ascii_control()) {
        return Err("prefix: must not hold a line break, a tab or another control character".into());
    }
    let mut folders = Vec::new();
    for folder in text.split('/') {
        match folder {
            "" | "." => {}
            ".." if folders.is_empty() => {
                return Err(
                    "prefix: leads out of the bucket with \"..\". To use the bucket that follows the \
                            dots, name it in bucket, and keep only the rest as prefix"
                        .into(),
                );
            }
            ".." => drop(folders.pop()),
            _ => folders.push(folder),
        }
    }
    Ok(folders.into_iter().flat_map(|folder| [folder, "/"]).collect())
}

fn check_credentials(spec: &S3Store, endpoint: &Url) -> Result<(), String> {
    let Some(identity) = &spec.web_identity else {
        return match spec.secret_name.as_deref() {
            None | Some("") => Err("secretName: set this or webIdentity".into()),
            Some(_) => Ok(()),
        };
    };
    if identity.role_arn.is_empty() || identity.service_account_name.is_empty() {
        return Err("webIdentity: set both roleARN and serviceAccountName".into());
    }
    let is_loopback = match endpoint.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        _ => endpoint.domain() == Some("localhost"),
    };
    if endpoint.scheme() == "http" && !is_loopback {
        return Err(
            "endpoint: must use https with webIdentity, or anyone on the way could read the token".into()
        );
    }
    Ok(())
}

fn path_url(endpoint: &Url, bucket: &str, prefix: &str) -> Result<String, String> {
    let is_in_path = endpoint.path().ends_with(&format!("/{bucket}/"));
    let is_in_host = domain_among(endpoint, &AWS).is_some()
        && endpoint.domain().is_some_and(|host| host.starts_with(&format!("{bucket}.s3")));
    if is_in_path || is_in_host {
        return Err(format!(
            "endpoint: must not include the bucket {bucket}. Take it out; any backups that were taken with \
             this endpoint are then under the prefix {bucket}/{prefix}"
        ));
    }
    Ok(format!("{endpoint}{bucket}"))
}

fn virtual_host_url(endpoint: &Url, bucket: &str) -> Result<String, String> {
    let Some(host) = endpoint.domain() else {
        return Err("addressing: VirtualHost needs an endpoint with a host name, not an address".into());
    };
    let is_in_host = host.strip_prefix(&format!("{bucket}.")).is_some_and(|rest| rest.contains('.'));
    if is_in_host || endpoint.path().ends_with(&format!("/{bucket}/")) {
        return Err(format!("endpoint: must not include the bucket {bucket}, which VirtualHost adds itself"));
    }
    let (mut url, host) = (endpoint.clone(), format!("{bucket}.{host}"));
    // A host name has no capitals, so it would name another bucket.
    if url.set_host(Some(&host)).is_err() || url.domain() != Some(&host) {
        return Err("addressing: the bucket's name cannot be part of a host name; use Path".into());
    }
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

fn domain_among(endpoint: &Url, domains: &[&'static str]) -> Option<&'static str> {
    let host = endpoint.domain()?.trim_end_matches('.');
    domains.iter().copied().find(|domain| host.ends_with(&format!(".{domain}")))
}

fn region_in(endpoint: &Url) -> Option<&str> {
    let domain = domain_among(endpoint, &AWS).or(domain_among(endpoint, &REGIONAL))?;
    let labels = endpoint.domain()?.trim_end_matches('.').strip_suffix(domain)?.rsplit('.');
    let label = labels.into_iter().find(|label| !["", "vpce", "io", "perf"].contains(label))?;
    let region = label.strip_prefix("s3-").unwrap_or(label);
    let is_global = ["s3", "accelerate", "dualstack", "external-1"].contains(&region);
    (!is_global).then_some(region)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn locate(fields: &Value) -> Result<Location, String> {
        let mut spec = json!({"endpoint": "https://s3.example", "bucket": "vault", "secretName": "s3"});
        json_patch::merge(&mut spec, fields);
        Location::of(&serde_json::from_value(spec).unwrap())
    }

    #[test]
    fn a_prefix_is_a_folder_however_it_is_spelled() {
        for (given, meant) in [
            ("", ""),
            ("/", ""),
            (".", ""),
            ("./prod", "prod/"),
            ("//a//./b/", "a/b/"),
            ("a/../b", "b/"),
            ("/our $(fleet)/", "our $(fleet)/"),
            ("%2e%2e/.../a\\b", "%2e%2e/.../a\\b/"),
        ] {
            assert_eq!(locate(&json!({"prefix": given})).unwrap().prefix, meant);
        }
    }

    #[test]
    fn the_bucket_goes_in_the_path_or_in_the_host() {
        for (endpoint, addressing, url) in [
            ("http://s3.example:9000//", None, "http://s3.example:9000/vault"),
            ("https://gate.example/storage/s3", Some("Path"), "https://gate.example/storage/s3/vault"),
            ("https://vault.corp.example", None, "https://vault.corp.example/vault"),
            ("http://[::1]:9000", None, "http://[::1]:9000/vault"),
            ("http://s3.example:9000/", Some("VirtualHost"), "http://vault.s3.example:9000"),
        ] {
            assert_eq!(
                locate(&json!({"endpoint": endpoint, "addressing": addressing})).unwrap().bucket_url,
                url
            );
        }
    }

    #[test]
    fn the_region_is_read_from_a_providers_host_name() {
        for (host, region) in [
            ("s3.eu-west-1.amazonaws.com", "eu-west-1"),
            ("s3-eu-west-1.amazonaws.com", "eu-west-1"),
            ("s3-fips.dualstack.us-gov-west-1.amazonaws.com", "us-gov-west-1"),
            ("bucket.vpce-1a2b-3c.s3.ap-south-2.vpce.amazonaws.com", "ap-south-2"),
            ("S3.CN-NORTH-1.amazonaws.com.cn.:443", "cn-north-1"),
            ("s3.amazonaws.com", DEFAULT_REGION),
            ("s3-external-1.amazonaws.com", DEFAULT_REGION),
            ("s3.us-west-004.backblazeb2.com", "us-west-004"),
            ("s3.wasabisys.com", DEFAULT_REGION),
            ("s3.fr-par.scw.cloud", "fr-par"),
            ("s3.gra.io.cloud.ovh.net", "gra"),
            ("a.compat.objectstorage.uk-london-1.oraclecloud.com", "uk-london-1"),
            ("s3.eu-west-1.corp.example", DEFAULT_REGION),
        ] {
            assert_eq!(locate(&json!({"endpoint": format!("https://{host}")})).unwrap().region, region);
        }
        let given = json!({"endpoint": "https://s3.eu-west-1.amazonaws.com", "region": "auto"});
        assert_eq!(locate(&given).unwrap().region, "auto");
    }

    #[test]
    fn the_token_service_belongs_to_the_store() {
        for (endpoint, service) in [
            ("https://s3.eu-west-1.amazonaws.com", "https://sts.eu-west-1.amazonaws.com/"),
            ("https://s3.cn-north-1.amazonaws.com.cn", "https://sts.cn-north-1.amazonaws.com.cn/"),
            ("https://minio.example:9000", "https://minio.example:9000/"),
        ] {
            assert_eq!(locate(&json!({"endpoint": endpoint})).unwrap().token_service(), service);
        }
    }

    #[test]
    fn each_fault_names_its_field() {
        let identity = json!({"roleARN": "arn", "serviceAccountName": "backups"});
        for (fields, start) in [
            (json!({"prefix": "../other"}), "prefix:"),
            (json!({"prefix": "a/.././../other"}), "prefix:"),
            (json!({"prefix": "prod\n"}), "prefix:"),
            (json!({"bucket": ".."}), "bucket:"),
            (json!({"bucket": "vault/prod"}), "bucket:"),
            (json!({"endpoint": "s3.example:9000"}), "endpoint:"),
            (json!({"endpoint": "https://me:hunter2@s3.example"}), "endpoint:"),
            (json!({"endpoint": "https://s3.example/vault/"}), "endpoint:"),
            (json!({"endpoint": "https://vault.s3.eu-west-1.amazonaws.com"}), "endpoint:"),
            (json!({"endpoint": "https://vault.s3.example", "addressing": "VirtualHost"}), "endpoint:"),
            (json!({"endpoint": "http://127.0.0.1", "addressing": "VirtualHost"}), "addressing:"),
            (json!({"bucket": "Vault", "addressing": "VirtualHost"}), "addressing:"),
            (json!({"region": "a.example/"}), "region:"),
            (json!({"secretName": null}), "secretName:"),
            (json!({"webIdentity": {"roleARN": "", "serviceAccountName": "a"}}), "webIdentity:"),
            (json!({"webIdentity": identity, "endpoint": "http://s3.example"}), "endpoint:"),
        ] {
            let fault = locate(&fields).unwrap_err();
            assert!(fault.starts_with(start) && !fault.contains("hunter2"), "{fields}: {fault}");
        }
    }
}
