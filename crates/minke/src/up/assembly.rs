//! Starts the control plane and the runtime side by side, and then the node between them.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::{FutureExt, OptionFuture};
use minke_apply::Manifests;
use minke_keeper::Spawner;
use minke_model::User;
use minke_network::{Home, Network};
use minke_runtime::{BuiltinRuntime, DriverChoice, PodNetwork};
use minke_settings::Settings;
use minke_shutdown::{Logind, Plan};
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::control::{Cluster, Server, Stage};
use super::name_server::{self, NameServer};
use super::storage::{self, LocalFolders};
use super::tenancy::{self, Tenancy};
use super::{Options, greeting, presets, revival, services};
use crate::control_plane::{self, Charter, ControlPlane, Files, Reach};
use crate::layout::Layout;
use crate::node::{self, Assembly, Configs, Embedding};
use crate::{daemon, runtime};

/// By then the first pods have started, or the old ones have been taken up.
const SETTLING: Duration = Duration::from_secs(2);
/// The longest that the API's clients wait for a node that has pods to adopt.
const HEAD_START: Duration = Duration::from_secs(5);

struct Parts<'a> {
    options: &'a Options,
    layout: &'a Layout,
    settings: &'a Settings,
    charter: Charter,
    reach: Reach<'a>,
    network: Network,
}

/// It returns if the cluster fails, or once it has stopped its pods for `minke down`.
pub(super) async fn serve(
    options: &Options,
    layout: &Layout,
    settings: &Settings,
    tenancy: &Tenancy,
    server: &Server,
    names: &NameServer,
    mut manifests: Manifests,
) -> Result<()> {
    let parts = Parts::new(options, layout, settings)?;
    let (listeners, why) = (parts.reach.listen()?, minke_why::Server::start());
    let name_server = names.bind(&parts.charter, settings)?;
    services::admit_pods(&parts.network, &parts.charter, options, &name_server);
    tenancy.begin()?;
    let glance = warn_of_faults(layout);
    let control_plane = async {
        let files = Files::open(layout, &parts.charter, &parts.reach).await?;
        revival::revive(&files.store, layout).await;
        let addresses = listeners.iter().map(|listener| listener.address).collect();
        let store = files.store.clone();
        let (plane, ()) = tokio::join!(parts.control_plane(files), storage::add_default_class(&store));
        let mut plane = plane?;
        plane.provision_in(Arc::new(LocalFolders {
            layout: layout.clone(),
            node_name: parts.charter.node_name.clone(),
        }));
        // A client that came at once for the logs of a pod would find the node's port closed.
        let node = tenancy::has_pods().then(|| timeout(HEAD_START, server.reached(Stage::Registration)));
        plane.serve(listeners, OptionFuture::from(node).map(drop));
        let client = plane.own_client("minke-dns");
        name_server.announce(&client).await;
        plane.keep(name_server.run(client));
        server.answer_for(Cluster { store: plane.store.clone(), charter: parts.charter.clone(), addresses });
        Ok(plane)
    };
    let runtime = async {
        let (runtime, network) = (parts.runtime(|spawner| names.hold_sockets(spawner)).await?, parts.network.clone());
        // It closes the home address to other machines, and the first pod would have to wait for it.
        anyhow::Ok((runtime, tokio::spawn(async move { network.survey().await })))
    };
    let (mut plane, (runtime, survey)) = tokio::try_join!(control_plane, runtime)?;
    let config = services::config(&parts.charter, &parts.reach, settings)?;
    let first_rules = services::start(&mut plane, parts.network.clone(), config);
    let assembly = Assembly { logind: logind(), ..parts.node(&plane, runtime, why)? };
    first_rules.await;

    let (store, started) = (plane.store.clone(), Notify::new());
    let applier = plane.own_client("minke-up");
    let welcome = async {
        server.reach(Stage::Node);
        started.notified().await;
        server.reach(Stage::Registration);
        control_plane::node_is_ready(&store, &parts.charter.node_name).await;
        server.reach(Stage::Namespace);
        control_plane::takes_pods(&store).await;
        server.reach(Stage::Manifests);
        let refused = manifests.apply(&applier).await;
        // `--detach` passes on the warnings that come before the greeting.
        let _ = tokio::join!(survey, glance);
        server.reach(Stage::Ready);
        greeting::greet(layout, &parts.charter.node_name, &parts.reach.url(), refused);
        daemon::notify_ready();
        tokio::join!(tokio::time::sleep(SETTLING), manifests.apply_the_rest(&applier));
        minke_keeper::release_free_memory();
        std::future::pending().await
    };
    let down = async {
        server.reached(Stage::Stopping).await;
        go_down(settings)
    };
    tokio::select! {
        outcome = assembly.run(|| started.notify_one(), down) => outcome,
        failure = plane.failure() => Err(failure),
        never = welcome => never,
    }
}

