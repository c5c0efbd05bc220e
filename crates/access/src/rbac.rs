//! Role-based access: the bindings by subject, each with its role's rules.

mod defaults;
mod escalation;
mod rule;

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::sync::Arc;

use minke_model::{Json, User};
use minke_store::Store;
use serde_json::Value;

pub use self::defaults::default_objects;
pub(crate) use self::rule::Rule;
use crate::{Access, Question, tokens};

pub(crate) const GROUP: &str = "rbac.authorization.k8s.io";
const ROLES: &str = "roles.rbac.authorization.k8s.io";
const CLUSTER_ROLES: &str = "clusterroles.rbac.authorization.k8s.io";
const BINDINGS: &str = "rolebindings.rbac.authorization.k8s.io";
const CLUSTER_BINDINGS: &str = "clusterrolebindings.rbac.authorization.k8s.io";

/// Bindings by the name of a subject, and then by their namespace, which is empty for the whole cluster.
type Index = HashMap<String, HashMap<String, Vec<Arc<Binding>>>>;

#[derive(Default)]
pub(crate) struct Policy {
    /// A service account is here under its user name.
    users: Index,
    groups: Index,
}

struct Binding {
    namespace: String,
    name: String,
    role: RoleName,
    /// None if the role does not exist.
    rules: Option<Arc<[Rule]>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct RoleName {
    /// Empty for a ClusterRole.
    namespace: String,
    name: String,
}

impl Access {
    pub(crate) fn policy(&self) -> Arc<Policy> {
        self.policy.get(&self.store, &[ROLES, CLUSTER_ROLES, BINDINGS, CLUSTER_BINDINGS], || Policy::read(&self.store))
    }
}

impl Policy {
    fn read(store: &Store) -> Self {
        let (mut policy, mut roles) = (Self::default(), HashMap::new());
        for stored in [CLUSTER_BINDINGS, BINDINGS].into_iter().flat_map(|resource| store.list(resource, "")) {
            let object = stored.value();
            let (namespace, role) = (object.namespace(), RoleName::of(&object, object.namespace()));
            let rules = roles.entry(role.clone()).or_insert_with(|| role.rules(store)).clone();
            let binding = Arc::new(Binding { namespace: namespace.into(), name: object.name().into(), role, rules });
            for subject in object["subjects"].items() {
                let name = subject["name"].text();
                let home = Some(subject["namespace"].text()).filter(|home| !home.is_empty()).unwrap_or(namespace);
                let (index, name) = match subject["kind"].text() {
                    "User" => (&mut policy.users, name.into()),
                    "Group" => (&mut policy.groups, name.into()),
                    "ServiceAccount" if !home.is_empty() => (&mut policy.users, tokens::account_user(home, name)),
                    _ => continue,
                };
                index.entry(name).or_default().entry(namespace.into()).or_default().push(binding.clone());
            }
        }
        policy
    }

    /// Those that hold for a user in a namespace, each with the kind and the name of the subject.
    fn bindings<'a>(
        &'a self,
        user: &'a User,
        namespace: &'a str,
    ) -> impl Iterator<Item = (&'a Binding, &'a str, &'a str)> {
        let scopes = ["", namespace].into_iter().take(if namespace.is_empty() { 1 } else { 2 });
        scopes.flat_map(move |scope| {
            let groups = user.groups.iter().map(|group| (&self.groups, "Group", group));
            [(&self.users, "User", &user.name)].into_iter().chain(groups).flat_map(move |(index, kind, name)| {
                let bindings = index.get(name).and_then(|by_scope| by_scope.get(scope));
                bindings.into_iter().flatten().map(move |binding| (&**binding, kind, name.as_str()))
            })
        })
    }

    pub(crate) fn rules<'a>(&'a self, user: &'a User, namespace: &'a str) -> impl Iterator<Item = &'a Rule> {
        self.bindings(user, namespace).flat_map(|(binding, ..)| binding.rules())
    }

    /// Names the roles that a user is bound to and that do not exist, which is the usual cause of a surprise.
    pub(crate) fn missing_roles(&self, user: &User, namespace: &str) -> String {
        let missing = self.bindings(user, namespace).filter(|(binding, ..)| binding.rules.is_none());
        let complaint = |role: &RoleName| format!("{}.{GROUP} {:?} not found", role.kind().to_lowercase(), role.name);
        missing.map(|(binding, ..)| complaint(&binding.role)).collect::<Vec<_>>().join(", ")
    }

    /// Either way it gives a reason, which may be empty.
    pub(crate) fn authorize(&self, user: &User, question: &Question) -> Result<String, String> {
        let resource = question.whole_resource();
        let grants = |binding: &Binding| binding.rules().iter().any(|rule| rule.answers(question, &resource));
        let Some((binding, kind, name)) = self.bindings(user, question.namespace).find(|(binding, ..)| grants(binding))
        else {
            let missing = self.missing_roles(user, question.namespace);
            return Err(if missing.is_empty() { missing } else { format!("RBAC: {missing}") });
        };
        Ok(match tokens::account_of(name).filter(|_| kind == "User") {
            Some((namespace, name)) => format!("RBAC: allowed by {binding} to ServiceAccount \"{name}/{namespace}\""),
            None => format!("RBAC: allowed by {binding} to {kind} {name:?}"),
        })
    }
}

impl Binding {
    fn rules(&self) -> &[Rule] {
        self.rules.as_deref().unwrap_or_default()
    }
}

impl Display for Binding {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &*self.namespace {
            "" => write!(out, "ClusterRoleBinding {:?}", self.name),
            namespace => write!(out, "RoleBinding \"{}/{namespace}\"", self.name),
        }?;
        write!(out, " of {} {:?}", self.role.kind(), self.role.name)
    }
}

impl RoleName {
    fn of(binding: &Value, namespace: &str) -> Self {
        let namespace = if binding["roleRef"]["kind"] == "Role" { namespace } else { "" };
        Self { namespace: namespace.into(), name: binding["roleRef"]["name"].text().into() }
    }

    fn kind(&self) -> &'static str {
        if self.namespace.is_empty() { "ClusterRole" } else { "Role" }
    }

    fn rules(&self, store: &Store) -> Option<Arc<[Rule]>> {
        let role =
            store.read(if self.namespace.is_empty() { CLUSTER_ROLES } else { ROLES }, &self.namespace, &self.name)?;
        Some(role["rules"].items().iter().map(Rule::of).collect())
    }
}
