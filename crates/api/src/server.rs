//! The server's parts, and its two ways in: HTTPS, and calls from the same process.

use std::error::Error;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use minke_access::Access;
use minke_admission::Admission;
use minke_extensions::Webhooks;
use minke_kinds::{Allocations, ServiceRanges};
use minke_model::User;
use minke_pki::Pki;
use minke_serving::{Client, Listener, Site};
use minke_store::Store;
use tokio::sync::{Mutex, Semaphore};
use tokio_rustls::TlsAcceptor;

use crate::catalog::Catalog;
use crate::front::{self, Caller, MAX_IN_FLIGHT};
use crate::metrics::Histories;
use crate::reply::Reply;
use crate::{Result, seeds};

pub struct Config {
    pub store: Store,
    pub pki: Arc<Pki>,
    pub services: ServiceRanges,
    /// The endpoint of the `kubernetes` Service.
    pub advertised: SocketAddr,
    pub node_name: String,
    /// Where that node's port listens, if not at the address that its Node gives.
    pub node_host: Option<IpAddr>,
}

#[derive(Clone)]
pub struct Api(Arc<Server>);

pub(crate) struct Server {
    pub config: Config,
    pub catalog: Catalog,
    pub access: Access,
    pub admission: Admission,
    pub webhooks: Webhooks,
    /// Held from the last check that a Service's addresses are free until they are stored.
    pub allocations: Arc<Mutex<Allocations>>,
    /// Held from the acceptance of a definition's names until they are stored.
    pub naming: Mutex<()>,
    pub histories: Histories,
    pub in_flight: Semaphore,
    /// Administrators have their own, so that they can still remove what holds the others up.
    pub masters_in_flight: Semaphore,
}

impl Server {
    pub(crate) fn store(&self) -> &Store {
        &self.config.store
    }
}

impl Api {
    /// When it returns, the initial objects are there.
    pub async fn start(config: Config) -> Result<Self> {
        let (store, catalog) = (config.store.clone(), Catalog::new(config.store.clone()));
        seeds::plant(&config, &catalog).await?;
        let mut allocations = Allocations::new(config.services.clone());
        store.list("services", "").iter().for_each(|service| allocations.hold(&service.value()));
        Ok(Self(Arc::new(Server {
            catalog,
            access: Access::new(store.clone(), config.pki.clone()),
            admission: Admission::new(store.clone()),
            webhooks: Webhooks::new(store),
            allocations: Arc::new(Mutex::new(allocations)),
            naming: Mutex::default(),
            histories: Histories::default(),
            in_flight: Semaphore::new(MAX_IN_FLIGHT),
            masters_in_flight: Semaphore::new(MAX_IN_FLIGHT),
            config,
        })))
    }

    pub fn access(&self) -> &Access {
        &self.0.access
    }

    /// A request from this process. The user is taken on trust, and is then authorized as any other.
    pub async fn call(
        &self,
        user: Arc<User>,
        request: Request<Full<Bytes>>,
    ) -> Response<UnsyncBoxBody<Bytes, Box<dyn Error + Send + Sync>>> {
        let request = request.map(|body| body.map_err(|never| match never {}).boxed_unsync());
        let reply = front::answer(&self.0, Caller::Inside(&user), request).await;
        reply.map(|body| body.map_err(Into::into).boxed_unsync())
    }

    /// It never returns. Dropping it closes the port and all its connections.
    pub async fn serve(&self, listener: Listener) {
        let tls = TlsAcceptor::from(self.0.config.pki.server_config());
        listener.serve(Arc::new(Https { server: self.0.clone(), tls })).await;
    }
}

struct Https {
    server: Arc<Server>,
    tls: TlsAcceptor,
}

impl Site for Https {
    fn tls(&self) -> Option<&TlsAcceptor> {
        Some(&self.tls)
    }

    fn answer<'a>(&'a self, request: Request<Incoming>, client: &'a Client) -> BoxFuture<'a, Reply> {
        let request = request.map(|body| body.map_err(io::Error::other).boxed_unsync());
        front::answer(&self.server, Caller::Outside(client), request)
    }
}
