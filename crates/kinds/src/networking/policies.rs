//! NetworkPolicies.

use minke_model::{At, Json, LabelSelector, Write};
use serde_json::{Value, json};

use crate::cells::{self, NONE};
use crate::checks::{self, PORTS, PROTOCOLS};
use crate::declared::{AGE, Declared, NAME, column};
use crate::{addresses, edits};
use minke_schema::validation::label_selector;

pub(crate) static POLICY: Declared = Declared {
    default,
    validate,
    generation: &["spec"],
    columns: &[
        NAME,
        column("Pod-Selector", |policy| {
            cells::joined([LabelSelector::of(&policy["spec"]["podSelector"]).to_string()], NONE)
        }),
        AGE,
    ],
    ..Declared::PLAIN
};

fn default(policy: &mut Value) {
    let spec = policy.at("spec");
    for ports in ["ingress.*.ports.*", "egress.*.ports.*"] {
        edits::visit(spec, ports, &mut |port| _ = port.or_set("protocol", "TCP"));
    }
    let types = if spec["egress"].is_null() { json!(["Ingress"]) } else { json!(["Ingress", "Egress"]) };
    spec.or_set("policyTypes", types);
}

fn validate(policy: &At, _: Write) {
    let spec = policy.field("spec");
    label_selector(&spec.field("podSelector"));
    for (direction, peers) in [("ingress", "from"), ("egress", "to")] {
        for rule in spec.each(direction) {
            rule.each("ports").for_each(|each| port(&each));
            rule.each(peers).for_each(|each| peer(&each));
        }
    }
    if spec["policyTypes"].items().len() > 2 {
        return spec.field("policyTypes").invalid("may not specify more than two policyTypes");
    }
    spec.each("policyTypes").for_each(|kind| kind.one_of(&["Ingress", "Egress"]));
}

fn port(port: &At) {
    port.field("protocol").one_of(PROTOCOLS);
    checks::port_or_name(&port.field("port"));
    let Some(end) = port.set("endPort") else { return };
    end.within(PORTS);
    match port["port"].as_i64() {
        Some(start) => end.check(end.as_i64() >= Some(start), "must be at least port"),
        None => end.invalid("needs a port that is a number"),
    }
}

fn peer(peer: &At) {
    let selectors: Vec<_> = ["podSelector", "namespaceSelector"].iter().filter_map(|name| peer.set(name)).collect();
    selectors.iter().for_each(label_selector);
    match (peer.set("ipBlock"), selectors.is_empty()) {
        (None, true) => peer.required("must specify a peer"),
        (None, false) => {}
        (Some(block), is_alone) => {
            ip_block(&block);
            if !is_alone {
                peer.forbidden("may not specify both ipBlock and another peer");
            }
        }
    }
}

fn ip_block(block: &At) {
    let cidr = block.field("cidr");
    let Some(whole) = cidr.require().then(|| addresses::range(&cidr)).flatten() else { return };
    for except in block.each("except") {
        if let Some(part) = addresses::range(&except) {
            except.check(part != whole && whole.contains(&part), "must be a strict subset of cidr");
        }
    }
}
