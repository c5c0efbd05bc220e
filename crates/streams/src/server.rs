//! Hands out URLs, and serves whoever comes to one.

mod tickets;
mod upgrade;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::StatusCode;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::{AbortHandle, JoinSet};

use self::tickets::Tickets;
use self::upgrade::{Refusal, Response};
use crate::session::Session;
use crate::{Backend, Error, Limits, Request};

const MAX_REQUEST_BYTES: usize = 64 * 1024;
/// After a failure to accept, such as for want of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Speaks plain HTTP, and knowing a URL is all the authority it asks for. So it belongs on a loopback address.
#[derive(Clone)]
pub struct Server(Arc<Inner>);

struct Inner {
    listener: TcpListener,
    address: SocketAddr,
    limits: Limits,
    tickets: Tickets,
    places: Arc<Semaphore>,
}

struct Admitted {
    session: Session,
    place: OwnedSemaphorePermit,
}

impl Server {
    pub fn new(listener: TcpListener) -> io::Result<Self> {
        Self::with_limits(listener, Limits::default())
    }

    pub fn with_limits(listener: TcpListener, limits: Limits) -> io::Result<Self> {
        let mut address = listener.local_addr()?;
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        let (tickets, places) =
            (Tickets::new(limits.urls, limits.url_lifetime), Semaphore::new(limits.sessions).into());
        Ok(Self(Arc::new(Inner { listener, address, limits, tickets, places })))
    }

    /// A URL that cannot be guessed, and that works once and for a short time.
    pub fn url(&self, request: Request) -> Result<String, Error> {
        request.check()?;
        Ok(format!("http://{}{}", self.0.address, self.0.tickets.issue(request)?))
    }

    /// Never returns. Dropping the future ends every session.
    pub async fn serve(&self, backend: Arc<dyn Backend>) {
        let (mut handshakes, mut sessions) = (JoinSet::new(), JoinSet::new());
        let (limits, mut by_age) = (self.0.limits, VecDeque::<AbortHandle>::new());
        loop {
            tokio::select! {
                accepted = self.accept() => {
                    by_age.retain(|handshake| !handshake.is_finished());
                    by_age.push_back(handshakes.spawn(tokio::time::timeout(limits.setup, self.clone().greet(accepted))));
                    if by_age.len() > limits.handshakes && let Some(oldest) = by_age.pop_front() {
                        oldest.abort();
                    }
                }
                Some(greeted) = handshakes.join_next() => {
                    let Ok(Ok(Some((Admitted { session, place }, socket)))) = greeted else { continue };
                    let backend = backend.clone();
                    sessions.spawn(async move {
                        session.run(TokioIo::new(socket), &*backend, limits).await;
                        drop(place);
                    });
                }
                Some(_) = sessions.join_next() => {}
            }
        }
    }

    async fn accept(&self) -> TcpStream {
        loop {
            match self.0.listener.accept().await {
                Ok((socket, _)) => return socket,
                Err(error) => tracing::debug!("accepting a stream's client: {error}"),
            }
            tokio::time::sleep(ACCEPT_PAUSE).await;
        }
    }

    /// Answers one HTTP request.
    async fn greet(self, socket: TcpStream) -> Option<(Admitted, Upgraded)> {
        socket.set_nodelay(true).ok()?;
        let agreed = OnceLock::<(Admitted, OnUpgrade)>::new();
        let service = service_fn(|request| {
            let response = self.admit(&request).map_or_else(Refusal::into_response, |(admitted, response)| {
                let _ = agreed.set((admitted, hyper::upgrade::on(request)));
                response
            });
            std::future::ready(Ok::<_, Infallible>(response))
        });
        let connection =
            http1::Builder::new().max_buf_size(MAX_REQUEST_BYTES).serve_connection(TokioIo::new(socket), service);
        connection.with_upgrades().await.ok()?;
        let (admitted, upgrade) = agreed.into_inner()?;
        Some((admitted, upgrade.await.ok()?))
    }

    fn admit(&self, http: &http::Request<Incoming>) -> Result<(Admitted, Response), Refusal> {
        let unknown = || Refusal::new(StatusCode::NOT_FOUND, "there is no such stream, or its URL is used or expired");
        let request = self.0.tickets.redeem(http.uri().path()).ok_or_else(unknown)?;
        let full = |_| Refusal::new(StatusCode::TOO_MANY_REQUESTS, "too many streams are open on this node");
        let place = self.0.places.clone().try_acquire_owned().map_err(full)?;
        let (session, response) = upgrade::negotiate(http.method(), http.headers(), request)?;
        Ok((Admitted { session, place }, response))
    }
}
