//! The subresources that lead elsewhere: to a node's port, to a pod or to a Service.

mod destination;
mod forward;
mod links;
mod pods;

use bytes::Bytes;
use http::header::LOCATION;
use http::{HeaderValue, Method};
use http_body_util::{BodyExt, Limited};
use minke_model::{Json, Operation, Status};
use minke_serving::Client;
use serde_json::{Value, json};

use crate::call::Call;
use crate::reply::{self, Reply};
use crate::request::{Request, WriteOptions};
use crate::server::Server;
use crate::{Result, subresources};

/// Room for the metrics of thousands of containers.
const MAX_PAGE_BYTES: usize = 8 << 20;

pub(crate) fn serves(call: &Call) -> bool {
    matches!(&*call.target.subresource, "log" | "exec" | "attach" | "portforward" | "proxy")
}

/// `client` is None for a call from this process, which cannot be upgraded.
pub(crate) async fn answer(call: &Call<'_>, request: Request, client: Option<&Client>) -> Result<Reply> {
    if request.method() != Method::OPTIONS || call.target.subresource != "proxy" {
        call.allowed_verb()?;
    }
    match &*call.target.subresource {
        "log" => pods::log(call, request, client).await,
        "proxy" => proxy(call, request, client).await,
        _ => pods::stream(call, request, client).await,
    }
}

/// A page of a node's port, for the server's own use.
pub(crate) async fn read_from_node(server: &Server, node: &str, path: &str) -> Result<Bytes> {
    let destination = destination::Destination::of_node(server, node)?;
    let reply = forward::forward(server, &destination, path, Request::default(), None).await?;
    if !reply.status().is_success() {
        return Err(Status::unavailable(format_args!("it answered {} for {path}", reply.status())));
    }
    let page = Limited::new(reply.into_body(), MAX_PAGE_BYTES).collect().await;
    page.map(|page| page.to_bytes()).map_err(Status::unavailable)
}

/// Lets admission refuse a connection, given what it is asked for.
async fn admit(call: &Call<'_>, mut options: Value) -> Result<()> {
    options.put("apiVersion", "v1".into());
    options.put("kind", subresources::describe(&call.kind, &call.target.subresource).kind.into());
    call.admit(&call.attempt(Operation::Connect, &Value::Null, &WriteOptions::default()), &mut options).await
}

async fn proxy(call: &Call<'_>, mut request: Request, client: Option<&Client>) -> Result<Reply> {
    let (rest, path) = (&call.target.rest, request.uri().path().to_owned());
    admit(call, json!({"path": rest})).await?;
    let destination = destination::of_proxy(call)?;
    let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
    // Without the slash, a page's relative links would leave the proxy.
    if rest.is_empty() && matches!(*request.method(), Method::GET | Method::HEAD) && !forward::is_upgrade(&request) {
        let mut reply = reply::whole(301, reply::TEXT, "");
        reply
            .headers_mut()
            .insert(LOCATION, HeaderValue::try_from(format!("{path}/{query}")).map_err(Status::bad_request)?);
        return Ok(reply);
    }
    let onward = format!("{}{query}", if rest.is_empty() { "/" } else { rest });
    links::ask_for_plain_pages(request.headers_mut());
    let mut reply = forward::forward(call.server, &destination, &onward, request, client).await?;
    // A redirect within that server stays within the proxy.
    let location = crate::request::header(reply.headers(), LOCATION);
    let own = ["http", "https"]
        .iter()
        .find_map(|scheme| location.strip_prefix(&format!("{scheme}://{}", destination.authority())));
    let inner = Some(own.unwrap_or(location)).filter(|inner| inner.starts_with('/') && !inner.starts_with("//"));
    let prefix = path.strip_suffix(rest).unwrap_or(&path);
    if let Some(outer) = inner.and_then(|inner| HeaderValue::try_from(format!("{prefix}{inner}")).ok()) {
        reply.headers_mut().insert(LOCATION, outer);
    }
    Ok(links::rewrite(reply, prefix))
}
