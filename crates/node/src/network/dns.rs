//! A pod's resolv.conf, from its DNS policy, the host's file and its own additions.

use std::collections::HashSet;
use std::io;
use std::net::IpAddr;
use std::path::Path;

use k8s_openapi::api::core::v1::{Pod, PodDNSConfig};
use minke_cri::DnsConfig;
use minke_resolv::{BEHIND_THE_STUB, ResolvConf};

use crate::Config;
use crate::pod::{PodExt, given};

const MAX_SERVERS: usize = 3;
const MAX_SEARCHES: usize = 32;
const MAX_SEARCH_LINE_BYTES: usize = 2048;

/// The configuration, and what the user should be warned of.
pub(crate) fn dns_config(
    config: &Config,
    pod: &Pod,
    read: impl Fn(&Path) -> io::Result<String>,
) -> (DnsConfig, Vec<String>) {
    let mut warnings = Vec::new();
    let policy = pod.spec().dns_policy.as_deref().unwrap_or("ClusterFirst");
    let mut dns = DnsConfig::default();
    if policy != "None" && !config.resolv_conf.as_os_str().is_empty() {
        match read(&config.resolv_conf) {
            Ok(text) => dns = parse(&text),
            Err(error) => warnings.push(format!("cannot read {}: {error}", config.resolv_conf.display())),
        }
    }
    if wants_cluster_dns(pod) && !config.cluster_dns.is_empty() {
        let domain = &config.cluster_domain;
        dns.servers = config.cluster_dns.iter().map(IpAddr::to_string).collect();
        if !domain.is_empty() {
            let own = [format!("{}.svc.{domain}", pod.namespace()), format!("svc.{domain}"), domain.clone()];
            dns.searches.splice(..0, own);
        }
        dns.options = vec!["ndots:5".into()];
    }
    if !pod.on_host_network() && only_loopback(&dns) {
        match read(Path::new(BEHIND_THE_STUB)).map(|text| parse(&text)) {
            Ok(real) if !real.servers.is_empty() && !only_loopback(&real) => dns = real,
            _ if let Some(relay) = config.resolver_relay => dns.servers = vec![relay.to_string()],
            _ if pod.spec().dns_config.iter().any(|own| own.nameservers.iter().flatten().next().is_some()) => {}
            _ => warnings.push(format!(
                "{} names only {}, which a pod with its own network cannot reach: set dnsConfig.nameservers",
                config.resolv_conf.display(),
                dns.servers.join(" and "),
            )),
        }
    }
    if let Some(own) = &pod.spec().dns_config {
        add(&mut dns, own);
    }
    fit_limits(&mut dns, &mut warnings);
    (dns, warnings)
}

pub(crate) fn wants_cluster_dns(pod: &Pod) -> bool {
    match pod.spec().dns_policy.as_deref() {
        None | Some("ClusterFirst") => !pod.on_host_network(),
        Some(policy) => policy == "ClusterFirstWithHostNet",
    }
}

fn parse(text: &str) -> DnsConfig {
    let ResolvConf { servers, searches, options } = ResolvConf::parse(text);
    let mut dns = DnsConfig { servers, searches, options: Vec::new() };
    options.into_iter().for_each(|option| set_option(&mut dns.options, option));
    dns
}

fn only_loopback(dns: &DnsConfig) -> bool {
    !dns.servers.is_empty() && dns.servers.iter().all(|server| server.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()))
}

fn add(dns: &mut DnsConfig, own: &PodDNSConfig) {
    dns.servers.extend(own.nameservers.iter().flatten().cloned());
    dns.searches.extend(own.searches.iter().flatten().cloned());
    for option in own.options.iter().flatten() {
        let name = option.name.clone().unwrap_or_default();
        let option = given(&option.value).map_or(name.clone(), |value| format!("{name}:{value}"));
        set_option(&mut dns.options, option);
    }
}

fn set_option(options: &mut Vec<String>, option: String) {
    options.retain(|earlier| earlier.split(':').next() != option.split(':').next());
    options.push(option);
}

