//! Approving or signing a certificate request takes a permission for its signer.

use base64::prelude::*;
use minke_model::{Attempt, Json, Operation, Status};
use minke_tls::Holder;
use rustls::pki_types::CertificateSigningRequestDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;

use crate::{Access, MASTERS, Question};

impl Access {
    pub(crate) fn check_signer(&self, attempt: &Attempt, object: &Value) -> Result<(), Status> {
        let Attempt { kind, old, .. } = *attempt;
        if kind.resource != "certificatesigningrequests.certificates.k8s.io" {
            return Ok(());
        }
        let refuse = |cause: String| Err(Status::forbidden(&kind.resource, object.name(), cause));
        let is_changed = |field| object["status"][field] != old["status"][field];
        let verb = match (attempt.operation, attempt.subresource) {
            (Operation::Create, _) if is_for_a_master(&object["spec"]) => {
                return refuse(format!("a client certificate may not be in the group {MASTERS}"));
            }
            (Operation::Update, "approval") => "approve",
            (Operation::Update, "status") if is_changed("certificate") || is_changed("conditions") => "sign",
            _ => return Ok(()),
        };
        let signer = old["spec"]["signerName"].text();
        let whole_domain = format!("{}/*", signer.split('/').next().unwrap_or_default());
        let asking = Question { verb, group: &kind.group, resource: "signers", ..Question::default() };
        match [signer, &whole_domain].into_iter().any(|name| self.allows(attempt.user, &Question { name, ..asking })) {
            true => Ok(()),
            false => refuse(format!("user not permitted to {verb} requests with signerName {signer:?}")),
        }
    }
}

fn is_for_a_master(spec: &Value) -> bool {
    let holder = || {
        let pem = BASE64_STANDARD.decode(spec["request"].text()).ok()?;
        Holder::of_request(&CertificateSigningRequestDer::from_pem_slice(&pem).ok()?)
    };
    spec["signerName"] == "kubernetes.io/kube-apiserver-client"
        && holder().is_some_and(|holder| holder.groups.iter().any(|group| group == MASTERS))
}
