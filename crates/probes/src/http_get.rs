//! An HTTP GET that follows redirects within its host.

use bytes::Bytes;
use http::header::{ACCEPT, CONNECTION, HOST, LOCATION, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Request};
use http_body_util::Full;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use url::Url;

use crate::connection::{self, Reply};
use crate::{Endpoint, Error, tls};

const MAX_REQUESTS: usize = 10;
const NOT_IN_A_TARGET: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

#[derive(Clone, Debug)]
pub struct HttpGet {
    pub tls: bool,
    pub endpoint: Endpoint,
    /// With its query, if any.
    pub path: String,
    /// These replace the default `Host`, `User-Agent` and `Accept`. An empty value drops either of the last two.
    pub headers: Vec<(String, String)>,
    pub user_agent: &'static str,
}

/// The last response. It is a redirect if that leads to another host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Response {
    pub status: u16,
    /// At most [`crate::MAX_BODY_BYTES`] of it.
    pub body: Vec<u8>,
}

impl HttpGet {
    pub fn url(&self) -> String {
        format!("{}://{}{}", self.scheme(), self.endpoint, self.target())
    }

    pub async fn send(&self) -> Result<Response, Error> {
        let mut get = self.clone();
        for _ in 0..MAX_REQUESTS {
            let reply = get.exchange().await?;
            match get.redirected(&reply)? {
                Some(next) => get = next,
                None => return Ok(Response { status: reply.status.as_u16(), body: reply.body }),
            }
        }
        Err(Error::TooManyRedirects(MAX_REQUESTS))
    }

    fn scheme(&self) -> &'static str {
        if self.tls { "https" } else { "http" }
    }

    fn target(&self) -> String {
        let path = self.path.split('#').next().unwrap_or_default();
        format!("/{}", utf8_percent_encode(path.strip_prefix('/').unwrap_or(path), NOT_IN_A_TARGET))
    }

    async fn exchange(&self) -> Result<Reply, Error> {
        let stream = connection::connect(&self.endpoint).await?;
        if !self.tls {
            return connection::over_http1(stream, self.http1_request()?).await;
        }
        let stream = tls::handshake(stream, &self.endpoint.host).await?;
        if stream.get_ref().1.alpn_protocol() == Some(tls::ALPN_HTTP2) {
            connection::over_http2(stream, self.http2_request()?).await
        } else {
            connection::over_http1(stream, self.http1_request()?).await
        }
    }

    fn http1_request(&self) -> http::Result<Request<Full<Bytes>>> {
        let mut request = Request::get(self.target()).body(Full::default())?;
        *request.headers_mut() = self.header_map()?;
        request.headers_mut().entry(CONNECTION).or_insert(HeaderValue::from_static("close"));
        Ok(request)
    }

    fn http2_request(&self) -> http::Result<Request<Full<Bytes>>> {
        let mut headers = self.header_map()?;
        let host = headers.remove(HOST).unwrap_or(HeaderValue::from_static(""));
        let uri = http::Uri::builder().scheme(self.scheme()).authority(host.as_bytes()).path_and_query(self.target());
        let mut request = Request::get(uri.build()?).body(Full::default())?;
        *request.headers_mut() = headers;
        Ok(request)
    }

    fn header_map(&self) -> http::Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            headers.append(HeaderName::try_from(name)?, HeaderValue::try_from(value)?);
        }
        if headers.get(HOST).is_none_or(HeaderValue::is_empty) {
            headers.insert(HOST, HeaderValue::try_from(self.endpoint.to_string())?);
        }
        for (name, default) in [(USER_AGENT, self.user_agent), (ACCEPT, "*/*")] {
            if headers.entry(&name).or_insert(HeaderValue::try_from(default)?).is_empty() {
                headers.remove(name);
            }
        }
        Ok(headers)
    }

    /// The request to make next, if the reply is a redirect within this host.
    fn redirected(&self, reply: &Reply) -> Result<Option<Self>, Error> {
        let (301..=303 | 307 | 308, Some(location)) = (reply.status.as_u16(), reply.headers.get(LOCATION)) else {
            return Ok(None);
        };
        let location = String::from_utf8_lossy(location.as_bytes());
        let bad = || Error::BadRedirect(location.to_string());
        let from = Url::parse(&self.url()).map_err(|_| bad())?;
        let to = from.join(&location).map_err(|_| bad())?;
        if to.host() != from.host() {
            return Ok(None);
        }
        let ("http" | "https", Some(port)) = (to.scheme(), to.port_or_known_default()) else { return Err(bad()) };
        let mut next = self.clone();
        next.tls = to.scheme() == "https";
        next.endpoint.port = port;
        next.path = to[url::Position::BeforePath..url::Position::AfterQuery].to_owned();
        if Url::parse(&location).is_ok() {
            // An absolute location names its own host.
            next.headers.retain(|(name, _)| !name.eq_ignore_ascii_case("host"));
        }
        Ok(Some(next))
    }
}
