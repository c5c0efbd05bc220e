//! Ports, host names and DNS.

use std::collections::BTreeSet;

use minke_model::formats::{dns_label, dns_subdomain, legacy_ip_address, port_name, search_domain};
use minke_model::{At, FaultKind, Json};

use super::checks::{Checks, PORTS, PROTOCOLS};

/// What resolvers accept.
const MAX_NAMESERVERS: usize = 3;
const MAX_SEARCHES: usize = 32;
const MAX_SEARCH_CHARS: usize = 2048;

/// Host ports by address, protocol and number.
type Taken<'a> = BTreeSet<(&'a str, &'a str, Option<i64>)>;

pub(super) fn network(spec: &At) {
    spec.field("hostname").may_be(dns_label);
    spec.field("subdomain").may_be(dns_label);
    for alias in spec.each("hostAliases") {
        alias.field("ip").conforms(legacy_ip_address);
        alias.each("hostnames").for_each(|name| name.conforms(dns_subdomain));
    }
    dns(spec);
    // Init containers run one at a time, so each may use the ports of the others.
    spec.each("initContainers").for_each(|init| ports(&init, &mut Taken::new()));
    let mut taken = Taken::new();
    for app in spec.each("containers") {
        for port in app.each("ports").filter(|_| spec["hostNetwork"] == true) {
            let Some(number) = port.set("hostPort") else { continue };
            number.check(*number == port["containerPort"], "must equal containerPort when hostNetwork is true");
        }
        ports(&app, &mut taken);
    }
}

fn ports<'a>(container: &At<'a>, taken: &mut Taken<'a>) {
    let mut names = BTreeSet::new();
    for port in container.each("ports") {
        if let Some(name) = port.set("name") {
            name.conforms(port_name);
            name.unique(&mut names);
        }
        match port.field("containerPort") {
            number if number.value == 0 => number.required("must be from 1 to 65535"),
            number => number.within(PORTS),
        }
        port.field("protocol").may_be_one_of(PROTOCOLS);
        let Some(number) = port.set("hostPort") else { continue };
        number.within(PORTS);
        if !taken.insert((port.value["hostIP"].text(), port.value["protocol"].text(), number.as_i64())) {
            number.raise(FaultKind::Duplicate, number.quoted());
        }
    }
}

fn dns(spec: &At) {
    spec.field("dnsPolicy").may_be_one_of(&["ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"]);
    let config = spec.field("dnsConfig");
    let servers = config.field("nameservers");
    if spec["dnsPolicy"] == "None" && servers.items().is_empty() {
        let missing = if config.is_null() { &config } else { &servers };
        return servers.reported_at(missing).required("is required when dnsPolicy is None");
    }
    if servers.items().len() > MAX_NAMESERVERS {
        servers.wrong(format_args!("may have at most {MAX_NAMESERVERS} addresses"));
    }
    config.each("nameservers").for_each(|server| server.conforms(legacy_ip_address));
    config.each("searches").for_each(|domain| domain.conforms(search_domain));
    let searches: Vec<_> = config["searches"].texts().collect();
    if searches.len() > MAX_SEARCHES || searches.join(" ").len() > MAX_SEARCH_CHARS {
        let limits = format_args!("may have at most {MAX_SEARCHES} domains and {MAX_SEARCH_CHARS} characters");
        config.field("searches").wrong(limits);
    }
    config.each("options").for_each(|option| _ = option.field("name").reported_at(&option).require());
}
