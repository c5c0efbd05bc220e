//! Probes and lifecycle hooks.

use minke_model::formats::{header_name, port_name};
use minke_model::{At, Json};
use serde_json::Value;

use super::checks::{Checks, NOT_NEGATIVE, PORTS, POSITIVE};

pub(super) fn probes(container: &At) {
    for name in ["livenessProbe", "readinessProbe", "startupProbe"] {
        let Some(probe) = container.set(name) else { continue };
        action(&probe, "grpc").inspect(|grpc| grpc.field("port").within(PORTS));
        probe.field("initialDelaySeconds").within(NOT_NEGATIVE);
        for name in ["timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold"] {
            probe.field(name).within(POSITIVE);
        }
        if name != "readinessProbe" {
            probe.field("terminationGracePeriodSeconds").within(POSITIVE);
            probe.field("successThreshold").check(probe["successThreshold"] == 1, "must be 1 for this kind of probe");
        } else if let Some(grace) = probe.set("terminationGracePeriodSeconds") {
            grace.wrong("cannot be set on a readiness probe, which stops nothing");
        }
    }
}

pub(super) fn hooks(container: &At, spec: &Value) {
    let Some(hooks) = container.set("lifecycle") else { return };
    let grace = spec["terminationGracePeriodSeconds"].as_i64().unwrap_or_default();
    for sleep in ["postStart", "preStop"].iter().filter_map(|name| action(&hooks.set(name)?, "sleep")) {
        let fits = (0..=grace).contains(&sleep["seconds"].as_i64().unwrap_or_default());
        let requirement = format_args!("must be from 0 to the pod's terminationGracePeriodSeconds, {grace}");
        sleep.field("seconds").reported_at(&sleep).check(fits, requirement);
    }
}

/// Checks the three actions that probes and hooks share. Each has one `other`, which is returned if it is the one.
fn action<'a>(handler: &At<'a>, other: &'static str) -> Option<At<'a>> {
    let (name, action) = handler.first_of(&["exec", "httpGet", "tcpSocket", other])?;
    match name {
        "exec" => _ = action.field("command").require(),
        "httpGet" => {
            port(&action.field("port"));
            action.field("scheme").may_be_one_of(&["HTTP", "HTTPS"]);
            for header in action.each("httpHeaders") {
                let name = header.field("name").reported_at(&action.field("httpHeaders"));
                name.check(!name.text().is_empty(), "must not be empty");
                name.conforms(header_name);
            }
        }
        "tcpSocket" => port(&action.field("port")),
        _ => return Some(action),
    }
    None
}

fn port(port: &At) {
    if port.is_string() { port.conforms(port_name) } else { port.within(PORTS) }
}
