//! Machines whose own firewall drops by default, and is reloaded.

use std::net::{SocketAddrV4, TcpListener};

use minke_network::Protocol::{Tcp, Udp};
use minke_network::Routing;
use minke_testbed::{MACHINE_ADDRESS, Netns, OUTSIDE_ADDRESS, isolated, require_tool, shell, wait_until};

use crate::fixture::*;

/// Shell commands.
struct Firewall {
    raise: String,
    list: String,
    /// It removes minke's accepts, if not more.
    flush: String,
}

fn iptables(program: &str) -> Firewall {
    require_tool(program, "iptables");
    let rules = "*filter\n:INPUT DROP\n:FORWARD DROP\n:OUTPUT ACCEPT\n-A INPUT -i lo -j ACCEPT\nCOMMIT";
    let list = format!("{program}-save -t filter 2>&1 | grep -v '^# [GC]' | sed 's/ \\[.*//'");
    Firewall {
        raise: format!("echo '{rules}' | {program}-restore -w"),
        list,
        flush: format!("{program} -w -F FORWARD"),
    }
}

fn nftables() -> Firewall {
    let rules = "table inet wall {
        chain in { type filter hook input priority 0; policy drop; iif lo accept; }
        chain through { type filter hook forward priority 10; counter reject; }
        chain out { type filter hook output priority 0; policy drop; oif lo accept; }
    }";
    let raise = format!("echo '{rules}' | nft -f -");
    Firewall { flush: format!("nft flush ruleset; {raise}"), raise, list: "nft -s list table inet wall".into() }
}

const FIREWALLS: [fn() -> Firewall; 3] = [|| iptables("iptables-nft"), || iptables("iptables-legacy"), nftables];

#[test]
fn pods_get_through_a_firewall_that_comes_before_or_after_and_is_reloaded() {
    for firewall in FIREWALLS {
        isolated(|| {
            let (Firewall { raise, list, flush }, outside) = (firewall(), Netns::outside());
            shell(&format!("{raise}; echo nameserver {MACHINE_ADDRESS} >/etc/resolv.conf"));
            let (before, instance) = (shell(&list), Instance::of_a_cluster());
            instance.network.admit(Tcp, SocketAddrV4::new(HOME, 80));
            let (pod, client) = (instance.pod(&[port(Tcp, None, 8080)]), instance.pod(&[]));
            instance.network.admit(Udp, SocketAddrV4::new(HOME, 80));
            instance.route([
                (at(SERVICE, Tcp, 1), to(&[pod.address])),
                (at(SERVICE, Tcp, 2), to(&[HOME])),
                (at(SERVICE, Udp, 2), to(&[HOME])),
                (at(None, Tcp, 30000), to(&[pod.address])),
            ]);
            let (in_pod, on_machine, elsewhere) = (pod.netns.enter(listen), listen(), outside.enter(listen));
            let (resolver, at_home) = (TcpListener::bind((ANY, 53)).unwrap(), udp(HOME, 80));
            let check = || {
                client.netns.enter(|| {
                    converse(connect(OUTSIDE_ADDRESS, 80), &elsewhere);
                    converse(connect(pod.address, 80), &in_pod);
                    converse(connect(SERVICE, 1), &in_pod);
                    converse(connect(SERVICE, 2), &on_machine);
                    converse(connect(MACHINE_ADDRESS, 53), &resolver);
                    udp(ANY, 0).send_to(b"query", (SERVICE, 2)).unwrap();
                    assert_eq!(receive(&at_home).0, "query");
                    assert!(is_dropped(MACHINE_ADDRESS, 80) && is_dropped(HOME, 53));
                });
                converse(connect(SERVICE, 1), &in_pod);
                outside.enter(|| [8080, 30000].map(|port| converse(connect(MACHINE_ADDRESS, port), &in_pod)));
            };
            check();
            let count = || shell(&list).matches("minke-up: ").count();
            let all = count();
            assert!(all >= 8 && !shell(&list).contains("incompatible"), "{}", shell(&list));

            shell(&flush);
            wait_until("the rules to be back", || count() == all && shell("nft list ruleset").contains("30000 . 0"));
            check();
            instance.shutdown();
            assert_eq!(shell(&list), before);
        });
    }
}

#[test]
fn instances_keep_their_own_accepts_and_a_dead_ones_are_swept() {
    for (firewall, resave) in FIREWALLS.into_iter().zip([
        "iptables-nft-save | iptables-nft-restore",
        "iptables-legacy-save >/tmp/saved; iptables-legacy-restore -w </tmp/saved",
        "(echo flush ruleset; nft list ruleset) | nft -f -",
    ]) {
        isolated(|| {
            let (Firewall { raise, list, .. }, instances) = (firewall(), ["a", "ab", "c"].map(Instance::new));
            instances.iter().for_each(|instance| drop(instance.pod(&[])));
            assert!(!shell("nft list ruleset").contains("comment"));
            shell(&raise);
            let counts = || ["a", "ab", "c"].map(|name| shell(&list).matches(&format!("minke-{name}: ")).count());
            let each = if list.starts_with("nft") { 5 } else { 4 };
            wait_until("each one's accepts", || counts() == [each; 3]);
            shell(resave);

            let [ending, lasting, killed] = instances;
            ending.shutdown();
            drop(killed);
            assert_eq!(counts(), [0, each, each]);
            lasting.runtime.block_on(lasting.network.sweep("c")).unwrap();
            assert_eq!(counts(), [0, each, 0]);
        });
    }
}

#[test]
fn the_table_is_restored_whatever_was_done_to_it() {
    isolated(|| {
        let (_outside, instance) = (Netns::outside(), Instance::of_a_cluster());
        let pod = instance.pod(&[port(Tcp, None, 8080)]);
        let sources = Some(vec!["10.0.0.0/8".parse().unwrap()]);
        instance.route([(at(None, Tcp, 80), Routing { affinity: Some(9), sources, ..to(&[pod.address]) })]);
        shell("(echo flush ruleset; nft list ruleset) >/tmp/old");
        instance.route([(at(SERVICE, Tcp, 80), to(&[pod.address]))]);
        let listed = || shell("nft list ruleset | sort");
        let whole = listed();
        for damage in [
            "flush ruleset",
            "-f /tmp/old",
            "flush chain ip minke-up forward",
            "flush map ip minke-up address-endpoints",
            "add rule ip minke-up services drop",
        ] {
            shell(&format!("nft {damage}"));
            wait_until(&format!("the table to be whole after {damage}"), || listed() == whole);
        }
    });
}
