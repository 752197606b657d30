//! A connection to a tenant's server, which has a private CA and asks for a client certificate.

use std::error::Error;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::StatusCode;

use super::answer::{Answer, shortened};
use super::x509::{self, Pair};
use crate::k8s::wording::root_cause;
use crate::runtime::Fence;

/// It stops, as requests to the host cluster do, when this replica no longer leads.
pub struct Connection {
    client: kube::Client,
    fence: Fence,
}

impl Connection {
    /// `server_name` is the name to expect in the server's certificate, if that is not the host in `url`.
    pub fn new(
        url: &str,
        server_name: Option<&str>,
        authority: &str,
        pair: &Pair,
        fence: &Fence,
    ) -> Result<Self, Box<dyn Error>> {
        let mut config = kube::Config::new(url.parse()?);
        config.tls_server_name = server_name.map(str::to_owned);
        config.root_cert = Some(x509::certificates(authority).map(pem::Pem::into_contents).collect());
        config.auth_info.client_certificate_data =
            Some(BASE64_STANDARD.encode(x509::only_certificates(&pair.certificate)));
        config.auth_info.client_key_data =
            x509::only_key(&pair.key).map(|key| BASE64_STANDARD.encode(key).into());
        config.default_retry = false;
        Ok(Self { client: config.try_into()?, fence: fence.clone() })
    }

    /// The status and body of the answer, or else why there was none.
    pub async fn exchange(
        &self,
        request: http::Result<http::Request<Vec<u8>>>,
        deadline: Duration,
    ) -> Result<(StatusCode, Answer), String> {
        if self.fence.is_closed() {
            return Err("this replica no longer holds the Lease".into());
        }
        let exchange = async {
            let (head, answer) = self.client.send(request?.map(Into::into)).await?.into_parts();
            Ok((head.status, Answer::receive(answer).await?))
        };
        let answer = tokio::time::timeout(deadline, exchange).await;
        let answer = answer.map_err(|_| format!("no answer within {} s", deadline.as_secs()))?;
        // The text for an expired certificate goes on with the present time, which would keep changing status.
        answer.map_err(|error: Box<dyn Error + Send + Sync>| {
            shortened(root_cause(&*error).split(": verification time").next().unwrap_or_default())
        })
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use k8s_openapi::jiff::Timestamp;

    use super::*;

    #[tokio::test]
    async fn a_deposed_leader_dials_nobody() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        server.set_nonblocking(true).unwrap();
        let (url, fence) = (format!("https://{}", server.local_addr().unwrap()), Fence::default());
        let pair = x509::authority("ca", Timestamp::now()).unwrap();
        let connection = Connection::new(&url, None, &pair.certificate, &pair, &fence).unwrap();
        fence.close_at(tokio::time::Instant::now());
        let answer =
            connection.exchange(http::Request::post("/").body(Vec::new()), Duration::from_secs(1)).await;
        assert_eq!(answer.err(), Some("this replica no longer holds the Lease".into()));
        assert!(server.accept().is_err());
    }
}
