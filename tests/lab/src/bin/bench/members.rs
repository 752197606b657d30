//! Answers for the one-member etcd of any number of Clusters, each with the Cluster's own certificate.

use std::{collections::HashMap, convert::Infallible, sync::Arc};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{
    LazyConfigAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs::default_provider,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::Acceptor,
    },
};
use trefoil_lab::block_on;

pub const ADDRESS: &str = "127.27.0.1";

/// By the name of etcd's Service.
#[derive(Clone, Default)]
pub struct Members(Arc<Mutex<HashMap<String, Arc<ServerConfig>>>>);

impl Members {
    pub fn start() -> Self {
        let (members, listener) = (Self::default(), block_on(TcpListener::bind((ADDRESS, 2379))).unwrap());
        let serving = members.clone();
        let accept = async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(serving.clone().serve(socket));
            }
        };
        block_on(async { drop(tokio::spawn(accept)) });
        members
    }

    pub fn add(&self, service: &str, certificate: &[u8], key: &[u8]) {
        let config = ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions();
        let (certificate, key) =
            (CertificateDer::from_pem_slice(certificate), PrivateKeyDer::from_pem_slice(key));
        let config =
            config.unwrap().with_no_client_auth().with_single_cert(vec![certificate.unwrap()], key.unwrap());
        self.0.lock().insert(service.to_owned(), config.unwrap().into());
    }

    async fn serve(self, socket: TcpStream) -> Option<()> {
        socket.set_nodelay(true).ok()?;
        let handshake = LazyConfigAcceptor::new(Acceptor::default(), socket).await.ok()?;
        let service = handshake.client_hello().server_name()?.to_owned();
        let config = self.0.lock().get(&service)?.clone();
        let stream = handshake.into_stream(config).await.ok()?;
        // It is both the status and the list of members.
        let answer = json!({
            "header": {"cluster_id": "1", "member_id": "1"},
            "leader": "1",
            "dbSize": "4000000",
            "members": [{"ID": "1", "name": format!("{service}-0")}],
        });
        let answer = |_| std::future::ready(Ok::<_, Infallible>(http::Response::new(answer.to_string())));
        http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(answer)).await.ok()
    }
}
