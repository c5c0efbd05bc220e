//! Runs probes and hooks.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Container, HTTPGetAction, LifecycleHandler, Probe};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use minke_cri::{ErrorKind, ExecSyncResponse};
use minke_lifecycle::{ProbeResult, RunId};
use minke_probes::{Endpoint, HttpGet, MAX_BODY_BYTES, Response};

use super::outage::until_answered;
use crate::calls::within;
use crate::context::PodContext;
use crate::environment::expansion::expand_all;
use crate::pod::{PodExt, given};

// Servers match on these, to keep probes out of their logs.
const PROBE_AGENT: &str = "kube-probe/1.34";
const HOOK_AGENT: &str = "kube-lifecycle/1.34";

/// An error means that the probe could not be made, which says nothing about the container.
pub(super) async fn probe(
    context: &PodContext,
    run: &RunId,
    pod_ips: &[String],
    probe: &Probe,
    timeout: Duration,
) -> Result<ProbeResult, String> {
    let container = context.pod.container(&run.container)?;
    let target = Target { container: &container, pod_ips };
    if let Some(exec) = &probe.exec {
        // Here a variable stands for its `value` as written, as it does for the kubelet.
        let variables = || target.container.env.iter().flatten().rev();
        let lookup =
            |name: &str| Some(variables().find(|each| each.name == name)?.value.as_deref().unwrap_or_default());
        let command = expand_all(exec.command.as_deref().unwrap_or_default(), lookup)?;
        return match within(
            timeout + context.node.config.call_limit,
            context.node.runtime.exec_sync(&run.id, &command, Some(timeout)),
        )
        .await
        {
            Ok(response) if response.exit_code == 0 => Ok(ProbeResult::Success),
            Ok(response) => Ok(ProbeResult::Failure(output(response))),
            Err(error) if error.kind == ErrorKind::DeadlineExceeded => Ok(ProbeResult::Failure(format!(
                "command timed out: {:?} timed out after {timeout:?}",
                command.join(" ")
            ))),
            Err(error) => Err(error.message),
        };
    }
    let late = |_| Ok(ProbeResult::Failure(format!("no answer within {timeout:?}")));
    tokio::time::timeout(timeout, over_network(target, probe)).await.unwrap_or_else(late)
}

async fn over_network(target: Target<'_>, probe: &Probe) -> Result<ProbeResult, String> {
    let checked = if let Some(action) = &probe.http_get {
        let get = target.http_get(action, PROBE_AGENT)?;
        return Ok(match get.send().await {
            Ok(Response { status: 200..300, .. }) => ProbeResult::Success,
            Ok(Response { status: 300..400, body }) => ProbeResult::Warning(format!(
                "Probe terminated redirects, Response body: {}",
                String::from_utf8_lossy(&body)
            )),
            Ok(Response { status, .. }) => ProbeResult::Failure(format!("HTTP probe failed with statuscode: {status}")),
            Err(error) => ProbeResult::Failure(format!("Get {:?}: {error}", get.url())),
        });
    } else if let Some(action) = &probe.tcp_socket {
        minke_probes::tcp_connect(&target.endpoint(given(&action.host), &action.port)?).await
    } else if let Some(action) = &probe.grpc {
        let endpoint = target.endpoint(None, &IntOrString::Int(action.port))?;
        minke_probes::grpc_health(&endpoint, action.service.as_deref().unwrap_or_default(), PROBE_AGENT).await
    } else {
        return Err("the probe has no handler".into());
    };
    Ok(checked.map_or_else(|error| ProbeResult::Failure(error.to_string()), |()| ProbeResult::Success))
}

/// A hook has no time limit of its own: the lifecycle cancels it when its container must go.
pub(super) async fn hook(
    context: &PodContext,
    run: &RunId,
    pod_ips: &[String],
    handler: &LifecycleHandler,
) -> Result<(), String> {
    if let Some(exec) = &handler.exec {
        let command = exec.command.as_deref().unwrap_or_default();
        // A hook that the runtime's end has cut short has not failed. It runs again, as it does after the node's.
        let response = until_answered(|| context.node.runtime.exec_sync(&run.id, command, None)).await;
        let response = response.map_err(|error| error.message)?;
        return match response.exit_code {
            0 => Ok(()),
            code => Err(format!("command '{}' exited with {code}: {}", command.join(" "), output(response))),
        };
    }
    let action = handler.http_get.as_ref().ok_or("a hook must be exec, httpGet or sleep")?;
    let container = context.pod.container(&run.container)?;
    let mut get = Target { container: &container, pod_ips }.http_get(action, HOOK_AGENT)?;
    let mut sent = get.send().await;
    if let Err(minke_probes::Error::NotTls) = sent {
        // Kubernetes once ignored a hook's scheme, and pods still depend on that.
        get.tls = false;
        get.headers.retain(|(name, _)| !name.eq_ignore_ascii_case("authorization"));
        sent = get.send().await;
        if sent.is_ok() {
            let message = format!(
                "request to HTTPS lifecycle hook {} got HTTP response, retry with HTTP succeeded",
                get.endpoint
            );
            context.warn(Some(&run.container), "LifecycleHTTPFallback", message);
        }
    }
    // Any answer will do, whatever its status.
    sent.map(drop).map_err(|error| format!("Get {:?}: {error}", get.url()))
}

fn output(response: ExecSyncResponse) -> String {
    let bytes: Vec<_> = response.stdout.into_iter().chain(response.stderr).take(MAX_BODY_BYTES).collect();
    String::from_utf8_lossy(&bytes).into()
}

#[derive(Clone, Copy)]
struct Target<'a> {
    container: &'a Container,
    pod_ips: &'a [String],
}

impl Target<'_> {
    fn endpoint(self, host: Option<&str>, port: &IntOrString) -> Result<Endpoint, String> {
        let host = host.or(self.pod_ips.first().map(String::as_str)).ok_or("the pod has no address")?;
        let number = match port {
            IntOrString::Int(number) => *number,
            IntOrString::String(name) => {
                let named = self.container.ports.iter().flatten().find(|port| port.name.as_ref() == Some(name));
                let number = named.map(|port| port.container_port).or(name.parse().ok());
                number.ok_or_else(|| format!("the container has no port named {name:?}"))?
            }
        };
        let port = u16::try_from(number).ok().filter(|port| *port > 0);
        Ok(Endpoint { host: host.into(), port: port.ok_or_else(|| format!("invalid port number: {number}"))? })
    }

    fn http_get(self, action: &HTTPGetAction, user_agent: &'static str) -> Result<HttpGet, String> {
        Ok(HttpGet {
            tls: action.scheme.as_deref() == Some("HTTPS"),
            endpoint: self.endpoint(given(&action.host), &action.port)?,
            path: action.path.clone().unwrap_or_default(),
            headers: action.http_headers.iter().flatten().map(|each| (each.name.clone(), each.value.clone())).collect(),
            user_agent,
        })
    }
}
