//! A store in an S3 bucket, with path-style URLs and none of the optional checksum headers.

use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use http::{Method, Request, Response, StatusCode};
use rusty_s3::actions::ListObjectsV2;
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use ureq::{Agent, Body};
use url::Url;

use super::{Blamed, Store, Writing};
use crate::backup::failure::{
    ACCESS_DENIED, BUCKET_NOT_FOUND, CREDENTIALS_MISSING, Failure, STORE_FAILED, STORE_FULL,
    STORE_UNREACHABLE,
};
use crate::backup::task::paths;
use crate::backup::transport::{agent, read_text};
use crate::crd::cluster::S3Store;

/// S3 takes 10,000 parts, so this is enough for 78 GiB.
const PART_BYTES: usize = 8 << 20;
const SIGNATURE_LIFE: Duration = Duration::from_mins(15);
const RETRY_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];
const DEFAULT_REGION: &str = "us-east-1";

pub struct S3 {
    agent: Agent,
    bucket: Bucket,
    credentials: Credentials,
    /// Empty, or with a slash at its end.
    prefix: String,
}

impl S3 {
    pub fn open(spec: &S3Store) -> Result<Self, Failure> {
        let optional = |key: &str| {
            let text = read_text(&Path::new(paths::CREDENTIALS).join(key)).ok()?;
            Some(text.trim().to_owned()).filter(|text| !text.is_empty())
        };
        let required = |key| {
            let message = format!("there is no Secret {} with the key {key}", spec.secret_name);
            optional(key).ok_or_else(|| Failure::new(CREDENTIALS_MISSING, message))
        };
        let region = spec.region.clone().filter(|it| !it.is_empty()).unwrap_or(DEFAULT_REGION.into());
        let endpoint = Url::parse(&format!("{}/", spec.endpoint.trim_end_matches('/'))).ok();
        let bucket =
            endpoint.and_then(|url| Bucket::new(url, UrlStyle::Path, spec.bucket.clone(), region).ok());
        let folders = spec.prefix.iter().flat_map(|prefix| prefix.split('/')).filter(|it| !it.is_empty());
        Ok(Self {
            agent: agent(optional("ca.crt").as_deref(), None),
            bucket: bucket.ok_or_else(|| {
                Failure::new(STORE_FAILED, "the endpoint must be a URL such as https://s3.example")
            })?,
            credentials: Credentials::new(required("AWS_ACCESS_KEY_ID")?, required("AWS_SECRET_ACCESS_KEY")?),
            prefix: folders.flat_map(|folder| [folder, "/"]).collect(),
        })
    }

    /// Tries again after a fault that may pass, so that one lost part does not cost the whole upload.
    fn send(&self, method: &Method, url: &Url, body: &[u8]) -> io::Result<Response<Body>> {
        let attempt = || {
            let request = Request::builder().method(method).uri(url.as_str());
            if [Method::GET, Method::DELETE].contains(method) {
                self.agent.run(request.body(())?)
            } else {
                self.agent.run(request.body(body)?)
            }
        };
        let mut answer = attempt();
        for pause in RETRY_PAUSES {
            if answer.as_ref().is_ok_and(|it| !it.status().is_server_error()) {
                break;
            }
            std::thread::sleep(pause);
            answer = attempt();
        }
        let host = url.authority();
        let answer = answer
            .map_err(|error| Failure::new(STORE_UNREACHABLE, format!("cannot reach {host}: {error}")))?;
        match answer.status() {
            status if status.is_success() => Ok(answer),
            status => Err(self.refusal(status, &text(answer).unwrap_or_default()).into()),
        }
    }

    fn refusal(&self, status: StatusCode, xml: &str) -> Failure {
        let [code, message] = ["Code", "Message"].map(|name| element(xml, name).unwrap_or_default());
        let reason = match status {
            _ if code == "NoSuchBucket" => BUCKET_NOT_FOUND,
            _ if code.contains("Quota") || code.contains("StorageFull") => STORE_FULL,
            StatusCode::INSUFFICIENT_STORAGE => STORE_FULL,
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => ACCESS_DENIED,
            _ => STORE_FAILED,
        };
        Failure::new(
            reason,
            format!("bucket {} answered {status}: {code} {message}", self.bucket.name()).trim_end(),
        )
    }

    fn object(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }
}

