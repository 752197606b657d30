//! Whether a backup fits a Cluster, and what the Cluster takes from it.

use crate::backup::failure::{Failure, Reason};
use crate::backup::records::Order;
use crate::backup::task::{ARCHIVED_PAIRS, Fetched, Manifest};
use crate::controllers::cluster::backup::endpoint;
use crate::controllers::cluster::config::Config;
use crate::controllers::cluster::config::images::published_etcd;
use crate::controllers::cluster::config::version::Release;
use crate::controllers::cluster::host::Observed;
use crate::controllers::cluster::pki::{Pki, Trust};
use crate::crd::cluster::CertificateType;
use crate::crd::cluster::k0s_tag;
use crate::crd::keys::{ANY_VERSION_ANNOTATION, ETCD_IMAGE_ANNOTATION, K0S_VERSION_ANNOTATION};
use crate::k8s::json;

/// The backup's versions, for those that a new Cluster's spec leaves open.
pub fn pins(config: &Config, seen: &Observed, manifest: &Manifest) -> Vec<(&'static str, String)> {
    let spec = seen.cluster.field("spec");
    let is_open = |path| json::get(&spec, path).as_str().is_none_or(str::is_empty);
    let is_tag = |tag: &str| {
        Release::parse(tag).is_some()
            && tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    };
    let k0s = Some(k0s_tag(&manifest.k0s_version)).filter(|tag| is_open("version") && is_tag(tag));
    // Only the tag is taken, so that an archive cannot choose what runs here.
    let etcd = || {
        let ((repository, _), (_, tag)) =
            (config.etcd()?.image.rsplit_once(':')?, manifest.etcd_image.rsplit_once(':')?);
        (is_open("etcd.image") && is_open("storage.etcd.image") && is_tag(tag))
            .then(|| published_etcd(repository, tag))
    };
    [(K0S_VERSION_ANNOTATION, k0s), (ETCD_IMAGE_ANNOTATION, etcd())]
        .into_iter()
        .filter_map(|(key, pin)| Some((key, pin?)))
        .collect()
}

/// Says whether the Cluster's keys have to give way to the backup's. `order` is `None` for a new Cluster.
pub fn check_keys(
    config: &Config,
    seen: &Observed,
    pki: &Pki,
    fetched: &Fetched,
    order: Option<&Order>,
    is_clone: bool,
) -> Result<bool, Failure> {
    let Some(own) = pki.authority(CertificateType::Ca) else {
        return Ok(order.is_some_and(|order| order.may_replace_keys));
    };
    let (name, secret) = (&fetched.name, config.secret(CertificateType::Ca));
    let is_same = own.has_fingerprint(&fetched.authority)
        || Trust::read(seen).is_some_and(|trust| trust.knows_ca(&fetched.authority_id));
    let is_generated = pki.is_generated(CertificateType::Ca);
    if is_clone && is_same {
        let message = format!(
            "Secret {secret} has the CA of Cluster {}, so this clone's credentials would open its source: \
             give the clone another CA, or set spec.restoreFrom.keys: Keep to move that Cluster",
            fetched.manifest.source()
        );
        return Err(Failure::in_full(Reason::IncompatibleBackup, message));
    }
    let keys = ARCHIVED_PAIRS.into_iter().chain(config.has_admin_signer.then_some(CertificateType::Admin));
    let advice = match order {
        _ if is_clone || is_same => return Ok(false),
        // A new Cluster's user has chosen the CA in `certificateRefs`.
        None if !is_generated => return Ok(false),
        None => format!(
            "This Cluster has no data, so delete the Secrets that an earlier \
             Cluster of this name left: kubectl delete -n {} secret {}",
            config.names.namespace,
            keys.map(|pair| config.names.generated_secret(pair)).collect::<Vec<_>>().join(" ")
        ),
        Some(_) if !is_generated => "That Secret is yours: put the backup's CA in it".to_owned(),
        Some(order) if order.may_replace_keys => return Ok(true),
        Some(_) => "To take the backup's keys too, set spec.replaceKeys (--replace-keys). \
            Workers and kubeconfigs from the time of the backup then work again, \
            and those that use the present CA stop working"
            .to_owned(),
    };
    let message =
        format!("backup {name} is of a Cluster with another CA than that in Secret {secret}. {advice}");
    Err(Failure::in_full(Reason::KeysDiffer, message))
}

/// A remark, if the workers of the backup's Cluster dial an address that this one does not have.
pub fn moved_endpoint(seen: &Observed, fetched: &Fetched) -> Option<String> {
    let (former, present) = (fetched.manifest.endpoint.as_ref()?, endpoint(seen)?);
    (*former != present).then(|| {
        format!(
            "the backup's workers dial {former}, and the Cluster is at {present}: set \
             spec.externalAddress and spec.service to the former address and port"
        )
    })
}

pub fn check_settings(config: &Config, seen: &Observed, fetched: &Fetched) -> Result<(), Failure> {
    let Fetched { name, manifest, .. } = fetched;
    if manifest.service_cidr != config.service_cidr() {
        let message =
            format!("backup {name} needs the serviceCIDR {} in spec.k0sConfig", manifest.service_cidr);
        return Err(Failure::new(Reason::IncompatibleBackup, message));
    }
    if seen.cluster.annotation(ANY_VERSION_ANNOTATION) == Some("true") {
        return Ok(());
    }
    let etcd = config.etcd().map_or("", |etcd| &etcd.image);
    check_version("k0s", &manifest.k0s_version, &config.version)?;
    check_version("etcd", &manifest.etcd_image, etcd)
}

/// Data can move on by one minor version, and never back.
fn check_version(program: &str, written_by: &str, wanted: &str) -> Result<(), Failure> {
    let fits = Release::of_image(written_by)
        .zip(Release::of_image(wanted))
        .map_or(written_by == wanted, |(old, new)| old.series() <= new.series() && !new.skips_from(old));
    let message = format!(
        "the backup was written by {program} {written_by}, and the Cluster runs \
         {wanted}: the Cluster must run the backup's minor version or the next"
    );
    fits.then_some(()).ok_or_else(|| Failure::new(Reason::IncompatibleBackup, message))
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
