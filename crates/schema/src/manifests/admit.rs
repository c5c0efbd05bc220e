//! What an API server does to a new object, done to one from a file.

use minke_fields::{Struct, normalize};
use minke_model::formats::{dns_label, dns_subdomain};
use minke_model::{At, Json};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::stricter;
use crate::field_path::{FieldError, collect};
use crate::validation::{self, Checks};
use crate::{QosClass, defaults, take_gated};

/// Defaults and validates a Pod, a ConfigMap or a Secret that has been through the field check.
pub(super) fn admit<T: DeserializeOwned + Default>(kind: Struct, mut object: Value) -> (T, Vec<FieldError>) {
    let mut set_aside = Vec::new();
    let errors = collect(|root| {
        if let Err(cause) = normalize(kind, &mut object) {
            return root.wrong(cause);
        }
        metadata(&root.holding(&object).field("metadata"));
        match kind {
            Struct::ConfigMap => validation::config_map(&root.holding(&object)),
            Struct::Secret => {
                // Before the merge, so that errors name the field that was written.
                validation::secret(&root.holding(&object));
                defaults::secret(&mut object);
            }
            _ => {
                set_aside = complete_pod(&mut object);
                validation::pod(&root.holding(&object), true);
                stricter::spec(&root.holding(&object).field("spec"));
            }
        }
    });
    let is_news = |error: &FieldError| !set_aside.iter().any(|earlier| earlier.explains(&error.path));
    let mut errors: Vec<_> = errors.into_iter().filter(is_news).collect();
    errors.append(&mut set_aside);
    // The field check leaves nothing that fails here. If it did, serde's message could quote a secret.
    let typed = serde_json::from_value(object).unwrap_or_else(|_| {
        errors.extend(collect(|root| root.wrong("is not a well-formed object")));
        T::default()
    });
    (typed, errors)
}

/// Returns an error for each gated field. Upstream drops those, and the pod then does something else than was asked.
fn complete_pod(pod: &mut Value) -> Vec<FieldError> {
    defaults::pod(pod);
    defaults::app_armor_from_annotations(pod);
    pod.at("metadata").put("generation", 1.into());
    pod.put("status", json!({"qosClass": QosClass::of(&pod["spec"]).as_str()}));
    let spec = pod.at("spec");
    spec.or_set("serviceAccountName", "default");
    spec.or_set("serviceAccount", "default");
    // It names a machine of another cluster. A pod from a file runs on this one.
    spec.remove("nodeName");
    collect(|root| take_gated(spec).iter().for_each(|gated| stricter::refuse_gated(gated, &root.field("spec"))))
}

fn metadata(metadata: &At) {
    let (name, prefix) = (metadata.field("name"), metadata.field("generateName"));
    let is_generated = prefix.as_str().is_some_and(|prefix| name.text().starts_with(prefix));
    if is_generated { prefix.holding(name.value) } else { name }.needs(dns_subdomain);
    metadata.field("namespace").may_be(dns_label);
    validation::labels(&metadata.field("labels"));
    validation::annotations(&metadata.field("annotations"));
}
