//! Whether a backup fits a Cluster, and what the Cluster takes from it.

use crate::backup::failure::{Failure, INCOMPATIBLE, JOB_FAILED, KEYS_DIFFER};
use crate::backup::handover::{Keys, fingerprint};
use crate::backup::task::{ARCHIVED_PAIRS, Fetched, Manifest};
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::version::{Release, k0s_tag};
use crate::controllers::cluster::observe::Observed;
use crate::controllers::cluster::plan::action::{Action, Cached};
use crate::controllers::cluster::resources::certificates::{SECRET_TYPE, pair_metadata};
use crate::crd::cluster::CertificateType;
use crate::crd::keys::{ANY_VERSION_ANNOTATION, ETCD_IMAGE_ANNOTATION, K0S_VERSION_ANNOTATION};
use crate::k8s::{json, secret};
use crate::runtime::child::write::Write;

/// The backup's versions, for those that a new Cluster's spec leaves open.
pub fn pins(config: &Config, seen: &Observed, manifest: &Manifest) -> Vec<(&'static str, String)> {
    let spec = seen.cluster.field("spec");
    let is_open = |path| json::get(&spec, path).as_str().is_none_or(str::is_empty);
    let is_tag = |tag: &str| {
        Release::parse(tag).is_some()
            && tag.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it))
    };
    let k0s = Some(k0s_tag(&manifest.k0s_version)).filter(|tag| is_open("version") && is_tag(tag));
    // Only the tag is taken, so that an archive cannot choose what runs here.
    let etcd = || {
        let ((repository, _), (_, tag)) =
            (config.etcd()?.image.rsplit_once(':')?, manifest.etcd_image.rsplit_once(':')?);
        (is_open("etcd.image") && is_open("storage.etcd.image") && is_tag(tag))
            .then(|| format!("{repository}:{tag}"))
    };
    [(K0S_VERSION_ANNOTATION, k0s), (ETCD_IMAGE_ANNOTATION, etcd())]
        .into_iter()
        .filter_map(|(key, pin)| Some((key, pin?)))
        .collect()
}

pub fn check(
    config: &Config,
    seen: &Observed,
    fetched: &Fetched,
    is_founding: bool,
    is_clone: bool,
) -> Result<(), Failure> {
    let Fetched { name, manifest, authority } = fetched;
    let own =
        seen.pairs.get(&CertificateType::Ca).filter(|own| !is_clone && (own.is_generated || !is_founding));
    if own.is_some_and(|own| fingerprint(&own.pair) != *authority)
        || !is_founding && manifest.etcd_prefix != config.etcd_prefix
    {
        return Err(Failure::new(
            KEYS_DIFFER,
            format!(
                "backup {name} is of a Cluster with another CA than that in Secret {}. To get that one back, delete this \
                 Cluster with its claims and Secrets, and make it again with spec.restoreFrom",
                config.secret(CertificateType::Ca)
            ),
        ));
    }
    if manifest.service_cidr != config.service_cidr() {
        let message =
            format!("backup {name} needs the serviceCIDR {} in spec.k0sConfig", manifest.service_cidr);
        return Err(Failure::new(INCOMPATIBLE, message));
    }
    if seen.cluster.annotation(ANY_VERSION_ANNOTATION) == Some("true") {
        return Ok(());
    }
    let etcd = config.etcd().map_or("", |etcd| &etcd.image);
    check_version("k0s", &manifest.k0s_version, &config.version).and(check_version(
        "etcd",
        &manifest.etcd_image,
        etcd,
    ))
}

/// Data can move on by one minor version, and never back.
fn check_version(program: &str, written_by: &str, wanted: &str) -> Result<(), Failure> {
    let fits = Release::of_image(written_by)
        .zip(Release::of_image(wanted))
        .map_or(written_by == wanted, |(old, new)| old.series() <= new.series() && !new.skips_from(old));
    let message = format!(
        "the backup was written by {program} {written_by}, and the Cluster runs {wanted}: it needs that minor version or the next"
    );
    fits.then_some(()).ok_or_else(|| Failure::new(INCOMPATIBLE, message))
}

/// The pairs that the Cluster lacks, and that its user has not undertaken to provide.
pub fn missing_pairs(config: &Config, seen: &Observed) -> Vec<CertificateType> {
    ARCHIVED_PAIRS
        .into_iter()
        .filter(|pair| !seen.pairs.contains_key(pair) && !config.is_provided(*pair))
        .collect()
}

pub fn import(config: &Config, seen: &Observed, keys: Option<&Keys>) -> Result<Vec<Action>, Failure> {
    let write = |purpose| {
        let pair = keys.and_then(|keys| keys.pair(purpose));
        let pair =
            pair.ok_or_else(|| Failure::new(JOB_FAILED, "the archive's keys are not in the log of the Job"))?;
        let data = secret::data(&[("tls.crt", &pair.certificate), ("tls.key", &pair.key)]);
        let metadata = pair_metadata(config, purpose, &seen.owner);
        Ok(Action::Write(
            Cached::Secret,
            Write::secret(None, &config.secret(purpose), SECRET_TYPE, &metadata, data),
        ))
    };
    missing_pairs(config, seen).into_iter().map(write).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_moves_on_by_at_most_one_minor_version() {
        for (written_by, wanted, fits) in [
            ("v1.35.7-k0s.0", "v1.35.2-k0s.0", true),
            ("v1.34.1-k0s.0", "v1.35.7-k0s.0", true),
            ("v1.33.1-k0s.0", "v1.35.7-k0s.0", false),
            ("v1.36.0-k0s.0", "v1.35.7-k0s.0", false),
            ("mirror/etcd:v3.6.1", "etcd:v3.7.1", true),
            ("etcd:own", "etcd:own", true),
            ("etcd:own", "etcd:v3.7.1", false),
        ] {
            assert_eq!(check_version("it", written_by, wanted).is_ok(), fits, "{written_by} to {wanted}");
        }
    }
}
