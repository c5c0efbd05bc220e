//! What is served: a page for each group and each version, or all on one page.

use std::sync::Arc;

use http::HeaderMap;
use minke_model::{Json, Kind, Verb};
use serde_json::{Value, json};

use crate::reply::{JSON, media_ranges};
use crate::server::Server;
use crate::subresources::describe;

pub(super) const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

pub(super) fn wants_all_at_once(headers: &HeaderMap) -> bool {
    let choice =
        media_ranges(headers).into_iter().find_map(|range| match (range.parameter("as"), range.parameter("v")) {
            (Some("APIGroupDiscoveryList"), Some("v2")) if range.media_type() == JSON => Some(true),
            (None, _) => Some(false),
            _ => None,
        });
    choice == Some(true)
}

/// `steps` start with `api` or `apis`.
pub(super) fn page(server: &Server, steps: &[&str]) -> Option<Value> {
    let kinds = server.catalog.all();
    let is_served = |group: &str| !group.is_empty() && kinds.iter().any(|kind| kind.group == group);
    let (mut page, kind) = match *steps {
        ["api"] => {
            let address = json!({"clientCIDR": "0.0.0.0/0", "serverAddress": server.config.advertised.to_string()});
            return Some(json!({"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": [address]}));
        }
        ["api", version] => (resources(&kinds, "", version)?, "APIResourceList"),
        ["apis"] => (json!({"groups": Vec::from_iter(groups(&kinds).map(|name| group(&kinds, name)))}), "APIGroupList"),
        ["apis", name] if is_served(name) => (group(&kinds, name), "APIGroup"),
        ["apis", name, version] if is_served(name) => (resources(&kinds, name, version)?, "APIResourceList"),
        _ => return None,
    };
    page.put("kind", kind.into());
    page.put("apiVersion", (steps[0] == "apis").then_some("v1").into());
    Some(page)
}

pub(super) fn all_at_once(kinds: &[Arc<Kind>], is_core: bool) -> Value {
    let group = |name: &str| {
        let version = |version: &&str| {
            let resources = Vec::from_iter(members(kinds, name, version).into_iter().map(aggregated_resource));
            json!({"version": version, "resources": resources, "freshness": "Current"})
        };
        let metadata = if is_core { json!({}) } else { json!({"name": name}) };
        json!({"metadata": metadata, "versions": Vec::from_iter(versions(kinds, name).iter().map(version))})
    };
    let items = if is_core { vec![group("")] } else { groups(kinds).map(group).collect() };
    json!({"kind": "APIGroupDiscoveryList", "apiVersion": "apidiscovery.k8s.io/v2", "metadata": {}, "items": items})
}

/// The built-in ones in their order of priority, then the rest by name.
fn groups(kinds: &[Arc<Kind>]) -> impl Iterator<Item = &str> {
    let mut kinds: Vec<_> = kinds.iter().filter(|kind| !kind.group.is_empty()).collect();
    kinds.sort_by_key(|kind| kind.schema.as_ref().map(|_| &kind.group));
    let mut seen = std::collections::HashSet::new();
    kinds.into_iter().map(|kind| kind.group.as_str()).filter(move |group| seen.insert(*group))
}

/// The preferred one first.
fn versions<'a>(kinds: &'a [Arc<Kind>], group: &str) -> Vec<&'a str> {
    let mut versions: Vec<_> = kinds.iter().filter(|kind| kind.group == group).map(|kind| &*kind.version).collect();
    versions.sort_by_key(|version| (std::cmp::Reverse(maturity(version)), *version));
    versions.dedup();
    versions
}

/// Stable before beta before alpha, and then the higher numbers. None for a name of another form.
fn maturity(version: &str) -> Option<(u8, u64, u64)> {
    let rest = version.strip_prefix('v')?;
    let staged =
        [(1, "beta"), (0, "alpha")].into_iter().find_map(|(stage, word)| Some((stage, rest.split_once(word)?)));
    let (stage, (major, minor)) = staged.unwrap_or((2, (rest, "0")));
    Some((stage, major.parse().ok()?, minor.parse().ok()?))
}

fn members<'a>(kinds: &'a [Arc<Kind>], group: &str, version: &str) -> Vec<&'a Kind> {
    let mut members =
        Vec::from_iter(kinds.iter().map(Arc::as_ref).filter(|it| it.group == group && it.version == version));
    members.sort_by_key(|kind| &kind.plural);
    members
}

fn group(kinds: &[Arc<Kind>], name: &str) -> Value {
    let entry = |version| json!({"groupVersion": format!("{name}/{version}"), "version": version});
    let versions: Vec<_> = versions(kinds, name).into_iter().map(entry).collect();
    json!({"name": name, "preferredVersion": versions.first(), "versions": versions})
}

fn resources(kinds: &[Arc<Kind>], group: &str, version: &str) -> Option<Value> {
    let (members, mut all) = (members(kinds, group, version), Vec::new());
    for kind in &members {
        let entry = |name: &str, singular: &str, of: &str, verbs| json!({"name": name, "singularName": singular, "namespaced": kind.is_namespaced, "kind": of, "verbs": names(verbs)});
        all.push(with_aliases(entry(&kind.plural, &kind.singular, &kind.kind, kind.verbs), kind));
        for name in subresources(kind) {
            let described = describe(kind, name);
            let mut entry = entry(&format!("{}/{name}", kind.plural), "", described.kind, described.verbs);
            entry.put("group", described.elsewhere.map(|(group, _)| group).into());
            entry.put("version", described.elsewhere.map(|(_, version)| version).into());
            all.push(entry);
        }
    }
    Some(json!({"groupVersion": members.first()?.api_version(), "resources": all}))
}

fn aggregated_resource(kind: &Kind) -> Value {
    let own = if kind.schema.is_some() { (&*kind.group, &*kind.version) } else { ("", "") };
    let answer = |(group, version): (&str, &str), kind: &str| json!({"group": group, "version": version, "kind": kind});
    let mut resource = json!({
        "resource": kind.plural, "responseKind": answer(own, &kind.kind), "singularResource": kind.singular,
        "scope": if kind.is_namespaced { "Namespaced" } else { "Cluster" }, "verbs": names(kind.verbs),
    });
    for name in subresources(kind) {
        let described = describe(kind, name);
        let answer = answer(described.elsewhere.unwrap_or(own), described.kind);
        let entry = json!({"subresource": name, "responseKind": answer, "verbs": names(described.verbs)});
        resource.at("subresources").push(entry);
    }
    with_aliases(resource, kind)
}

fn subresources(kind: &Kind) -> Vec<&str> {
    let mut names = kind.subresources.clone();
    names.sort_unstable();
    names
}

fn names(verbs: &[Verb]) -> Vec<&str> {
    verbs.iter().map(|verb| verb.name()).collect()
}

fn with_aliases(mut resource: Value, kind: &Kind) -> Value {
    for (name, aliases) in [("shortNames", &kind.short_names), ("categories", &kind.categories)] {
        resource.put(name, (!aliases.is_empty()).then(|| json!(aliases)).into());
    }
    resource
}

#[test]
fn stable_versions_come_first_and_then_the_higher() {
    let order = ["v10", "v2", "v1", "v11beta2", "v10beta3", "v3beta1", "v12alpha1", "v11alpha2", "foo1"];
    assert!(order.is_sorted_by(|a, b| maturity(a) > maturity(b)));
}
