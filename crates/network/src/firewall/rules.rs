//! The text of an instance's table. Only numbers, addresses and the escaped table name go into it.
//!
//! The general rules match every instance's links and are the same in every table, so tables never disagree.

mod services;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::net::Ipv4Addr;

use super::program;
use crate::{Home, HostPort, Result};

/// The names of the links that lead to pods.
const PODS: &str = "\"minke*\"";

/// What the rules depend on, and changes while an instance runs.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Contents {
    /// The interfaces that forward only for pods' sake.
    pub(super) guarded: Vec<u32>,
    /// Each pod's address and host ports, by the index of its link.
    pub(super) host_ports: BTreeMap<u32, (Ipv4Addr, Vec<HostPort>)>,
    /// Every timeout of affinity that has been asked for.
    pub(super) affinities: BTreeSet<u32>,
}

impl Contents {
    pub(super) fn all_host_ports(self) -> Vec<HostPort> {
        self.host_ports.into_values().flat_map(|(_, ports)| ports).collect()
    }
}

pub(super) struct Table {
    name: String,
    body: String,
    rule_count: usize,
}

impl Table {
    /// Makes the table, or replaces its rules, in one transaction. Its sets keep their elements.
    pub(super) fn load(&self) -> Result<()> {
        let Self { name, body, .. } = self;
        let script = format!("add table ip {name}\nflush table ip {name}\ntable ip {name} {{\n{body}}}\n");
        program::run("nft", &["-f", "-"], &script).map(drop)
    }

    pub(super) fn rule_count(&self) -> usize {
        self.rule_count
    }

    fn declare(&mut self, set: &str) {
        let _ = writeln!(self.body, "{set}");
    }

    /// Each line of `rules` is one.
    fn chain(&mut self, name: &str, rules: &str) {
        self.hook(name, "", rules);
    }

    fn hook(&mut self, name: &str, hook: &str, rules: &str) {
        self.rule_count += rules.lines().filter(|line| !line.trim().is_empty()).count();
        let _ = writeln!(self.body, "chain {name} {{\n{hook}\n{rules}\n}}");
    }
}

pub(super) fn render(name: &str, home: Option<&Home>, contents: &Contents) -> Table {
    let mut table = Table { name: name.into(), body: String::new(), rule_count: 0 };
    // rp_filter is not enough against a forged source: a machine-wide loose mode overrides a link's strict one.
    let mut arriving = format!(
        "iifname {PODS} ip daddr 127.0.0.0/8 drop
        iifname {PODS} fib saddr . iif oif missing drop\n"
    );
    let mut forwarded = String::new();
    if let Some(home @ Home { address, services }) = home {
        arriving += &format!(
            "ip daddr {address} iif != lo iifname != {PODS} drop
            ip daddr {services} iif != lo iifname != {PODS} fib daddr type != local drop"
        );
        // Packets of no known connection are not translated.
        forwarded += &format!("ip daddr {services} drop\n");
        services::render(&mut table, home, &contents.affinities);
    }
    forwarded += &format!(
        "iifname {PODS} accept
        ct state established,related accept
        ct status dnat accept
        oifname {PODS} drop\n"
    );
    forwarded.extend(contents.guarded.iter().map(|index| format!("iif {index} drop\n")));
    table.hook("from-pods", "type filter hook prerouting priority -300", &arriving);
    table.hook("forward", "type filter hook forward priority 0", &forwarded);

    let (mut translations, mut leaving) = (String::new(), format!("iifname {PODS} oifname != {PODS} masquerade\n"));
    for (pod, ports) in contents.host_ports.values() {
        for port in ports {
            let only = port.only_address().map(|address| format!("ip daddr {address} ")).unwrap_or_default();
            let (protocol, from, to) = (port.protocol.name(), port.host_port, port.pod_port);
            let _ = writeln!(translations, "{only}{protocol} dport {from} dnat to {pod}:{to}");
        }
        // The pod would answer these two sources itself, and the answer would never be translated back.
        for source in ["127.0.0.0/8".to_owned(), pod.to_string()] {
            let _ = writeln!(leaving, "ip daddr {pod} ip saddr {source} masquerade");
        }
    }
    table.hook("postrouting", "type nat hook postrouting priority 100", &leaving);
    if !contents.host_ports.is_empty() {
        let local = "fib daddr type local jump host-ports";
        table.chain("host-ports", &translations);
        table.hook("prerouting", "type nat hook prerouting priority -100", &format!("ip daddr != 127.0.0.0/8 {local}"));
        table.hook("output", "type nat hook output priority -100", local);
    }
    table
}