impl Store for S3 {
    fn put(&self, key: &str, write: Writing) -> io::Result<()> {
        let (object, signer) = (self.object(key), Some(&self.credentials));
        let url = self.bucket.create_multipart_upload(signer, &object).sign(SIGNATURE_LIFE);
        // The root element's name differs between servers, which rusty-s3's parser refuses.
        let begun = text(self.send(&Method::POST, &url, &[])?)?;
        let id = element(&begun, "UploadId").ok_or_else(|| not_s3("an upload has no id"))?;
        let mut upload = Upload {
            store: self,
            object: &object,
            id,
            part: Vec::with_capacity(PART_BYTES),
            tags: Vec::new(),
        };
        write(&mut upload).and_then(|()| upload.complete()).inspect_err(|_| {
            let url = self.bucket.abort_multipart_upload(signer, &object, id).sign(SIGNATURE_LIFE);
            drop(self.send(&Method::DELETE, &url, &[]));
        })
    }

    fn get(&self, key: &str) -> io::Result<Box<dyn Read>> {
        let url = self.bucket.get_object(Some(&self.credentials), &self.object(key)).sign(SIGNATURE_LIFE);
        Ok(Box::new(Blamed(self.send(&Method::GET, &url, &[])?.into_body().into_reader(), broken_off)))
    }

    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let (mut keys, mut request) = (Vec::new(), self.bucket.list_objects_v2(Some(&self.credentials)));
        request.with_prefix(self.object(&format!("{folder}/")));
        loop {
            let page = text(self.send(&Method::GET, &request.sign(SIGNATURE_LIFE), &[])?)?;
            let page = ListObjectsV2::parse_response(&page).map_err(not_s3)?;
            keys.extend(
                page.contents.iter().filter_map(|it| it.key.strip_prefix(&self.prefix)).map(str::to_owned),
            );
            match page.next_continuation_token.filter(|token| !token.is_empty()) {
                Some(token) => request.with_continuation_token(token),
                None => return Ok(keys),
            }
        }
    }

    fn delete(&self, key: &str) -> io::Result<()> {
        let url = self.bucket.delete_object(Some(&self.credentials), &self.object(key)).sign(SIGNATURE_LIFE);
        self.send(&Method::DELETE, &url, &[]).map(drop)
    }
}

struct Upload<'a> {
    store: &'a S3,
    object: &'a str,
    id: &'a str,
    part: Vec<u8>,
    tags: Vec<String>,
}

impl Upload<'_> {
    fn send_part(&mut self) -> io::Result<()> {
        let S3 { bucket, credentials, .. } = self.store;
        let number = u16::try_from(self.tags.len() + 1).map_err(io::Error::other)?;
        let url = bucket.upload_part(Some(credentials), self.object, number, self.id).sign(SIGNATURE_LIFE);
        let answer = self.store.send(&Method::PUT, &url, &self.part)?;
        let tag = answer.headers().get("etag").and_then(|tag| tag.to_str().ok());
        self.tags.push(tag.ok_or_else(|| not_s3("a part has no ETag"))?.to_owned());
        self.part.clear();
        Ok(())
    }

    fn complete(&mut self) -> io::Result<()> {
        self.send_part()?;
        let (S3 { bucket, credentials, .. }, tags) = (self.store, self.tags.iter().map(String::as_str));
        let request = bucket.complete_multipart_upload(Some(credentials), self.object, self.id, tags);
        let url = request.sign(SIGNATURE_LIFE);
        let answer = text(self.store.send(&Method::POST, &url, request.body().as_bytes())?)?;
        // S3 sends the status before it knows the outcome.
        if answer.contains("<Error>") {
            Err(self.store.refusal(StatusCode::OK, &answer).into())
        } else {
            Ok(())
        }
    }
}

impl Write for Upload<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.part.len() == PART_BYTES && !bytes.is_empty() {
            self.send_part()?;
        }
        self.part.write(&bytes[..bytes.len().min(PART_BYTES - self.part.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn text(answer: Response<Body>) -> io::Result<String> {
    answer.into_body().read_to_string().map_err(|error| broken_off(error.into_io()))
}

fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0)
}

fn broken_off(error: io::Error) -> io::Error {
    Failure::behind(error, STORE_UNREACHABLE, "the store's answer broke off").into()
}

fn not_s3(error: impl std::fmt::Display) -> io::Error {
    Failure::new(STORE_FAILED, format!("the endpoint does not answer as S3 does: {error}")).into()
}
