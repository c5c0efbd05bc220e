//! `/run`: a command without streams.

use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use tokio::time::timeout;

use super::{RUNTIME_LIMIT, lookup};
use crate::Backend;
use crate::reply::{self, JSON, Refusal, Reply, from_runtime};
use crate::route::PodName;
use crate::target::Parameters;

const COMMAND_LIMIT: Duration = Duration::from_secs(120);
const FORM_LIMIT: Duration = Duration::from_secs(30);
const MAX_FORM_BYTES: usize = 64 << 10;

pub(super) async fn run(
    backend: &Backend,
    pod: PodName<'_>,
    container: &str,
    query: &Parameters,
    request: Request<Incoming>,
) -> Result<Reply, Refusal> {
    let form = form(request).await?;
    let id = lookup::running_container(backend, &lookup::pod(backend, pod).await?.pod, container).await?;
    let line = form.first("cmd").or(query.first("cmd")).filter(|line| !line.is_empty());
    let line = line.ok_or_else(|| Refusal::bad_request("the parameter \"cmd\" is required"))?;
    let command: Vec<_> = line.split(' ').map(String::from).collect();
    let call = backend.runtime.exec_sync(&id, &command, Some(COMMAND_LIMIT));
    let result = from_runtime(COMMAND_LIMIT + RUNTIME_LIMIT, call).await?;
    match result.exit_code {
        // The kubelet calls any output JSON.
        0 => Ok(reply::whole(JSON, [result.stdout, result.stderr].concat())),
        code => {
            let errors = String::from_utf8_lossy(&result.stderr);
            Err(Refusal::failed(format_args!("command '{line}' exited with {code}: {errors}")))
        }
    }
}

async fn form(request: Request<Incoming>) -> Result<Parameters, Refusal> {
    let content_type = request.headers().get(CONTENT_TYPE);
    if !content_type.is_some_and(|it| it.as_bytes().starts_with(b"application/x-www-form-urlencoded")) {
        return Parameters::parse(b"");
    }
    let body = timeout(FORM_LIMIT, Limited::new(request.into_body(), MAX_FORM_BYTES).collect()).await;
    let body = body.map_err(|_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the form did not arrive in time"))?;
    let unreadable = |error| Refusal::bad_request(format_args!("cannot read the form, of at most 64 KiB: {error}"));
    Parameters::parse(&body.map_err(unreadable)?.to_bytes())
}
