//! A client for the pulling half of the OCI distribution API.

mod auth;
mod credential_helper;
mod docker_config;
mod endpoint;
mod hosts_file;
mod mirror;
mod retry;
mod sources;
mod tls;
mod transport;
pub(crate) mod user;

use bytes::Bytes;
use reqwest::header::{ACCEPT, CONTENT_RANGE, HeaderMap, HeaderValue, RANGE};
use reqwest::{Method, Request, Response, StatusCode, Url};
use tokio::sync::mpsc;

use crate::digest::{Algorithm, Digest};
use crate::manifest::{self, Descriptor, Document, MAX_DOCUMENT_BYTES, MAX_NESTING, MEDIA_TYPES, Manifest};
use crate::{Credentials, Error, Reference, Result};
use auth::Authenticator;
use endpoint::Endpoint;
pub use mirror::Mirror;
use retry::{Attempts, Failure};
pub(crate) use sources::{Sources, Task};
use transport::Transport;

/// One repository at one endpoint, for the length of one pull.
pub(crate) struct Repository {
    transport: Transport,
    /// `…/v2/REPOSITORY/`, with the query that a mirror gets.
    base: Url,
    authenticator: Authenticator,
}

impl Repository {
    /// `credentials` are for the registry that `reference` names, and go to no mirror.
    async fn connect(endpoint: &Endpoint, reference: &Reference, credentials: Option<Credentials>) -> Result<Self> {
        let is_origin = endpoint.is_origin_of(reference);
        let name = if is_origin { reference.registry().to_owned() } else { endpoint.host() };
        let transport = Transport::new(&name, endpoint.authorities.clone()).await?;
        let root = match &endpoint.plain_root {
            Some(plain) if transport.is_plain(plain, &endpoint.root).await => plain,
            _ => &endpoint.root,
        };
        let mut base = root.clone();
        base.set_path(&format!("{}{}/", root.path(), reference.repository()));
        if !is_origin {
            base.query_pairs_mut().append_pair("ns", reference.registry());
        }
        let authenticator = Authenticator::new(name, &base, credentials.filter(|_| is_origin));
        Ok(Self { transport, base, authenticator })
    }

    /// The digest that `reference` points to, and the manifest there that suits this machine.
    pub(crate) async fn resolve(&self, reference: &Reference) -> Result<(Digest, Box<Manifest>)> {
        let (headers, bytes) = self.document("manifests", reference.version()).await?;
        // Parsed first, because the digest of a schema 1 manifest is not that of its bytes.
        let mut document = Document::parse(&bytes)?;
        let announced = || headers.get("docker-content-digest")?.to_str().ok()?.to_owned().try_into().ok();
        let digest = reference.digest().cloned().or_else(announced);
        let digest = digest.unwrap_or_else(|| Digest::of(Algorithm::Sha256, &bytes));
        digest.check_bytes(&bytes).map_err(|error| error.within("the manifest"))?;
        for _ in 0..=MAX_NESTING {
            match document {
                Document::Manifest(manifest) => return Ok((digest, manifest)),
                Document::Index(entries) => {
                    document = Document::parse(&self.checked("manifests", manifest::choose(&entries)?).await?)?;
                }
            }
        }
        Err(manifest::nested_too_deeply())
    }

    pub(crate) async fn config(&self, descriptor: &Descriptor) -> Result<Vec<u8>> {
        self.checked("blobs", descriptor).await.map_err(|error| error.within("the image's configuration"))
    }

    /// Sends a blob's bytes to `chunks`, picking up where it left off if the stream breaks.
    pub(crate) async fn download(&self, blob: &Descriptor, chunks: &mpsc::Sender<Result<Bytes>>) -> Result<()> {
        let (mut attempts, mut sent) = (Attempts::default(), 0);
        loop {
            let before = sent;
            match self.download_from(blob, &mut sent, chunks).await {
                Ok(()) => return Ok(()),
                Err(failure) if sent > before => attempts.after_progress(failure).await?,
                Err(failure) => attempts.after(failure).await?,
            }
        }
    }

