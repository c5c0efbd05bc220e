//! Who can reach a pod, and whom a pod can reach.

use std::net::Ipv4Addr;

use minke_network::{DEFAULT_RANGE, GATEWAY, host_address};
use minke_testbed::{MACHINE_ADDRESS, Netns, OUTSIDE_ADDRESS, isolated, shell};

use crate::fixture::*;

#[test]
fn pods_and_a_machine_with_no_network_reach_each_other() {
    isolated(|| {
        let instance = Instance::new("a");
        let (one, other) = (instance.pod(&[]), instance.pod(&[]));
        assert!(DEFAULT_RANGE.contains(&one.address));
        let server = one.netns.enter(listen);
        assert_eq!(converse(connect(one.address, 80), &server), GATEWAY);
        assert_eq!(converse(other.netns.enter(|| connect(one.address, 80)), &server), other.address);
        assert_eq!(converse(one.netns.enter(|| connect(LOCALHOST, 80)), &server), LOCALHOST);
        let server = listen();
        assert_eq!(converse(one.netns.enter(|| connect(GATEWAY, 80)), &server), one.address);
    });
}

#[test]
fn a_pod_reaches_the_outside_as_the_machine_under_every_rp_filter() {
    for mode in 0..=2 {
        isolated(|| {
            shell(&format!("cd /proc/sys/net/ipv4/conf; echo {mode} | tee all/rp_filter default/rp_filter"));
            let (remote, local) = (Netns::outside().enter(listen), listen());
            let pod = Instance::new("a").pod(&[]);
            assert_eq!(converse(pod.netns.enter(|| connect(OUTSIDE_ADDRESS, 80)), &remote), MACHINE_ADDRESS);
            assert_eq!(converse(pod.netns.enter(|| connect(MACHINE_ADDRESS, 80)), &local), pod.address);
        });
    }
}

#[test]
fn the_very_first_packet_to_a_pod_arrives() {
    isolated(|| {
        let instance = Instance::new("a");
        for _ in 0..20 {
            let netns = Netns::empty();
            let server = netns.enter(|| udp(ANY, 80));
            let attach = instance.network.attach(std::os::fd::AsFd::as_fd(&netns), &[]);
            let address = instance.runtime.block_on(attach).unwrap().address();
            udp(ANY, 0).send_to(b"first", (address, 80)).unwrap();
            assert_eq!(receive(&server).0, "first");
        }
    });
}

#[test]
fn a_pod_has_the_uplinks_mtu_and_no_ipv6_path_to_the_machine() {
    isolated(|| {
        Netns::outside();
        shell("ip link set eth0 mtu 1380");
        let pod = Instance::new("a").pod(&[]);
        assert!(pod.netns.enter(|| shell("ip link show eth0")).contains("mtu 1380"));
        assert!(!shell("ip -6 address").contains("minke"));
    });
}

#[test]
fn a_pod_cannot_send_as_another_even_under_a_loose_rp_filter() {
    isolated(|| {
        shell("echo 2 >/proc/sys/net/ipv4/conf/all/rp_filter");
        let instance = Instance::new("a");
        let (pod, other) = (instance.pod(&[]), instance.pod(&[]));
        let server = udp(ANY, 80);
        pod.netns.enter(|| {
            shell(&format!("ip address add {}/32 dev eth0", other.address));
            udp(other.address, 0).send_to(b"forged", (GATEWAY, 80)).unwrap();
            assert_nothing_arrived(&server, &udp(pod.address, 0), (GATEWAY, 80));
        });
    });
}

#[test]
fn a_neighbour_with_a_route_to_the_range_cannot_reach_a_pod_even_through_a_router() {
    isolated(|| {
        shell("echo 1 >/proc/sys/net/ipv4/ip_forward");
        let outside = Netns::outside();
        let pod = Instance::new("a").pod(&[]);
        let server = pod.netns.enter(|| udp(ANY, 80));
        outside.enter(|| {
            shell(&format!("ip route add {DEFAULT_RANGE} via {MACHINE_ADDRESS}"));
            udp(ANY, 0).send_to(b"uninvited", (pod.address, 80)).unwrap();
        });
        assert_nothing_arrived(&server, &udp(ANY, 0), (pod.address, 80));
    });
}

#[test]
fn the_host_address_is_the_uplinks_or_else_any_or_else_loopback() {
    isolated(|| {
        let _pod = Instance::new("a").pod(&[]);
        assert_eq!(host_address().unwrap(), LOCALHOST);
        let side = Ipv4Addr::new(198, 51, 100, 1);
        Netns::empty().plug_in("side", side, Ipv4Addr::new(198, 51, 100, 2));
        assert_eq!(host_address().unwrap(), side);
        Netns::outside();
        assert_eq!(host_address().unwrap(), MACHINE_ADDRESS);
    });
}
