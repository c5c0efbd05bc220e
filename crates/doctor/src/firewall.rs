//! minke's table of rules, forwarding, and the machine's own firewall.

use std::fs;
use std::path::Path;

use minke_network::{Error, inspection};

use crate::aside::in_namespaces;
use crate::finding::or_fine;
use crate::kernel::is_privileged;
use crate::storage::is_read_only;
use crate::{Finding, Plan, Verdict};

const SETTINGS: &str = "/proc/sys/net/ipv4";
const INSTALL: &str =
    "install the nftables package, as with `sudo apt install nftables` or `sudo dnf install nftables`";
const LOAD: &str = "check that the nftables package is whole, and the kernel's modules: sudo modprobe -a nf_tables \
                    nft_chain_nat nft_nat nft_masq nft_ct nft_fib_ipv4 nft_numgen nft_reject_ipv4. If the kernel has \
                    been upgraded since the boot, reboot";
const LET_THROUGH: &str = "make it accept packets from and to the links named minke*";

pub(crate) fn table(plan: &Plan) -> Vec<Finding> {
    let failure = |error: Error| {
        let remedy = if matches!(error, Error::ProgramMissing(_)) { INSTALL } else { LOAD };
        Finding::failure(format!("Services, DNS, host ports and pods' way out would not work: {error}"), remedy)
    };
    let home = plan.home;
    vec![match inspection::find_nft() {
        Err(error) => failure(error),
        Ok(nft) if !is_privileged() => Finding::needs_root(&format!("try minke's rules with {}", nft.display())),
        Ok(nft) => match in_namespaces(|| Ok(inspection::try_table(home))) {
            Ok(Ok(())) => Finding::fine(format!("{} and the kernel take minke's rules, with NAT", nft.display())),
            Ok(Err(error)) => failure(error),
            Err(error) => Finding::new(Verdict::Unchecked, format!("{error:#}")),
        },
    }]
}

pub(crate) fn forwarding(_: &Plan) -> Vec<Finding> {
    let is_on = fs::read(Path::new(SETTINGS).join("ip_forward")).is_ok_and(|value| value != b"0\n");
    vec![match is_on {
        _ if is_read_only(SETTINGS.as_ref()) => Finding::failure(
            format!("{SETTINGS} is read-only, so minke cannot set up links and their forwarding"),
            "if this is a container, make it a privileged one; if it is a service, switch off ProtectKernelTunables",
        ),
        true => Finding::fine("net.ipv4.ip_forward is on"),
        false => Finding::fine("net.ipv4.ip_forward is off; minke forwards pods' packets, and no others"),
    }]
}

pub(crate) fn others(plan: &Plan) -> Vec<Finding> {
    if !is_privileged() {
        return vec![Finding::needs_root("read the firewall's rules")];
    }
    let chains = match inspection::dropping_chains() {
        Ok(chains) => chains,
        Err(error) => {
            let remedy = match error {
                Error::ProgramMissing(_) => format!("install the iptables package; or {LET_THROUGH}"),
                _ => LET_THROUGH.into(),
            };
            return vec![Finding::warning(format!("the machine's firewall may drop pods' traffic: {error}"), remedy)];
        }
    };
    let named = |is_locked: bool| {
        let names = chains.iter().filter(|chain| chain.is_locked == is_locked).map(|chain| format!("`{}`", chain.name));
        Some(Vec::from_iter(names).join(", ")).filter(|names| !names.is_empty())
    };
    let open = named(false).map(|names| {
        Finding::fine(format!("packets are dropped by default in {names}{}; minke adds accepts for pods", managers()))
    });
    let locked = named(true).map(|names| {
        let text = format!(
            "packets are dropped by default in {names}, where another program forbids changes, so pods get through \
             only if it has been told of them"
        );
        let remedy = match plan.ranges.as_ref().filter(|_| names.contains("firewalld")) {
            Some(ranges) => format!(
                "sudo firewall-cmd --permanent --zone=trusted --add-source={} && sudo firewall-cmd --reload",
                ranges.pods
            ),
            None => LET_THROUGH.into(),
        };
        Finding::warning(text, remedy)
    });
    or_fine(open.into_iter().chain(locked), "no chain drops packets by default")
}

/// Who is likely to have set the chains up. firewalld's have its name.
fn managers() -> String {
    let has_ufw = fs::read_to_string("/etc/ufw/ufw.conf").is_ok_and(|text| text.lines().any(|it| it == "ENABLED=yes"));
    let found = [("Docker", Path::new("/run/docker.sock").exists()), ("ufw", has_ufw)];
    let names = Vec::from_iter(found.into_iter().filter_map(|(name, is_here)| is_here.then_some(name)));
    if names.is_empty() { String::new() } else { format!(" (this machine has {})", names.join(" and ")) }
}
