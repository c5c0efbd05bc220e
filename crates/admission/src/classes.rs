//! The default classes of claims and Ingresses, and whether a claim may grow.

use std::cmp::Reverse;

use minke_model::Json;
use minke_schema::Quantity;
use minke_store::Store;
use serde_json::Value;

use crate::Verdict;

pub(crate) struct Classes {
    resource: &'static str,
    /// The annotations, any of which makes a class the default.
    marks: &'static [&'static str],
    /// Where an object names its class: in its spec, or in an older annotation.
    field: &'static str,
    annotation: &'static str,
}

pub(crate) const STORAGE: Classes = Classes {
    resource: "storageclasses.storage.k8s.io",
    marks: &["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"],
    field: "storageClassName",
    annotation: "volume.beta.kubernetes.io/storage-class",
};

pub(crate) const INGRESS: Classes = Classes {
    resource: "ingressclasses.networking.k8s.io",
    marks: &["ingressclass.kubernetes.io/is-default-class"],
    field: "ingressClassName",
    annotation: "kubernetes.io/ingress.class",
};

impl Classes {
    /// An empty name asks for no class, which is not the same as leaving it out.
    fn named_by<'a>(&self, object: &'a Value) -> Option<&'a str> {
        object["metadata"]["annotations"][self.annotation].as_str().or(object["spec"][self.field].as_str())
    }
}

/// Of several defaults the newest counts, and of those the first by name.
pub(crate) fn assign(store: &Store, classes: &Classes, object: &mut Value) {
    if classes.named_by(object).is_some() {
        return;
    }
    let is_default = |class: &Value| classes.marks.iter().any(|mark| class["metadata"]["annotations"][mark] == "true");
    let defaults = store.list(classes.resource, "").into_iter().map(|class| class.value()).filter(is_default);
    if let Some(class) = defaults.min_by_key(|class| Reverse(class["metadata"]["creationTimestamp"].text().to_owned()))
    {
        object.at("spec").put(classes.field, class.name().into());
    }
}

pub(crate) fn check_growth(store: &Store, claim: &Value, old: &Value) -> Verdict {
    let size = |claim: &Value| claim["spec"]["resources"]["requests"]["storage"].text().parse::<Quantity>().ok();
    if old.is_null() || size(claim) <= size(old) {
        return Ok(());
    }
    let class = STORAGE.named_by(old).and_then(|name| store.read(STORAGE.resource, "", name));
    match old["status"]["phase"] == "Bound" && class.is_some_and(|class| class["allowVolumeExpansion"] == true) {
        true => Ok(()),
        false => Err("a claim can grow only if it is bound, and its StorageClass has allowVolumeExpansion".into()),
    }
}
