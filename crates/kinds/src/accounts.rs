//! ServiceAccounts.

use minke_model::{At, Json, Write};
use serde_json::Value;

use crate::cells;
use crate::declared::{AGE, Declared, NAME, column};

pub(crate) static RULES: Declared = Declared {
    prepare,
    validate,
    returns_deleted: true,
    columns: &[NAME, column("Secrets", |account| cells::count(&account["secrets"])), AGE],
    ..Declared::PLAIN
};

/// An account's Secrets are in its own namespace, so a name is all that counts.
fn prepare(account: &mut Value, _: Write) {
    for reference in account.items_mut("secrets").iter_mut().filter_map(Value::as_object_mut) {
        reference.retain(|field, _| field == "name");
    }
}

fn validate(account: &At, write: Write) {
    const KEY: &str = "kubernetes.io/enforce-mountable-secrets";
    let value = &account.value["metadata"]["annotations"][KEY];
    if !value.is_null() && write.old.is_none_or(|old| old["metadata"]["annotations"][KEY].is_null()) {
        let annotation = account.field("metadata").field("annotations").entry(KEY, value);
        annotation.warn("deprecated in v1.32+; namespaces are the way to keep Secrets apart");
    }
}
