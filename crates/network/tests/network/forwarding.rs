//! Forwarding for pods does not change what the machine forwards for others.

use std::net::Ipv4Addr;

use minke_network::Protocol::Tcp;
use minke_testbed::{MACHINE_ADDRESS, Netns, OUTSIDE_ADDRESS, Snapshot, isolated, shell, wait_until};

use crate::fixture::*;

const SIDE_GATEWAY: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 1);
const SIDE_HOST: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 2);
const BECOME_A_ROUTER: &str = "echo 1 >/proc/sys/net/ipv4/ip_forward";

/// A host on a second link. It and the outside host take the machine for their router.
fn side_host(outside: &Netns) -> Netns {
    let side = Netns::empty();
    side.plug_in("side", SIDE_GATEWAY, SIDE_HOST);
    side.enter(|| shell(&format!("ip route add default via {SIDE_GATEWAY}")));
    outside.enter(|| shell(&format!("ip route add default via {MACHINE_ADDRESS}")));
    side
}

fn assert_no_way_through(from: &Netns, to: &Netns, address: Ipv4Addr) {
    let server = to.enter(|| udp(ANY, 80));
    from.enter(|| udp(ANY, 0).send_to(b"through", (address, 80)).unwrap());
    assert_nothing_arrived(&server, &udp(ANY, 0), (address, 80));
}

#[test]
fn the_machine_does_not_become_a_router_whichever_instance_ends_first() {
    for first_to_end in 0..2 {
        isolated(|| {
            let outside = Netns::outside();
            let instances = [Instance::new("a"), Instance::new("b")];
            instances[0].pod(&[]);
            let side = side_host(&outside);
            instances[1].pod(&[]);
            let check = || {
                assert_no_way_through(&outside, &side, SIDE_HOST);
                assert_no_way_through(&side, &outside, OUTSIDE_ADDRESS);
            };
            check();
            instances[first_to_end].shutdown();
            check();
        });
    }
}

#[test]
fn an_interface_that_comes_later_is_served_and_guarded_until_the_machine_is_made_a_router() {
    isolated(|| {
        let (outside, instance) = (Netns::outside(), Instance::new("a"));
        let server = instance.pod(&[port(Tcp, None, 8080)]).netns.enter(listen);
        let side = side_host(&outside);
        wait_until("the link to forward", || shell("cat /proc/sys/net/ipv4/conf/side/forwarding").trim() == "1");
        assert_eq!(converse(side.enter(|| connect(SIDE_GATEWAY, 8080)), &server), SIDE_HOST);
        assert_no_way_through(&side, &outside, OUTSIDE_ADDRESS);

        shell(BECOME_A_ROUTER);
        wait_until("the guards to go", || !shell("nft list ruleset").contains("side"));
        let server = outside.enter(listen);
        assert_eq!(converse(side.enter(|| connect(OUTSIDE_ADDRESS, 80)), &server), SIDE_HOST);
    });
}

#[test]
fn a_router_stays_one() {
    isolated(|| {
        let outside = Netns::outside();
        let server = side_host(&outside).enter(listen);
        shell(BECOME_A_ROUTER);
        let before = Snapshot::take();
        let instance = Instance::new("a");
        instance.pod(&[]);
        assert_eq!(converse(outside.enter(|| connect(SIDE_HOST, 80)), &server), OUTSIDE_ADDRESS);
        instance.shutdown();
        assert_eq!(machine_changes(&before), [""; 0]);
    });
}

#[test]
fn an_interface_that_forwarded_before_is_left_alone() {
    isolated(|| {
        Netns::outside();
        shell("echo 1 >/proc/sys/net/ipv4/conf/eth0/forwarding");
        let before = Snapshot::take();
        let instance = Instance::new("a");
        instance.pod(&[]);
        instance.shutdown();
        assert_eq!(machine_changes(&before), [""; 0]);
    });
}

#[test]
fn another_container_engine_that_starts_meanwhile_works_during_and_after() {
    isolated(|| {
        let outside = Netns::outside();
        let server = outside.enter(listen);
        let instance = Instance::new("a");
        instance.pod(&[]);
        let container = side_host(&outside);
        shell(BECOME_A_ROUTER);
        assert_eq!(converse(container.enter(|| connect(OUTSIDE_ADDRESS, 80)), &server), SIDE_HOST);
        instance.shutdown();
        assert_eq!(converse(container.enter(|| connect(OUTSIDE_ADDRESS, 80)), &server), SIDE_HOST);
    });
}
