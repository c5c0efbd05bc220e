//! Frontends, with real packets.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsFd;

use minke_network::Protocol::{Sctp, Tcp, Udp};
use minke_network::{GATEWAY, Routing};
use minke_testbed::{MACHINE_ADDRESS, Netns, OUTSIDE_ADDRESS, Snapshot, isolated, shell, wait_until};

use crate::fixture::*;

const EXTERNAL: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 7);

/// Answers each connection to its port 80 with this byte.
fn answering(pod: &Pod, byte: u8) -> Ipv4Addr {
    let server = pod.netns.enter(listen);
    std::thread::spawn(move || server.incoming().for_each(|client| drop(client.unwrap().write_all(&[byte]))));
    pod.address
}

fn answers(address: Ipv4Addr, port: u16, count: usize) -> BTreeSet<u8> {
    let ask = |_| {
        let mut byte = [0];
        connect(address, port).unwrap().read_exact(&mut byte).unwrap();
        byte[0]
    };
    (0..count).map(ask).collect()
}

#[track_caller]
fn assert_refused(address: Ipv4Addr, port: u16) {
    assert_eq!(connect(address, port).unwrap_err().kind(), ErrorKind::ConnectionRefused, "{address}:{port}");
}

#[test]
fn each_kind_of_client_reaches_each_kind_of_endpoint() {
    isolated(|| {
        shell("echo 1 >/proc/sys/net/ipv4/conf/all/rp_filter");
        let (outside, instance) = (Netns::outside(), Instance::of_a_cluster());
        outside.enter(|| shell(&format!("ip route add {EXTERNAL} via {MACHINE_ADDRESS}")));
        let (pod, client) = (instance.pod(&[]), instance.pod(&[]));
        let hiding = |endpoint| Routing { hides_clients: true, ..to(&[endpoint]) };
        instance.route([
            (at(SERVICE, Tcp, 1), to(&[pod.address])),
            (at(SERVICE, Tcp, 2), to(&[MACHINE_ADDRESS])),
            (at(SERVICE, Tcp, 3), to(&[OUTSIDE_ADDRESS])),
            (at(SERVICE, Sctp, 1), to(&[pod.address])),
            (at(None, Tcp, 1), hiding(pod.address)),
            (at(None, Tcp, 2), to(&[pod.address])),
            (at(None, Tcp, 3), hiding(OUTSIDE_ADDRESS)),
            (at(None, Tcp, 4), hiding(MACHINE_ADDRESS)),
            (at(EXTERNAL, Tcp, 1), to(&[pod.address])),
            (at(EXTERNAL, Tcp, 2), hiding(pod.address)),
        ]);
        let (in_pod, on_machine, elsewhere) = (pod.netns.enter(listen), listen(), outside.enter(listen));
        let (from_pod, from_itself, from_outside) = (Some(&client.netns), Some(&pod.netns), Some(&outside));
        for (from, address, port, server, seen_as) in [
            (from_pod, SERVICE, 1, &in_pod, client.address),
            (from_pod, SERVICE, 2, &on_machine, client.address),
            (from_pod, SERVICE, 3, &elsewhere, MACHINE_ADDRESS),
            (from_pod, MACHINE_ADDRESS, 1, &in_pod, client.address),
            (from_itself, SERVICE, 1, &in_pod, GATEWAY),
            (from_itself, MACHINE_ADDRESS, 2, &in_pod, GATEWAY),
            (None, SERVICE, 1, &in_pod, HOME),
            (None, SERVICE, 2, &on_machine, HOME),
            (None, SERVICE, 3, &elsewhere, MACHINE_ADDRESS),
            (None, MACHINE_ADDRESS, 2, &in_pod, MACHINE_ADDRESS),
            (None, LOCALHOST, 2, &in_pod, GATEWAY),
            (None, LOCALHOST, 4, &on_machine, LOCALHOST),
            (from_outside, MACHINE_ADDRESS, 1, &in_pod, GATEWAY),
            (from_outside, MACHINE_ADDRESS, 2, &in_pod, OUTSIDE_ADDRESS),
            (from_outside, MACHINE_ADDRESS, 3, &elsewhere, MACHINE_ADDRESS),
            (from_outside, MACHINE_ADDRESS, 4, &on_machine, OUTSIDE_ADDRESS),
            (from_outside, EXTERNAL, 1, &in_pod, OUTSIDE_ADDRESS),
            (from_outside, EXTERNAL, 2, &in_pod, GATEWAY),
        ] {
            println!("to {address}:{port}, as {seen_as}");
            let connected = from.map_or_else(|| connect(address, port), |it| it.enter(|| connect(address, port)));
            assert_eq!(converse(connected, server), seen_as);
        }
        assert!(shell("nft list ruleset").contains(&format!("{SERVICE} . sctp . 1 . 0 : {} . 80", pod.address)));

        // A node port is the machine's, and not that port of every other machine.
        let other = outside.enter(|| TcpListener::bind((ANY, 1)).unwrap());
        assert_eq!(converse(client.netns.enter(|| connect(OUTSIDE_ADDRESS, 1)), &other), MACHINE_ADDRESS);
        outside.enter(|| {
            shell(&format!("ip route add default via {MACHINE_ADDRESS}"));
            assert!(is_dropped(SERVICE, 1) && is_dropped(HOME, 80) && is_dropped(HOME, 1));
        });
        shell("ip link delete eth0");
        assert_eq!(converse(connect(SERVICE, 1), &in_pod), HOME);
    });
}

