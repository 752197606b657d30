//! Ways to the lab's API server that people have, and that not every client takes.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair, SigningKey};
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
    task::JoinHandle,
};
use tokio_rustls::{
    TlsAcceptor, TlsConnector,
    rustls::{
        ClientConfig, RootCertStore, ServerConfig,
        crypto::aws_lc_rs::default_provider,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

use crate::{Lab, RUNTIME, block_on};

/// A port on loopback whose connections lead to the lab's API server, and nowhere else.
pub struct Relay {
    /// Where it listens.
    pub address: SocketAddr,
    connections: Arc<AtomicUsize>,
    task: JoinHandle<()>,
}

impl Relay {
    /// A SOCKS 5 proxy, as `ssh -D` makes one.
    pub fn socks(lab: &Lab) -> Self {
        Self::start(lab, |mut client, mut server| async move {
            let [_version, count] = client.read_u16().await?.to_be_bytes();
            client.read_exact(&mut vec![0; count.into()]).await?;
            client.write_all(&[5, 0]).await?;
            // A request for an IPv4 address, and its success.
            client.read_exact(&mut [0; 10]).await?;
            client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
            copy_bidirectional(&mut client, &mut server).await
        })
    }

    /// An access proxy that serves its own CA's certificate, as Teleport's does. That certificate comes with it.
    pub fn self_signed(lab: &Lab) -> (Self, String) {
        let (key, mut params) =
            (KeyPair::generate().unwrap(), CertificateParams::new(["127.0.0.1".into()]).unwrap());
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let certificate = params.self_signed(&key).unwrap();
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let front = ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key);
        let mut roots = RootCertStore::empty();
        roots.add(authority(lab)).unwrap();
        let back = ClientConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        let (front, back) = (Arc::new(front.unwrap()), Arc::new(back));
        let relay = Self::start(lab, move |client, server| {
            let client = TlsAcceptor::from(front.clone()).accept(client);
            let server = TlsConnector::from(back.clone()).connect(Ipv4Addr::LOCALHOST.into(), server);
            async move { copy_bidirectional(&mut client.await?, &mut server.await?).await }
        });
        (relay, certificate.pem())
    }

    /// How many connections it has taken.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }

    fn start<F>(lab: &Lab, join: impl Fn(TcpStream, TcpStream) -> F + Send + 'static) -> Self
    where
        F: Future<Output = io::Result<(u64, u64)>> + Send + 'static,
    {
        let server: SocketAddr = lab.server().trim_start_matches("https://").parse().unwrap();
        let listener = block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
        let (address, connections) = (listener.local_addr().unwrap(), Arc::new(AtomicUsize::new(0)));
        let count = connections.clone();
        let task = RUNTIME.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                count.fetch_add(1, Ordering::Relaxed);
                let server = TcpStream::connect(server).await.unwrap();
                tokio::spawn(join(client, server));
            }
        });
        Self { address, connections, task }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// An administrator's certificate in X.509 version 1, as MicroK8s issues it, and its key.
///
/// It is put together here, since neither rcgen nor a recent `openssl x509` writes that version.
pub fn version_1_certificate(lab: &Lab) -> [String; 2] {
    const SEQUENCE: u8 = 0x30;
    let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::default());
    params.distinguished_name.push(DnType::OrganizationName, "system:masters");
    let (model, authority) = (params.self_signed(&key).unwrap(), authority(lab));
    let [model, authority] =
        [model.der(), &authority].map(|it| x509_parser::parse_x509_certificate(it).unwrap().1);

    // The lab's keys are on P-384.
    let ecdsa_with_sha384 = der(SEQUENCE, &[&der(0x06, &[&[0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 3, 3]])]);
    let validity = der(SEQUENCE, &[&der(0x17, &[b"200101000000Z"]), &der(0x18, &[b"29990101000000Z"])]);
    let (serial, issuer, subject) =
        (der(0x02, &[&[1]]), authority.subject().as_raw(), model.subject().as_raw());
    let body =
        der(SEQUENCE, &[&serial, &ecdsa_with_sha384, issuer, &validity, subject, model.public_key().raw]);
    let signer = KeyPair::from_pem(&fs::read_to_string(lab.sandbox().path("ca.key")).unwrap()).unwrap();
    let signature = der(0x03, &[&[0], &signer.sign(&body).unwrap()]);
    let text = BASE64_STANDARD.encode(der(SEQUENCE, &[&body, &ecdsa_with_sha384, &signature]));
    [format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n"), key.serialize_pem()]
}

fn authority(lab: &Lab) -> CertificateDer<'static> {
    CertificateDer::from_pem_slice(&fs::read(lab.sandbox().path("ca.crt")).unwrap()).unwrap()
}

fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let head = match u16::try_from(content.len()).unwrap().to_be_bytes() {
        [0, length @ ..0x80] => vec![tag, length],
        [0, length] => vec![tag, 0x81, length],
        [high, low] => vec![tag, 0x82, high, low],
    };
    [head, content].concat()
}
