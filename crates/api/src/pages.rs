//! The paths that are not of a resource.

mod discovery;

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};

use http::header::{ACCEPT, CACHE_CONTROL, ETAG, IF_NONE_MATCH, VARY};
use http::{HeaderValue, Method, Request};
use minke_model::Status;
use serde_json::{Value, json};

use crate::Result;
use crate::call::method_not_allowed;
use crate::reply::{self, Form, Reply, TEXT};
use crate::request::{Query, header};
use crate::server::Server;

/// The release whose API this is.
const KUBERNETES: (u32, u32, u32) = (1, 34, 3);
const HEALTH_PAGES: [&str; 3] = ["healthz", "livez", "readyz"];

pub(crate) async fn answer(server: &Server, request: &Request<()>, query: &Query) -> Result<Reply> {
    let path = request.uri().path();
    let steps: Vec<_> = path.trim_end_matches('/').split('/').skip(1).collect();
    let form = || Form::negotiate(request.headers(), query);
    let reply = match steps[..] {
        [] => Some(form()?.value(200, &index(server))),
        ["version"] => Some(form()?.value(200, &version())),
        ["metrics"] => Some(reply::whole(200, "text/plain; version=0.0.4; charset=utf-8", metrics(server))),
        [page] | [page, "ping"] if HEALTH_PAGES.contains(&page) => Some(health(page, query)),
        ["api"] | ["apis"] if discovery::wants_all_at_once(request.headers()) => {
            let body = discovery::all_at_once(&server.catalog.all(), steps[0] == "api").to_string();
            let mut hasher = DefaultHasher::new();
            body.hash(&mut hasher);
            let tag = format!("{:016X}", hasher.finish());
            Some(cached(request, discovery::AGGREGATED, &tag, async { Ok(body.into()) }).await?)
        }
        ["api" | "apis", ..] => {
            discovery::page(server, &steps).map(|page| Ok(form()?.value(200, &page))).transpose()?
        }
        ["openapi", ..] => open_api(server, request, query).await?,
        _ => server.access.document(path).map(|(content_type, page)| reply::whole(200, content_type, page.to_string())),
    };
    match reply {
        Some(_) if !matches!(*request.method(), Method::GET | Method::HEAD) => Err(method_not_allowed()),
        Some(reply) => Ok(reply),
        None => match steps[..] {
            ["api", ..] => absent(server, ""),
            ["apis", group, ..] => absent(server, group),
            _ => Ok(reply::no_such_page()),
        },
    }
}

/// For a path in a group that names nothing. Upstream has a Status for it only in its own groups.
pub(crate) fn absent(server: &Server, group: &str) -> Result<Reply> {
    let is_built_in = server.catalog.built_in.iter().any(|kind| kind.group == group);
    if is_built_in { Err(Status::no_such_path()) } else { Ok(reply::no_such_page()) }
}

async fn open_api(server: &Server, request: &Request<()>, query: &Query) -> Result<Option<Reply>> {
    let (path, accept) = (request.uri().path(), header(request.headers(), ACCEPT));
    let Some(document) = minke_openapi::document(path, accept, &server.catalog.all()) else { return Ok(None) };
    let (content_type, tag) = (document.content_type, document.etag.clone());
    let body = async { tokio::task::spawn_blocking(move || document.body()).await.map_err(Status::internal) };
    let mut reply = cached(request, content_type, &tag, body).await?;
    if query.get("hash") == Some(&tag) {
        reply.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("public, immutable, max-age=31536000"));
    }
    Ok(Some(reply))
}

/// The body is made only for a client that lacks it.
async fn cached(
    request: &Request<()>,
    content_type: &'static str,
    tag: &str,
    body: impl Future<Output = Result<Vec<u8>>>,
) -> Result<Reply> {
    let tag = format!("\"{tag}\"");
    let is_known = header(request.headers(), IF_NONE_MATCH) == tag;
    // A cache takes the headers of a 304 for its copy, and kubectl tells the forms of discovery apart by their type.
    let (code, body) = if is_known { (304, Vec::new()) } else { (200, body.await?) };
    let mut reply = reply::whole(code, content_type, body);
    reply.headers_mut().extend(HeaderValue::try_from(tag).map(|tag| (ETAG, tag)));
    reply.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("public"));
    reply.headers_mut().insert(VARY, HeaderValue::from_static("Accept"));
    Ok(reply)
}

/// The server listens only once its store is open and its initial objects are there, so to answer is to be well.
fn health(page: &str, query: &Query) -> Reply {
    let text = if query.get("verbose").is_some() { format!("[+]ping ok\n{page} check passed\n") } else { "ok".into() };
    reply::whole(200, TEXT, text)
}

fn git_version() -> String {
    let (major, minor, patch) = KUBERNETES;
    format!("v{major}.{minor}.{patch}+minke.{}", env!("CARGO_PKG_VERSION"))
}

fn version() -> Value {
    let [major, minor, earlier] = [KUBERNETES.0, KUBERNETES.1, KUBERNETES.1 - 1].map(|number| number.to_string());
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    json!({
        "major": major, "minor": minor, "emulationMajor": major, "emulationMinor": minor,
        "minCompatibilityMajor": major, "minCompatibilityMinor": earlier,
        "gitVersion": git_version(), "gitCommit": "", "gitTreeState": "", "buildDate": "", "goVersion": "",
        "compiler": "rustc", "platform": format!("linux/{architecture}"),
    })
}

fn index(server: &Server) -> Value {
    let fixed = ["/api", "/apis", "/metrics", "/openapi/v2", "/openapi/v3", "/version"].map(String::from);
    let mut paths = std::collections::BTreeSet::from(fixed);
    paths.extend(HEALTH_PAGES.map(|page| format!("/{page}")));
    for kind in server.catalog.all() {
        let group = if kind.group.is_empty() { "/api".into() } else { format!("/apis/{}", kind.group) };
        paths.extend([format!("{group}/{}", kind.version), group]);
    }
    json!({"paths": paths})
}

fn metrics(server: &Server) -> String {
    let (major, minor, _) = KUBERNETES;
    let labels = format!(r#"git_version="{}",major="{major}",minor="{minor}""#, git_version());
    let mut text = format!("# TYPE kubernetes_build_info gauge\nkubernetes_build_info{{{labels}}} 1\n");
    text += "# TYPE apiserver_storage_objects gauge\n";
    for resource in std::collections::BTreeSet::from_iter(server.catalog.all().iter().map(|kind| &kind.stored_as)) {
        let count = server.store().list(resource, "").len();
        let _ = writeln!(text, "apiserver_storage_objects{{resource={resource:?}}} {count}");
    }
    text
}
