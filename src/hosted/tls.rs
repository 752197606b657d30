//! A client for a server that has a private CA and asks for a client certificate.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::x509::Pair;

/// `server_name` is the name to expect in the server's certificate, if that is not the host in `url`.
pub fn client(
    url: &str,
    server_name: Option<&str>,
    authority: &str,
    pair: &Pair,
) -> Result<kube::Client, Box<dyn std::error::Error>> {
    let mut config = kube::Config::new(url.parse()?);
    config.tls_server_name = server_name.map(str::to_owned);
    config.root_cert = Some(pem::parse_many(authority)?.into_iter().map(pem::Pem::into_contents).collect());
    config.auth_info.client_certificate_data = Some(BASE64_STANDARD.encode(&pair.certificate));
    config.auth_info.client_key_data = Some(BASE64_STANDARD.encode(&pair.key).into());
    config.default_retry = false;
    Ok(config.try_into()?)
}
