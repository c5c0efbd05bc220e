//! Requests and limits, of containers and of the pod.

use std::collections::BTreeSet;

use minke_model::formats::{dns_label, dns_subdomain, qualified_name};
use minke_model::formats::{is_extended_resource, is_native_resource};
use minke_model::{At, FaultKind, Json};
use serde_json::Value;

use super::checks::Checks;
use super::pod::containers;
use crate::resources::{Demands, Side, is_huge_pages, is_pod_level};
use crate::spelling::nearest;
use crate::{Quantity, Resources};

const STANDARD: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

pub(super) fn requirements(resources: &At, is_pods_own: bool) {
    let (requests, limits) = (Resources::of(&resources["requests"]), Resources::of(&resources["limits"]));
    limits.iter().for_each(|(name, limit)| amount(&entry(resources, "limits", name), name, limit, is_pods_own));
    for (name, request) in requests.iter() {
        // It may be a default, and has been checked as the limit.
        if resources.is_exact() && limits.get(name) == Some(request) {
            continue;
        }
        let at = entry(resources, "requests", name);
        amount(&at, name, request, is_pods_own);
        let (as_request, is_strict) =
            (at.reported_at(&resources.field("requests")), is_huge_pages(name) || !is_native_resource(name));
        let same = "needs a limit of the same amount, since this resource cannot be overcommitted";
        match limits.get(name) {
            None if is_strict => at.reported_at(&resources.field("limits")).required(same),
            Some(limit) if is_strict && request != limit => as_request.wrong(same),
            Some(limit) if request > limit => {
                as_request.wrong(format_args!("{request} is more than the limit, {limit}"))
            }
            _ => {}
        }
    }
    let has = |wanted: fn(&str) -> bool| requests.iter().chain(limits.iter()).any(|(name, _)| wanted(name));
    if has(is_huge_pages) && !has(|name| matches!(name, "cpu" | "memory")) {
        resources.forbidden("huge pages need cpu or memory too");
    }
}

fn entry<'a>(resources: &At<'a>, side: &str, name: &str) -> At<'a> {
    resources.field(side).entry(name, &resources.value[side][name])
}

fn amount(at: &At, name: &str, amount: Quantity, is_pods_own: bool) {
    if amount < Quantity::ZERO {
        at.wrong(format_args!("{amount} must not be negative"));
    }
    if name.contains('/') {
        at.has_text(name, qualified_name);
        if !is_native_resource(name) && !is_extended_resource(name) {
            at.wrong("is not the name of an extended resource");
        } else if is_extended_resource(name) && amount != amount.value().into() {
            at.wrong(format_args!("{amount} must be a whole number"));
        }
    } else if let Some(size) = name.strip_prefix("hugepages-") {
        let size = size.parse().ok().filter(|size: &Quantity| *size > Quantity::ZERO && *size == size.value().into());
        if size.is_none_or(|size| amount.value() % size.value() != 0) {
            at.wrong("must be a whole number of pages, of a size such as hugepages-2Mi");
        }
    } else if !STANDARD.contains(&name) {
        return match nearest(name, STANDARD) {
            Some(meant) => at.wrong(format_args!("unknown resource; did you mean {meant:?}?")),
            None => at.wrong("unknown resource; use cpu, memory, ephemeral-storage, hugepages-SIZE or DOMAIN/NAME"),
        };
    }
    if is_pods_own && !is_pod_level(name) {
        at.raise(FaultKind::Unsupported, "a pod's own resources can only be cpu, memory and hugepages-SIZE");
    }
}

/// What a pod uses beside its containers. Upstream checks it as if it were their limits.
pub fn overhead(list: &At) {
    let limits = Value::from_iter([("limits", list.value.clone())]);
    requirements(&list.holding(&limits), false);
}

pub(super) fn pod(spec: &At) {
    spec.set("overhead").inspect(overhead);
    claims(spec);
    let Some(own) = spec.set("resources").filter(|_| spec["os"]["name"] != "windows") else { return };
    requirements(&own, true);
    own.field("claims").unwanted("can only be set on a container");

    let (demands, limits) = (Demands::from(spec.value), Resources::of(&own["limits"]));
    let needed = demands.of_containers(Side::Requests);
    for (name, request) in Resources::of(&own["requests"]).iter() {
        if let Some(needed) = needed.get(name).filter(|needed| *needed > request) {
            let cause = format_args!("{request} is less than the containers request together, {needed}");
            entry(&own, "requests", name).wrong(cause);
        }
    }
    for (name, needed) in demands.of_containers(Side::Limits).iter().filter(|(name, _)| is_huge_pages(name)) {
        if let Some(limit) = limits.get(name).filter(|limit| needed > *limit) {
            let cause = format_args!("{limit} is less than the containers' limits together, {needed}");
            entry(&own, "limits", name).wrong(cause);
        }
    }
    for (index, app) in spec.each("containers").enumerate() {
        for (name, limit) in Resources::of(&app["resources"]["limits"]).iter() {
            let Some(most) = limits.get(name).filter(|most| limit > *most) else { continue };
            let upstreams = own.field(&format!("containers[{index}][{name}].limits"));
            let at = entry(&app.field("resources"), "limits", name).reported_at(&upstreams);
            at.wrong(format_args!("{limit} is more than the pod's limit, {most}"));
        }
    }
}

fn claims(spec: &At) {
    let mut names = BTreeSet::new();
    for claim in spec.each("resourceClaims") {
        claim.field("name").needs(dns_label);
        claim.field("name").unique(&mut names);
        let sources = ["resourceClaimName", "resourceClaimTemplateName"];
        claim.exactly_one(&sources);
        sources.iter().filter_map(|source| claim.set(source)).for_each(|name| name.conforms(dns_subdomain));
    }
    for container in containers(spec) {
        // A claim is used whole, or by distinct requests.
        let (mut whole, mut in_part, mut parts) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for claim in container.field("resources").each("claims") {
            let at = claim.field("name").reported_at(&claim);
            if !at.require() {
                continue;
            }
            let name = at.value.text();
            let is_repeated = whole.contains(name)
                || match claim.value["request"].as_str() {
                    None => !whole.insert(name) || in_part.contains(name),
                    Some(request) => {
                        claim.field("request").may_be(dns_label);
                        in_part.insert(name);
                        !parts.insert((name, request))
                    }
                };
            if is_repeated {
                at.duplicate();
            }
            if !names.contains(name) {
                at.raise(FaultKind::NotFound, format_args!("{name:?} is not in the pod's resourceClaims"));
            }
        }
    }
}
