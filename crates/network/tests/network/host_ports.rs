//! Host ports: who gets through, and who may have one.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};

use minke_network::GATEWAY;
use minke_network::Protocol::{Sctp, Tcp, Udp};
use minke_testbed::{MACHINE_ADDRESS, Netns, OUTSIDE_ADDRESS, Snapshot, isolated, shell};

use crate::fixture::*;

#[test]
fn a_host_port_works_from_everywhere() {
    isolated(|| {
        shell("echo 1 >/proc/sys/net/ipv4/conf/all/rp_filter");
        let outside = Netns::outside();
        let instance = Instance::new("a");
        let pod = instance.pod(&[port(Tcp, None, 8080), port(Udp, None, 8080)]);
        let (sibling, stranger) = (instance.pod(&[]), Instance::new("b").pod(&[]));
        let (tcp_server, udp_server) = pod.netns.enter(|| (listen(), udp(ANY, 80)));
        let check = |target: Ipv4Addr, seen_as: Ipv4Addr| {
            assert_eq!(converse(connect(target, 8080), &tcp_server), seen_as);
            let client = udp(ANY, 0);
            client.send_to(b"question", (target, 8080)).unwrap();
            udp_server.send_to(b"answer", receive(&udp_server).1).unwrap();
            assert_eq!(receive(&client), ("answer".to_owned(), SocketAddr::from((target, 8080))));
        };
        check(MACHINE_ADDRESS, MACHINE_ADDRESS);
        check(LOCALHOST, GATEWAY);
        outside.enter(|| check(MACHINE_ADDRESS, OUTSIDE_ADDRESS));
        sibling.netns.enter(|| check(MACHINE_ADDRESS, sibling.address));
        stranger.netns.enter(|| check(MACHINE_ADDRESS, stranger.address));
        pod.netns.enter(|| check(MACHINE_ADDRESS, GATEWAY));
    });
}

#[test]
fn a_host_ip_narrows_a_port_to_that_address() {
    isolated(|| {
        let outside = Netns::outside();
        let instance = Instance::new("a");
        let private = instance.pod(&[port(Tcp, Some(LOCALHOST), 8080)]).netns.enter(listen);
        let refused = outside.enter(|| connect(MACHINE_ADDRESS, 8080)).unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::ConnectionRefused);
        let public = instance.pod(&[port(Tcp, Some(MACHINE_ADDRESS), 8080)]).netns.enter(listen);
        assert_eq!(converse(connect(LOCALHOST, 8080), &private), GATEWAY);
        assert_eq!(converse(outside.enter(|| connect(MACHINE_ADDRESS, 8080)), &public), OUTSIDE_ADDRESS);
    });
}

#[test]
fn ports_on_loopback_stay_closed_to_pods_and_neighbours() {
    /// Makes a namespace send packets for 127.0.0.1 to the machine.
    fn send_to_loopback(gateway: Ipv4Addr, own: Ipv4Addr, port: u16) {
        shell(&format!(
            "ip address flush dev lo; echo 1 >/proc/sys/net/ipv4/conf/eth0/route_localnet
             ip route add 127.0.0.1 via {gateway} dev eth0 onlink"
        ));
        udp(own, 0).send_to(b"uninvited", (LOCALHOST, port)).unwrap();
    }
    isolated(|| {
        let outside = Netns::outside();
        let pod = Instance::new("a").pod(&[port(Udp, Some(LOCALHOST), 8080)]);
        let (in_pod, on_machine) = (pod.netns.enter(|| udp(ANY, 80)), udp(LOCALHOST, 81));
        outside.enter(|| send_to_loopback(MACHINE_ADDRESS, OUTSIDE_ADDRESS, 8080));
        assert_nothing_arrived(&in_pod, &udp(ANY, 0), (LOCALHOST, 8080));
        pod.netns.enter(|| send_to_loopback(GATEWAY, pod.address, 81));
        assert_nothing_arrived(&on_machine, &udp(ANY, 0), (LOCALHOST, 81));
    });
}

#[test]
fn a_port_has_one_holder_at_a_time() {
    for (protocol, name) in [(Tcp, "8080/TCP"), (Udp, "8080/UDP"), (Sctp, "8080/SCTP")] {
        isolated(|| {
            let (instance, other) = (Instance::new("a"), Instance::new("b"));
            let wanted = [port(protocol, None, 8080)];
            let holder = instance.pod(&wanted);
            let rule = format!("{} dport 8080 dnat to {}:80", name[5..].to_lowercase(), holder.address);
            assert!(shell("nft list ruleset").contains(&rule));
            assert!(instance.refusal(&wanted).contains(&format!("host port {name} is in use")));
            assert!(other.refusal(&wanted).contains(name));
            instance.detach(holder);
            assert!(!shell("nft list ruleset").contains(&rule));
            other.pod(&wanted);
        });
    }
}

#[test]
fn pods_and_host_programs_keep_off_each_others_ports() {
    isolated(|| {
        let instance = Instance::new("a");
        let (tcp_program, _udp_program) = (listen(), udp(LOCALHOST, 80));
        assert!(instance.refusal(&[port(Tcp, Some(LOCALHOST), 80)]).contains("127.0.0.1:80/TCP is in use"));
        assert!(instance.refusal(&[port(Tcp, None, 81), port(Udp, None, 80)]).contains("80/UDP is in use"));
        assert!(instance.refusal(&[port(Tcp, Some(OUTSIDE_ADDRESS), 82)]).contains("does not have that address"));

        // The server closes first, which leaves its port in TIME_WAIT.
        converse(connect(LOCALHOST, 80), &tcp_program);
        drop(tcp_program);
        let _pod = instance.pod(&[port(Tcp, None, 80), port(Tcp, None, 81), port(Udp, None, 81)]);
        assert_eq!(TcpListener::bind((ANY, 80)).unwrap_err().kind(), ErrorKind::AddrInUse);
        assert_eq!(UdpSocket::bind((ANY, 81)).unwrap_err().kind(), ErrorKind::AddrInUse);
    });
}

#[test]
fn a_udp_client_that_keeps_sending_follows_the_port_from_pod_to_pod() {
    isolated(|| {
        let client = Netns::outside().enter(|| udp(ANY, 0));
        let instance = Instance::new("a");
        let _bystander = instance.pod(&[port(Tcp, None, 9090)]);
        for _ in 0..2 {
            client.send_to(b"early", (MACHINE_ADDRESS, 8080)).unwrap();
            let pod = instance.pod(&[port(Udp, None, 8080)]);
            let server = pod.netns.enter(|| udp(ANY, 80));
            client.send_to(b"hello", (MACHINE_ADDRESS, 8080)).unwrap();
            assert_eq!(receive(&server).0, "hello");
            instance.detach(pod);
        }
    });
}

#[test]
fn a_connection_outlives_changes_to_other_pods_ports() {
    isolated(|| {
        let instance = Instance::new("a");
        let server = instance.pod(&[port(Tcp, None, 8080)]).netns.enter(listen);
        let client = connect(LOCALHOST, 8080);
        instance.detach(instance.pod(&[port(Tcp, None, 8081)]));
        assert_eq!(converse(client, &server), GATEWAY);
    });
}

#[test]
fn port_zero_publishes_nothing() {
    isolated(|| {
        let before = Snapshot::take();
        Instance::new("a").pod(&[port(Tcp, None, 0)]);
        assert!(!before.changes().concat().contains("dport"));
    });
}
