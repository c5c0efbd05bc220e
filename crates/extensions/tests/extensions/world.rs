//! What the API would do around the crate.

use minke_extensions::{Webhooks, accept_names, definition_kind, kinds_of, prune};
use minke_model::{Attempt, Findings, Json, Kind, Operation, Status, User, Write};
use minke_store::{Durability, Key, Store};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) struct World {
    pub store: Store,
    pub webhooks: Webhooks,
    pub findings: Findings,
    _directory: TempDir,
}

impl World {
    pub(crate) fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let store = Store::open(directory.path()).unwrap();
        Self { webhooks: Webhooks::new(store.clone()), store, findings: Findings::default(), _directory: directory }
    }

    pub(crate) async fn put(&self, resource: &str, object: Value) {
        let key = Key::new(resource, object.namespace(), object.name());
        let version = self.store.get(&key).map(|old| old.version);
        self.store.put(key, version, object, Durability::Memory).await.unwrap();
    }

    /// `sort` is `mutating` or `validating`.
    pub(crate) async fn hooks(&self, sort: &str, hooks: &[Value]) {
        let resource = format!("{sort}webhookconfigurations.admissionregistration.k8s.io");
        self.put(&resource, json!({"metadata": {"name": "a"}, "webhooks": hooks})).await;
    }

    pub(crate) async fn create(&self, kind: &Kind, object: Value) -> Result<Value, Status> {
        self.admit(kind, Operation::Create, "", object, Value::Null).await
    }

    pub(crate) async fn admit(
        &self,
        kind: &Kind,
        operation: Operation,
        subresource: &str,
        mut object: Value,
        old: Value,
    ) -> Result<Value, Status> {
        let (user, namespace) = (&User::new("ann", "staff"), if kind.is_namespaced { "shop" } else { "" });
        let (old, options) = (&old, &Value::Null);
        let attempt =
            Attempt { user, operation, kind, subresource, namespace, name: "a", old, options, is_dry_run: false };
        let before = object.clone();
        assert_eq!(self.webhooks.mutate(&attempt, &mut object, &self.findings).await?, object != before);
        self.webhooks.validate(&attempt, &object, &self.findings).await?;
        Ok(object)
    }
}

/// One for everything, but for what `more` says.
pub(crate) fn hook(client: Value, more: Value) -> Value {
    let mut hook = json!({
        "name": "hook.test", "clientConfig": client, "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "rules": [{"operations": ["*"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*/*"]}],
    });
    more.entries().for_each(|(field, value)| hook.put(field, value.clone()));
    hook
}

pub(crate) fn built_in(resource: &str, version: &str) -> Kind {
    minke_kinds::built_in().into_iter().find(|kind| kind.resource == resource && kind.version == version).unwrap()
}

pub(crate) fn service() -> (Kind, Value) {
    (built_in("services", "v1"), json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}}))
}

pub(crate) fn version(name: &str, spec: Value) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    json!({"name": name, "served": true, "storage": name == "v1", "schema": schema})
}

/// As it would be stored, with its faults and its warnings.
pub(crate) fn define(versions: &[Value], conversion: Value) -> (Value, Vec<String>) {
    let names = json!({"kind": "Toy", "plural": "toys"});
    let spec = json!({"group": "a.test", "scope": "Namespaced", "names": names, "versions": versions});
    let mut definition = json!({"metadata": {"name": "toys.a.test"}, "spec": spec});
    definition.at("spec").put("conversion", conversion);
    let (rules, findings) = (definition_kind().rules, Findings::default());
    rules.default(&mut definition);
    accept_names(&mut definition, &[]);
    rules.validate(&findings.at(&definition), Write { old: None, subresource: "" });
    (definition, said(&findings))
}

pub(crate) fn kinds(definition: &Value) -> Vec<Kind> {
    kinds_of(&definition.to_string().into())
}

/// Writes a spec under a schema. Returns it as it would be stored, with its faults and its warnings.
pub(crate) fn write(schema: &Value, spec: Value, old: Option<Value>) -> (Value, Vec<String>) {
    let kind = kinds(&define(&[version("v1", schema.clone())], Value::Null).0).remove(0);
    let (mut object, old, findings) = (json!({"spec": spec}), old.map(|it| json!({"spec": it})), Findings::default());
    prune(kind.schema.as_ref().unwrap(), &mut object).unwrap();
    kind.rules.default(&mut object);
    kind.rules.validate(&findings.at(&object), Write { old: old.as_ref(), subresource: "" });
    (object.remove("spec"), said(&findings))
}

fn said(findings: &Findings) -> Vec<String> {
    let warnings = findings.take_warnings().into_iter().map(|warning| format!("Warning: {warning}"));
    findings.take_faults().iter().map(ToString::to_string).chain(warnings).collect()
}