fn fit_limits(dns: &mut DnsConfig, warnings: &mut Vec<String>) {
    for list in [&mut dns.servers, &mut dns.searches] {
        let mut seen = HashSet::new();
        list.retain(|entry| seen.insert(entry.clone()));
    }
    if dns.servers.len() > MAX_SERVERS {
        dns.servers.truncate(MAX_SERVERS);
        warnings.push(format!("only the first {MAX_SERVERS} name servers apply: {}", dns.servers.join(" ")));
    }
    let listed = dns.searches.len();
    dns.searches.truncate(MAX_SEARCHES);
    while dns.searches.join(" ").len() > MAX_SEARCH_LINE_BYTES {
        dns.searches.pop();
    }
    if dns.searches.len() < listed {
        warnings.push(format!("the search line is too long, so only these domains apply: {}", dns.searches.join(" ")));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::pod::example;

    const HOST: &str = "# made by hand\nnameserver 10.0.0.1 # main\nsearch old\nsearch lan. .\noptions ndots:1 edns0\n";
    const STUB: &str = "nameserver 127.0.0.53\n";

    /// `files` are the host's resolv.conf and, if there is a second, systemd-resolved's.
    #[track_caller]
    fn check(files: &[&str], cluster_dns: bool, spec: Value, expected: &str, warning: Option<&str>) {
        let mut config = Config::example();
        config.cluster_dns.extend(cluster_dns.then_some(IpAddr::from([10, 96, 0, 10])));
        let read = |path: &Path| {
            let file = files.get(usize::from(path == Path::new(BEHIND_THE_STUB)));
            file.map(|text| text.to_string()).ok_or(io::ErrorKind::NotFound.into())
        };
        let (dns, warnings) = dns_config(&config, &example(spec), read);
        assert_eq!([dns.servers, dns.searches, dns.options].map(|list| list.join(" ")).join("|"), expected);
        assert_eq!(warnings.len(), usize::from(warning.is_some()), "{warnings:?}");
        assert!(warning.is_none_or(|warning| warnings[0].contains(warning)), "{warnings:?}");
    }

    #[test]
    fn the_policy_chooses_between_the_cluster_and_the_host() {
        let host = "10.0.0.1|lan|ndots:1 edns0";
        let cluster = "10.96.0.10|shop.svc.cluster.local svc.cluster.local cluster.local lan|ndots:5";
        check(&[HOST], false, json!({}), host, None);
        check(&[HOST], true, json!({}), cluster, None);
        check(&[HOST], true, json!({"dnsPolicy": "Default"}), host, None);
        check(&[HOST], true, json!({"hostNetwork": true}), host, None);
        check(&[HOST], true, json!({"hostNetwork": true, "dnsPolicy": "ClusterFirstWithHostNet"}), cluster, None);
        check(&[], false, json!({}), "||", Some("cannot read /etc/resolv.conf"));
    }

    #[test]
    fn the_pods_own_settings_are_merged_in() {
        let own = json!({
            "nameservers": ["127.0.0.53"], "searches": ["lan", "x"], "options": [{"name": "ndots", "value": "2"}],
        });
        check(&[HOST], false, json!({"dnsConfig": own}), "10.0.0.1 127.0.0.53|lan x|edns0 ndots:2", None);
        check(&[HOST], true, json!({"dnsPolicy": "None", "dnsConfig": own}), "127.0.0.53|lan x|ndots:2", None);
        let many = json!({"dnsConfig": {"nameservers": ["10.0.0.2", "10.0.0.3", "10.0.0.4"]}});
        check(&[HOST], false, many, "10.0.0.1 10.0.0.2 10.0.0.3|lan|ndots:1 edns0", Some("first 3"));
    }

    #[test]
    fn a_loopback_stub_is_replaced_for_a_pod_that_cannot_reach_it() {
        check(&[STUB, "nameserver 10.0.0.7"], false, json!({}), "10.0.0.7||", None);
        check(&[STUB, "nameserver 10.0.0.7"], false, json!({"hostNetwork": true}), "127.0.0.53||", None);
        check(&[STUB], false, json!({}), "127.0.0.53||", Some("cannot reach"));
        let config = Config { resolver_relay: Some([10, 96, 0, 10].into()), ..Config::example() };
        let (dns, warnings) = dns_config(&config, &example(json!({"dnsPolicy": "Default"})), |_| Ok(STUB.into()));
        assert_eq!((dns.servers, warnings), (vec!["10.96.0.10".to_owned()], vec![]));
    }
}
