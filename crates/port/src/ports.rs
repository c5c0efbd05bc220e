//! Opens the ports, and takes each request from its target to its handler.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use futures_util::future::{BoxFuture, join_all};
use http::Request;
use hyper::body::Incoming;
use minke_serving::{Client, Listener, Site};
use tokio_rustls::TlsAcceptor;

use crate::access::Guard;
use crate::reply::{self, Refusal, Reply};
use crate::route::{Route, Scope};
use crate::routes::{Downloads, Routes};
use crate::target::Target;
use crate::{Backend, Config, Error, tls};

/// Sockets that listen, but are not served yet.
pub struct Ports {
    ports: Vec<(Listener, Arc<Port>)>,
    addresses: Addresses,
}

/// With the kernel's choice for a port that was given as zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Addresses {
    pub https: Option<SocketAddr>,
    pub healthz: Option<SocketAddr>,
    pub read_only: Option<SocketAddr>,
}

struct Port {
    tls: Option<TlsAcceptor>,
    guard: Option<Guard>,
    scope: Scope,
    /// Each port has its own, so that an open one cannot use up a guarded one's.
    downloads: Downloads,
    routes: Arc<Routes>,
}

impl Ports {
    /// It must be called inside a tokio runtime.
    pub fn bind(config: Config, backend: Backend) -> Result<Self, Error> {
        let reviewer = backend.reviewer.clone();
        let routes = Arc::new(Routes::new(backend, &config.configz));
        let mut ports = Vec::new();
        let mut open = |address, also_at: &[IpAddr], scope, tls, guard| {
            let listener = Listener::bind(address).map_err(|cause| Error::Listen { address, cause })?;
            let address = listener.address;
            let port = Arc::new(Port { tls, guard, scope, downloads: Downloads::new(), routes: routes.clone() });
            for address in also_at.iter().map(|ip| SocketAddr::new(*ip, address.port())) {
                let listener = Listener::bind_ahead(address).map_err(|cause| Error::Listen { address, cause })?;
                ports.push((listener, port.clone()));
            }
            ports.push((listener, port));
            Ok::<_, Error>(address)
        };

        let mut addresses = Addresses::default();
        if let Some(https) = &config.https {
            let guard = Guard::new(&config.node_name, https, reviewer)?;
            let tls = tls::acceptor(&config.node_name, https)?;
            let scope = if config.debugging_handlers { Scope::All } else { Scope::ReadOnly };
            addresses.https = Some(open(https.address, &https.also_at, scope, Some(tls), Some(guard))?);
        }
        addresses.healthz = config.healthz.map(|address| open(address, &[], Scope::Health, None, None)).transpose()?;
        addresses.read_only =
            config.read_only.map(|address| open(address, &[], Scope::ReadOnly, None, None)).transpose()?;
        Ok(Self { ports, addresses })
    }

    pub fn addresses(&self) -> Addresses {
        self.addresses
    }

    /// It never returns. Dropping it closes the ports and all their connections.
    pub async fn serve(self) {
        join_all(self.ports.into_iter().map(|(listener, port)| listener.serve(port))).await;
        std::future::pending().await
    }
}

impl Site for Port {
    fn tls(&self) -> Option<&TlsAcceptor> {
        self.tls.as_ref()
    }

    fn answer<'a>(&'a self, request: Request<Incoming>, client: &'a Client) -> BoxFuture<'a, Reply> {
        Box::pin(async { self.route(request, client).await.unwrap_or_else(Refusal::into_reply) })
    }
}

impl Port {
    async fn route(&self, request: Request<Incoming>, client: &Client) -> Result<Reply, Refusal> {
        let target = Target::parse(request.uri())?;
        if let Some(location) = target.tidier_location() {
            return Ok(reply::moved(&location));
        }
        let route = Route::of(&target, self.scope).ok_or_else(Refusal::no_such_page)?;
        if let Some(guard) = &self.guard {
            guard.check(request.method(), request.headers(), &route, client).await?;
        }
        self.routes.answer(route, &target, request, client, &self.downloads).await
    }
}
