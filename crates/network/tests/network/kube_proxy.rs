//! A Service's translation, in a table such as kube-proxy keeps, works beside minke's own.

use minke_network::GATEWAY;
use minke_network::Protocol::Tcp;
use minke_testbed::{MACHINE_ADDRESS, Netns, OUTSIDE_ADDRESS, isolated, shell};

use crate::fixture::*;

#[test]
fn a_service_works_from_everywhere() {
    for ip_forward in [0, 1] {
        isolated(|| {
            shell(&format!("cd /proc/sys/net/ipv4; echo {ip_forward} >ip_forward; echo 1 >conf/all/rp_filter"));
            let (outside, instance) = (Netns::outside(), Instance::new("a"));
            let (pod, client) = (instance.pod(&[]), instance.pod(&[port(Tcp, None, 8080)]));
            let endpoint = pod.address;
            shell(&format!(
                "echo 'table ip proxy {{
                    chain services {{
                        ip daddr {SERVICE} tcp dport 80 dnat to {endpoint}:80
                        ip daddr {SERVICE} tcp dport 443 dnat to {MACHINE_ADDRESS}:80
                        ip daddr {SERVICE} tcp dport 444 dnat to {OUTSIDE_ADDRESS}:80
                        fib daddr type local tcp dport 30080 dnat to {endpoint}:80
                    }}
                    chain prerouting {{ type nat hook prerouting priority -100; jump services; }}
                    chain output {{ type nat hook output priority -100; jump services; }}
                    chain hairpin {{
                        type nat hook postrouting priority 100
                        ip saddr {endpoint} ip daddr {endpoint} masquerade
                    }}
                }}' | nft -f -"
            ));
            let (in_pod, on_machine, elsewhere) = (pod.netns.enter(listen), listen(), outside.enter(listen));
            assert_eq!(converse(connect(SERVICE, 80), &in_pod), MACHINE_ADDRESS);
            assert_eq!(converse(client.netns.enter(|| connect(SERVICE, 80)), &in_pod), client.address);
            assert_eq!(converse(pod.netns.enter(|| connect(SERVICE, 80)), &in_pod), GATEWAY);
            assert_eq!(converse(outside.enter(|| connect(MACHINE_ADDRESS, 30080)), &in_pod), OUTSIDE_ADDRESS);
            assert_eq!(converse(client.netns.enter(|| connect(SERVICE, 443)), &on_machine), client.address);
            assert_eq!(converse(client.netns.enter(|| connect(SERVICE, 444)), &elsewhere), MACHINE_ADDRESS);
        });
    }
}
