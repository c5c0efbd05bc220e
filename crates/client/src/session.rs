//! Makes each call under the newest kubeconfig and credential, and closes the connections of earlier ones.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::Full;
use minke_throttle::Rate;
use rustls::sign::CertifiedKey;
use tokio::sync::watch;
use tower::{BoxError, ServiceExt};

use crate::client::Body;
use crate::server::Server;
use crate::{Client, Kubeconfig, Transport};

/// A call waits this long for a kubeconfig, so that it is made the moment there is one, and not after a back-off.
const WAIT_FOR_ACCESS: Duration = Duration::from_secs(5);

/// A kubeconfig to call with, or why there is none.
pub type Access = Result<Kubeconfig, String>;

impl Client {
    pub fn of(kubeconfig: Kubeconfig, user_agent: &str, rate: Rate) -> Self {
        Self::following(watch::channel(Ok(kubeconfig)).1, user_agent, rate)
    }

    pub fn following(access: watch::Receiver<Access>, user_agent: &str, rate: Rate) -> Self {
        let user_agent = HeaderValue::from_str(user_agent).unwrap_or(HeaderValue::from_static("minke"));
        let caller = Arc::new(Caller { access, user_agent, session: Mutex::default() });
        let connect = move || {
            let line = Arc::new(Line { caller: caller.clone(), connection: Mutex::default() });
            Transport::new(tower::service_fn(move |request| line.clone().call(request)))
        };
        Self::new(connect, rate)
    }
}

struct Caller {
    access: watch::Receiver<Access>,
    user_agent: HeaderValue,
    session: Mutex<Option<Arc<Session>>>,
}

/// All that a connection's handshake settles. Dropping it closes the connections.
struct Session {
    server: Arc<Server>,
    certificate: Option<Arc<CertifiedKey>>,
    lifeline: watch::Sender<()>,
}

/// One of a client's connections, in whichever session.
struct Line {
    caller: Arc<Caller>,
    connection: Mutex<Option<(Weak<Session>, Transport)>>,
}

impl Caller {
    async fn kubeconfig(&self) -> Access {
        let mut access = self.access.clone();
        let _ = tokio::time::timeout(WAIT_FOR_ACCESS, access.wait_for(Result::is_ok)).await;
        self.access.borrow().clone()
    }

    fn session(&self, server: Arc<Server>, certificate: Option<Arc<CertifiedKey>>) -> Arc<Session> {
        let mut session = self.session.lock().unwrap_or_else(PoisonError::into_inner);
        session.take_if(|old| {
            !(Arc::ptr_eq(&old.server, &server) || old.server.entry == server.entry)
                || old.certificate.as_ref().map(|it| &it.cert) != certificate.as_ref().map(|it| &it.cert)
        });
        let new = || Arc::new(Session { server, certificate, lifeline: watch::Sender::new(()) });
        session.get_or_insert_with(new).clone()
    }
}

impl Line {
    async fn call(self: Arc<Self>, mut request: Request<Full<Bytes>>) -> Result<Response<Body>, BoxError> {
        let Kubeconfig { server, login, .. } = self.caller.kubeconfig().await?;
        let credential = login.credential().await?;
        request.headers_mut().insert(USER_AGENT, self.caller.user_agent.clone());
        request.headers_mut().extend(credential.authorization.clone().map(|value| (AUTHORIZATION, value)));
        let transport = self.transport(self.caller.session(server, credential.certificate.clone()));
        let response = transport.oneshot(request).await?;
        login.note_verdict(&credential, response.status() != StatusCode::UNAUTHORIZED);
        Ok(response)
    }

    fn transport(&self, session: Arc<Session>) -> Transport {
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        connection.take_if(|(of, _)| of.as_ptr() != Arc::as_ptr(&session));
        let Session { server, certificate, lifeline } = &*session;
        let new = || (Arc::downgrade(&session), server.transport(certificate.clone(), lifeline.subscribe()));
        connection.get_or_insert_with(new).1.clone()
    }
}
