//! Checks the machine and readies it, and finds the node's name and addresses.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::net::{IpAddr, Ipv6Addr, UdpSocket};
use std::os::unix::fs::DirBuilderExt;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use minke_cgroups::{Hierarchies, Version};
use minke_settings::Settings;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const LOOKUP_LIMIT: Duration = Duration::from_secs(2);
/// Reserved for documentation. Only the route to it is looked up.
const FAR_AWAY: Ipv6Addr = Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 1);

/// Fails if the settings rule this machine out.
pub(crate) fn refuse_machine(Settings { process, .. }: &Settings) -> Result<()> {
    let has_swap = fs::read_to_string("/proc/swaps").is_ok_and(|table| table.lines().count() > 1);
    ensure!(!(process.fail_swap_on && has_swap), "swap is on: turn it off, or set failSwapOn to false");
    let is_v1 = || Hierarchies::discover().is_ok_and(|cgroups| cgroups.version() == Version::V1);
    ensure!(
        !(process.fail_cgroup_v1 && is_v1()),
        "this machine has cgroup v1, and failCgroupV1 is set: unset it, or boot with systemd.unified_cgroup_hierarchy=1"
    );
    Ok(())
}

/// Returns a lock on the node's directory, since two nodes would each take the other's pods for orphans.
pub(crate) fn prepare(settings: &Settings) -> Result<File> {
    let (process, root) = (&settings.process, &settings.root_dir);
    refuse_machine(settings)?;
    // Without them there is no use in making anything.
    Hierarchies::discover()?;

    let made = DirBuilder::new().recursive(true).mode(0o750).create(root);
    let lock = made.and_then(|()| File::open(root)).with_context(|| format!("cannot make {}", root.display()))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => bail!("another `minke node` is running: it holds {}", root.display()),
        locked => locked.with_context(|| format!("cannot lock {}", root.display()))?,
    }
    minke_volumes::share_mounts(root)?;
    // Drivers' pods mount these, and expect them to be there.
    for directory in ["pods", "plugins", minke_plugins::DIRECTORY].map(|name| root.join(name)) {
        let made = DirBuilder::new().recursive(true).mode(0o750).create(&directory);
        made.with_context(|| format!("cannot make {}", directory.display()))?;
    }
    let logs = &settings.logs.directory;
    fs::create_dir_all(logs).with_context(|| format!("cannot make {}", logs.display()))?;

    if let Err(error) = fs::write("/proc/self/oom_score_adj", process.oom_score_adj.to_string()) {
        tracing::warn!("cannot apply oomScoreAdj {}: {error}", process.oom_score_adj);
    }
    let (wanted, most) = (process.max_open_files, getrlimit(Resource::Nofile).maximum);
    let limit = Rlimit { current: Some(wanted), maximum: most.map(|most| most.max(wanted)) };
    if wanted > 0 && setrlimit(Resource::Nofile, limit).is_err() {
        tracing::warn!("cannot apply maxOpenFiles {wanted}: the limit is {}", most.unwrap_or(0));
        crate::machine::allow_many_open_files();
    }
    Ok(lock)
}

pub(crate) fn is_own_address(address: &IpAddr) -> bool {
    UdpSocket::bind((*address, 0)).is_ok()
}

/// The first is the primary one. Unless they are given, it is that of the node's name, or else of the default route.
pub(super) async fn addresses(settings: &Settings, name: &str) -> Result<(IpAddr, Option<IpAddr>)> {
    let given = &settings.node.addresses;
    if let Some(first) = given.first().filter(|first| !first.is_unspecified()) {
        given
            .iter()
            .filter(|it| !is_own_address(it))
            .for_each(|it| tracing::warn!("--node-ip {it} is not an address of this machine"));
        return Ok((*first, given.get(1).copied()));
    }
    let wants_v6 = given.first().is_some_and(IpAddr::is_ipv6);
    let found = tokio::time::timeout(LOOKUP_LIMIT, tokio::net::lookup_host((name, 0))).await;
    let mut named = found.into_iter().flatten().flatten().map(|socket| socket.ip());
    if let Some(address) = named.find(|it| it.is_ipv6() == wants_v6 && !it.is_loopback() && is_own_address(it)) {
        return Ok((address, None));
    }
    let over_v6 = || {
        let socket = UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)).ok()?;
        socket.connect((FAR_AWAY, 1)).and_then(|()| socket.local_addr()).ok().map(|local| local.ip())
    };
    let over_v4 = IpAddr::from(minke_network::host_address()?);
    Ok(((wants_v6 || over_v4.is_loopback()).then(over_v6).flatten().unwrap_or(over_v4), None))
}
