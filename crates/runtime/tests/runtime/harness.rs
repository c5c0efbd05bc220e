//! A runtime that a test can call without `await`, and can end as abruptly as a signal would.

use std::path::Path;
use std::sync::Arc;

use minke_cgroups::Hierarchies;
use minke_cri::{ContainerConfig, ContainerState, ContainerStatus, LogRecord, PodSandboxConfig, Runtime};
use minke_images::Store;
use minke_keeper::Spawner;
use minke_runtime::{BuiltinRuntime, Config, DriverChoice, OwnNetwork, PodNetwork};
use minke_testbed::{Image, isolated, patience, require_tool, shell, wait_until};

use crate::requests::{BUSYBOX, pod};

pub(crate) const STATE: &str = "/run/minke/sandboxes";
pub(crate) const DATA: &str = "/var/lib/minke/containers";
/// Containers have it at the same path.
pub(crate) const SHARED: &str = "/tmp/shared";
pub(crate) const OTHER_HANDLERS: [&str; 2] = ["crun", "runc"];

pub(crate) struct Daemon {
    pub(crate) cri: Arc<BuiltinRuntime>,
    pub(crate) tasks: tokio::runtime::Runtime,
}

pub(crate) fn store() -> Store {
    Store::open("/var/lib/minke/images").unwrap()
}

/// Runs `body` on a machine that has [`BUSYBOX`]. Once every sandbox is removed, nothing of them may be left.
pub(crate) fn on_machine(body: impl FnOnce()) {
    isolated(|| {
        // Older versions of crun refuse a machine that has both versions.
        shell("cd /sys/fs/cgroup; [ ! -d unified ] || { umount unified; rmdir unified; }; mkdir -m 777 /tmp/shared");
        store().import(&Image::busybox().oci_archive(BUSYBOX)[..], None, Arc::new(())).unwrap();
        body();

        let daemon = Daemon::start();
        for sandbox in daemon.wait(daemon.cri.list_pod_sandboxes(&Default::default())).unwrap() {
            daemon.wait(daemon.cri.remove_pod_sandbox(&sandbox.id)).unwrap();
        }
        let leftovers = format!(
            "ls -d {STATE}/* {DATA}/* /sys/fs/cgroup/pods/*/ /sys/fs/cgroup/*/pods/*/ /sys/class/net/*/iflink 2>&- \
               | grep -v /lo/ || :
             grep -E ' /(run|var/lib)/minke/' /proc/mounts || :
             ps -eo stat=,comm= | grep -E '^[^Z].* (minke-(keeper|reaper|handler)|sleep|crun|runc.*)$' || :"
        );
        let mut last_seen = String::new();
        wait_until("nothing to be left", || {
            let left = shell(&leftovers);
            if left != last_seen {
                println!("left:\n{left}");
            }
            last_seen = left;
            last_seen.is_empty()
        });
    });
}

/// Runs `body` with a sandbox of the keeper's own launcher, and again with one of each other handler.
pub(crate) fn with_each_handler(body: impl Fn(&Daemon, &str)) {
    on_machine(|| {
        let daemon = Daemon::start();
        for handler in [""].into_iter().chain(OTHER_HANDLERS) {
            println!("with the handler {handler:?}");
            body(&daemon, &daemon.sandbox_with(&pod(&format!("pod-{handler}")), handler));
            shell("rm -rf /tmp/shared/*");
        }
    });
}

impl Daemon {
    pub(crate) fn start() -> Self {
        Self::try_start().unwrap()
    }

    pub(crate) fn try_start() -> anyhow::Result<Self> {
        Self::try_start_with(DriverChoice::Cgroupfs)
    }

