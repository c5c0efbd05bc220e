//! The text of an instance's table. Only numbers, addresses and the escaped table name go into it.
//!
//! The general rules match every instance's links and are the same in every table, so tables never disagree.

use std::fmt::Write;
use std::net::Ipv4Addr;

use super::Published;
use crate::links::PREFIX;

/// A script that makes the table, or replaces its rules, in one transaction.
pub(super) fn render(table: &str, home: Option<&Ipv4Addr>, guarded: &[u32], published: &Published) -> String {
    let pods = format!("\"{PREFIX}*\"");
    let guards: String = guarded.iter().map(|index| format!("iif {index} drop\n")).collect();
    let home = home.map(|home| format!("ip daddr {home} iif != lo iifname != {pods} drop")).unwrap_or_default();
    let mut script = format!(
        "add table ip {table}
        flush table ip {table}
        table ip {table} {{
            # rp_filter is not enough against a forged source: a machine-wide loose mode overrides a link's strict one.
            chain from-pods {{
                type filter hook prerouting priority -300
                iifname {pods} ip daddr 127.0.0.0/8 drop
                iifname {pods} fib saddr . iif oif missing drop
                {home}
            }}
            chain forward {{
                type filter hook forward priority 0
                iifname {pods} accept
                ct state established,related accept
                ct status dnat accept
                oifname {pods} drop
                {guards}
            }}
            chain postrouting {{
                type nat hook postrouting priority 100
                iifname {pods} oifname != {pods} masquerade
            }}
        }}\n"
    );
    if !published.is_empty() {
        script += &host_ports(table, published);
    }
    script
}

fn host_ports(table: &str, published: &Published) -> String {
    let (mut translations, mut return_paths) = (String::new(), String::new());
    for (pod, ports) in published.values() {
        for port in ports {
            let only = port.only_address().map(|address| format!("ip daddr {address} ")).unwrap_or_default();
            let (protocol, from, to) = (port.protocol.name(), port.host_port, port.pod_port);
            let _ = writeln!(translations, "{only}{protocol} dport {from} dnat to {pod}:{to}");
        }
        // The pod would answer these two sources itself, and the answer would never be translated back.
        for source in ["127.0.0.0/8".to_owned(), pod.to_string()] {
            let _ = writeln!(return_paths, "ip daddr {pod} ip saddr {source} masquerade");
        }
    }
    format!(
        "table ip {table} {{
            chain host-ports {{
                {translations}
            }}
            chain prerouting {{
                type nat hook prerouting priority -100
                ip daddr != 127.0.0.0/8 fib daddr type local jump host-ports
            }}
            chain output {{
                type nat hook output priority -100
                fib daddr type local jump host-ports
            }}
            chain postrouting {{
                {return_paths}
            }}
        }}\n"
    )
}
