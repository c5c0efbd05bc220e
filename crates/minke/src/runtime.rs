//! `minke runtime`: the built-in runtime as a daemon that serves CRI.

mod handlers;
mod options;

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use minke_cgroups::Hierarchies;
use minke_keeper::Spawner;
use minke_runtime::{BuiltinRuntime, CniNetwork, OwnNetwork, PodNetwork};

use self::options::NetworkKind;
pub(crate) use self::options::Options;
use crate::daemon::{self, Socket};
use crate::machine::{Directories, STATE_DIRECTORY, allow_many_open_files, require_root};

/// Of its directories, links and firewall table. A run's name starts with `run-`, and only those are ever swept.
const INSTANCE: &str = "runtime";
/// Holds the keepers, and the pods that name no cgroup of their own.
const CGROUP: &str = "/minke-runtime";
/// A runtime that was killed as it started a program leaves its lock with the child, until that has executed.
const LOCK_TRIES: u32 = 100;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

pub(crate) fn run(options: &Options, directories: &Directories) -> Result<()> {
    options.check();
    require_root("make namespaces, mounts and cgroups")?;
    daemon::start_logging(options.verbosity, options.log_format);
    allow_many_open_files();
    let config = config(options, directories)?;
    let _lock = lock()?;
    // Clients that come early wait in its backlog.
    let socket = Socket::bind(&options.socket)?;
    // One thread serves: the slow work has threads of its own.
    let runtime = daemon::frugal_runtime(&mut tokio::runtime::Builder::new_current_thread())?;
    let outcome = runtime.block_on(serve(config, &socket));
    runtime.shutdown_background();
    outcome
}

/// Takes nothing down at its end: pods go on, and the next daemon adopts them.
async fn serve(config: minke_runtime::Config, socket: &Socket) -> Result<()> {
    let termination = daemon::termination()?;
    let spawner = Spawner::start(Path::new("/proc/self/exe"), &format!("{CGROUP}/keepers"))
        .context("starting the keepers' parent")?;
    let store = config.store.clone();
    let runtime = BuiltinRuntime::resume(config, spawner).await.context("adopting the pods of the last runtime")?;
    // Only now are the layers of those pods held.
    tokio::task::spawn_blocking(move || {
        store.sweep().inspect_err(|error| tracing::warn!("cannot tidy the image store: {error}"))
    });
    let listener = socket.listener()?;
    tracing::info!("minke {} is serving CRI on {}", env!("CARGO_PKG_VERSION"), socket.path().display());
    daemon::notify_ready();
    let runtime = Arc::new(runtime);
    tokio::select! {
        () = minke_cri_grpc::serve(listener, runtime.clone(), termination) => {}
        () = daemon::give_memory_back(|| runtime.departure()) => {}
    }
    tracing::info!("stopped; pods go on running");
    Ok(())
}

fn state_directory() -> PathBuf {
    Path::new(STATE_DIRECTORY).join(INSTANCE)
}

fn lock() -> Result<File> {
    let path = state_directory();
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&path);
    let directory = made.and_then(|()| File::open(&path)).with_context(|| format!("making {}", path.display()))?;
    for _ in 0..LOCK_TRIES {
        match directory.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
            locked => return locked.map(|()| directory).with_context(|| format!("locking {}", path.display())),
        }
    }
    bail!("another `minke runtime` is running: it holds {}", path.display())
}

fn config(options: &Options, directories: &Directories) -> Result<minke_runtime::Config> {
    let data = directories.data()?;
    Ok(minke_runtime::Config {
        state_directory: state_directory().join("sandboxes"),
        data_directory: data.join(INSTANCE),
        cgroups: Hierarchies::discover()?,
        default_cgroup_parent: CGROUP.into(),
        store: directories.store()?.with_mirrors(&options.registry_mirror),
        network: network(options, data.join("network"))?,
        handlers: handlers::with_those_on_path(&options.runtime_handler),
        max_unread_log_bytes: None,
        host_image: options.host_image,
        watch_pull: Box::new(|name| {
            tracing::info!("pulling {name}");
            Arc::new(())
        }),
    })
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
