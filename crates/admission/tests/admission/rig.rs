use minke_admission::Admission;
use minke_model::{Attempt, Findings, Json, Kind, Operation, Rules, Status, User};
use minke_store::{Durability, Key, Store};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

/// It has one namespace, `a`. Objects are named as `NAMESPACE/NAME`, or as `NAME` at the cluster's scope.
pub(crate) struct Rig {
    pub findings: Findings,
    store: Store,
    runtime: Runtime,
    _directory: TempDir,
}

fn name_it<'a>(object: &mut Value, name: &'a str) -> (&'a str, &'a str) {
    let (namespace, name) = name.split_once('/').unwrap_or(("", name));
    if !object.is_null() {
        object.at("metadata").put("name", name.into());
    }
    (namespace, name)
}

impl Rig {
    pub(crate) fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let (store, runtime) = (Store::open(directory.path()).unwrap(), Builder::new_current_thread().build().unwrap());
        let rig = Self { findings: Findings::default(), store, runtime, _directory: directory };
        rig.put("namespaces", "a", json!({}));
        rig
    }

    pub(crate) fn put(&self, resource: &str, name: &str, mut object: Value) {
        let (namespace, name) = name_it(&mut object, name);
        let key = Key::new(resource, namespace, name);
        let old = self.store.get(&key).map(|old| old.version);
        self.runtime.block_on(self.store.put(key, old, object, Durability::Disk)).unwrap();
    }

    /// It is a create if `old` is null, and a delete if `object` is. It also checks that mutating twice does no more.
    pub(crate) fn write(&self, target: &str, name: &str, old: &Value, mut object: Value) -> Result<Value, Status> {
        struct NoRules;
        impl Rules for NoRules {}
        let (resource, subresource) = target.split_once('/').unwrap_or((target, ""));
        let ((plural, group), (namespace, name)) =
            (resource.split_once('.').unwrap_or((resource, "")), name_it(&mut object, name));
        let kind =
            &Kind { is_namespaced: !namespace.is_empty(), ..Kind::new(&format!("{group}/v1"), "Any", plural, NoRules) };
        let operation = match (old, &object) {
            (Value::Null, _) => Operation::Create,
            (_, Value::Null) => Operation::Delete,
            _ => Operation::Update,
        };
        let (user, options, admission) =
            (&User::new("alice", "staff"), &Value::Null, Admission::new(self.store.clone()));
        let attempt = Attempt { user, operation, kind, subresource, namespace, name, old, options, is_dry_run: false };
        admission.mutate(&attempt, &mut object, &self.findings)?;
        let once = object.clone();
        admission.mutate(&attempt, &mut object, &self.findings).unwrap();
        assert_eq!(object, once);
        admission.validate(&attempt, &object, &self.findings).map(|()| object)
    }

    pub(crate) fn create(&self, target: &str, name: &str, object: Value) -> Result<Value, Status> {
        self.write(target, name, &Value::Null, object)
    }

    /// Creates a pod with these fields in its spec, and returns the spec.
    pub(crate) fn pod(&self, mut spec: Value) -> Result<Value, Status> {
        spec.or_set("containers", json!([{"name": "c"}]));
        self.create("pods", "a/p", json!({"spec": spec})).map(|mut pod| pod.remove("spec"))
    }
}

/// The message of a 403.
#[track_caller]
pub(crate) fn refusal(result: Result<Value, Status>) -> String {
    let status = result.unwrap_err();
    assert_eq!(status.code, 403, "{status}");
    status.message
}

/// A copy with one field set. The path's names have dots between them, and a number is an index.
pub(crate) fn with(object: &Value, path: &str, value: Value) -> Value {
    let mut object = object.clone();
    *path.split('.').fold(&mut object, |at, name| match name.parse::<usize>() {
        Ok(index) => &mut at[index],
        Err(_) => at.at(name),
    }) = value;
    object
}
