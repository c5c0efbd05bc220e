//! CertificateSigningRequests.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use minke_model::{At, Json, Write, formats, time};
use serde_json::Value;

use crate::cells::{self, NONE};
use crate::checks::{self, Checks};
use crate::declared::{AGE, Declared, NAME, column};
use crate::edits;

const USAGES: [&str; 23] = [
    "signing",
    "digital signature",
    "content commitment",
    "key encipherment",
    "key agreement",
    "data encipherment",
    "cert sign",
    "crl sign",
    "encipher only",
    "decipher only",
    "any",
    "server auth",
    "client auth",
    "code signing",
    "email protection",
    "s/mime",
    "ipsec end system",
    "ipsec tunnel",
    "ipsec user",
    "timestamping",
    "ocsp signing",
    "microsoft sgc",
    "netscape sgc",
];

/// The conditions that are true if they are there, and stay.
const VERDICTS: [&str; 3] = ["Approved", "Denied", "Failed"];

pub(crate) static RULES: Declared = Declared {
    prepare,
    validate,
    name_format: checks::path_segment,
    selected: |request, field| (field == "spec.signerName").then(|| cells::plain(&request["spec"]["signerName"])),
    columns: &[
        NAME,
        AGE,
        column("SignerName", |request| cells::or(&request["spec"]["signerName"], NONE)),
        column("Requestor", |request| cells::text(&request["spec"]["username"])),
        column("RequestedDuration", |request| {
            request["spec"]["expirationSeconds"].as_i64().map_or(NONE.into(), time::span).into()
        }),
        column("Condition", progress),
    ],
    ..Declared::PLAIN
};

fn prepare(request: &mut Value, write: Write) {
    let Some(old) = write.old else { return };
    edits::restore(request, old, &["spec"]);
    if write.subresource.is_empty() {
        return;
    }
    let status = request.at("status");
    if write.subresource == "approval" {
        edits::restore(status, &old["status"], &["certificate"]);
    }
    let now = time::now();
    let had: std::collections::BTreeMap<_, _> = (old["status"]["conditions"].items().iter())
        .map(|condition| ((condition["type"].text(), condition["status"].text()), &condition["lastTransitionTime"]))
        .collect();
    for condition in status.items_mut("conditions") {
        let since = had.get(&(condition["type"].text(), condition["status"].text())).copied().unwrap_or(&now).clone();
        condition.or_set("lastUpdateTime", now.clone());
        condition.or_set("lastTransitionTime", since);
    }
}

fn validate(request: &At, write: Write) {
    let Some(old) = write.old else { return spec(&request.field("spec")) };
    let status = request.field("status");
    let (conditions, mut types) = (status.field("conditions"), BTreeSet::new());
    for condition in status.each("conditions") {
        let kind = condition.field("type");
        kind.require();
        let states: &[_] = if VERDICTS.contains(&kind.text()) { &["True"] } else { &["False", "True", "Unknown"] };
        condition.field("status").needs_one_of(states);
        kind.unique(&mut types);
        let is_contrary =
            VERDICTS[..2].contains(&kind.text()) && types.contains("Approved") && types.contains("Denied");
        if is_contrary {
            conditions.holding(&kind).invalid("Approved and Denied exclude each other");
        }
    }
    for kind in VERDICTS {
        let (before, now) = (old.condition(kind), request.condition(kind));
        if now.is_null() && !before.is_null() {
            conditions.forbidden(format_args!("a condition of the type {kind} may not be removed"));
        } else if now != before && kind != "Failed" && write.subresource != "approval" {
            conditions
                .forbidden(format_args!("a condition of the type {kind} is set through the approval subresource"));
        }
    }
    let certificate = status.field("certificate");
    if *certificate != old["status"]["certificate"] {
        if !old["status"]["certificate"].is_null() {
            certificate.forbidden("may not change once it is set");
        }
        if !certificate.is_null() && !is_pem(&certificate, "CERTIFICATE") {
            certificate.wrong("must be certificates in PEM");
        }
    }
}

fn spec(spec: &At) {
    if !is_pem(&spec["request"], "CERTIFICATE REQUEST") {
        spec.field("request").wrong("must be a certificate request in PEM");
    }
    spec.field("usages").require();
    let mut usages = BTreeSet::new();
    for usage in spec.each("usages") {
        usage.one_of(&USAGES);
        usage.unique(&mut usages);
    }
    spec.field("signerName").needs(signer_name);
    spec.field("expirationSeconds").within(600..=i64::MAX);
}

fn signer_name(name: &str) -> Result<(), &'static str> {
    let (domain, path) = name.split_once('/').ok_or("must be a domain and a path, as in example.com/signer")?;
    checks::full_domain(domain)?;
    formats::dns_subdomain(path)?;
    checks::rule(name != "kubernetes.io/legacy-unknown", "is not allowed in this version of the API")
}

/// Whether these bytes have a block with the label. What is in it is left to the signer.
fn is_pem(bytes: &Value, label: &str) -> bool {
    let bytes = BASE64_STANDARD.decode(bytes.text()).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    text.split_once(&format!("-----BEGIN {label}-----"))
        .is_some_and(|(_, rest)| rest.contains(&format!("-----END {label}-----")))
}

fn progress(request: &Value) -> Value {
    let has = |kind: &&str| !request.condition(kind).is_null();
    let verdict = ["Denied", "Approved"].into_iter().find(has).unwrap_or("Pending");
    let issued = request["status"].get("certificate").map(|_| "Issued");
    cells::joined([Some(verdict), Some("Failed").filter(has), issued].into_iter().flatten(), "")
}
