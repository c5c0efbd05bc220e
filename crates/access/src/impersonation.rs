//! Acting as another user, for those who may.

use http::{HeaderMap, HeaderValue};
use minke_model::{Status, User};
use percent_encoding::percent_decode_str;

use crate::authentication::with_implied_group;
use crate::{Access, Question, tokens};

pub(crate) const PREFIX: &str = "impersonate-";
const AUTHENTICATION: &str = "authentication.k8s.io";

impl Access {
    /// The user whom the headers ask for, if they ask. Each part of that user needs its own permission.
    pub fn impersonate(&self, user: &User, headers: &HeaderMap) -> Result<Option<User>, Status> {
        let mut wanted = wanted(headers);
        if wanted == User::default() {
            return Ok(None);
        }
        if wanted.name.is_empty() {
            return Err(Status::internal("a group, uid or extra cannot be impersonated without a user"));
        }
        let asking = Question { verb: "impersonate", ..Question::default() };
        let account = tokens::account_of(&wanted.name);
        self.authorize(
            user,
            &match account {
                Some((namespace, name)) => Question { resource: "serviceaccounts", namespace, name, ..asking },
                None => Question { resource: "users", name: &wanted.name, ..asking },
            },
        )?;
        for name in &wanted.groups {
            self.authorize(user, &Question { resource: "groups", name, ..asking })?;
        }
        let asking = Question { group: AUTHENTICATION, version: "v1", ..asking };
        for (key, values) in &wanted.extra {
            for name in values {
                self.authorize(user, &Question { resource: "userextras", subresource: key, name, ..asking })?;
            }
        }
        if !wanted.uid.is_empty() {
            self.authorize(user, &Question { resource: "uids", name: &wanted.uid, ..asking })?;
        }
        if let Some((namespace, _)) = account.filter(|_| wanted.groups.is_empty()) {
            wanted.groups = tokens::account_groups(namespace);
        }
        Ok(Some(with_implied_group(wanted)))
    }
}

fn wanted(headers: &HeaderMap) -> User {
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    let mut user = User::default();
    for (header, value) in headers {
        match header.as_str().strip_prefix(PREFIX) {
            Some("user") if user.name.is_empty() => user.name = text(value),
            Some("uid") if user.uid.is_empty() => user.uid = text(value),
            Some("group") => user.groups.push(text(value)),
            other => {
                if let Some(key) = other.and_then(|other| other.strip_prefix("extra-")) {
                    user.extra.entry(percent_decode_str(key).decode_utf8_lossy().into()).or_default().push(text(value));
                }
            }
        }
    }
    user
}
