//! Answers other programs' questions about tokens and permissions.

mod validation;

use minke_model::{FieldSelector, Json, Status, User, time};
use rustls::pki_types::UnixTime;
use serde_json::{Value, json};

use crate::authentication::with_implied_group;
use crate::{Access, Question, node, tokens};

impl Access {
    /// Checks a review of any of the six kinds, and sets its status. `user` is who asks, and `namespace` the path's.
    pub fn review(&self, user: &User, namespace: &str, review: &mut Value) -> Result<(), Status> {
        let status = match review["kind"].text() {
            "TokenReview" => self.review_token(&review["spec"])?,
            "SelfSubjectReview" => {
                review.put("metadata", json!({"creationTimestamp": time::now()}));
                json!({"userInfo": user.to_json()})
            }
            "SelfSubjectRulesReview" => {
                let status = self.review_rules(user, review["spec"]["namespace"].text())?;
                review.put("metadata", json!({}));
                review.put("spec", json!({}));
                status
            }
            "SelfSubjectAccessReview" => {
                validation::access_review(review, false, "")?;
                self.review_access(user, &review["spec"])
            }
            "SubjectAccessReview" | "LocalSubjectAccessReview" => {
                validation::access_review(review, true, namespace)?;
                self.review_access(&subject(&review["spec"]), &review["spec"])
            }
            other => return Err(Status::bad_request(format_args!("{other:?} is not a kind of review"))),
        };
        review.put("status", status);
        Ok(())
    }

    fn review_token(&self, spec: &Value) -> Result<Value, Status> {
        let token = spec["token"].text();
        if token.is_empty() {
            return Err(Status::bad_request("a TokenReview needs spec.token"));
        }
        let mut wanted: Vec<_> = spec["audiences"].texts().collect();
        if wanted.is_empty() {
            wanted.push(tokens::ISSUER);
        }
        Ok(match self.user_of_token(token, &wanted, UnixTime::now()) {
            Ok((user, audiences)) => {
                json!({"authenticated": true, "user": with_implied_group(user).to_json(), "audiences": audiences})
            }
            Err(cause) => json!({"user": {}, "error": cause}),
        })
    }

    fn review_access(&self, user: &User, spec: &Value) -> Value {
        let about = spec.get("resourceAttributes").unwrap_or(&spec["nonResourceAttributes"]);
        let fields = field_selector(&about["fieldSelector"]);
        let [verb, group, version, resource, subresource, namespace, name, path] =
            ["verb", "group", "version", "resource", "subresource", "namespace", "name", "path"]
                .map(|field| about[field].text());
        let question =
            Question { verb, group, version, resource, subresource, namespace, name, path, fields: fields.as_ref() };
        let decision = self.decide(user, &question);
        let mut status = json!({"allowed": decision.is_ok()});
        let (Ok(reason) | Err(reason)) = decision;
        status.put("reason", Some(reason).filter(|reason| !reason.is_empty()).into());
        if fields.is_none() {
            status.put("evaluationError", "spec.resourceAttributes.fieldSelector ignored due to parse error".into());
        }
        status
    }

    fn review_rules(&self, user: &User, namespace: &str) -> Result<Value, Status> {
        if namespace.is_empty() {
            return Err(Status::bad_request("a SelfSubjectRulesReview needs spec.namespace"));
        }
        let (policy, is_node) = (self.policy(), node::name_of(user).is_some());
        let mut status = json!({"resourceRules": [], "nonResourceRules": [], "incomplete": is_node});
        for rule in policy.rules(user, namespace) {
            status.at(if rule.paths.is_empty() { "resourceRules" } else { "nonResourceRules" }).push(rule.to_json());
        }
        let error = match is_node {
            true => "what a node may do as a node is not a list of rules".into(),
            false => policy.missing_roles(user, namespace),
        };
        status.put("evaluationError", Some(error).filter(|error| !error.is_empty()).into());
        Ok(status)
    }
}

fn subject(spec: &Value) -> User {
    let texts = |list: &Value| list.texts().map(String::from).collect::<Vec<_>>();
    let mut groups = texts(&spec["groups"]);
    // Each repeat would go through the group's bindings again.
    groups.sort_unstable();
    groups.dedup();
    let extra = spec["extra"].entries().map(|(key, values)| (key.into(), texts(values))).collect();
    User { name: spec["user"].text().into(), uid: spec["uid"].text().into(), groups, extra }
}

/// None if its text cannot be read. Of its requirements, only those that pin a field can widen what is allowed.
fn field_selector(selector: &Value) -> Option<FieldSelector> {
    let pin = |requirement: &Value| match (requirement["operator"].text(), requirement["values"].items()) {
        ("In", [value]) => Some([&requirement["key"], value].map(Json::text))
            .filter(|sides| !sides.iter().any(|side| side.contains([',', '=', '\\', '!'])))
            .map(|sides| sides.join("=")),
        _ => None,
    };
    let pins: Vec<_> = selector["requirements"].items().iter().filter_map(pin).collect();
    selector["rawSelector"].as_str().unwrap_or(&pins.join(",")).parse().ok()
}
