//! Whether a user may ask for something, going by the request's method and path alone.

use minke_model::{FieldSelector, Status, User};

use crate::{Access, MASTERS, node};

/// Each part is empty where there is none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Question<'a> {
    pub verb: &'a str,
    pub group: &'a str,
    pub version: &'a str,
    /// The plural. Without one, the question is about the path.
    pub resource: &'a str,
    pub subresource: &'a str,
    /// For a Namespace, its own name.
    pub namespace: &'a str,
    /// Also that of a list or a watch whose field selector names one object. A POST to a collection has none.
    pub name: &'a str,
    pub path: &'a str,
    pub fields: Option<&'a FieldSelector>,
}

impl Question<'_> {
    /// Such as `pods/log`.
    pub(crate) fn whole_resource(&self) -> String {
        [self.resource, self.subresource].join(if self.subresource.is_empty() { "" } else { "/" })
    }

    pub(crate) fn is_about_path(&self) -> bool {
        self.resource.is_empty() && !self.path.is_empty()
    }

    fn refusal(&self, user: &User, reason: &str) -> Status {
        let Self { verb, group, resource, namespace, path, .. } = self;
        let what = || format!("resource {:?} in API group {group:?}", self.whole_resource());
        let what = match *namespace {
            _ if self.is_about_path() => format!("path {path:?}"),
            "" => format!("{} at the cluster scope", what()),
            _ => format!("{} in the namespace {namespace:?}", what()),
        };
        let colon = if reason.is_empty() { "" } else { ": " };
        let resource = [*resource, group].join(if group.is_empty() { "" } else { "." });
        Status::forbidden(
            &resource,
            self.name,
            format_args!("User {:?} cannot {verb} {what}{colon}{reason}", user.name),
        )
    }
}

impl Access {
    pub fn authorize(&self, user: &User, question: &Question) -> Result<(), Status> {
        self.decide(user, question).map(drop).map_err(|reason| question.refusal(user, &reason))
    }

    pub(crate) fn allows(&self, user: &User, question: &Question) -> bool {
        self.decide(user, question).is_ok()
    }

    /// Either way it gives a reason, which may be empty.
    pub(crate) fn decide(&self, user: &User, question: &Question) -> Result<String, String> {
        if user.is_in(MASTERS) {
            return Ok(String::new());
        }
        let as_node = match node::name_of(user).map(|node| node::authorize(&self.store, node, question)) {
            Some(Ok(())) => return Ok(String::new()),
            Some(Err(reason)) => reason,
            None => String::new(),
        };
        self.policy().authorize(user, question).map_err(|by_roles| {
            let between = if as_node.is_empty() || by_roles.is_empty() { "" } else { "\n" };
            [as_node, by_roles].join(between)
        })
    }
}
