use std::ops::Deref;
use std::sync::Arc;

use http::HeaderMap;
use minke_access::{Access, Question};
use minke_model::{Attempt, Findings, Json, Kind, Operation, Rules, Status, User};
use minke_pki::{Names, Pki};
use minke_store::{Durability, Key, Store};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

pub(crate) const RBAC: &str = "rbac.authorization.k8s.io";

/// Objects are named as `NAMESPACE/NAME`, or as `NAME` at the cluster's scope.
pub(crate) struct Rig {
    access: Access,
    store: Store,
    runtime: Runtime,
    pub pki: Arc<Pki>,
    pub directory: TempDir,
}

impl Deref for Rig {
    type Target = Access;

    fn deref(&self) -> &Access {
        &self.access
    }
}

fn split(name: &str) -> (&str, &str) {
    name.split_once('/').unwrap_or(("", name))
}

impl Rig {
    pub(crate) fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let names =
            Names { node_name: "n".into(), hosts: vec!["localhost".into()], server: "https://localhost".into() };
        let pki = Pki::open(directory.path(), names).unwrap();
        let store = Store::open(&directory.path().join("store")).unwrap();
        let runtime = Builder::new_current_thread().build().unwrap();
        Self { access: Access::new(store.clone(), pki.clone()), store, runtime, pki, directory }
    }

    pub(crate) fn with_defaults() -> Self {
        let rig = Self::new();
        for object in minke_access::default_objects() {
            let resource = format!("{}s.{RBAC}", object["kind"].text().to_lowercase());
            rig.put(&resource, &format!("{}/{}", object.namespace(), object.name()), object);
        }
        rig
    }

    /// It gets a new uid unless it has one.
    pub(crate) fn put(&self, resource: &str, name: &str, mut object: Value) -> Value {
        let (namespace, name) = split(name);
        object.at("metadata").put("name", name.into());
        object.at("metadata").put("namespace", Some(namespace).filter(|it| !it.is_empty()).into());
        object.at("metadata").or_set("uid", minke_model::uid());
        let key = Key::new(resource, namespace, name);
        let old = self.store.get(&key).map(|old| old.version);
        self.runtime.block_on(self.store.put(key, old, object, Durability::Disk)).unwrap().value()
    }

    pub(crate) fn delete(&self, resource: &str, name: &str) {
        let key = Key::new(resource, split(name).0, split(name).1);
        let version = self.store.get(&key).unwrap().version;
        self.runtime.block_on(self.store.delete(key, version)).unwrap();
    }

    /// A role and a binding of one name, which give a user these rules.
    pub(crate) fn grant(&self, name: &str, user: &str, rules: Value) {
        let kind = if name.contains('/') { "Role" } else { "ClusterRole" };
        self.put(&format!("{}s.{RBAC}", kind.to_lowercase()), name, json!({"rules": rules}));
        self.bind(name, kind, split(name).1, json!({"kind": "User", "name": user}));
    }

    pub(crate) fn bind(&self, name: &str, kind: &str, role: &str, subject: Value) {
        let resource = if name.contains('/') { "rolebindings" } else { "clusterrolebindings" };
        self.put(
            &format!("{resource}.{RBAC}"),
            name,
            json!({"roleRef": {"kind": kind, "name": role}, "subjects": [subject]}),
        );
    }

    /// A question is `VERB /PATH`, or `VERB PLURAL[.GROUP][/SUBRESOURCE] [OBJECT] [FIELD SELECTOR]`.
    pub(crate) fn ask(&self, user: &User, question: &str) -> Result<(), Status> {
        let mut words = question.split(' ');
        let [verb, target, object, fields] = [(); 4].map(|()| words.next().unwrap_or_default());
        if target.starts_with('/') {
            return self.authorize(user, &Question { verb, path: target, ..Question::default() });
        }
        let ((resource, group, subresource), (namespace, name)) = (parts(target), split(object));
        let fields = fields.parse().unwrap();
        let rest = Question { fields: Some(&fields), ..Question::default() };
        self.authorize(user, &Question { verb, group, resource, subresource, namespace, name, ..rest })
    }

    #[track_caller]
    pub(crate) fn expect(&self, user: &User, allowed: &[&str], refused: &[&str]) {
        allowed.iter().for_each(|question| assert_eq!(self.ask(user, question), Ok(()), "{question}"));
        refused.iter().for_each(|question| assert_eq!(code(self.ask(user, question)), 403, "{question}"));
    }

    /// It is a create if `old` is null, and a delete if `new` is.
    pub(crate) fn write(&self, user: &User, target: &str, name: &str, old: &Value, new: &Value) -> Result<(), Status> {
        struct NoRules;
        impl Rules for NoRules {}
        let ((plural, group, subresource), (namespace, name)) = (parts(target), split(name));
        let kind = &Kind::new(&format!("{group}/v1"), "Any", plural, NoRules);
        let operation = match (old, new) {
            (Value::Null, _) => Operation::Create,
            (_, Value::Null) => Operation::Delete,
            _ => Operation::Update,
        };
        let options = &Value::Null;
        self.check_write(
            &Attempt { user, operation, kind, subresource, namespace, name, old, options, is_dry_run: false },
            new,
        )
    }

    pub(crate) fn request_token(&self, account: &Value, spec: Value) -> Result<Value, Status> {
        let mut request = json!({"spec": spec});
        self.issue_token(account, &mut request, &Findings::default()).map(|()| request)
    }

    pub(crate) fn token(&self, account: &Value, spec: Value) -> String {
        self.request_token(account, spec).unwrap()["status"]["token"].text().into()
    }
}

fn parts(target: &str) -> (&str, &str, &str) {
    let (resource, subresource) = target.split_once('/').unwrap_or((target, ""));
    let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
    (plural, group, subresource)
}

pub(crate) fn code<T>(result: Result<T, Status>) -> u16 {
    result.map_or_else(|status| status.code, |_| 200)
}

pub(crate) fn user(name: &str) -> User {
    User::new(name, "staff")
}

pub(crate) fn headers(all: &[(&str, &str)]) -> HeaderMap {
    all.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
}

pub(crate) fn bearer(token: &str) -> HeaderMap {
    headers(&[("authorization", &format!("Bearer {token}"))])
}

/// Of lists of words, where `core` is the empty group.
pub(crate) fn rule(verbs: &str, groups: &str, resources: &str) -> Value {
    let words = |text: &str| Value::from_iter(text.split(' ').map(|word| word.replace("core", "")));
    json!({"verbs": words(verbs), "apiGroups": words(groups), "resources": words(resources)})
}

/// A copy with one field set.
pub(crate) fn with(object: &Value, path: &[&str], value: Value) -> Value {
    let mut object = object.clone();
    *path.iter().fold(&mut object, |at, name| at.at(name)) = value;
    object
}

pub(crate) fn named(rule: Value, name: &str) -> Value {
    with(&rule, &["resourceNames"], json!([name]))
}
