//! The crate as its callers see it: manifests in, objects or problems out.
#![cfg(test)]

mod cluster;
mod defaults;
mod errors;
mod files;
mod forms;
mod kinds;
mod limits;
mod mutation;
mod resources;
mod sidecars;
mod validation;

use minke_schema::{Manifests, parse};
use serde_json::Value;

const EVERYTHING: &str = include_str!("samples/everything.yaml");
const EXPORTED: &str = include_str!("samples/exported.yaml");
const WORKLOADS: &str = include_str!("samples/workloads.yaml");

/// A pod with these flow-style fields in its spec (line 5) and in its one container (line 6).
fn pod(spec: &str, container: &str) -> String {
    let spec = if spec.is_empty() { String::new() } else { format!("{spec},") };
    format!(
        "apiVersion: v1\nkind: Pod\nmetadata: {{name: p}}\nspec: {{\n  {spec}\n  containers: [{{name: c, image: i, {container}}}]}}\n"
    )
}

#[track_caller]
fn accepted(text: impl AsRef<[u8]>) -> Manifests {
    parse("f", text.as_ref()).unwrap_or_else(|problems| panic!("refused:\n{problems}"))
}

#[track_caller]
fn first_pod(text: impl AsRef<[u8]>) -> Value {
    serde_json::to_value(&accepted(text).pods[0].object).unwrap()
}

#[track_caller]
fn refused(text: impl AsRef<[u8]>) -> String {
    parse("f", text.as_ref()).expect_err("it was accepted").to_string()
}

/// Each text is refused with one problem, whose line has the given part in it. All failures are shown together.
#[track_caller]
fn check_refusals<'a>(cases: impl IntoIterator<Item = (String, &'a str)>) {
    let failures = cases.into_iter().filter_map(|(text, part)| {
        let outcome = parse("f", text.as_bytes()).map_or_else(|problems| problems.to_string(), |_| "accepted".into());
        (!outcome.contains(part) || outcome.contains('\n')).then(|| format!("wanted {part}\n   got {outcome}\n"))
    });
    let failures: String = failures.collect();
    assert!(failures.is_empty(), "{failures}");
}
