//! Stands on loopback in front of a real S3 server, and plays a provider's rule, a fault or a proxy.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Weak},
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use tokio_rustls::rustls::{
    ServerConfig, ServerConnection, StreamOwned, crypto::aws_lc_rs::default_provider,
    pki_types::PrivatePkcs8KeyDer,
};

/// A request or an answer.
#[derive(Clone, Default)]
pub struct Message {
    /// Such as `GET /backups/key HTTP/1.1`.
    pub line: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// It is sent as it is, whatever the headers say.
    pub body: Vec<u8>,
    /// Whether spaces follow the body, one by one and for ever.
    pub trickles: bool,
}

impl Message {
    /// An answer.
    pub fn answer(status: u16, body: &str) -> Self {
        Self { line: format!("HTTP/1.1 {status} Status"), body: body.into(), ..Self::default() }
    }

    /// An answer with an error of S3.
    pub fn error(status: u16, code: &str) -> Self {
        Self::answer(status, &format!("<Error><Code>{code}</Code><Message>so it goes</Message></Error>"))
    }

    /// Empty if it is missing.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    fn read_head(input: &mut impl BufRead) -> io::Result<Self> {
        let mut lines = input.lines();
        let line = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
        let headers = lines.map_while(|line| {
            line.ok()?.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
        });
        Ok(Self { line, headers: headers.collect(), ..Self::default() })
    }

    fn write(&self, output: &mut impl Write) -> io::Result<()> {
        let headers: Vec<_> =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        output.write_all(
            format!("{}\r\n{}connection: close\r\n\r\n", self.line, headers.concat()).as_bytes(),
        )?;
        output.write_all(&self.body)?;
        if self.trickles {
            loop {
                output.write_all(b" ")?;
                thread::sleep(Duration::from_millis(50));
            }
        }
        output.flush()
    }
}

/// Gives the answer to a request. Its second argument asks the real server.
type Rule = dyn Fn(&Message, &dyn Fn() -> Message) -> Message + Send + Sync;

/// It stops when dropped.
pub struct Front {
    /// Its host and port.
    pub address: String,
    shared: Option<Arc<Shared>>,
}

struct Shared {
    server: String,
    rule: Box<Rule>,
    tls: Mutex<Option<Arc<ServerConfig>>>,
    requests: Mutex<Vec<Message>>,
}

impl Front {
    /// As a proxy, too, it leads to `server` alone, whichever host is asked for.
    pub fn start(
        server: &str,
        rule: impl Fn(&Message, &dyn Fn() -> Message) -> Message + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let shared = Arc::new(Shared {
            server: server.into(),
            rule: Box::new(rule),
            tls: Mutex::default(),
            requests: Mutex::default(),
        });
        let weak = Arc::downgrade(&shared);
        thread::spawn(move || accept(&listener, &weak));
        Self { address, shared: Some(shared) }
    }

    /// Speaks TLS from now on, with a certificate like that of `openssl req -x509`, which this returns.
    pub fn self_signed(&self, host: &str, last_year: i32) -> String {
        let (key, mut parameters) =
            (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::new([host.to_owned()]).unwrap());
        parameters.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        parameters.not_after = rcgen::date_time_ymd(last_year, 12, 31);
        let certificate = parameters.self_signed(&key).unwrap();
        let builder = ServerConfig::builder_with_provider(default_provider().into());
        let config = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let config = config.with_single_cert(vec![certificate.der().clone()], key).unwrap();
        *self.shared.as_ref().unwrap().tls.lock() = Some(config.into());
        certificate.pem()
    }

    /// The requests since the last call, without their bodies.
    pub fn take_requests(&self) -> Vec<Message> {
        std::mem::take(&mut self.shared.as_ref().unwrap().requests.lock())
    }
}

impl Drop for Front {
    fn drop(&mut self) {
        self.shared = None;
        let _ = TcpStream::connect(&self.address);
    }
}

fn accept(listener: &TcpListener, shared: &Weak<Shared>) {
    while let Ok((connection, _)) = listener.accept()
        && let Some(shared) = shared.upgrade()
    {
        thread::spawn(move || shared.serve(connection));
    }
}

impl Shared {
    fn serve(&self, mut connection: TcpStream) -> io::Result<()> {
        let mut first = [0];
        connection.peek(&mut first)?;
        if first == *b"C" {
            let tunnel = Message::read_head(&mut BufReader::new(&connection))?;
            self.requests.lock().push(tunnel);
            connection.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        }
        let Some(tls) = self.tls.lock().clone() else { return self.exchange(&mut connection) };
        let mut stream = StreamOwned::new(ServerConnection::new(tls).unwrap(), connection);
        self.exchange(&mut stream)?;
        stream.conn.send_close_notify();
        stream.flush()
    }

    fn exchange(&self, connection: &mut (impl Read + Write)) -> io::Result<()> {
        let mut input = BufReader::new(&mut *connection);
        let mut request = Message::read_head(&mut input)?;
        self.requests.lock().push(request.clone());
        input.take(request.header("content-length").parse().unwrap_or(0)).read_to_end(&mut request.body)?;
        let pass_on = || self.pass_on(request.clone()).unwrap_or_else(|_| Message::answer(502, ""));
        (self.rule)(&request, &pass_on).write(connection)
    }

    fn pass_on(&self, mut request: Message) -> io::Result<Message> {
        // So that the answer does not come in chunks.
        request.line = request.line.replace("HTTP/1.1", "HTTP/1.0");
        let mut connection = TcpStream::connect(&self.server)?;
        request.write(&mut connection)?;
        let mut input = BufReader::new(connection);
        let mut answer = Message::read_head(&mut input)?;
        input.read_to_end(&mut answer.body)?;
        Ok(answer)
    }
}