#[test]
fn what_leads_nowhere_is_refused_at_once() {
    isolated(|| {
        let (outside, instance) = (Netns::outside(), Instance::of_a_cluster());
        let (client, _unrelated) = (instance.pod(&[]), listen());
        instance.route([at(SERVICE, Tcp, 80), at(SERVICE, Udp, 80), at(None, Tcp, 80)].map(|it| (it, to(&[]))));
        let check = || {
            // More often than ICMP's limit would allow.
            (0..20).for_each(|_| assert_refused(SERVICE, 80));
            assert_refused(SERVICE, 81);
            assert_refused(Ipv4Addr::new(10, 96, 7, 7), 80);
            assert_refused(MACHINE_ADDRESS, 80);
        };
        check();
        client.netns.enter(check);
        outside.enter(|| assert_refused(MACHINE_ADDRESS, 80));
        let socket = client.netns.enter(|| udp(ANY, 0));
        socket.connect((SERVICE, 80)).and_then(|()| socket.send(b"?")).unwrap();
        assert_eq!(socket.recv(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionRefused);
    });
}

#[test]
fn connections_are_spread_unless_a_client_has_affinity() {
    isolated(|| {
        let (_outside, instance) = (Netns::outside(), Instance::of_a_cluster());
        let endpoints = [0, 1, 2].map(|number| answering(&instance.pod(&[]), number));
        for (frontend, address) in [(at(SERVICE, Tcp, 80), SERVICE), (at(None, Tcp, 80), MACHINE_ADDRESS)] {
            let set =
                |endpoints: &[Ipv4Addr], affinity| instance.route([(frontend, Routing { affinity, ..to(endpoints) })]);
            let only = || Vec::from_iter(answers(address, 80, 30)).try_into().map(|[one]: [u8; 1]| one).unwrap();
            set(&endpoints, Some(600));
            let first = only();
            let others = Vec::from_iter(endpoints.into_iter().filter(|it| *it != endpoints[usize::from(first)]));
            set(&others, Some(600));
            let second = only();
            assert_ne!(second, first);
            set(&endpoints, Some(600));
            assert_eq!(only(), second);
            set(&endpoints, None);
            assert_eq!(answers(address, 80, 100).len(), 3);
        }
        instance.route([(at(SERVICE, Tcp, 80), Routing { affinity: Some(1), ..to(&endpoints) })]);
        answers(SERVICE, 80, 1);
        wait_until("the client to be forgotten", || !shell("nft list ruleset").contains("expires"));
    });
}

#[test]
fn only_the_listed_sources_are_let_in() {
    isolated(|| {
        let (outside, instance) = (Netns::outside(), Instance::of_a_cluster());
        let pod = answering(&instance.pod(&[]), 0);
        for (ranges, is_let_in) in [
            (&["192.0.2.1/32", "10.0.0.0/8"][..], true),
            (&["192.0.2.2/31", "10.0.0.0/8"], false),
            (&["192.0.2.0/24", "192.0.2.0/25"], true),
            (&[], false),
        ] {
            let sources = Some(ranges.iter().map(|range| range.parse().unwrap()).collect());
            instance.route([(at(None, Tcp, 80), Routing { sources, ..to(&[pod]) })]);
            let is_as_said =
                || if is_let_in { connect(MACHINE_ADDRESS, 80).is_ok() } else { is_dropped(MACHINE_ADDRESS, 80) };
            assert!(outside.enter(is_as_said), "{ranges:?}");
        }
    });
}

#[test]
fn a_udp_client_that_keeps_sending_follows_the_endpoints() {
    isolated(|| {
        let (outside, instance) = (Netns::outside(), Instance::of_a_cluster());
        let (pods, client) = ([instance.pod(&[]), instance.pod(&[])], instance.pod(&[]));
        for (frontend, from, address) in
            [(at(SERVICE, Udp, 53), &client.netns, SERVICE), (at(None, Udp, 53), &outside, MACHINE_ADDRESS)]
        {
            let sender = from.enter(|| udp(ANY, 0));
            let send = || sender.send_to(b"?", (address, 53)).unwrap();
            send();
            for endpoint in [Some(&pods[0]), Some(&pods[1]), None, Some(&pods[0])] {
                instance.route([(frontend, to(endpoint.map(|pod| pod.address).as_slice()))]);
                let Some(server) = endpoint.map(|pod| pod.netns.enter(|| udp(ANY, 80))) else { continue };
                server.set_nonblocking(true).unwrap();
                wait_until("the flow to move", || send() == server.recv(&mut [0]).unwrap_or(0));
            }
        }
    });
}

#[test]
fn rules_outlive_a_process_and_the_next_changes_only_what_differs() {
    isolated(|| {
        let _outside = Netns::outside();
        let before = Snapshot::take();
        let earlier = Instance::of_a_cluster();
        let pod = earlier.pod(&[]);
        let routing = Routing { affinity: Some(600), ..to(&[answering(&pod, 7)]) };
        let many = |ports: std::ops::Range<u16>| ports.map(|port| (at(SERVICE, Tcp, port), routing.clone()));
        earlier.route(many(1..3000));
        let chains = || shell("nft --handle list chain ip minke-up address-choice");
        let rules = chains();
        earlier.route(many(3000..3001));
        assert_eq!(chains(), rules);
        drop(earlier);
        assert_eq!([1, 2].map(|port| answers(SERVICE, port, 1)), [[7].into(), [7].into()]);

        let later = Instance::of_a_cluster();
        let running = vec![(pod.attachment.clone(), pod.netns.as_fd().try_clone_to_owned().unwrap())];
        later.runtime.block_on(later.network.adopt(running)).unwrap();
        assert_eq!(answers(SERVICE, 2, 1), [7].into());
        later.route(many(2..4));
        assert_refused(SERVICE, 1);
        assert_eq!(shell("nft list map ip minke-up address-clients").matches("expires").count(), 1);
        assert_eq!(answers(SERVICE, 3, 1), [7].into());

        later.shutdown();
        minke_network::set_home(None).unwrap();
        assert_eq!(machine_changes(&before), [""; 0]);
    });
}