    async fn download_from(
        &self,
        blob: &Descriptor,
        sent: &mut u64,
        chunks: &mpsc::Sender<Result<Bytes>>,
    ) -> Result<(), Failure> {
        let mut response = self.get("blobs", blob.digest.as_str(), *sent).await?;
        // A server that does not do ranges starts again from the top.
        let mut position = range_start(&response).unwrap_or(0);
        if position > *sent {
            return Err(Error::Registry("the registry sent a different range from the one asked for".into()).into());
        }
        let wrong_size = |how| Error::Refused(format!("{how} than the {} bytes that its manifest gives", blob.size));
        while let Some(chunk) = self.transport.chunk(&mut response).await? {
            let repeated = sent.saturating_sub(position).min(chunk.len() as u64) as usize;
            position += chunk.len() as u64;
            if position > blob.size {
                return Err(wrong_size("corrupt: it is longer").into());
            }
            *sent = position.max(*sent);
            chunks.send(Ok(chunk.slice(repeated..))).await.map_err(|_| Error::cancelled())?;
        }
        match response.headers().get(reqwest::header::CONTENT_LENGTH) {
            _ if position == blob.size => Ok(()),
            Some(_) => Err(wrong_size("truncated: it is shorter").into()),
            // With no length announced, a broken connection looks like the end.
            None => Err(Failure::passing(wrong_size("truncated: it is shorter"))),
        }
    }

    async fn checked(&self, kind: &str, descriptor: &Descriptor) -> Result<Vec<u8>> {
        let (_, bytes) = self.document(kind, descriptor.digest.as_str()).await?;
        descriptor.check_bytes(&bytes).map(|()| bytes)
    }

    async fn document(&self, kind: &str, name: &str) -> Result<(HeaderMap, Vec<u8>)> {
        let mut attempts = Attempts::default();
        loop {
            let attempt = async {
                let response = self.get(kind, name, 0).await?;
                Ok((response.headers().clone(), self.transport.body(response, MAX_DOCUMENT_BYTES).await?))
            };
            match attempt.await {
                Ok(document) => return Ok(document),
                Err(failure) => attempts.after(failure).await?,
            }
        }
    }

    /// A successful response, after logging in if the registry asks for that.
    async fn get(&self, kind: &str, name: &str, offset: u64) -> Result<Response, Failure> {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{kind}/{name}", self.base.path()));
        let request = || {
            let mut request = Request::new(Method::GET, url.clone());
            let accept = if kind == "manifests" { MEDIA_TYPES } else { "*/*" };
            request.headers_mut().insert(ACCEPT, HeaderValue::from_static(accept));
            if let (1.., Ok(range)) = (offset, format!("bytes={offset}-").try_into()) {
                request.headers_mut().insert(RANGE, range);
            }
            request
        };
        let used = self.authenticator.current().await;
        let mut response = self.transport.send(request(), used.as_ref()).await?;
        // A challenge from a host that the registry redirected to gets no answer.
        if response.status() == StatusCode::UNAUTHORIZED
            && response.url().origin() == url.origin()
            && let Some(renewed) = self.authenticator.answer(&self.transport, &response, used).await?
        {
            response = self.transport.send(request(), Some(&renewed)).await?;
        }
        match response.status() {
            status if status.is_success() => Ok(response),
            StatusCode::NOT_FOUND => {
                Err(Error::NotFound(format!("not found ({})", self.transport.complaint(response).await)).into())
            }
            _ => Err(self.authenticator.failure(&self.transport, response).await),
        }
    }
}

fn range_start(response: &Response) -> Option<u64> {
    let range = response.headers().get(CONTENT_RANGE).filter(|_| response.status() == StatusCode::PARTIAL_CONTENT)?;
    range.to_str().ok()?.strip_prefix("bytes ")?.split_once('-')?.0.parse().ok()
}
