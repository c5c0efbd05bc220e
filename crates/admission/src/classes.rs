//! The default classes of claims and Ingresses, and whether a claim may grow.

use minke_model::Json;
use minke_model::classes::{Classes, STORAGE};
use minke_schema::Quantity;
use minke_store::Store;
use serde_json::Value;

use crate::Verdict;

pub(crate) fn assign(store: &Store, classes: &Classes, object: &mut Value) {
    if classes.named_by(object).is_some() {
        return;
    }
    if let Some(class) = classes.default_among(store.list(classes.resource, "").iter().map(|class| class.value())) {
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
