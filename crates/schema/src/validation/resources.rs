//! Requests and limits, of containers and of the pod.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{PodSpec, ResourceRequirements};

use super::pod::containers;
use crate::field_path::At;
use crate::resources::{is_huge_pages, is_pod_level};
use crate::spelling::nearest;
use crate::{Quantity, Resources};
use minke_model::formats::{dns_label, dns_subdomain, qualified_name};

const STANDARD: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

pub(super) fn requirements(requirements: &ResourceRequirements, at: &At) {
    let (requests, limits) = (Resources::requests(Some(requirements)), Resources::limits(Some(requirements)));
    limits.iter().for_each(|(name, limit)| amount(name, limit, &at.field("limits").entry(name)));
    // A request that equals its limit may be a default, and has been checked as the limit.
    for (name, request) in requests.iter().filter(|(name, request)| limits.get(name) != Some(*request)) {
        let at = at.field("requests").entry(name);
        amount(name, request, &at);
        if is_huge_pages(name) || is_extended(name) {
            at.error("needs a limit of the same amount, since this resource cannot be overcommitted");
        } else if let Some(limit) = limits.get(name).filter(|limit| request > *limit) {
            at.error(format_args!("{request} is more than the limit, {limit}"));
        }
    }
    let has = |wanted: fn(&str) -> bool| requests.iter().any(|(name, _)| wanted(name));
    at.require(
        !has(is_huge_pages) || has(|name| matches!(name, "cpu" | "memory")),
        "huge pages need cpu or memory too",
    );
}

/// A resource that a device plugin or an operator provides.
fn is_extended(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/")
}

fn amount(name: &str, amount: Quantity, at: &At) {
    at.require(amount >= Quantity::ZERO, format_args!("{amount} must not be negative"));
    if name.contains('/') {
        at.conforms(name, qualified_name);
        at.require(
            !is_extended(name) || amount == amount.value().into(),
            format_args!("{amount} must be a whole number"),
        );
    } else if let Some(size) = name.strip_prefix("hugepages-") {
        let size = size.parse().ok().filter(|size: &Quantity| *size > Quantity::ZERO && *size == size.value().into());
        let whole_pages = size.is_some_and(|size| amount.value() % size.value() == 0);
        at.require(whole_pages, "must be a whole number of pages, of a size such as hugepages-2Mi");
    } else if !STANDARD.contains(&name) {
        match nearest(name, STANDARD) {
            Some(meant) => at.error(format_args!("unknown resource; did you mean {meant:?}?")),
            None => at.error("unknown resource; use cpu, memory, ephemeral-storage, hugepages-SIZE or DOMAIN/NAME"),
        }
    }
}

pub(super) fn pod(spec: &PodSpec, at: &At) {
    let overhead = Resources::parse(spec.overhead.as_ref());
    overhead.iter().for_each(|(name, overhead)| amount(name, overhead, &at.field("overhead").entry(name)));
    claims(spec, at);

    let Some((own, own_at)) = at.set("resources", &spec.resources) else { return };
    requirements(own, &own_at);
    own_at.field("claims").require(own.claims.is_none(), "can only be set on a container");
    let (requests, limits) = (Resources::requests(Some(own)), Resources::limits(Some(own)));
    let needed = Resources::of_containers(spec, Resources::requests);
    for (name, request) in requests.iter() {
        let at = own_at.field(if limits.get(name) == Some(request) { "limits" } else { "requests" }).entry(name);
        at.require(is_pod_level(name), "a pod's own resources can only be cpu, memory and hugepages-SIZE");
        if let Some(needed) = needed.get(name).filter(|needed| *needed > request) {
            at.error(format_args!("{request} is less than the containers request together, {needed}"));
        }
    }
    for (app, at) in at.each_of("containers", &spec.containers) {
        for (name, limit) in Resources::limits(app.resources.as_ref()).iter() {
            if let Some(most) = limits.get(name).filter(|most| limit > *most) {
                at.field("resources.limits")
                    .entry(name)
                    .error(format_args!("{limit} is more than the pod's limit, {most}"));
            }
        }
    }
}

fn claims(spec: &PodSpec, at: &At) {
    let mut names = BTreeSet::new();
    for (claim, at) in at.each("resourceClaims", &spec.resource_claims) {
        at.text("name", &claim.name, dns_label);
        at.unique("name", &claim.name, &mut names);
        let sources = [
            ("resourceClaimName", &claim.resource_claim_name),
            ("resourceClaimTemplateName", &claim.resource_claim_template_name),
        ];
        at.one_of(&sources.map(|(name, source)| (name, source.is_some())));
        sources.iter().for_each(|(name, source)| at.optional_text(name, source, dns_subdomain));
    }
    for (container, at) in containers(spec, at) {
        for (claim, at) in container.resources.iter().flat_map(|own| at.each("resources.claims", &own.claims)) {
            at.field("name").require(names.contains(claim.name.as_str()), "is not in the pod's resourceClaims");
        }
    }
}
