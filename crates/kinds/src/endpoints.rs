//! Endpoints and EndpointSlices.

use std::collections::BTreeSet;

use minke_model::formats::{self, Format};
use minke_model::{At, Json, Write};
use serde_json::Value;

use crate::cells::{self, NONE, UNSET};
use crate::checks::{self, Checks, PORTS, PROTOCOLS};
use crate::declared::{AGE, Declared, NAME, column};
use crate::{addresses, edits};

pub(crate) static RULES: Declared = Declared {
    default: |endpoints| edits::visit(endpoints, "subsets.*.ports.*", &mut |port| _ = port.or_set("protocol", "TCP")),
    validate: |endpoints, _| endpoints.each("subsets").for_each(|each| subset(&each)),
    is_created_by_update: true,
    columns: &[NAME, column("Endpoints", targets), AGE],
    ..Declared::PLAIN
};

pub(crate) static SLICE: Declared = Declared {
    default: default_slice,
    // This version can read the field but not write it.
    prepare: |slice, _| edits::visit(slice, "endpoints.*", &mut |endpoint| _ = endpoint.remove("deprecatedTopology")),
    validate: validate_slice,
    generation: &["addressType", "endpoints", "ports", "metadata.labels"],
    columns: &[
        NAME,
        column("AddressType", |slice| cells::text(&slice["addressType"])),
        column("Ports", slice_ports),
        column("Endpoints", slice_addresses),
        AGE,
    ],
    ..Declared::PLAIN
};

fn subset(subset: &At) {
    if subset["addresses"].is_null() && subset["notReadyAddresses"].is_null() {
        subset.required("must specify addresses or notReadyAddresses");
    }
    for address in subset.each("addresses").chain(subset.each("notReadyAddresses")) {
        address.field("ip").conforms(addresses::reachable);
        host(&address);
    }
    for port in subset.each("ports") {
        if subset["ports"].items().len() > 1 {
            port.field("name").require();
        }
        port.field("port").within(PORTS);
        port_names(&port);
    }
}

fn host(endpoint: &At) {
    endpoint.set("hostname").inspect(|name| name.conforms(formats::dns_label));
    endpoint.set("nodeName").inspect(|name| name.conforms(formats::dns_subdomain));
}

fn port_names(port: &At) {
    port.field("name").may_be(formats::dns_label);
    port.field("protocol").one_of(PROTOCOLS);
    port.set("appProtocol").inspect(|protocol| protocol.conforms(formats::qualified_name));
}

fn default_slice(slice: &mut Value) {
    for port in slice.items_mut("ports") {
        port.or_set("name", "");
        port.or_set("protocol", "TCP");
    }
}

fn validate_slice(slice: &At, write: Write) {
    let address_type = slice.field("addressType");
    address_type.needs_one_of(&["FQDN", "IPv4", "IPv6"]);
    write.old.inspect(|old| address_type.immutable(&old["addressType"]));
    let format: Format = match address_type.text() {
        "IPv4" => |text| addresses::reachable(text).and(checks::rule(!text.contains(':'), "must be an IPv4 address")),
        "IPv6" => |text| addresses::reachable(text).and(checks::rule(text.contains(':'), "must be an IPv6 address")),
        "FQDN" => {
            address_type.warn("FQDN endpoints are deprecated");
            checks::full_domain
        }
        _ => formats::anything,
    };
    let are_new = write.old.is_none_or(|old| old["endpoints"] != slice["endpoints"]);
    if are_new && slice.field("endpoints").at_most_items(1000) {
        slice.each("endpoints").for_each(|each| endpoint(&each, format));
    }
    if slice.field("ports").at_most_items(20_000) {
        let mut names = BTreeSet::new();
        for port in slice.each("ports") {
            port.field("name").unique(&mut names);
            port_names(&port);
        }
    }
}

fn endpoint(endpoint: &At, format: Format) {
    endpoint.field("addresses").require();
    endpoint.field("addresses").at_most_items(100);
    endpoint.each("addresses").for_each(|address| address.conforms(format));
    host(endpoint);
    let hints = endpoint.field("hints");
    for (list, format) in [("forZones", checks::label_value_or_empty as Format), ("forNodes", formats::dns_subdomain)] {
        if !hints.field(list).at_most_items(8) {
            return;
        }
        let mut names = BTreeSet::new();
        for name in hints.each(list).map(|hint| hint.field("name")) {
            name.unique(&mut names);
            name.conforms(format);
        }
    }
}

/// Each ready address with each port of its subset.
fn targets(endpoints: &Value) -> Value {
    fn ports(subset: &Value) -> &[Value] {
        subset["ports"].as_array().map_or(&[Value::Null], Vec::as_slice)
    }
    let target = |address: &Value, port: &Value| match (address["ip"].text(), port["port"].as_i64()) {
        (ip, None) => ip.into(),
        (ip, Some(port)) if ip.contains(':') => format!("[{ip}]:{port}"),
        (ip, Some(port)) => format!("{ip}:{port}"),
    };
    let subsets = endpoints["subsets"].items();
    let pairs = subsets.iter().flat_map(|subset| ports(subset).iter().map(move |port| (subset, port)));
    let all = pairs.flat_map(|(subset, port)| subset["addresses"].items().iter().map(move |each| target(each, port)));
    let total = subsets.iter().map(|subset| ports(subset).len().saturating_mul(subset["addresses"].items().len()));
    cells::first_few(all, total.fold(0, usize::saturating_add), if subsets.is_empty() { NONE } else { "" })
}

fn slice_ports(slice: &Value) -> Value {
    let ports = slice["ports"].items();
    let shown = ports.iter().map(|port| cells::plain(port.get("port").unwrap_or(&port["name"])));
    cells::first_few(shown, ports.len(), UNSET)
}

fn slice_addresses(slice: &Value) -> Value {
    let all = || slice["endpoints"].items().iter().flat_map(|endpoint| endpoint["addresses"].texts());
    cells::first_few(all().map(String::from), all().count(), UNSET)
}
