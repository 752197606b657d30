//! A connection to a tenant's server, which has a private CA and asks for a client certificate.

use std::error::Error;
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use http::header::HOST;
use http::{HeaderValue, Request, StatusCode, Uri};
use http_body_util::Full;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::client::Resumption;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, RootCertStore};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tower::ServiceExt;

use super::answer::{Answer, shortened};
use super::x509::{self, Pair};
use crate::k8s::wording::root_cause;
use crate::runtime::{Fence, SocketPermit};

static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| Arc::new(aws_lc_rs::default_provider()));

type Failure = Box<dyn Error + Send + Sync>;
type Stream = Box<TlsStream<TcpStream>>;

/// It stops, as requests to the host cluster do, when this replica no longer leads.
///
/// Thousands are idle at once. So between requests it keeps only the TLS session, and no task or buffer of HTTP's.
pub struct Connection {
    url: Uri,
    server_name: ServerName<'static>,
    tls: TlsConnector,
    idle: Mutex<Vec<(Stream, SocketPermit)>>,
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
        let (url, mut roots): (Uri, _) = (url.parse()?, RootCertStore::empty());
        x509::certificates_for_tls(authority)
            .into_iter()
            .try_for_each(|certificate| roots.add(certificate))?;
        let mut config = ClientConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_client_auth_cert(
                x509::certificates_for_tls(&pair.certificate),
                x509::key_for_tls(&pair.key)?,
            )?;
        config.resumption = Resumption::disabled();
        let name = server_name.or(url.host()).unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let (tls, idle) = (Arc::new(config).into(), Mutex::default());
        Ok(Self { server_name: name.try_into()?, url, tls, idle, fence: fence.clone() })
    }

    /// The status and body of the answer, or else why there was none.
    pub async fn exchange(
        &self,
        request: http::Result<Request<Vec<u8>>>,
        deadline: Duration,
    ) -> Result<(StatusCode, Answer), String> {
        let (kept, permit) = match self.take_idle() {
            Some((stream, permit)) => (Some(stream), permit),
            None => (None, SocketPermit::acquire().await),
        };
        if self.fence.is_closed() {
            return Err("this replica no longer holds the Lease".into());
        }
        let exchange = async {
            let stream = if let Some(stream) = kept { stream } else { self.dial().await? };
            let (answer, reusable) = self.send(stream, request?).await?;
            self.idle
                .lock()
                .extend(reusable.filter(|_| SocketPermit::may_idle()).map(|stream| (stream, permit)));
            Ok(answer)
        };
        // Boxed, so that the tasks which wait between requests stay small.
        let answer = timeout(deadline, Box::pin(exchange)).await;
        let answer = answer.map_err(|_| format!("no answer within {} s", deadline.as_secs()))?;
        // The text for an expired certificate goes on with the present time, which would keep changing status.
        answer.map_err(|error: Failure| {
            shortened(root_cause(&*error).split(": verification time").next().unwrap_or_default())
        })
    }

    /// One that has anything to read has been closed by the server.
    fn take_idle(&self) -> Option<(Stream, SocketPermit)> {
        let mut idle = self.idle.lock();
        idle.retain_mut(|(stream, _)| stream.read_u8().now_or_never().is_none());
        idle.pop()
    }

    async fn dial(&self) -> Result<Stream, Failure> {
        let mut connector = HttpConnector::new();
        connector.enforce_http(false);
        connector.set_nodelay(true);
        let socket = connector.oneshot(self.url.clone()).await?.into_inner();
        Ok(Box::new(self.tls.connect(self.server_name.clone(), socket).await?))
    }

    /// Gives the stream back if it is fit for another request.
    async fn send(
        &self,
        stream: Stream,
        request: Request<Vec<u8>>,
    ) -> Result<((StatusCode, Answer), Option<Stream>), Failure> {
        let mut request = request.map(|body| Full::new(Bytes::from(body)));
        request
            .headers_mut()
            .insert(HOST, HeaderValue::from_str(self.url.authority().map_or("", |host| host.as_str()))?);
        let (mut sender, mut driver) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        let (answer, is_open) = {
            let mut answer = pin!(async {
                let (head, body) = sender.send_request(request).await?.into_parts();
                Ok::<_, Failure>((head.status, Answer::receive(body).await?))
            });
            tokio::select! {
                biased;
                answer = &mut answer => (answer?, true),
                _ = &mut driver => (answer.await?, false),
            }
        };
        let is_reusable = is_open && (&mut driver).now_or_never().is_none() && sender.is_ready();
        Ok((answer, is_reusable.then(|| driver.into_parts().io.into_inner())))
    }
}

#[cfg(test)]
pub mod tests {
    use std::net::TcpListener;

    use std::sync::atomic::{AtomicUsize, Ordering};

    use k8s_openapi::jiff::Timestamp;
    use rustls::ServerConfig;
    use tokio::io::AsyncWriteExt;
    use tokio_rustls::TlsAcceptor;

    use super::*;
    use crate::hosted::x509::{Subject, Usage};

    /// Answers each request with `head` and `body`, and hangs up after `per_stream` of them. Counts its connections.
    pub async fn serving(head: &str, body: &str, per_stream: usize) -> (Connection, Arc<AtomicUsize>) {
        let authority = x509::authority("ca", Timestamp::now()).unwrap();
        let subject = Subject {
            common_name: "s",
            organization: "s",
            hosts: vec!["127.0.0.1".into()],
            usage: Usage::Both,
        };
        let pair = x509::leaf(subject, &authority, Timestamp::now()).unwrap();
        let (chain, key) =
            (x509::certificates_for_tls(&pair.certificate), x509::key_for_tls(&pair.key).unwrap());
        let config =
            ServerConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions();
        let config = config.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap();
        let (acceptor, accepted) = (TlsAcceptor::from(Arc::new(config)), Arc::new(AtomicUsize::new(0)));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, count) = (format!("https://{}", listener.local_addr().unwrap()), accepted.clone());
        let answer = format!("HTTP/1.1 {head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                count.fetch_add(1, Ordering::Relaxed);
                let mut stream = acceptor.accept(socket).await.unwrap();
                for _ in 0..per_stream {
                    if stream.read(&mut [0; 4096]).await.is_ok_and(|length| length > 0) {
                        stream.write_all(answer.as_bytes()).await.unwrap();
                        stream.flush().await.unwrap();
                    }
                }
            }
        });
        (Connection::new(&url, None, &authority.certificate, &pair, &Fence::default()).unwrap(), accepted)
    }

    #[tokio::test]
    async fn a_stream_serves_the_next_request_unless_the_server_has_ended_it() {
        for (head, per_stream, streams) in
            [("200 OK", 9, 1), ("200 OK", 2, 2), ("200 OK\r\nconnection: close", 1, 4)]
        {
            let (connection, accepted) = serving(head, "1", per_stream).await;
            for _ in 0..4 {
                let answer =
                    connection.exchange(Request::get("/").body(Vec::new()), Duration::from_mins(1)).await;
                assert_eq!(answer.unwrap().1.keep(), Ok(1.into()));
                tokio::task::yield_now().await;
            }
            assert_eq!(accepted.load(Ordering::Relaxed), streams, "{head}");
        }
    }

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
