//! `/exec`, `/attach` and `/portForward`, as far as the URL at which the runtime serves the stream.

use http::HeaderMap;
use http::header::{CONNECTION, SEC_WEBSOCKET_PROTOCOL, UPGRADE};
use minke_cri::{AttachRequest, ExecRequest, PortForwardRequest};

use super::{RUNTIME_LIMIT, lookup};
use crate::Backend;
use crate::reply::{Refusal, from_runtime};
use crate::route::PodName;
use crate::target::Parameters;

pub(super) async fn exec(
    backend: &Backend,
    pod: PodName<'_>,
    container: &str,
    query: &Parameters,
    headers: &HeaderMap,
) -> Result<String, Refusal> {
    let Wanted { stdin, stdout, stderr, tty } = Wanted::by(query)?;
    let container_id = lookup::running_container(backend, &lookup::pod(backend, pod).await?.pod, container).await?;
    require_upgrade(headers)?;
    let cmd = query.all("command").map(String::from).collect();
    let request = ExecRequest { container_id, cmd, tty, stdin, stdout, stderr };
    from_runtime(RUNTIME_LIMIT, backend.runtime.exec(&request)).await
}

pub(super) async fn attach(
    backend: &Backend,
    pod: PodName<'_>,
    container: &str,
    query: &Parameters,
    headers: &HeaderMap,
) -> Result<String, Refusal> {
    let Wanted { stdin, stdout, stderr, .. } = Wanted::by(query)?;
    let view = lookup::pod(backend, pod).await?;
    let container_id = lookup::running_container(backend, &view.pod, container).await?;
    require_upgrade(headers)?;
    // Whether there is a terminal was settled when the container started.
    let tty = lookup::has_terminal(&view.pod, container) == Some(true);
    let request = AttachRequest { container_id, stdin, tty, stdout, stderr };
    from_runtime(RUNTIME_LIMIT, backend.runtime.attach(&request)).await
}

pub(super) async fn port_forward(
    backend: &Backend,
    pod: PodName<'_>,
    query: &Parameters,
    headers: &HeaderMap,
) -> Result<String, Refusal> {
    // SPDY names a port for each stream, also when it runs inside a WebSocket.
    let names_ports = lists(headers, UPGRADE, |it| it.eq_ignore_ascii_case("websocket"))
        && !lists(headers, SEC_WEBSOCKET_PROTOCOL, |it| it.starts_with("SPDY/3.1+"));
    let port = if names_ports { ports(query)? } else { Vec::new() };
    let stopped = || Refusal::failed(format_args!("pod not found (\"{}_{}\")", pod.name, pod.namespace));
    let pod_sandbox_id =
        lookup::sandbox(backend, lookup::pod(backend, pod).await?).await.ok_or_else(stopped)?.to_string();
    require_upgrade(headers)?;
    from_runtime(RUNTIME_LIMIT, backend.runtime.port_forward(&PortForwardRequest { pod_sandbox_id, port })).await
}

struct Wanted {
    stdin: bool,
    stdout: bool,
    stderr: bool,
    tty: bool,
}

impl Wanted {
    fn by(query: &Parameters) -> Result<Self, Refusal> {
        let [stdin, stdout, stderr, tty] = ["input", "output", "error", "tty"].map(|key| query.first(key) == Some("1"));
        // A terminal has one output.
        let stderr = stderr && !tty;
        match stdin || stdout || stderr {
            true => Ok(Self { stdin, stdout, stderr, tty }),
            false => Err(Refusal::bad_request("you must specify at least 1 of stdin, stdout, stderr")),
        }
    }
}

fn ports(query: &Parameters) -> Result<Vec<i32>, Refusal> {
    let parse = |port: &str| match port.parse::<u16>() {
        _ if port.is_empty() => Err("query parameter \"port\" cannot be empty".into()),
        Ok(0) => Err(format!("port {port:?} must be > 0")),
        Ok(number) => Ok(number.into()),
        Err(error) => Err(format!("unable to parse {port:?} as a port: {error}")),
    };
    match query.all("port").flat_map(|list| list.split(',')).map(parse).collect::<Result<Vec<_>, String>>() {
        Ok(ports) if ports.is_empty() => Err(Refusal::bad_request("query parameter \"port\" is required")),
        ports => ports.map_err(Refusal::bad_request),
    }
}

/// HTTP/2 has no such headers, so it never passes.
fn require_upgrade(headers: &HeaderMap) -> Result<(), Refusal> {
    match headers.contains_key(UPGRADE) && lists(headers, CONNECTION, |it| it.eq_ignore_ascii_case("upgrade")) {
        true => Ok(()),
        false => Err(Refusal::failed("Upgrade request required\n")),
    }
}

fn lists(headers: &HeaderMap, name: http::HeaderName, is_it: impl Fn(&str) -> bool) -> bool {
    headers
        .get_all(name)
        .iter()
        .flat_map(|value| value.to_str())
        .flat_map(|all| all.split(','))
        .map(str::trim)
        .any(is_it)
}
