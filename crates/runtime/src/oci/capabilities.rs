//! Which capabilities a container gets.

use anyhow::Result;
use minke_cri::LinuxContainerSecurityContext;
use oci_spec::runtime::{Capabilities, Capability};

use crate::error::invalid;

const DEFAULT: [Capability; 14] = [
    Capability::AuditWrite,
    Capability::Chown,
    Capability::DacOverride,
    Capability::Fowner,
    Capability::Fsetid,
    Capability::Kill,
    Capability::Mknod,
    Capability::NetBindService,
    Capability::NetRaw,
    Capability::Setfcap,
    Capability::Setgid,
    Capability::Setpcap,
    Capability::Setuid,
    Capability::SysChroot,
];

/// Those that minke has, and so can give.
pub(super) fn held() -> Result<Capabilities> {
    let permitted = rustix::thread::capabilities(None)?.permitted;
    Ok(permitted.iter_names().filter_map(|(name, _)| name.parse().ok()).collect())
}

#[derive(Debug)]
pub(super) struct Chosen {
    pub(super) all: Capabilities,
    /// Those that a user other than root keeps too.
    pub(super) ambient: Capabilities,
}

/// `ALL` is applied before single names, and a drop wins over an add.
pub(super) fn choose(security: &LinuxContainerSecurityContext, held: &Capabilities) -> Result<Chosen> {
    let asked = security.capabilities.clone().unwrap_or_default();
    let ambient = match parse(&asked.add_ambient_capabilities)? {
        (true, _) => held.clone(),
        (false, named) => named,
    };
    let chosen = if security.privileged {
        held | &ambient
    } else {
        let (add_all, added) = parse(&asked.add_capabilities)?;
        let (drop_all, dropped) = parse(&asked.drop_capabilities)?;
        let base = match (drop_all, add_all) {
            (true, _) => Capabilities::new(),
            (_, true) => held.clone(),
            _ => &Capabilities::from(DEFAULT) & held,
        };
        &(&(&base | &added) | &ambient) - &dropped
    };
    match chosen.difference(held).next() {
        Some(missing) => {
            Err(invalid(format!("the container asks for CAP_{missing}, which minke itself does not have")))
        }
        None => Ok(Chosen { ambient: &ambient & &chosen, all: chosen }),
    }
}

/// Returns whether `ALL` is among the names, and the others.
fn parse(names: &[String]) -> Result<(bool, Capabilities)> {
    let (all, single): (Vec<_>, Vec<_>) = names.iter().partition(|name| name.eq_ignore_ascii_case("ALL"));
    let one = |name: &String| {
        let upper = name.to_ascii_uppercase();
        upper.trim_start_matches("CAP_").parse().map_err(|_| invalid(format!("{name:?} is not a capability")))
    };
    Ok((!all.is_empty(), single.into_iter().map(one).collect::<Result<_>>()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(add: &str, drop: &str) -> Result<String> {
        let names = |text: &str| text.split_whitespace().map(String::from).collect();
        let capabilities = Some(minke_cri::Capability {
            add_capabilities: names(add),
            drop_capabilities: names(drop),
            ..Default::default()
        });
        let held = [Capability::Chown, Capability::Kill, Capability::NetAdmin].into();
        let chosen = choose(&LinuxContainerSecurityContext { capabilities, ..Default::default() }, &held)?;
        let mut names: Vec<_> = chosen.all.iter().map(Capability::to_string).collect();
        names.sort();
        Ok(names.join(" "))
    }

    #[test]
    fn adds_and_drops_combine() {
        for (add, drop, expected) in [
            ("", "", "CHOWN KILL"),
            ("net_admin", "CAP_KILL", "CHOWN NET_ADMIN"),
            ("ALL", "CHOWN", "KILL NET_ADMIN"),
            ("KILL", "all", "KILL"),
            ("KILL", "KILL", "CHOWN"),
            ("ALL", "ALL", ""),
        ] {
            assert_eq!(check(add, drop).unwrap(), expected, "add {add:?}, drop {drop:?}");
        }
    }

    #[test]
    fn a_misspelt_or_unobtainable_capability_is_refused() {
        assert!(check("", "NET_RAV").unwrap_err().to_string().contains("\"NET_RAV\" is not a capability"));
        assert!(check("SYS_TIME", "").unwrap_err().to_string().contains("CAP_SYS_TIME"));
    }
}