/// Stands in for a `minke up` that is not running, for as long as it takes to stop its pods. It opens no port.
pub(crate) async fn stop_pods(options: &Options, layout: &Layout, mut settings: Settings) -> Result<()> {
    (settings.server.https, settings.server.healthz, settings.server.read_only) = (None, None, None);
    name_server::release_sockets();
    let parts = Parts::new(options, layout, &settings)?;
    let plane = parts.control_plane(Files::open(layout, &parts.charter, &parts.reach).await?).await?;
    let assembly = parts.node(&plane, parts.runtime(|_| {}).await?, minke_why::Server::start())?;
    let outcome = assembly.run(|| {}, async { go_down(&settings) }).await;
    // This process goes on to remove the rules.
    parts.network.stop_restoring();
    outcome
}

/// They are no reason to refuse: the API works, and the user may want only that.
fn warn_of_faults(layout: &Layout) -> JoinHandle<()> {
    let (containers, images, doctor) = (layout.containers(), layout.images(), layout.command("doctor"));
    tokio::task::spawn_blocking(move || {
        for fault in minke_doctor::glance(&containers, &images) {
            tracing::warn!("pods will not run: {fault}. `{doctor}` says how to mend that");
        }
    })
}

fn go_down(settings: &Settings) -> Plan {
    tenancy::note_ending();
    presets::plan_for_down(settings)
}

impl<'a> Parts<'a> {
    fn new(options: &'a Options, layout: &'a Layout, settings: &'a Settings) -> Result<Self> {
        let charter = Charter::settle(layout, &options.cluster)?;
        let home = charter.home_address();
        // Pods could not reach a node at a loopback address.
        let found = || minke_network::host_address().map(|found| if found.is_loopback() { home } else { found }.into());
        let node_ip = options.cluster.node_ip.map_or_else(found, Ok)?;
        let domain = settings.dns.cluster_domain.as_deref();
        let reach = Reach { options: &options.cluster, endpoint: home.into(), node_ip, domain };
        let network = tenancy::network(charter.pod_range);
        Ok(Self { options, layout, settings, charter, reach, network })
    }

    async fn control_plane(&self, files: Files) -> Result<ControlPlane> {
        let bound = self.settings.server.https.as_ref().map(|https| https.address.ip());
        let node_host = bound.filter(|address| !address.is_unspecified()).unwrap_or(Ipv4Addr::LOCALHOST.into());
        ControlPlane::start(files, &self.charter, &self.reach, Some(node_host)).await
    }

    async fn runtime(&self, borrow_spawner: impl FnOnce(&Spawner)) -> Result<Arc<BuiltinRuntime>> {
        crate::machine::make_private_directory(&self.layout.up())?;
        self.network.set_home(Home { address: self.charter.home_address(), services: self.charter.service_range })?;
        // Keepers inherit it. If this fails, so does the node's own try, which warns of it.
        let _ = std::fs::write("/proc/self/oom_score_adj", self.settings.process.oom_score_adj.to_string());
        let setup = runtime::Setup {
            abilities: &self.options.abilities,
            state_directory: tenancy::sandboxes(),
            data_directory: self.layout.containers(),
            cgroup: tenancy::cgroup(),
            cgroup_driver: DriverChoice::Cgroupfs,
            images: minke_images::Store::open(self.layout.images())?,
            network: PodNetwork::borrowed(self.network.clone()),
        };
        setup.resume(borrow_spawner).await
    }

    fn node(&self, plane: &ControlPlane, runtime: Arc<BuiltinRuntime>, why: minke_why::Server) -> Result<Assembly<'a>> {
        // The data directory's lock covers the node's.
        node::prepare(self.settings)?;
        let (name, address) = (&self.charter.node_name, self.reach.node_ip);
        let hosts = [name.clone(), address.to_string(), IpAddr::from(Ipv4Addr::LOCALHOST).to_string()];
        let [_, log_links] = self.layout.pod_logs();
        let embedding = Embedding {
            pod_range: self.charter.pod_range,
            name_server: minke_dns::service_address(self.charter.service_range).into(),
            certificate: plane.pki.node_serving_file(hosts.into())?,
            also_at: self.options.cluster.node_ip,
            log_links,
        };
        let user = User::new(&format!("system:node:{name}"), "system:nodes");
        Ok(Assembly {
            configs: Configs::new(self.settings, name.clone(), (address, None), Some(embedding))?,
            client: Some(plane.client(user, &node::user_agent())),
            runtime,
            why,
            logind: None,
        })
    }
}

/// Where there is no sign of one, looking for it again and again would be all that an idle cluster did.
fn logind() -> Option<Logind> {
    if !Logind::is_likely() {
        tracing::info!("this machine has no logind, so its shutdown will not wait for pods: run `minke down` first");
        return None;
    }
    Some(Logind { drop_in: tenancy::LOGIND_DROP_IN.into(), ..Logind::of_this_machine() })
}
