//! The rules for Services. They name no Service: each is only elements of the [sets](Set) that they look in.
//!
//! The text is such that nft 1.0 can load it over itself, and can load what it lists of it. That is why a declaration
//! says `tcp dport` for any protocol's port, and why `ct original proto-dst` follows a test of the port.
//!
//! The sets outlive the process, and so an upgrade. One whose type changes needs a new name.

use std::collections::BTreeSet;

use super::{PODS, Table};
use crate::firewall::balancer::{Scope, Set};
use crate::{Home, Protocol};

/// A frontend's endpoints are numbered from 0, and no rule knows how many there are. Each rule draws a number below one
/// of these, and a draw that names no endpoint falls through to the next rule. One that hits is fair, unless its bound
/// is below the count. That never comes about for up to 8 endpoints, and beyond that for under 8% of connections.
const BOUNDS: [u16; 25] =
    [2900, 2048, 1448, 1024, 724, 512, 362, 256, 181, 128, 91, 64, 45, 32, 23, 16, 11, 8, 7, 6, 5, 4, 3, 2, 1];
/// How many clients' endpoints are remembered in each scope.
const MAX_CLIENTS: u32 = 65536;

pub(super) fn render(table: &mut Table, Home { address: home, services }: &Home, affinities: &BTreeSet<u32>) {
    table.declare(&format!("set {} {{ type ipv4_addr . ipv4_addr; }}", Set::Hairpins));
    // Unlike an ICMP error, a reset has no limit on its rate.
    table.chain("refuse", "reject with tcp reset\nreject");
    for scope in Scope::ALL {
        declare_sets(table, scope);
        choose_endpoint(table, scope);
    }
    let (by_address, by_port) = (Scope::Address, Scope::Port);
    let (addresses, ports) = (Set::Open(by_address), Set::Open(by_port));
    let services_chain = format!(
        "{} @{addresses} goto {by_address}-choice
        {} @{ports} fib daddr type local goto {by_port}-choice
        ip daddr {services} fib daddr type != local goto refuse",
        frontend(by_address),
        frontend(by_port),
    );
    table.chain("services", &services_chain);
    // After host ports.
    table.hook("services-in", "type nat hook prerouting priority -99", "ip daddr != 127.0.0.0/8 jump services");
    table.hook("services-out", "type nat hook output priority -99", "jump services");

    let mut translated = String::new();
    if !affinities.is_empty() {
        remember_clients(table, affinities);
        table.hook("services-local", "type nat hook input priority 99", "ct status dnat jump remember");
        translated += "jump remember\n";
    }
    // First come the clients whose answers would not find their way back through the machine.
    translated += &format!(
        "oif lo return
        ip saddr . ip daddr @{} masquerade
        iifname {PODS} return
        ip saddr 127.0.0.0/8 oifname {PODS} masquerade
        ip saddr {home} oifname != {PODS} masquerade
        ct original ip daddr {services} return\n",
        Set::Hairpins
    );
    for (scope, set, verdict) in [
        (by_address, Set::Hiding(by_address), "masquerade"),
        (by_address, addresses, "return"),
        (by_port, Set::Hiding(by_port), "masquerade"),
    ] {
        translated += &for_each_protocol(&format!("{} @{set} {verdict}", original_frontend(scope)));
    }
    table.chain("translated", &translated);
    table.hook("services-source", "type nat hook postrouting priority 99", "ct status dnat jump translated");
}

fn declare_sets(table: &mut Table, scope: Scope) {
    let (key, key_of) = match scope {
        Scope::Address => ("ipv4_addr . inet_proto . inet_service", "ip daddr . meta l4proto . tcp dport"),
        Scope::Port => ("inet_proto . inet_service", "meta l4proto . tcp dport"),
    };
    let [open, hiding, restricted, sources, endpoints, sticky, clients] = Set::all_of(scope);
    let endpoint = "ipv4_addr . inet_service";
    table.declare(&format!(
        "set {open} {{ type {key}; }}
        set {hiding} {{ type {key}; }}
        set {restricted} {{ type {key}; }}
        set {sources} {{ type {key} . ipv4_addr; flags interval; }}
        map {endpoints} {{ typeof {key_of} . numgen random mod 1 : ip daddr . tcp dport; }}
        map {sticky} {{ type {key} . {endpoint} : verdict; }}
        map {clients} {{ type {key} . ipv4_addr : {endpoint}; flags dynamic,timeout; size {MAX_CLIENTS}; }}"
    ));
}

fn choose_endpoint(table: &mut Table, scope: Scope) {
    let (key, [_, _, restricted, sources, endpoints, _, clients]) = (frontend(scope), Set::all_of(scope));
    let mut rules = format!(
        "{key} @{restricted} {key} . ip saddr != @{sources} drop
        dnat ip to {key} . ip saddr map @{clients}\n"
    );
    rules.extend(BOUNDS.map(|bound| format!("dnat ip to {key} . numgen random mod {bound} map @{endpoints}\n")));
    table.chain(&format!("{scope}-choice"), &(rules + "goto refuse"));
}

/// It runs once the endpoint has been chosen. A timeout has to be part of a rule, so each has a chain.
fn remember_clients(table: &mut Table, affinities: &BTreeSet<u32>) {
    let (mut dispatch, endpoint) = (String::new(), "ip daddr . th dport");
    for scope in Scope::ALL {
        let (key, clients) = (original_frontend(scope), Set::Clients(scope));
        for seconds in affinities {
            let update = format!("update @{clients} {{ {key} . ip saddr timeout {seconds}s : {endpoint} }}");
            table.chain(&scope.affinity_chain(*seconds), &for_each_protocol(&update));
        }
        dispatch += &for_each_protocol(&format!("{key} . {endpoint} vmap @{}", Set::Sticky(scope)));
    }
    table.chain("remember", &dispatch);
}

fn frontend(scope: Scope) -> &'static str {
    match scope {
        Scope::Address => "ip daddr . ip protocol . th dport",
        Scope::Port => "ip protocol . th dport",
    }
}

fn original_frontend(scope: Scope) -> &'static str {
    match scope {
        Scope::Address => "ct original ip daddr . ip protocol . ct original proto-dst",
        Scope::Port => "ip protocol . ct original proto-dst",
    }
}

fn for_each_protocol(rule: &str) -> String {
    Protocol::ALL.map(|protocol| format!("{} dport != 0 {rule}\n", protocol.name())).concat()
}

#[test]
fn the_draw_is_nearly_fair_for_any_number_of_endpoints() {
    for count in 1..=crate::MAX_ENDPOINTS as u16 {
        let fair = BOUNDS.iter().filter(|bound| **bound >= count);
        let unfair: f64 = fair.map(|bound| 1.0 - f64::from(count) / f64::from(*bound)).product();
        assert!(unfair <= if count <= 8 { 0.0 } else { 0.08 }, "{count}: {unfair}");
    }
}
