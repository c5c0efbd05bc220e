//! Where a cluster listens, which ranges it takes, and what it does when the machine's network changes.

use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

use minke_testbed::{MACHINE_ADDRESS, Netns, shell};

use super::*;

fn listening() -> String {
    shell("ss -Hltn | awk '{print $4}' | LC_ALL=C sort | xargs").trim().into()
}

/// Returns the `kubernetes` Service's endpoint, at which the pod must find the API.
#[track_caller]
fn check_endpoint(cluster: &Cluster, pod: &str) -> Ipv4Addr {
    let subset = cluster.api.find("/api/v1/namespaces/default/endpoints/kubernetes")["subsets"][0].take();
    let address = subset["addresses"][0]["ip"].as_str().unwrap().parse().unwrap();
    assert_eq!(subset["ports"][0]["port"], 6443);
    cluster.exec(pod, &format!("nc {address} 6443 -e true"));
    cluster.api.at(address, 6443).call("GET", "/version", &Value::Null);
    address
}

#[test]
fn it_listens_only_for_this_machine_and_its_pods_unless_it_is_told() {
    with_image(|| {
        let outside = Netns::outside();
        let cluster = Cluster::up("");
        assert_eq!(listening(), "10.73.0.0:10053 10.73.0.0:6443 127.0.0.1:10250 127.0.0.1:6443");
        let endpoint = Ipv4Addr::new(10, 73, 0, 0);
        outside.enter(|| {
            shell(&format!("ip route add {endpoint} via {MACHINE_ADDRESS}"));
            assert!(TcpStream::connect_timeout(&(endpoint, 6443).into(), Duration::from_millis(300)).is_err());
        });
        cluster.start("a", json!({}));
        assert_eq!(check_endpoint(&cluster, "a"), endpoint);
        drop(cluster);

        let cluster = Cluster::up("--bind-address 0.0.0.0 --tls-san box.example");
        let from_outside =
            |name: &str| outside.enter(|| cluster.api.at(MACHINE_ADDRESS, 6443).named(name).find("/version"));
        let names = ["box.example", &MACHINE_ADDRESS.to_string(), "other.example"];
        assert_eq!(names.map(|name| from_outside(name).is_object()), [true, true, false]);
        assert!(listening().contains("127.0.0.1:10250"));
        drop(cluster);

        let cluster = Cluster::up(&format!("--node-ip {MACHINE_ADDRESS}"));
        outside.enter(|| cluster.api.at(MACHINE_ADDRESS, 10250).call("GET", "/pods", &Value::Null));
    });
}

#[test]
fn a_new_address_or_host_name_and_a_missing_route_strand_no_pod() {
    with_image(|| {
        let _outside = Netns::outside();
        let cluster = Cluster::up("");
        cluster.start("a", json!({}));
        shell("ip address flush dev eth0; ip address add 198.51.100.2/24 dev eth0");
        rustix::system::sethostname(b"Another_Name").unwrap();
        check_endpoint(&cluster, "a");
        drop(cluster);

        // The address that the flag names has gone too.
        for (flags, address) in [("", "198.51.100.2"), ("--node-ip 192.0.2.2", "192.0.2.2"), ("", "10.73.0.0")] {
            let cluster = Cluster::up(flags);
            wait_until("the new address", || {
                cluster.node()["status"]["addresses"][0]["address"] == address
                    && cluster.pod("a")["status"]["hostIP"] == address
            });
            check_endpoint(&cluster, "a");
            assert_eq!((&cluster.node()["metadata"]["name"], notes("a")), (&json!("testbed"), "start".into()));
            shell("ip address flush dev eth0");
        }
    });
}

#[test]
fn its_ranges_avoid_the_machines_routes_and_then_stay() {
    with_image(|| {
        let _outside = Netns::outside();
        shell("ip link set eth0 mtu 1380; ip route add 10.0.0.0/8 dev eth0");
        let check = |cluster: Cluster, pod: &str, [pods, start]: [&str; 2]| {
            assert!(cluster.start(pod, json!({}))["status"]["podIP"].as_str().unwrap().starts_with(start));
            assert_eq!(cluster.exec(pod, "cat /sys/class/net/eth0/mtu"), "1380");
            wait_until("the Node's range", || cluster.node()["spec"]["podCIDR"] == pods);
            assert_eq!(
                cluster.api.find("/api/v1/namespaces/default/services/kubernetes")["spec"]["clusterIP"],
                "172.28.0.1"
            );
            check_endpoint(&cluster, "a");
        };
        check(Cluster::up(""), "a", ["172.29.0.0/16", "172.29."]);
        shell("ip route del 10.0.0.0/8");
        check(Cluster::up(""), "b", ["172.29.0.0/16", "172.29."]);
        check(Cluster::up("--pod-cidr 10.5.0.0/24"), "c", ["10.5.0.0/24", "10.5.0."]);
        check(Cluster::up(""), "d", ["10.5.0.0/24", "10.5.0."]);
        assert!(!shell("ip route show table local").contains("172.29."));
    });
}

#[test]
fn a_range_that_clashes_with_a_route_is_warned_of_at_the_start() {
    isolated(|| {
        let _outside = Netns::outside();
        shell("ip route add 10.0.0.0/8 dev eth0");
        let said = command("up --detach --pod-cidr 10.1.0.0/16 --service-cidr 10.2.0.0/16");
        said.assert_code(0).assert_in_order(&[
            "range 10.2.0.0/16 overlaps",
            "range 10.1.0.0/16 overlaps",
            "minke is up",
        ]);
    });
}
