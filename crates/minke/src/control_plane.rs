//! The API and its controllers, as `minke api` and `minke up` run them.
//!
//! The `options` and what the machine is like settle the `charter`, which lasts, and the API's `reach`, which is of
//! one start. `readiness` tells when the result is of use.

mod charter;
mod options;
mod reach;
mod readiness;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow};
use futures_util::FutureExt;
use http::header::USER_AGENT;
use http::{HeaderValue, Request};
use minke_api::{Api, ServiceRanges};
use minke_client::{Client, Transport};
use minke_model::{Json, User};
use minke_pki::Pki;
use minke_serving::Listener;
use minke_store::{Durability, Key, Store};
use minke_throttle::Rate;
use tokio::task::{JoinSet, spawn_blocking};

pub(crate) use self::charter::{Charter, USUAL_SERVICE_RANGE};
pub(crate) use self::options::Options;
pub(crate) use self::reach::Reach;
pub(crate) use self::readiness::{node_is_ready, takes_pods};
use crate::layout::Layout;
use crate::node::VERSION;

/// What a cluster keeps on disk.
pub(crate) struct Files {
    pub store: Store,
    pub pki: Arc<Pki>,
}

impl Files {
    /// Makes whichever are missing. Each waits for the disk, so they wait together.
    pub(crate) async fn open(layout: &Layout, charter: &Charter, reach: &Reach<'_>) -> Result<Self> {
        layout.refuse_lost_store()?;
        let (directory, root, names) = (layout.store(), layout.root.clone(), reach.names(charter));
        let (path, settled) = (layout.charter(), charter.clone());
        let (store, pki, saved) = tokio::try_join!(
            spawn_blocking(move || Store::open(&directory)),
            spawn_blocking(move || Pki::open(&root, names)),
            spawn_blocking(move || settled.save(&path)),
        )?;
        let files = Self { store: store?, pki: pki? };
        saved?;
        if charter.has_new_pod_range {
            files.drop_pod_range_of(&charter.node_name).await?;
        }
        Ok(files)
    }

    /// The API lets nobody change a Node's range. One that has none is given a new one.
    async fn drop_pod_range_of(&self, name: &str) -> Result<()> {
        let key = Key::new("nodes", "", name);
        let Some(stored) = self.store.get(&key) else { return Ok(()) };
        let mut node = stored.value();
        ["podCIDR", "podCIDRs"].into_iter().for_each(|field| drop(node.at("spec").remove(field)));
        let written = self.store.put(key, Some(stored.version), node, Durability::Disk).await;
        written.map(drop).context("changing the Node's range of addresses")
    }
}

/// Its work ends when it is dropped.
pub(crate) struct ControlPlane {
    pub store: Store,
    pub pki: Arc<Pki>,
    api: Api,
    controllers: Option<minke_controllers::Config>,
    tasks: JoinSet<()>,
}

impl ControlPlane {
    /// As yet it has only the clients in this process. `node_host` is where the node listens, if not at its address.
    pub(crate) async fn start(
        Files { store, pki }: Files,
        charter: &Charter,
        reach: &Reach<'_>,
        node_host: Option<IpAddr>,
    ) -> Result<Self> {
        let config = minke_api::Config {
            store: store.clone(),
            pki: pki.clone(),
            services: ServiceRanges {
                addresses: charter.service_range.into(),
                node_ports: reach.options.service_node_port_range.clone(),
            },
            advertised: SocketAddr::new(reach.endpoint, reach.options.port),
            node_name: charter.node_name.clone(),
            node_host,
        };
        let api = Api::start(config).await.context("starting the API")?;
        let signer = api.clone();
        let controllers = Some(minke_controllers::Config {
            ca_pem: pki.ca_pem().into(),
            pod_range: Some(charter.pod_range.into()),
            sign_secret_token: Arc::new(move |account, secret| signer.access().sign_secret_token(account, secret)),
            folders: None,
        });
        Ok(Self { store, pki, api, controllers, tasks: JoinSet::new() })
    }

    /// Call it before it serves.
    pub(crate) fn provision_in(&mut self, folders: Arc<dyn minke_controllers::Folders>) {
        if let Some(config) = &mut self.controllers {
            config.folders = Some(folders);
        }
    }

    /// Clients wait in the sockets' backlogs for the `opening`. The controllers and the renewal of certificates do not.
    pub(crate) fn serve(&mut self, listeners: Vec<Listener>, opening: impl Future<Output = ()> + Send + 'static) {
        let opening = opening.shared();
        for listener in listeners {
            let (api, opening) = (self.api.clone(), opening.clone());
            self.tasks.spawn(async move {
                opening.await;
                api.serve(listener).await;
            });
        }
        let user = User::new("system:kube-controller-manager", "system:masters");
        let client = self.client(user, &format!("kube-controller-manager/{VERSION} (minke)"));
        self.tasks.extend(self.controllers.take().map(|config| minke_controllers::run(client, config)));
        let pki = self.pki.clone();
        self.tasks.spawn(async move { pki.keep_fresh().await });
    }

    /// Runs a task that never ends, for as long as the rest.
    pub(crate) fn keep(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(task);
    }

    /// For a part of minke that may do anything.
    pub(crate) fn own_client(&self, part: &str) -> Client {
        self.client(User::new(&format!("system:{part}"), "system:masters"), &format!("{part}/{VERSION}"))
    }

    /// Its calls are function calls.
    pub(crate) fn client(&self, user: User, agent: &str) -> Client {
        let (api, user, agent) = (self.api.clone(), Arc::new(user), HeaderValue::from_str(agent).ok());
        let transport = Transport::new(tower::service_fn(move |mut request: Request<_>| {
            let (api, user) = (api.clone(), user.clone());
            request.headers_mut().extend(agent.clone().map(|agent| (USER_AGENT, agent)));
            // A task of its own, as a request over a socket has: a write goes on if its caller gives up.
            async move { Ok(tokio::spawn(async move { api.call(user, request).await }).await?) }
        }));
        Client::new(move || transport.clone(), Rate::UNLIMITED)
    }

    /// None of its tasks ends unless it has failed, and a cluster without one would only seem to work.
    pub(crate) async fn failure(&mut self) -> Error {
        match self.tasks.join_next().await {
            Some(Err(error)) => Error::new(error).context("a part of the control plane has failed"),
            Some(Ok(())) => anyhow!("a part of the control plane has ended"),
            None => std::future::pending().await,
        }
    }
}
