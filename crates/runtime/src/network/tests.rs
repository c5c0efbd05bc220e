//! Both kinds of network across a restart of the runtime, on a throwaway machine.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsFd;

use ipnet::IpNet;
use minke_testbed::{Netns, isolated, patience, shell};

use super::*;

const DATA: &str = "/var/lib/minke/network";

fn wait<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

fn own(range: Option<&str>) -> PodNetwork {
    let range = range.map(|range| range.parse().unwrap());
    let shared_dir = "/run/minke/network".into();
    PodNetwork::own(OwnNetwork { owner: "runtime".into(), range, shared_dir, data_directory: DATA.into() })
}

fn cni() -> PodNetwork {
    PodNetwork::cni(CniNetwork {
        config_directory: "/run/net.d".into(),
        plugin_directories: CniNetwork::DEFAULT_PLUGIN_DIRECTORIES.map(Into::into).into(),
        data_directory: DATA.into(),
    })
}

/// The attachment has been through the form in which it is kept.
fn attach(network: &PodNetwork, id: &str, host_port: i32) -> Result<(Attachment, Netns)> {
    let port_mappings = vec![PortMapping { host_port, container_port: 80, ..Default::default() }];
    let (config, netns) = (PodSandboxConfig { port_mappings, ..Default::default() }, Netns::empty());
    let attachment = wait(network.attach(id, &config, netns.as_fd()))?;
    Ok((serde_json::from_str(&serde_json::to_string(&attachment)?)?, netns))
}

fn is_in(range: &str, address: &str) -> bool {
    range.parse::<IpNet>().unwrap().contains(&address.parse::<IpAddr>().unwrap())
}

fn answers(port: u16) -> bool {
    TcpStream::connect_timeout(&SocketAddr::from((Ipv4Addr::LOCALHOST, port)), patience()).is_ok()
}

#[test]
fn the_own_network_waits_for_the_nodes_range_follows_it_and_remembers_it() {
    isolated(|| {
        let network = own(None);
        let condition = wait(network.condition());
        assert_eq!((condition.status, &*condition.reason), (false, "NetworkPluginNotReady"));
        assert!(condition.message.contains("--allocate-node-cidrs"));
        assert!(is_in("10.73.0.0/16", &attach(&network, "by-hand", 0).unwrap().0.status().ip));
        for text in ["nonsense", "10.1.0.0/24,10.2.0.0", "0.0.0.0/0", "127.0.0.0/24", "169.254.0.0/16"] {
            assert!(network.set_pod_cidr(text).unwrap_err().to_string().contains("podCIDR"), "{text}");
        }
        network.set_pod_cidr("fd00:1::/64").unwrap();
        assert!(!wait(network.condition()).status);

        for (id, text, range) in [
            ("first", "fd00:1::/64,10.1.0.0/24", "10.1.0.0/24"),
            ("changed", "10.2.0.0/24", "10.2.0.0/24"),
            ("unchanged", "", "10.2.0.0/24"),
        ] {
            network.set_pod_cidr(text).unwrap();
            assert!(wait(network.condition()).status);
            assert!(is_in(range, &attach(&network, id, 0).unwrap().0.status().ip), "{id}");
        }
        drop(network);
        assert!(is_in("10.2.0.0/24", &attach(&own(None), "restarted", 0).unwrap().0.status().ip));
    });
}

#[test]
fn a_range_that_the_operator_gives_wins_over_the_nodes() {
    isolated(|| {
        let network = own(Some("10.3.0.0/24"));
        assert!(wait(network.condition()).status);
        network.set_pod_cidr("10.1.0.0/24").unwrap();
        assert!(is_in("10.3.0.0/24", &attach(&network, "pod", 0).unwrap().0.status().ip));
    });
}

#[test]
fn a_sandbox_that_was_not_adopted_cannot_take_anothers_link_with_it() {
    isolated(|| {
        let (kept, netns) = attach(&own(Some("10.3.0.0/24")), "kept", 8080).unwrap();
        let _server = netns.enter(|| TcpListener::bind("0.0.0.0:80").unwrap());
        let network = own(Some("10.3.0.0/24"));
        wait(network.adopt(vec![(kept.clone(), netns.as_fd().try_clone_to_owned().unwrap())])).unwrap();
        // After a reboot the kernel gives out the same indexes again.
        wait(network.detach(&Attachment { sandbox: "of-an-earlier-boot".into(), ..kept.clone() })).unwrap();
        assert!(answers(8080));
        wait(network.detach(&kept)).unwrap();
        assert!(!answers(8080));
        wait(network.detach(&kept)).unwrap();
    });
}

#[test]
fn plugins_get_the_nodes_ranges_and_a_later_process_undoes_their_work() {
    isolated(|| {
        let network = cni();
        assert_eq!(wait(network.condition()).reason, "NetworkPluginNotReady");
        shell(
            r#"mkdir /run/net.d; echo '{"cniVersion": "1.0.0", "name": "pods", "type": "bridge",
               "capabilities": {"ipRanges": true}, "ipam": {"type": "host-local"}}' >/run/net.d/pods.conf"#,
        );
        assert_eq!(wait(network.condition()).message, "");
        network.set_pod_cidr("fd00:1::/64,10.1.0.0/24").unwrap();

        let (attachment, netns) = attach(&cni(), "pod", 0).unwrap();
        let status = attachment.status();
        assert_eq!((&*status.ip, &*status.additional_ips[0].ip), ("10.1.0.2", "fd00:1::2"));
        assert!(netns.enter(|| shell("ip link show lo")).contains("LOOPBACK,UP"));
        wait(cni().detach(&attachment)).unwrap();
        assert!(!shell("ls /var/lib/cni/networks/pods").contains("10.1.0.2"));
    });
}
