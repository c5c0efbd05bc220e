//! Makes tokens, for a TokenRequest and for a Secret.

use jiff::Timestamp;
use minke_model::{Findings, Json, Status, time};
use serde_json::{Value, json};

use super::{ISSUER, SECRET_CLAIMS, SECRET_ISSUER, account_user};
use crate::Access;

const DEFAULT_SECONDS: i64 = 3600;
/// A pod's own token asks for this odd time. It is renewed by it, but lasts a year, for programs that read it once.
const MOUNTED_SECONDS: i64 = 3607;
const EXTENDED_SECONDS: i64 = 365 * 24 * 3600;

impl Access {
    /// Defaults and checks a TokenRequest, and sets its status.
    pub fn issue_token(&self, account: &Value, request: &mut Value, findings: &Findings) -> Result<(), Status> {
        let spec = request.at("spec");
        let seconds = spec.or_set("expirationSeconds", DEFAULT_SECONDS).as_i64().unwrap_or_default();
        if spec["audiences"].items().is_empty() {
            spec.put("audiences", json!([ISSUER]));
        }
        validate(request, account, findings)?;

        let (now, audiences) = (Timestamp::now(), &request["spec"]["audiences"]);
        let mut bonds = self.bonds(account, &request["spec"]["boundObjectRef"])?;
        let is_extended =
            seconds == MOUNTED_SECONDS && !bonds["pod"].is_null() && audiences.texts().all(|each| each == ISSUER);
        bonds.put("warnafter", is_extended.then(|| now.as_second() + seconds).into());
        let token = self.sign(&json!({
            "iss": ISSUER,
            "sub": account_user(account.namespace(), account.name()),
            "aud": audiences,
            "iat": now.as_second(),
            "nbf": now.as_second(),
            "exp": now.as_second() + if is_extended { EXTENDED_SECONDS } else { seconds },
            "jti": minke_model::uid(),
            "kubernetes.io": bonds,
        }))?;

        request.put("status", json!({"token": token, "expirationTimestamp": time::write(time::after(now, seconds))}));
        let metadata = request.at("metadata");
        for field in ["name", "namespace", "uid"] {
            metadata.put(field, account["metadata"][field].clone());
        }
        metadata.put("creationTimestamp", time::write(now));
        Ok(())
    }

    /// The objects that a token names.
    fn bonds(&self, account: &Value, bound: &Value) -> Result<Value, Status> {
        let reference = |object: &Value| json!({"name": object.name(), "uid": object.uid()});
        let mut bonds = json!({"namespace": account.namespace(), "serviceaccount": reference(account)});
        let (kind, name) = (bound["kind"].text(), bound["name"].text());
        let (claim, resource, namespace) = match (kind, bound["apiVersion"].text().contains('/')) {
            _ if bound.is_null() => return Ok(bonds),
            ("Pod", false) => ("pod", "pods", account.namespace()),
            ("Secret", false) => ("secret", "secrets", account.namespace()),
            ("Node", false) => ("node", "nodes", ""),
            _ => return Err(Status::bad_request(format_args!("a token cannot be bound to the kind {kind:?}"))),
        };
        let object = self.store.outline(resource, namespace, name).ok_or_else(|| Status::not_found(resource, name))?;
        if kind == "Pod" && object["spec"]["serviceAccountName"] != account.name() {
            return Err(Status::bad_request(format_args!("the pod {name:?} runs as another service account")));
        }
        if !["", object.uid()].contains(&bound["uid"].text()) {
            return Err(Status::conflict(
                kind,
                name,
                "its uid is not the one in boundObjectRef: it has been made again",
            ));
        }
        bonds.put(claim, reference(&object));
        if let Some(node) = object["spec"]["nodeName"].as_str() {
            let found = self.store.outline("nodes", "", node);
            bonds.put("node", found.as_ref().map_or_else(|| json!({"name": node}), reference));
        }
        Ok(bonds)
    }

    /// The token for a Secret of the type `kubernetes.io/service-account-token`. It is good while the Secret holds it.
    pub fn sign_secret_token(&self, account: &Value, secret: &Value) -> Result<String, Status> {
        let values = [account.namespace(), secret.name(), account.name(), account.uid()];
        let subject = account_user(account.namespace(), account.name());
        self.sign(&SECRET_CLAIMS.into_iter().zip(values).chain([("iss", SECRET_ISSUER), ("sub", &subject)]).collect())
    }
}

fn validate(request: &Value, account: &Value, findings: &Findings) -> Result<(), Status> {
    let root = findings.at(request);
    for field in ["name", "namespace"] {
        let own = root.field("metadata").field(field);
        own.check(own.text().is_empty() || *own == account["metadata"][field], "must be the service account's");
    }
    root.field("spec").field("expirationSeconds").within(600..=1 << 32);
    match &findings.take_faults()[..] {
        [] => Ok(()),
        faults => {
            let name = if faults[0].path.starts_with("metadata") { account.name() } else { "" };
            Err(Status::invalid_as("authentication.k8s.io", "TokenRequest", name, faults))
        }
    }
}
