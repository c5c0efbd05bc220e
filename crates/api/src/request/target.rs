//! What a path names, and what the method does to it. It is read once, so authorization and routing cannot disagree.

use http::Method;
use minke_model::Verb;
use percent_encoding::percent_decode_str;

use super::Query;

/// A part that the path lacks is empty.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Target {
    /// None for a method that means nothing here.
    pub verb: Option<Verb>,
    pub group: String,
    pub version: String,
    pub namespace: String,
    pub resource: String,
    pub name: String,
    pub subresource: String,
    /// What follows the subresource, as it was sent, with its first slash.
    pub rest: String,
}

impl Target {
    /// None for a path that is not of a resource.
    pub(crate) fn parse(method: &Method, path: &str, query: &Query) -> Option<Self> {
        let mut rest = path;
        let group = match step(&mut rest).as_str() {
            "api" => String::new(),
            "apis" => Some(step(&mut rest)).filter(|group| !group.is_empty())?,
            _ => return None,
        };
        let (version, mut resource) = (step(&mut rest), step(&mut rest));
        let is_watch_path = resource == "watch";
        if is_watch_path {
            resource = step(&mut rest);
        }
        let (mut name, mut subresource, mut namespace) = (step(&mut rest), step(&mut rest), String::new());
        if resource == "namespaces" {
            namespace.clone_from(&name);
            if !matches!(subresource.as_str(), "" | "status" | "finalize") {
                (resource, name, subresource) = (subresource, step(&mut rest), step(&mut rest));
            }
        }
        let verb = match *method {
            Method::GET | Method::HEAD if is_watch_path || name.is_empty() && query.is_on("watch") => Some(Verb::Watch),
            _ if is_watch_path => None,
            Method::GET | Method::HEAD => Some(if name.is_empty() { Verb::List } else { Verb::Get }),
            Method::DELETE => Some(if name.is_empty() { Verb::DeleteCollection } else { Verb::Delete }),
            Method::POST => Some(Verb::Create),
            Method::PUT => Some(Verb::Update),
            Method::PATCH => Some(Verb::Patch),
            _ => None,
        };
        let rest = if rest == "/" && subresource != "proxy" { "" } else { rest };
        // An empty step would turn a request for one object into one for all.
        let is_whole = !resource.is_empty() && !path[..path.len() - rest.len()].contains("//");
        is_whole.then(|| Self { verb, group, version, namespace, resource, name, subresource, rest: rest.into() })
    }
}

/// Takes one step off the front of a path.
fn step(path: &mut &str) -> String {
    let onward = path.strip_prefix('/').unwrap_or(path);
    let step;
    (step, *path) = onward.split_at(onward.find('/').unwrap_or(onward.len()));
    percent_decode_str(step).decode_utf8_lossy().into()
}

#[test]
fn a_path_is_read_as_upstream_reads_it() {
    let read = |method, uri: &'static str| {
        let uri = http::Uri::from_static(uri);
        let it = Target::parse(&method, uri.path(), &Query::of(&uri))?;
        let verb = it.verb.map_or("-", Verb::name);
        Some([verb, &it.group, &it.namespace, &it.resource, &it.name, &it.subresource, &it.rest].join("|"))
    };
    for (method, uri, expected) in [
        (Method::GET, "/api/v1/pods/?watch", Some("watch|||pods|||")),
        (Method::GET, "/api/v1/watch/namespaces/a/pods/b", Some("watch||a|pods|b||")),
        (Method::PUT, "/api/v1/namespaces/a/finalize", Some("update||a|namespaces|a|finalize|")),
        (Method::DELETE, "/apis/apps/v1/namespaces/a/deployments", Some("deletecollection|apps|a|deployments|||")),
        (Method::POST, "/api/v1/nodes/a%3A1/proxy//b%2F/", Some("create|||nodes|a:1|proxy|//b%2F/")),
        (Method::DELETE, "/api/v1/watch/pods", Some("-|||pods|||")),
        (Method::DELETE, "/api/v1/namespaces/a/pods//status", None),
        (Method::GET, "/api/v1/namespaces//pods", None),
        (Method::GET, "/apis/apps/v1/", None),
        (Method::GET, "/healthz/a/b/c", None),
    ] {
        assert_eq!(read(method, uri).as_deref(), expected, "{uri}");
    }
}
