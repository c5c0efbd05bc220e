//! ServiceCIDRs and IPAddresses.

use std::net::IpAddr;

use minke_model::{At, Json, Write, formats};

use crate::checks::{self, Checks, path_segment};
use crate::declared::{AGE, Declared, NAME, column};
use crate::{addresses, cells, edits};

pub(crate) static SERVICE_CIDR: Declared = Declared {
    prepare: edits::status_alone,
    validate: validate_ranges,
    columns: &[NAME, column("CIDRs", |ranges| cells::joined(ranges["spec"]["cidrs"].texts(), "")), AGE],
    ..Declared::PLAIN
};

pub(crate) static IP_ADDRESS: Declared = Declared {
    validate: validate_address,
    name_format: |name| {
        let is_canonical = name.parse().is_ok_and(|address: IpAddr| address.to_canonical().to_string() == name);
        checks::rule(is_canonical, "must be an IP address in its shortest form")
    },
    columns: &[
        NAME,
        column("ParentRef", |address| {
            let parent = &address["spec"]["parentRef"];
            let join = |names: [&str; 2], separator| {
                names.map(|name| parent[name].as_str()).into_iter().flatten().collect::<Vec<_>>().join(separator)
            };
            format!("{}/{}", join(["resource", "group"], ".").to_lowercase(), join(["namespace", "name"], "/")).into()
        }),
        AGE,
    ],
    ..Declared::PLAIN
};

fn validate_ranges(object: &At, write: Write) {
    let list = object.below("spec.cidrs");
    if write.subresource == "status" || !list.require() {
        return;
    }
    let old = write.old.unwrap_or_default()["spec"]["cidrs"].items();
    if list.items().len() > 2 || list.items().len() < old.len() {
        return list.invalid("may hold at most 2 values, and never lose one");
    }
    let mut ranges = Vec::new();
    for (index, each) in object.field("spec").each("cidrs").enumerate() {
        let range = addresses::range(&each);
        range.inspect(|range| each.check(*each == range.to_string(), format_args!("must be written as {range}")));
        old.get(index).inspect(|old| each.immutable(old));
        ranges.extend(range);
    }
    list.check(addresses::is_one_of_each_family(&ranges), "may hold one range of each IP family");
}

fn validate_address(address: &At, write: Write) {
    let parent = address.below("spec.parentRef");
    write.old.inspect(|old| parent.immutable(&old["spec"]["parentRef"]));
    if parent.require() {
        parent.field("group").may_be(formats::dns_subdomain);
        parent.field("resource").needs(path_segment);
        parent.field("name").needs(path_segment);
        parent.field("namespace").may_be(path_segment);
    }
}
