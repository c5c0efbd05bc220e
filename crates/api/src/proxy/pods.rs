//! A pod's log, exec, attach and port-forward, which its node answers.

use std::future::ready;

use futures_util::StreamExt;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode};
use http_body_util::{BodyExt, Limited};
use minke_model::{Json, Status, time};
use minke_serving::Client;
use serde_json::{Value, json};

use super::destination::Destination;
use super::forward::{forward, is_upgrade};
use crate::Result;
use crate::call::Call;
use crate::reply::{self, Reply};
use crate::request::{Query, Request};

const MAX_REFUSAL_BYTES: usize = 64 << 10;

pub(super) async fn log(call: &Call<'_>, request: Request, client: Option<&Client>) -> Result<Reply> {
    let (query, pod) = (&call.query, call.stored()?.value());
    let mut options = json!({"sinceTime": query.get("sinceTime")});
    for name in ["tailLines", "limitBytes", "sinceSeconds"] {
        options.put(name, query.number(name)?.into());
    }
    check_log_options(call, &options)?;
    let container = choose_container(&pod, query.text("container"))?;
    let Some(node) = pod["spec"]["nodeName"].as_str() else { return Ok(reply::whole(204, reply::TEXT, "")) };

    let mut onward = Vec::from_iter(options.entries().filter_map(|(name, _)| Some((name, query.get(name)?))));
    onward.extend(["follow", "previous", "timestamps"].into_iter().filter(|it| query.is_on(it)).map(|it| (it, "true")));
    let path = node_path(&["containerLogs", pod.namespace(), pod.name(), container], &onward);
    let mut reply =
        forward(call.server, &Destination::of_node(call.server, node)?, &path, Request::default(), None).await?;
    if !reply.status().is_success() {
        return Err(refusal_of(call, reply).await);
    }
    if let Some(client) = client.filter(|_| reply::is_websocket(&request)) {
        let log = reply.into_body().into_data_stream().scan((), |(), part| ready(part.ok()));
        return reply::log_over_websocket(request, client, log);
    }
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    Ok(reply)
}

fn check_log_options(call: &Call, options: &Value) -> Result<()> {
    if options["sinceTime"].is_string() && time::read(&options["sinceTime"]).is_none() {
        return Err(Status::bad_request(format_args!("sinceTime: {} is not a time", options["sinceTime"])));
    }
    let at = call.findings.at(options);
    at.field("tailLines").within(0..=i64::MAX);
    at.field("limitBytes").within(1..=i64::MAX);
    at.field("sinceSeconds").within(1..=i64::MAX);
    if at.set("sinceTime").is_some() && at.set("sinceSeconds").is_some() {
        at.forbidden("at most one of `sinceTime` or `sinceSeconds` may be specified");
    }
    if !matches!(call.query.text("stream"), "" | "All") {
        call.findings.warn("stream is ignored: it needs the feature gate PodLogsQuerySplitStreams, which is off");
    }
    let faults = call.findings.take_faults();
    if faults.is_empty() { Ok(()) } else { Err(Status::invalid_as("", "PodLogOptions", &call.target.name, &faults)) }
}

pub(super) async fn stream(call: &Call<'_>, request: Request, client: Option<&Client>) -> Result<Reply> {
    let (query, subresource) = (&call.query, call.target.subresource.as_str());
    let (options, onward) = if subresource == "portforward" { port_options(query)? } else { command_options(query) };
    super::admit(call, options).await?;
    let pod = call.stored()?.value();
    let path = match subresource {
        "portforward" => node_path(&["portForward", pod.namespace(), pod.name()], &onward),
        _ => {
            let container = choose_container(&pod, query.text("container"))?;
            node_path(&[subresource, pod.namespace(), pod.name(), container], &onward)
        }
    };
    let unbound = || Status::bad_request(format_args!("pod {} does not have a host assigned", pod.name()));
    let node = Destination::of_node(call.server, pod["spec"]["nodeName"].as_str().ok_or_else(unbound)?)?;
    if !is_upgrade(&request) {
        return Err(Status::bad_request("Upgrade request required"));
    }
    forward(call.server, &node, &path, request, client).await
}

/// The options as admission sees them, and as the node's query.
type Options<'a> = (Value, Vec<(&'static str, &'a str)>);

fn command_options(query: &Query) -> Options<'_> {
    let (mut options, mut onward) = (json!({}), Vec::new());
    for (name, on_node) in [("stdin", "input"), ("stdout", "output"), ("stderr", "error"), ("tty", "tty")] {
        if query.is_on(name) {
            options.put(name, true.into());
            onward.push((on_node, "1"));
        }
    }
    for word in query.all("command") {
        options.at("command").push(word);
        onward.push(("command", word));
    }
    options.put("container", query.get("container").into());
    (options, onward)
}

fn port_options(query: &Query) -> Result<Options<'_>> {
    let (mut options, mut onward) = (json!({}), Vec::new());
    for port in query.all("ports").flat_map(|ports| ports.split(',')) {
        let invalid = |_| Status::bad_request(format_args!("ports: {port:?} is not a port's number"));
        options.at("ports").push(port.parse::<u16>().map_err(invalid)?);
        onward.push(("port", port));
    }
    Ok((options, onward))
}

/// The steps are names that have passed validation, so only the query needs escapes.
fn node_path(steps: &[&str], query: &[(&str, &str)]) -> String {
    format!("/{}?{}", steps.join("/"), form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish())
}

fn choose_container<'a>(pod: &'a Value, asked: &str) -> Result<&'a str> {
    let names =
        |list| Vec::from_iter(pod["spec"][list].items().iter().map(|container: &Value| container["name"].text()));
    let (apps, name) = (names("containers"), pod.name());
    let all = [names("initContainers"), apps.clone(), names("ephemeralContainers")].concat();
    let cause = match (asked, &apps[..]) {
        ("", [only]) => return Ok(only),
        ("", _) => format!("a container name must be specified for pod {name}, choose one of: [{}]", all.join(" ")),
        _ => format!("container {asked} is not valid for pod {name}"),
    };
    all.into_iter().find(|name| *name == asked).ok_or_else(|| Status::bad_request(cause))
}

/// The node answers in plain text, and clients want a Status.
async fn refusal_of(call: &Call<'_>, reply: Reply) -> Status {
    let code = reply.status();
    let body = Limited::new(reply.into_body(), MAX_REFUSAL_BYTES).collect().await.map(|body| body.to_bytes());
    let message = String::from_utf8_lossy(&body.unwrap_or_default()).trim_end().to_owned();
    match code {
        StatusCode::BAD_REQUEST => Status::bad_request(message),
        StatusCode::NOT_FOUND => Status::new(404, "NotFound", message).of("pods/log", &call.target.name),
        StatusCode::TOO_MANY_REQUESTS => {
            Status::new(429, "TooManyRequests", message).with("retryAfterSeconds", 1.into())
        }
        _ => Status::internal(format_args!("the node answered {code}: {message}")),
    }
}