    pub(crate) fn try_start_with(cgroup_driver: DriverChoice) -> anyhow::Result<Self> {
        let tasks = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let installed = OTHER_HANDLERS.map(|name| (name.to_owned(), require_tool(name, name)));
        let ours = ["script", "absent"].map(|name| (name.to_owned(), Path::new("/tmp").join(name)));
        let config = Config {
            state_directory: STATE.into(),
            data_directory: DATA.into(),
            cgroups: Hierarchies::discover()?,
            default_cgroup_parent: "/pods".into(),
            cgroup_driver,
            store: store(),
            network: PodNetwork::own(OwnNetwork {
                owner: "test".into(),
                range: Some("10.73.0.0/24".parse()?),
                shared_dir: "/run/minke/network".into(),
                data_directory: "/var/lib/minke/network".into(),
            }),
            max_unread_log_bytes: None,
            host_image: false,
            watch_pull: Box::new(|_| Arc::new(())),
            handlers: installed.into_iter().chain(ours).collect(),
        };
        let spawner = Spawner::start(Path::new("/proc/self/exe"), "/keepers")?;
        Ok(Self { cri: Arc::new(tasks.block_on(BuiltinRuntime::resume(config, spawner))?), tasks })
    }

    pub(crate) fn wait<T>(&self, call: impl Future<Output = T>) -> T {
        self.tasks.block_on(async { tokio::time::timeout(patience(), call).await }).unwrap()
    }

    pub(crate) fn sandbox(&self, name: &str) -> String {
        self.sandbox_with(&pod(name), "")
    }

    pub(crate) fn sandbox_with(&self, config: &PodSandboxConfig, handler: &str) -> String {
        self.wait(self.cri.run_pod_sandbox(config, handler)).unwrap()
    }

    pub(crate) fn create(&self, sandbox: &str, config: &ContainerConfig) -> minke_cri::Result<String> {
        self.wait(self.cri.create_container(sandbox, config, &Default::default()))
    }

    pub(crate) fn launch(&self, sandbox: &str, config: &ContainerConfig) -> String {
        let id = self.create(sandbox, config).unwrap();
        self.wait(self.cri.start_container(&id)).unwrap();
        id
    }

    pub(crate) fn status(&self, id: &str) -> ContainerStatus {
        self.wait(self.cri.container_status(id)).unwrap()
    }

    pub(crate) fn exit(&self, id: &str) -> ContainerStatus {
        wait_until("the container to exit", || self.status(id).state() == ContainerState::Exited);
        self.status(id)
    }

    /// What a container printed, once it has exited.
    pub(crate) fn output(&self, sandbox: &str, config: &ContainerConfig) -> Vec<String> {
        lines(&self.exit(&self.launch(sandbox, config)).log_path)
    }

    pub(crate) fn await_line(&self, id: &str, line: &str) {
        wait_until(line, || lines(&self.status(id).log_path).iter().any(|found| found == line));
    }

    /// The output of a script, which must succeed.
    pub(crate) fn inside(&self, id: &str, script: &str) -> String {
        let answer = self.wait(self.cri.exec_sync(id, &sh(script), None)).unwrap();
        assert_eq!(answer.exit_code, 0, "{script}: {}", String::from_utf8_lossy(&answer.stderr));
        String::from_utf8(answer.stdout).unwrap().trim_end().to_owned()
    }

    pub(crate) fn container_info(&self, id: &str) -> serde_json::Value {
        serde_json::from_str(&self.wait(self.cri.container_info(id)).unwrap()["info"]).unwrap()
    }

    pub(crate) fn sandbox_info(&self, id: &str) -> serde_json::Value {
        serde_json::from_str(&self.wait(self.cri.pod_sandbox_info(id)).unwrap()["info"]).unwrap()
    }
}

pub(crate) fn sh(script: &str) -> Vec<String> {
    ["sh", "-c", script].map(String::from).into()
}

/// The text of each record in a log.
pub(crate) fn lines(log: &str) -> Vec<String> {
    let bytes = std::fs::read(log).unwrap_or_default();
    let records = bytes.split(|byte| *byte == b'\n').filter_map(LogRecord::parse);
    records.map(|record| String::from_utf8_lossy(record.text).trim_end().to_owned()).collect()
}

pub(crate) fn touch(name: &str) {
    std::fs::write(Path::new(SHARED).join(name), "").unwrap();
}

#[track_caller]
pub(crate) fn assert_fails<T: std::fmt::Debug>(result: minke_cri::Result<T>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.message.contains(words), "{words:?} is not in {:?}", error.message);
}
