//! What every request passes: who sent it, whether they may, and the limits on time and on how many run at once.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::HeaderMap;
use minke_access::{MASTERS, Question};
use minke_model::{FieldSelector, Findings, Status, User, Verb};
use minke_serving::Client;
use tokio::time::timeout;

use crate::call::Call;
use crate::reply::{self, Reply};
use crate::request::{Query, Request, Target};
use crate::server::Server;
use crate::{Result, metrics, objects, pages, proxy, subresources};

/// Requests from outside that are being worked on. Each can hold a body, so this bounds memory.
pub(crate) const MAX_IN_FLIGHT: usize = 200;
const QUEUE_LIMIT: Duration = Duration::from_secs(10);
/// Until the answer starts. A watch or a stream then goes on.
const TIME_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub(crate) enum Caller<'a> {
    Inside(&'a User),
    Outside(&'a Client),
}

pub(crate) fn answer<'a>(server: &'a Arc<Server>, caller: Caller<'a>, request: Request) -> BoxFuture<'a, Reply> {
    Box::pin(async move {
        let findings = Findings::default();
        let mut reply =
            admit(server, caller, request, &findings).await.unwrap_or_else(|status| reply::refusal(&status));
        reply::add_warnings(&mut reply, findings.take_warnings());
        reply
    })
}

async fn admit(server: &Arc<Server>, caller: Caller<'_>, request: Request, findings: &Findings) -> Result<Reply> {
    let user = identify(server, caller, request.headers())?;
    let query = Query::of(request.uri());
    let Some(mut target) = Target::parse(request.method(), request.uri().path(), &query) else {
        let (verb, path) = (request.method().as_str().to_lowercase(), request.uri().path());
        server.access.authorize(&user, &Question { verb: &verb, path, ..Question::default() })?;
        return pages::answer(server, &request.map(drop), &query).boxed().await;
    };
    authorize(server, &user, &target, &query)?;

    let Some(kind) = server.catalog.find(&target.group, &target.version, &target.resource) else {
        return pages::absent(server, &target.group);
    };
    // A Namespace's own path has the form of one inside it. Rights in one are none over another.
    if kind.resource == "namespaces" && target.namespace == target.name {
        target.namespace.clear();
    }
    // That of a custom resource says that its version is deprecated, which readers need to know too.
    if let Some(warning) = kind.warning.as_ref().filter(|_| kind.schema.is_some()) {
        findings.warn(warning);
    }
    let call = Call::new(server, &user, kind, target, query, request.headers(), findings);
    call.check_path()?;
    let client = if let Caller::Outside(client) = caller { Some(client) } else { None };
    // The other end may take as long as it likes, and no body is held.
    if proxy::serves(&call) {
        return proxy::answer(&call, request, client).boxed().await;
    }
    let seats = if user.is_in(MASTERS) { &server.masters_in_flight } else { &server.in_flight };
    let _seat = match client {
        Some(_) => Some(timeout(QUEUE_LIMIT, seats.acquire()).await.map_err(|_| too_many())?),
        None => None,
    };
    let late = |_| Status::new(504, "Timeout", format_args!("Timeout: the request took over {TIME_LIMIT:?}"));
    timeout(TIME_LIMIT, route(&call, request, client)).await.map_err(late)?
}

fn identify<'a>(server: &Server, caller: Caller<'a>, headers: &HeaderMap) -> Result<Cow<'a, User>> {
    let user = match caller {
        Caller::Inside(user) => Cow::Borrowed(user),
        Caller::Outside(client) => {
            let user = server.access.authenticate(client.chain(), headers)?;
            if user.is_in("system:authenticated") {
                client.mark_known();
            }
            Cow::Owned(user)
        }
    };
    Ok(server.access.impersonate(&user, headers)?.map_or(user, Cow::Owned))
}

fn authorize(server: &Server, user: &User, target: &Target, query: &Query) -> Result<()> {
    let is_selecting = matches!(target.verb, Some(Verb::List | Verb::Watch | Verb::DeleteCollection));
    let fields = is_selecting.then(|| query.text("fieldSelector").parse::<FieldSelector>().ok()).flatten();
    // A grant for one name allows a list or a watch of that name.
    let selected = fields.as_ref().filter(|_| target.verb != Some(Verb::DeleteCollection) && target.name.is_empty());
    let question = Question {
        verb: target.verb.map_or("", Verb::name),
        group: &target.group,
        version: &target.version,
        resource: &target.resource,
        subresource: &target.subresource,
        namespace: &target.namespace,
        name: selected.and_then(|fields| fields.exactly("metadata.name")).unwrap_or(&target.name),
        path: "",
        fields: fields.as_ref(),
    };
    server.access.authorize(user, &question)
}

fn too_many() -> Status {
    Status::new(429, "TooManyRequests", "Too many requests, please try again later.")
        .with("retryAfterSeconds", 1.into())
}

async fn route(call: &Call<'_>, request: Request, client: Option<&Client>) -> Result<Reply> {
    let verb = call.allowed_verb()?;
    if subresources::serves(call) {
        return subresources::answer(call, verb, request).boxed().await;
    }
    if metrics::serves(call) {
        return metrics::answer(call, verb, request).boxed().await;
    }
    match verb {
        Verb::Get => objects::get(call, request).boxed().await,
        Verb::List => objects::list(call, request).boxed().await,
        Verb::Watch => objects::watch(call, request, client),
        Verb::Create => objects::create(call, request).boxed().await,
        Verb::Update | Verb::Patch => objects::update(call, request).boxed().await,
        Verb::Delete => objects::delete(call, request).boxed().await,
        Verb::DeleteCollection => objects::delete_all(call, request).boxed().await,
    }
}
