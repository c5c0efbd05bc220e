//! A refusal, as a client gets it. Clients match on the code, the reason and the details, and some on the message.

use std::fmt::{self, Display};

use serde_json::{Value, json};

use crate::{Fault, Json, Kind};

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub code: u16,
    /// Empty if there is none.
    pub reason: Box<str>,
    pub message: String,
    /// Null if there are none.
    pub details: Box<Value>,
    /// With an expired page of a list, the token that goes on from there at the newest version.
    pub continuation: Option<Box<str>>,
}

impl Status {
    // These causes share the code 500, and only the start of the message tells them apart.
    pub const PATCH_DOES_NOT_FIT: &str = "failed to create typed patch object";
    pub const WEBHOOK_FAILED: &str = "failed calling webhook";
    pub const CONVERSION_FAILED: &str = "conversion webhook";
    /// What [`Self::internal`] puts before its cause.
    pub const INTERNAL: &str = "Internal error occurred: ";

    pub fn new(code: u16, reason: &str, message: impl Display) -> Self {
        Self { code, reason: reason.into(), message: message.to_string(), details: Box::default(), continuation: None }
    }

    pub fn bad_request(message: impl Display) -> Self {
        Self::new(400, "BadRequest", message)
    }

    pub fn too_large(message: impl Display) -> Self {
        Self::new(413, "RequestEntityTooLarge", format_args!("Request entity too large: {message}"))
    }

    pub fn internal(cause: impl Display) -> Self {
        let status = Self::new(500, "InternalError", format_args!("{}{cause}", Self::INTERNAL));
        status.with("causes", json!([{"message": cause.to_string()}]))
    }

    pub fn unavailable(message: impl Display) -> Self {
        Self::new(503, "ServiceUnavailable", message)
    }

    /// For a path that names nothing.
    pub fn no_such_path() -> Self {
        Self::new(404, "NotFound", "the server could not find the requested resource").about("", "", "")
    }

    /// `resource` is as [`Kind::resource`] has it: `pods`, or `deployments.apps`.
    pub fn not_found(resource: &str, name: &str) -> Self {
        Self::new(404, "NotFound", format_args!("{resource} {name:?} not found")).of(resource, name)
    }

    pub fn already_exists(resource: &str, name: &str) -> Self {
        Self::new(409, "AlreadyExists", format_args!("{resource} {name:?} already exists")).of(resource, name)
    }

    pub fn conflict(resource: &str, name: &str, cause: impl Display) -> Self {
        let message = format!("Operation cannot be fulfilled on {resource} {name:?}: {cause}");
        Self::new(409, "Conflict", message).of(resource, name)
    }

    pub fn forbidden(resource: &str, name: &str, cause: impl Display) -> Self {
        let message = match (resource, name) {
            ("", _) => format!("forbidden: {cause}"),
            (_, "") => format!("{resource} is forbidden: {cause}"),
            _ => format!("{resource} {name:?} is forbidden: {cause}"),
        };
        Self::new(403, "Forbidden", message).of(resource, name)
    }

    pub fn invalid(kind: &Kind, name: &str, faults: &[Fault]) -> Self {
        Self::invalid_as(&kind.group, &kind.kind, name, faults)
    }

    /// For what is not a served kind, such as a request's options.
    pub fn invalid_as(group: &str, kind: &str, name: &str, faults: &[Fault]) -> Self {
        let all = faults.iter().map(Fault::to_string).collect::<Vec<_>>().join(", ");
        let all = if faults.len() > 1 { format!("[{all}]") } else { all };
        let dot = if group.is_empty() { "" } else { "." };
        Self::new(422, "Invalid", format_args!("{kind}{dot}{group} {name:?} is invalid: {all}"))
            .about(group, kind, name)
            .with("causes", faults.iter().map(Fault::to_cause).collect())
    }

    /// Adds one of the details.
    pub fn with(mut self, name: &str, value: Value) -> Self {
        self.details.put(name, value);
        self
    }

    /// Names the object in the details.
    pub fn of(self, resource: &str, name: &str) -> Self {
        let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
        self.about(group, plural, name)
    }

    fn about(mut self, group: &str, kind: &str, name: &str) -> Self {
        let parts = [("group", group), ("kind", kind), ("name", name)];
        *self.details = parts.into_iter().filter(|(_, text)| !text.is_empty()).collect();
        self
    }

    pub fn to_json(&self) -> Value {
        let mut status = json!({
            "kind": "Status", "apiVersion": "v1", "metadata": {},
            "status": "Failure", "message": self.message, "code": self.code,
        });
        status.put("reason", Some(&*self.reason).filter(|reason| !reason.is_empty()).into());
        status.at("metadata").put("continue", self.continuation.as_deref().into());
        status.put("details", (*self.details).clone());
        status
    }
}

impl Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Status {}
