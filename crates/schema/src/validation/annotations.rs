//! The annotations that have a meaning on a pod. Most are the older spelling of a field.

use std::collections::BTreeSet;

use minke_model::{At, Json, pod};
use serde_json::{Value, json};

use super::checks::{Checks, descending};
use super::pod::containers;
use super::scheduling::tolerations;
use crate::defaults::{APPARMOR_ANNOTATION, app_armor_profile};

const POD_SECCOMP: &str = "seccomp.security.alpha.kubernetes.io/pod";
const CONTAINER_SECCOMP: &str = "container.seccomp.security.alpha.kubernetes.io/";

pub(super) fn check(annotations: &At, spec: &Value) {
    let names: BTreeSet<_> = pod::containers(spec).map(|container| container["name"].text()).collect();
    for (key, value) in annotations.value.entries() {
        let (entry, text) = (annotations.entry(key, value), value.text());
        match key {
            pod::MIRROR if !entry.is_exact() => {
                entry.check(!spec["nodeName"].is_null(), "needs spec.nodeName");
            }
            "controller.kubernetes.io/pod-deletion-cost" => {
                let is_plain = text == "0" || !text.starts_with(['+', '0']);
                entry.check(is_plain && text.parse::<i32>().is_ok(), "must be a whole number that fits in 32 bits");
            }
            "scheduler.alpha.kubernetes.io/tolerations" if !text.is_empty() => {
                match serde_json::from_str::<Option<Vec<Value>>>(text) {
                    Ok(list) => tolerations(&annotations.field(key).holding(&list.into())),
                    Err(_) => entry.reported_at(annotations).wrong("must be a list of tolerations, as JSON"),
                }
            }
            _ if key == POD_SECCOMP || key.starts_with(CONTAINER_SECCOMP) => {
                let entry = entry.reported_at(&annotations.field(key));
                match seccomp_profile(text) {
                    Some(profile) => entry.holding(&profile["localhostProfile"]).conforms(descending),
                    None => entry.invalid("must be runtime/default, unconfined or localhost/PROFILE"),
                }
            }
            _ => {
                let Some(name) = key.strip_prefix(APPARMOR_ANNOTATION) else { continue };
                if !names.contains(name) {
                    entry.wrong("names no container of the pod");
                }
                if !text.is_empty() && app_armor_profile(text).is_none() {
                    entry.wrong("must be runtime/default, unconfined or localhost/PROFILE");
                }
            }
        }
    }
}

fn seccomp_profile(annotation: &str) -> Option<Value> {
    if annotation == "docker/default" { Some(json!({"type": "RuntimeDefault"})) } else { app_armor_profile(annotation) }
}

/// Where a profile is given by both an annotation and a field, they agree.
pub(super) fn match_fields(annotations: &Value, spec: &At) {
    if annotations.is_null() {
        return;
    }
    let agree = |key: &str, field: At, read: fn(&str) -> Option<Value>| {
        let Some(named) = annotations[key].as_str().map(read).filter(|_| !field.is_null()) else { return };
        let named = named.unwrap_or_default();
        if let Some(part) = ["type", "localhostProfile"].into_iter().find(|part| named[part] != field[part]) {
            field.field(part).forbidden(format_args!("differs from the annotation {key}"));
        }
    };
    let context = spec.field("securityContext");
    agree(POD_SECCOMP, context.field("seccompProfile"), seccomp_profile);
    let mut names = BTreeSet::new();
    for container in containers(spec).filter(|container| names.insert(container.value["name"].text())) {
        let (name, own) = (container["name"].text(), container.field("securityContext"));
        agree(&[CONTAINER_SECCOMP, name].concat(), own.field("seccompProfile"), seccomp_profile);
        if spec["os"]["name"] != "windows" {
            let field = own.field("appArmorProfile");
            let field = if field.is_null() { field.holding(&context["appArmorProfile"]) } else { field };
            agree(&[APPARMOR_ANNOTATION, name].concat(), field, app_armor_profile);
        }
    }
}
