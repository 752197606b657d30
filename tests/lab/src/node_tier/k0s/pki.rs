//! What k0s does to its certificate folder at start.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair,
};
use serde_json::json;
use time::{Duration, OffsetDateTime};

use super::{Context, Result, Version};

/// A leaf from an issuer with another name is taken for the user's own, and is never replaced.
const OWN_ISSUERS: [&str; 3] = ["kubernetes-ca", "kubernetes-front-proxy-ca", "etcd-ca"];

/// File name, common name and organization of the cluster CA's leaves.
const LEAVES: [(&str, &str, &str); 7] = [
    ("server", "kubernetes", "kubernetes"),
    ("admin", "admin", "system:masters"),
    ("ccm", "system:kube-controller-manager", "system:kube-controller-manager"),
    ("scheduler", "system:kube-scheduler", "system:kube-scheduler"),
    ("konnectivity", "kubernetes-konnectivity", "system:masters"),
    ("k0s-api", "k0s-api", "kubernetes"),
    ("apiserver-kubelet-client", "apiserver-kubelet-client", "system:masters"),
];

/// Completes `folder`: missing authorities and keys, leaves that are valid for `names`, and `admin.conf`.
pub fn prepare(folder: &Path, names: &[String], port: u16, lifetime: Duration, version: Version) -> Result {
    fs::create_dir_all(folder)?;
    fs::set_permissions(folder, fs::Permissions::from_mode(0o751))?;
    let cluster = authority(folder, "ca", "kubernetes-ca")?;
    let proxy = authority(folder, "front-proxy-ca", "kubernetes-front-proxy-ca")?;
    if !has_both(folder, "sa.pub", "sa.key") {
        let key = KeyPair::generate()?;
        fs::write(folder.join("sa.pub"), key.public_key_pem())?;
        fs::write(folder.join("sa.key"), key.serialize_pem())?;
    }

    let mut replaceable = OWN_ISSUERS.map(String::from).to_vec();
    if version >= Version(1, 35, 1) {
        replaceable.push(common_names(&folder.join("ca.crt"))?.subject);
    }
    let proxy_client = ("front-proxy-client", "front-proxy-client", "front-proxy-client");
    for ((file, name, organization), issuer) in
        LEAVES.map(|leaf| (leaf, &cluster)).into_iter().chain([(proxy_client, &proxy)])
    {
        let (certificate, key) = (format!("{file}.crt"), format!("{file}.key"));
        if has_both(folder, &certificate, &key)
            && !replaceable.contains(&common_names(&folder.join(&certificate))?.issuer)
        {
            continue;
        }
        let mut leaf = valid_for(name, lifetime, if file == "server" { names } else { &[] })?;
        leaf.distinguished_name.push(DnType::OrganizationName, organization);
        leaf.extended_key_usages =
            vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        let pair = KeyPair::generate()?;
        fs::write(folder.join(certificate), leaf.signed_by(&pair, issuer)?.pem())?;
        fs::write(folder.join(key), pair.serialize_pem())?;
    }
    write_admin_kubeconfig(folder, port)
}

/// Loads an authority. With either half missing it makes a new one and, like k0s, says nothing.
fn authority(folder: &Path, file: &str, name: &str) -> Result<Issuer<'static, KeyPair>> {
    let (certificate, key) = (format!("{file}.crt"), format!("{file}.key"));
    if !has_both(folder, &certificate, &key) {
        let (mut authority, pair) = (valid_for(name, Duration::days(3650), &[])?, KeyPair::generate()?);
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        fs::write(folder.join(&certificate), authority.self_signed(&pair)?.pem())?;
        fs::write(folder.join(&key), pair.serialize_pem())?;
    }
    let pair = KeyPair::from_pem(&fs::read_to_string(folder.join(&key))?).context(&key)?;
    let pem = fs::read_to_string(folder.join(&certificate))?;
    if pem.matches("-----BEGIN").count() > 1 {
        return Err(format!("{certificate}: the PEM file should contain only one object").into());
    }
    Issuer::from_ca_cert_pem(&pem, pair).context(&certificate)
}

fn has_both(folder: &Path, public: &str, private: &str) -> bool {
    folder.join(public).exists() && folder.join(private).exists()
}

fn valid_for(name: &str, lifetime: Duration, hosts: &[String]) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = OffsetDateTime::now_utc() - Duration::minutes(5);
    params.not_after = params.not_before + lifetime;
    Ok(params)
}

struct CommonNames {
    subject: String,
    issuer: String,
}

fn common_names(file: &Path) -> Result<CommonNames> {
    let (_, pem) = x509_parser::pem::parse_x509_pem(&fs::read(file)?).context(&file.to_string_lossy())?;
    let certificate = pem.parse_x509()?;
    let [subject, issuer] = [certificate.subject(), certificate.issuer()].map(|name| {
        name.iter_common_name().find_map(|part| part.as_str().ok()).unwrap_or_default().to_owned()
    });
    Ok(CommonNames { subject, issuer })
}

fn write_admin_kubeconfig(folder: &Path, port: u16) -> Result {
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "local",
        "contexts": [{"name": "local", "context": {"cluster": "local", "user": "admin"}}],
        "clusters": [{"name": "local", "cluster": {
            "server": format!("https://localhost:{port}"),
            "certificate-authority": "ca.crt",
        }}],
        "users": [{"name": "admin", "user": {"client-certificate": "admin.crt", "client-key": "admin.key"}}],
    });
    Ok(fs::write(folder.join("admin.conf"), kubeconfig.to_string())?)
}
