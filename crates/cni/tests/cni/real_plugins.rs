//! The reference plugins: bridge, host-local and portmap.

use std::net::{SocketAddr, TcpListener, TcpStream};

use minke_cni::{HostPort, Pod};
use minke_testbed::{MACHINE_ADDRESS, Netns, isolated, patience, require_tool, shell, wait_until};
use serde_json::json;

use crate::fixture::*;

fn start(version: &str) -> Runtime {
    require_tool("iptables", "iptables");
    let bridge =
        json!({"type": "bridge", "isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "10.9.0.0/24"}});
    let portmap = json!({"type": "portmap", "capabilities": {"portMappings": true}});
    configure("pods.conflist", json!({"cniVersion": version, "name": "pods", "plugins": [bridge, portmap]}));
    let runtime = Runtime::start();
    assert_eq!(runtime.obstacle(), "", "on Debian or Ubuntu, run: sudo apt-get install containernetworking-plugins");
    runtime
}

fn with_port(host_port: u16) -> Pod {
    Pod { ports: vec![HostPort { protocol: "tcp", host_ip: String::new(), host_port, pod_port: 80 }], ..Pod::default() }
}

fn addresses_in_use() -> String {
    shell("ls /var/lib/cni/networks/pods | grep ^10 | paste -sd,").trim().to_owned()
}

#[test]
fn pods_reach_each_other_and_their_host_ports_and_leave_nothing() {
    for version in ["0.3.1", "0.4.0", "1.0.0"] {
        isolated(|| {
            let (outside, runtime) = (Netns::outside(), start(version));
            let (addresses, server) = runtime.add("server", &with_port(8080)).unwrap();
            let (_, client) = runtime.add("client", &Pod::default()).unwrap();
            let _listener = server.enter(|| TcpListener::bind("0.0.0.0:80").unwrap());
            let connect = |to: SocketAddr| TcpStream::connect_timeout(&to, patience()).unwrap();
            client.enter(|| connect((addresses[0], 80).into()));
            outside.enter(|| connect((MACHINE_ADDRESS, 8080).into()));
            assert_eq!(addresses_in_use(), "10.9.0.2,10.9.0.3");

            ["server", "client"].into_iter().for_each(|id| runtime.delete(id).unwrap());
            assert_eq!([addresses_in_use(), traces(), shell("ip link show master cni0")], ["", "", ""]);
            assert!(!shell("iptables -t nat -S").contains("8080"));
        });
    }
}

#[test]
fn a_later_process_frees_the_address_and_port_of_a_pod_whose_namespace_has_gone() {
    isolated(|| {
        let earlier = start("1.0.0");
        earlier.add("running", &Pod::default()).unwrap();
        earlier.add("lost", &with_port(8080)).unwrap().1.end();
        shell("umount /run/netns/minke-lost");

        let later = Runtime::start();
        later.keep_only(&["running"]);
        wait_until("the lost pod to be deleted", || traces() == "running.json minke-running");
        assert_eq!(addresses_in_use(), "10.9.0.2");
        assert!(!shell("iptables -t nat -S").contains("8080"));
    });
}
