//! A pod's kernel settings. Only those that stay within its own namespaces can be set.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use minke_keeper::protocol::Users;

use crate::error::invalid;

const LAST_GROUP: u32 = i32::MAX.unsigned_abs();
const IPC_PREFIXES: [&str; 4] = ["kernel/shm", "kernel/msg", "kernel/sem", "fs/mqueue/"];

/// Returns the values by their paths under /proc/sys.
pub(super) fn for_sandbox<'a>(
    asked: impl IntoIterator<Item = (&'a String, &'a String)>,
    own_network: bool,
    own_ipc: bool,
    users: Option<Users>,
) -> Result<BTreeMap<PathBuf, String>> {
    // Any user may listen on any port, and ping.
    let groups = format!("0 {}", users.map_or(LAST_GROUP, |users| LAST_GROUP.min(users.gids.length.saturating_sub(1))));
    let defaults = [("net/ipv4/ip_unprivileged_port_start", "0".to_owned()), ("net/ipv4/ping_group_range", groups)];
    let defaults = defaults.into_iter().filter(|_| own_network);
    let mut sysctls: BTreeMap<_, _> = defaults.map(|(path, value)| (path.into(), value)).collect();
    for (name, value) in asked {
        let path = path_of(name);
        let plain = path.split('/').all(|part| !matches!(part, "" | "." | ".."));
        let confined = own_network && (path.starts_with("net/") || path == "kernel/domainname")
            || own_ipc && IPC_PREFIXES.iter().any(|prefix| path.starts_with(prefix));
        if !(plain && confined) {
            return Err(invalid(format!("the sysctl {name:?} is not within a namespace of the pod's own")));
        }
        sysctls.insert(path.into(), value.clone());
    }
    Ok(sysctls)
}

/// A name is written with dots or with slashes. The other one is then an ordinary character, as in `eth0.100`.
fn path_of(name: &str) -> String {
    if name.chars().find(|c| matches!(c, '.' | '/')) == Some('/') {
        return name.to_owned();
    }
    name.split('.').map(|part| part.replace('/', ".")).collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(name: &str, own_network: bool, own_ipc: bool) -> Option<String> {
        let sysctls = for_sandbox([(&name.to_owned(), &"asked".to_owned())], own_network, own_ipc, None).ok()?;
        sysctls.into_iter().find(|(_, value)| value == "asked").map(|(path, _)| path.display().to_string())
    }

    #[test]
    fn both_spellings_lead_to_the_same_file() {
        for name in ["net.ipv4.conf.eth0/100.rp_filter", "net/ipv4/conf/eth0.100/rp_filter"] {
            assert_eq!(set(name, true, true).as_deref(), Some("net/ipv4/conf/eth0.100/rp_filter"));
        }
    }

    #[test]
    fn a_pod_can_override_a_default() {
        assert!(set("net.ipv4.ping_group_range", true, true).is_some());
    }

    #[test]
    fn nothing_reaches_the_host() {
        assert_eq!(set("kernel.shmmax", false, true).as_deref(), Some("kernel/shmmax"));
        assert_eq!(set("kernel.shmmax", true, false), None);
        assert_eq!(set("net.core.somaxconn", false, true), None);
        for name in ["vm.swappiness", "net/../kernel/core_pattern", "net.//.kernel.core_pattern", "/net/x"] {
            assert_eq!(set(name, true, true), None, "{name}");
        }
        assert!(for_sandbox([], false, true, None).unwrap().is_empty());
    }
}
