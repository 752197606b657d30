//! A Job's HTTP client, and its text files.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

use ureq::Agent;
use ureq::tls::{Certificate, ClientCert, RootCerts, TlsConfig};

use crate::hosted::x509;

/// With no `authority`, it trusts the public ones.
pub fn agent(authority: Option<&str>, client: Option<ClientCert>) -> Agent {
    let roots = authority.map_or(RootCerts::WebPki, |text| RootCerts::new_with_certs(&certificates(text)));
    let config = Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(roots).client_cert(client).build())
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_connect(Some(Duration::from_secs(10)))
        .timeout_send_body(Some(Duration::from_mins(5)))
        .timeout_recv_response(Some(Duration::from_mins(1)));
    config.build().into()
}

pub fn certificates(text: &str) -> Vec<Certificate<'static>> {
    x509::certificates(text).map(|block| Certificate::from_der(block.contents()).to_owned()).collect()
}

pub fn read_text(path: &Path) -> io::Result<String> {
    io::read_to_string(
        encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(File::open(path)?),
    )
}
