use minke_model::{Json, Status};
use serde_json::{Value, json};

use crate::rig::*;

fn review(rig: &Rig, kind: &str, namespace: &str, spec: Value) -> Result<Value, Status> {
    let mut review = json!({"kind": kind, "metadata": {}, "spec": spec});
    rig.review(&user("alice"), namespace, &mut review).map(|()| review.remove("status"))
}

#[test]
fn an_access_review_answers_for_its_subject_and_says_why() {
    let rig = Rig::new();
    rig.grant("a/reader", "alice", json!([rule("get", "core", "pods")]));
    let spec = json!({"resourceAttributes": {"verb": "get", "resource": "pods", "namespace": "a"}});
    let reason = r#"RBAC: allowed by RoleBinding "reader/a" of Role "reader" to User "alice""#;
    let (yes, no) = (Ok(json!({"allowed": true, "reason": reason})), Ok(json!({"allowed": false})));
    let about = |name: &str| with(&spec, &["user"], name.into());
    assert_eq!(review(&rig, "SelfSubjectAccessReview", "", spec.clone()), yes);
    assert_eq!(review(&rig, "LocalSubjectAccessReview", "a", about("alice")), yes);
    assert_eq!(review(&rig, "SubjectAccessReview", "", about("bob")), no);
    assert_eq!(code(review(&rig, "LocalSubjectAccessReview", "b", about("alice"))), 422);
    assert_eq!(code(review(&rig, "SubjectAccessReview", "", spec)), 422);
}

#[test]
fn a_review_of_a_node_goes_by_the_field_selector() {
    let rig = Rig::new();
    let is_allowed = |selector: Value| {
        let about = json!({"verb": "list", "resource": "pods", "fieldSelector": selector});
        let spec = json!({"user": "system:node:n", "groups": ["system:nodes"], "resourceAttributes": about});
        review(&rig, "SubjectAccessReview", "", spec).unwrap()["allowed"] == true
    };
    let requiring =
        |operator, values| json!({"requirements": [{"key": "spec.nodeName", "operator": operator, "values": values}]});
    assert!(is_allowed(json!({"rawSelector": "spec.nodeName=n"})) && is_allowed(requiring("In", json!(["n"]))));
    assert!(!is_allowed(requiring("In", json!(["n", "other"]))) && !is_allowed(requiring("NotIn", json!(["n"]))));
    assert!(
        !is_allowed(requiring("In", json!(["other,spec.nodeName=n"]))) && !is_allowed(json!({"rawSelector": "junk"}))
    );
}

#[test]
fn a_user_can_see_who_they_are_and_what_they_hold() {
    let rig = Rig::new();
    let (pods, paths) = (rule("get", "core", "pods"), json!({"verbs": ["get"], "nonResourceURLs": ["/metrics"]}));
    rig.grant("a/reader", "alice", json!([pods]));
    rig.grant("b/reader", "alice", json!([rule("get", "core", "secrets")]));
    rig.grant("metrics", "alice", json!([paths]));
    let held = review(&rig, "SelfSubjectRulesReview", "", json!({"namespace": "a"}));
    assert_eq!(held, Ok(json!({"resourceRules": [pods], "nonResourceRules": [paths], "incomplete": false})));
    assert_eq!(code(review(&rig, "SelfSubjectRulesReview", "", json!({}))), 400);
    assert_eq!(review(&rig, "SelfSubjectReview", "", Value::Null), Ok(json!({"userInfo": user("alice").to_json()})));
}
