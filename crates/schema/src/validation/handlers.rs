//! Probes and lifecycle hooks.

use k8s_openapi::api::core::v1::{Container, ExecAction, HTTPGetAction, PodSpec, TCPSocketAction};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::rules::{NOT_NEGATIVE, PORTS, POSITIVE};
use crate::field_path::At;
use minke_model::formats::{header_name, port_name};

pub(super) fn probes(container: &Container, at: &At) {
    for (name, probe) in [
        ("livenessProbe", &container.liveness_probe),
        ("readinessProbe", &container.readiness_probe),
        ("startupProbe", &container.startup_probe),
    ] {
        let Some((probe, at)) = at.set(name, probe) else { continue };
        action(&probe.exec, &probe.http_get, &probe.tcp_socket, ("grpc", probe.grpc.is_some()), &at);
        at.number("grpc.port", probe.grpc.as_ref().map(|grpc| grpc.port), PORTS);
        at.number("initialDelaySeconds", probe.initial_delay_seconds, NOT_NEGATIVE);
        at.number("timeoutSeconds", probe.timeout_seconds, POSITIVE);
        at.number("periodSeconds", probe.period_seconds, POSITIVE);
        at.number("failureThreshold", probe.failure_threshold, POSITIVE);
        if name == "readinessProbe" {
            at.number("successThreshold", probe.success_threshold, POSITIVE);
            let cause = "cannot be set on a readiness probe, which stops nothing";
            at.field("terminationGracePeriodSeconds").require(probe.termination_grace_period_seconds.is_none(), cause);
        } else {
            at.field("successThreshold")
                .require(probe.success_threshold == Some(1), "must be 1 for this kind of probe");
            at.number("terminationGracePeriodSeconds", probe.termination_grace_period_seconds, POSITIVE);
        }
    }
}

pub(super) fn hooks(container: &Container, spec: &PodSpec, at: &At) {
    let Some((hooks, at)) = at.set("lifecycle", &container.lifecycle) else { return };
    at.gated("stopSignal", hooks.stop_signal.is_some(), "ContainerStopSignals");
    let grace = spec.termination_grace_period_seconds.unwrap_or_default();
    for (hook, at) in [at.set("postStart", &hooks.post_start), at.set("preStop", &hooks.pre_stop)].into_iter().flatten()
    {
        action(&hook.exec, &hook.http_get, &hook.tcp_socket, ("sleep", hook.sleep.is_some()), &at);
        if let Some((sleep, at)) = at.set("sleep.seconds", &hook.sleep) {
            let cause = format!("must be from 0 to the pod's terminationGracePeriodSeconds, {grace}");
            at.require((0..=grace).contains(&sleep.seconds), cause);
        }
    }
}

/// The three actions that probes and hooks share. Each has one `other`.
fn action(
    exec: &Option<ExecAction>,
    http: &Option<HTTPGetAction>,
    tcp: &Option<TCPSocketAction>,
    other: (&str, bool),
    at: &At,
) {
    at.one_of(&[("exec", exec.is_some()), ("httpGet", http.is_some()), ("tcpSocket", tcp.is_some()), other]);
    if let Some((exec, at)) = at.set("exec.command", exec) {
        at.require(exec.command.iter().flatten().next().is_some(), "is required");
    }
    if let Some((http, at)) = at.set("httpGet", http) {
        port(&http.port, &at);
        at.choice("scheme", &http.scheme, &["HTTP", "HTTPS"]);
        at.each("httpHeaders", &http.http_headers).for_each(|(header, at)| at.text("name", &header.name, header_name));
    }
    if let Some((tcp, at)) = at.set("tcpSocket", tcp) {
        port(&tcp.port, &at);
    }
}

fn port(port: &IntOrString, at: &At) {
    match port {
        IntOrString::Int(number) => at.number("port", Some(*number), PORTS),
        IntOrString::String(name) => at.text("port", name, port_name),
    }
}
