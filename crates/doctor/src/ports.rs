//! The ports at which the cluster listens.

mod holders;

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::time::Duration;

use minke_serving::Listener;

use self::holders::{Holder, Role};
use crate::kernel::is_root;
use crate::{Finding, Plan};

/// Long enough for a second SYN.
const CONNECT_LIMIT: Duration = Duration::from_millis(1500);

/// A TCP port without which the cluster does not start.
pub struct Port {
    /// As in "the API's".
    pub whose: &'static str,
    /// All with one port.
    pub addresses: Vec<SocketAddr>,
    /// Whether the machine need not have those addresses yet.
    pub binds_ahead: bool,
    /// How to choose another.
    pub flag: &'static str,
}

pub(crate) fn check(plan: &Plan) -> Vec<Finding> {
    let worst = |port: &Port| {
        let findings = port.addresses.iter().map(|address| try_at(plan, port, *address));
        findings.max_by_key(|finding| finding.verdict)
    };
    plan.ports.iter().filter_map(worst).chain([name_server(plan)]).collect()
}

fn try_at(plan: &Plan, port: &Port, address: SocketAddr) -> Finding {
    let (name, flag) = (format!("{} port {}", port.whose, address.port()), port.flag);
    match if port.binds_ahead { Listener::bind_ahead(address) } else { Listener::bind(address) } {
        Ok(_listener) => reach(&name, address),
        Err(error) if error.kind() == ErrorKind::AddrInUse => held(plan, &name, address, flag),
        Err(error) if error.kind() == ErrorKind::PermissionDenied && !is_root() => {
            Finding::needs_root(&format!("try {name}"))
        }
        Err(error) => Finding::failure(
            format!("{name} cannot be opened at {}: {error}", address.ip()),
            format!("give an address that this machine has, or choose another port with {flag}"),
        ),
    }
}

/// kubectl comes to the API by loopback, as the API does to the node, and minke opens no firewall for that.
fn reach(name: &str, address: SocketAddr) -> Finding {
    let is_on_loopback = address.ip() == Ipv4Addr::LOCALHOST || address.ip().is_unspecified();
    let local = SocketAddr::from((Ipv4Addr::LOCALHOST, address.port()));
    match is_on_loopback.then(|| TcpStream::connect_timeout(&local, CONNECT_LIMIT)) {
        Some(Err(error)) => Finding::failure(
            format!("{name} is free, but this machine cannot connect to {local}: {error}"),
            "have the firewall accept what comes on `lo`, as with `sudo iptables -I INPUT -i lo -j ACCEPT`, and see \
             that the link is up: sudo ip link set lo up",
        ),
        _ => Finding::fine(format!("{name} is free")),
    }
}

fn held(plan: &Plan, name: &str, address: SocketAddr, flag: &str) -> Finding {
    let remedy = format!("stop that, or choose another port with {flag}");
    let holder = holders::of_tcp(address);
    let text = match &holder {
        holder if is_the_cluster(plan, holder) => return Finding::fine(format!("{name} is held by `minke up` itself")),
        Holder::Process(process) => format!("{name} is held by {process}"),
        _ if is_root() => format!("{name} is held by a program that is out of sight here"),
        _ => format!("{name} is held by another user's program, which root could name"),
    };
    match (holder, plan.running.is_none().then(holders::serving_minke).flatten()) {
        (Holder::Hidden { uid: 0 }, Some(minke)) if !is_root() => {
            Finding::needs_root(&format!("tell whether it is {minke} that holds {name}"))
        }
        // As on a node of another cluster, which has those ports for its own parts.
        (_, Some(minke)) if is_root() => Finding::warning(
            format!("{text}. That is no fault for {minke}, but `minke up` could not start beside it"),
            format!("if you want `minke up` too, {remedy}"),
        ),
        _ => Finding::failure(text, remedy),
    }
}

fn is_the_cluster(plan: &Plan, holder: &Holder) -> bool {
    match holder {
        Holder::Process(process) => plan.running == Some(process.id),
        // It runs in another PID namespace.
        Holder::Hidden { uid } => plan.running == Some(0) && *uid == 0,
        Holder::Nobody => false,
    }
}

fn name_server(plan: &Plan) -> Finding {
    let address = SocketAddr::from((plan.home.address, minke_dns::USUAL_PORT));
    let name = format!("DNS's port {}", address.port());
    let holder = [holders::of_udp, holders::of_tcp].into_iter().map(|of| of(address)).find(|it| *it != Holder::Nobody);
    let text = match holder {
        None => format!("{name} is free"),
        Some(holder) if is_the_cluster(plan, &holder) => format!("{name} is held by `minke up` itself"),
        Some(Holder::Process(process)) if process.role == Role::Heir => {
            format!("{name} is held by minke itself, for the next `minke up`")
        }
        Some(Holder::Process(process)) => format!("{name} is held by {process}, so minke takes a free one"),
        Some(_) => format!("{name} is in use, and any free one will do"),
    };
    Finding::fine(text)
}
