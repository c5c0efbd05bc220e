//! `minke runtime`: the built-in runtime as a daemon that serves CRI.

mod handlers;
mod options;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use minke_cgroups::Hierarchies;
use minke_images::Store;
use minke_keeper::Spawner;
use minke_runtime::{BuiltinRuntime, CniNetwork, DriverChoice, OwnNetwork, PodNetwork};

use self::options::NetworkKind;
pub(crate) use self::options::{Abilities, Options};
use crate::daemon::{self, Socket};
use crate::logging::start_logging;
use crate::machine::{
    Directories, STATE_DIRECTORY, allow_many_open_files, lock_directory, make_private_directory, own_cgroup,
    require_root,
};
use crate::{BAD_INPUT, terminal};

/// Of its directories, links and firewall table. A run's name starts with `run-`, and only those are ever swept.
pub(crate) const INSTANCE: &str = "runtime";
const CGROUP: &str = "/minke-runtime";

pub(crate) fn run(options: &Options, directories: &Directories) -> Result<ExitCode> {
    if let Some(complaint) = options.idle_flag() {
        terminal::error(complaint);
        return Ok(BAD_INPUT.into());
    }
    require_root("make namespaces, mounts and cgroups")?;
    start_logging(options.verbosity, options.log_format);
    allow_many_open_files();
    shun_the_oom_killer();
    let (state, data) = (Path::new(STATE_DIRECTORY).join(INSTANCE), directories.data()?);
    // Or the first pod would be the one to find that it cannot be made.
    make_private_directory(&data)?;
    let setup = Setup {
        abilities: &options.abilities,
        state_directory: state.join("sandboxes"),
        data_directory: data.join(INSTANCE),
        cgroup: own_cgroup(CGROUP),
        cgroup_driver: options.cgroup_driver()?,
        images: directories.store()?,
        network: network(options, data.join("network"))?,
    };
    let taken = || format!("another `minke runtime` is running: it holds {}", state.display());
    let _lock = lock_directory(&state)?.with_context(taken)?;
    // Clients that come early wait in its backlog.
    let socket = Socket::bind(&options.socket)?;
    // One thread serves: the slow work has threads of its own.
    let runtime = daemon::frugal_runtime(&mut tokio::runtime::Builder::new_current_thread())?;
    let outcome = runtime.block_on(serve(setup, &socket));
    runtime.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}

/// Keepers inherit the score, and a pod dies with its keeper. One that the service was given stands.
fn shun_the_oom_killer() {
    const SCORE: &str = "/proc/self/oom_score_adj";
    if std::fs::read_to_string(SCORE).is_ok_and(|score| score.trim() == "0") {
        // Where it cannot be lowered, no container's can, and the first that asks is warned of.
        let _ = std::fs::write(SCORE, "-999");
    }
}

/// Takes nothing down at its end: pods go on, and the next daemon adopts them.
async fn serve(setup: Setup<'_>, socket: &Socket) -> Result<()> {
    let termination = daemon::termination()?;
    let runtime = setup.resume(|_| {}).await?;
    let listener = socket.listener()?;
    tracing::info!("minke {} is serving CRI on {}", env!("CARGO_PKG_VERSION"), socket.path().display());
    daemon::notify_ready();
    tokio::select! {
        () = minke_cri_grpc::serve(listener, runtime.clone(), termination) => {}
        () = daemon::give_memory_back(|| runtime.departure()) => {}
    }
    tracing::info!("stopped; pods go on running");
    Ok(())
}

/// The built-in runtime of a daemon whose pods outlive it.
pub(crate) struct Setup<'a> {
    pub abilities: &'a Abilities,
    pub state_directory: PathBuf,
    pub data_directory: PathBuf,
    /// Holds the keepers, and the pods that name no cgroup of their own.
    pub cgroup: String,
    pub cgroup_driver: DriverChoice,
    pub images: Store,
    pub network: PodNetwork,
}

impl Setup<'_> {
    /// Adopts the pods of the last such daemon, which the caller knows to have ended. `borrow_spawner` has the first
    /// use of the spawner.
    pub(crate) async fn resume(self, borrow_spawner: impl FnOnce(&Spawner)) -> Result<Arc<BuiltinRuntime>> {
        let Self { abilities, state_directory, data_directory, cgroup, cgroup_driver, images, network } = self;
        let spawner = Spawner::start(Path::new("/proc/self/exe"), &format!("{cgroup}/keepers"))
            .context("starting the keepers' parent")?;
        let spawner = minke_runtime::put_in_scope(spawner).await?;
        borrow_spawner(&spawner);
        let config = minke_runtime::Config {
            state_directory,
            data_directory,
            cgroups: Hierarchies::discover()?,
            default_cgroup_parent: cgroup,
            cgroup_driver,
            store: images.clone().with_mirrors(&abilities.registry_mirror),
            network,
            handlers: handlers::with_those_on_path(&abilities.runtime_handler),
            max_unread_log_bytes: None,
            host_image: abilities.host_image,
            watch_pull: Box::new(|name| {
                tracing::info!("pulling {name}");
                Arc::new(())
            }),
        };
        let runtime = BuiltinRuntime::resume(config, spawner).await.context("adopting the pods of the last runtime")?;
        // Only now are the layers of those pods held.
        tokio::task::spawn_blocking(move || {
            images.sweep().inspect_err(|error| tracing::warn!("cannot tidy the image store: {error}"))
        });
        Ok(Arc::new(runtime))
    }
}

fn network(options: &Options, data_directory: PathBuf) -> Result<PodNetwork> {
    Ok(match options.network {
        NetworkKind::Own => PodNetwork::own(OwnNetwork {
            owner: INSTANCE.into(),
            range: options.pod_cidr,
            shared_dir: Path::new(STATE_DIRECTORY).join("network"),
            data_directory,
        }),
        NetworkKind::Cni => {
            let config = options.cni_conf_dir.as_deref().unwrap_or(CniNetwork::DEFAULT_CONFIG_DIRECTORY.as_ref());
            let usual = CniNetwork::DEFAULT_PLUGIN_DIRECTORIES.map(PathBuf::from);
            let plugins = if options.cni_bin_dir.is_empty() { &usual[..] } else { &options.cni_bin_dir };
            PodNetwork::cni(CniNetwork {
                config_directory: std::path::absolute(config)?,
                plugin_directories: plugins.iter().map(std::path::absolute).collect::<Result<_, _>>()?,
                data_directory,
            })
        }
    })
}
