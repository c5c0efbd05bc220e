//! A `healthCheckNodePort`, which tells a balancer outside whether this node has endpoints of the Service.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use minke_serving::{Body, Client, Listener, Site};
use serde_json::json;
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;

use crate::objects::Key;

/// The port closes when it is dropped.
pub(crate) struct HealthCheck {
    answer: Arc<Answer>,
    server: JoinHandle<()>,
}

struct Answer {
    service: Key,
    endpoints: AtomicUsize,
}

impl HealthCheck {
    pub(crate) fn serve(port: u16, service: &Key, endpoints: usize) -> io::Result<Self> {
        let listener = Listener::bind((Ipv4Addr::UNSPECIFIED, port).into())?;
        let answer = Arc::new(Answer { service: service.clone(), endpoints: endpoints.into() });
        Ok(Self { server: tokio::spawn(listener.serve(answer.clone())), answer })
    }

    pub(crate) fn set(&self, endpoints: usize) {
        self.answer.endpoints.store(endpoints, Ordering::Relaxed);
    }
}

impl Drop for HealthCheck {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl Site for Answer {
    fn tls(&self) -> Option<&TlsAcceptor> {
        None
    }

    fn answer<'a>(&'a self, _: Request<Incoming>, _: &'a Client) -> BoxFuture<'a, Response<Body>> {
        let ((namespace, name), endpoints) = (self.service.parts(), self.endpoints.load(Ordering::Relaxed));
        let service = json!({"namespace": namespace, "name": name});
        let body = json!({"service": service, "localEndpoints": endpoints, "serviceProxyHealthy": true});
        let mut response = Response::new(Full::from(body.to_string()).map_err(|never| match never {}).boxed_unsync());
        *response.status_mut() = if endpoints > 0 { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response.headers_mut().insert("x-load-balancing-endpoint-weight", endpoints.into());
        ready(response).boxed()
    }
}
