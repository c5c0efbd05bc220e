use minke_model::User;
use serde_json::json;

use crate::rig::*;

#[test]
fn a_rule_grants_what_it_names_and_no_more() {
    let rig = Rig::new();
    let paths = json!({"verbs": ["get"], "nonResourceURLs": ["/logs/*", "/metrics"]});
    let one_secret = named(rule("*", "core", "secrets"), "s");
    rig.grant(
        "mixed",
        "alice",
        json!([rule("get list", "core", "pods"), rule("patch", "*", "*/scale"), one_secret, paths]),
    );
    let allowed =
        ["get pods a/p", "list pods", "patch deployments.apps/scale a/d", "delete secrets a/s", "get /logs/a/b"];
    let refused = [
        "watch pods",
        "get pods/log a/p",
        "get pods.metrics.k8s.io a/p",
        "patch deployments.apps a/d",
        "patch deployments.apps/status a/d",
        "get secrets a/t",
        "list secrets a/",
        "create secrets a/",
        "get /logs",
        "get /metrics/slis",
        "post /metrics",
    ];
    rig.expect(&user("alice"), &allowed, &refused);
    rig.expect(&User::new("bob", "alice"), &[], &allowed);
}

#[test]
fn a_role_binding_holds_only_in_its_namespace() {
    let rig = Rig::with_defaults();
    rig.bind("a/staff", "ClusterRole", "cluster-admin", json!({"kind": "Group", "name": "staff"}));
    let refused = ["get secrets b/s", "list secrets", "get nodes n", "get /metrics"];
    rig.expect(&user("alice"), &["get secrets a/s", "delete namespaces a/a"], &refused);

    rig.put(&format!("roles.{RBAC}"), "a/reader", json!({"rules": [rule("get", "core", "pods")]}));
    for namespace in ["a", "b"] {
        rig.bind(&format!("{namespace}/robot"), "Role", "reader", json!({"kind": "ServiceAccount", "name": "robot"}));
    }
    let robot = |namespace| User::new(&format!("system:serviceaccount:{namespace}:robot"), "robots");
    rig.expect(&robot("a"), &["get pods a/p"], &["get pods b/p"]);
    rig.expect(&robot("b"), &[], &["get pods a/p", "get pods b/p"]);
}

#[test]
fn a_change_counts_from_the_next_request() {
    let (rig, alice) = (Rig::new(), user("alice"));
    rig.expect(&alice, &[], &["get pods a/p"]);
    rig.grant("a/reader", "alice", json!([rule("get", "core", "pods")]));
    rig.expect(&alice, &["get pods a/p"], &[]);
    rig.put(&format!("roles.{RBAC}"), "a/reader", json!({"rules": [rule("get", "core", "services")]}));
    rig.expect(&alice, &["get services a/s"], &["get pods a/p"]);
    rig.delete(&format!("rolebindings.{RBAC}"), "a/reader");
    rig.expect(&alice, &[], &["get services a/s"]);
}

#[test]
fn view_edit_and_admin_each_add_to_the_last() {
    let rig = Rig::with_defaults();
    let steps = [
        "list deployments.apps a/",
        "get secrets a/s",
        "create roles.rbac.authorization.k8s.io a/",
        "create limitranges a/",
    ];
    for (index, role) in ["view", "edit", "admin"].into_iter().enumerate() {
        rig.bind(&format!("a/{role}"), "ClusterRole", role, json!({"kind": "User", "name": role}));
        rig.expect(&user(role), &steps[..=index], &steps[index + 1..]);
    }
    Rig::new().expect(&User::new("root", "system:masters"), &steps, &[]);
}

#[test]
fn a_refusal_says_who_cannot_do_what_and_names_a_missing_role() {
    let rig = Rig::new();
    rig.bind("b/lost", "Role", "none", json!({"kind": "User", "name": "al"}));
    let cases = [
        (
            "get pods/log a/p",
            r#"pods "p" is forbidden: User "al" cannot get resource "pods/log" in API group "" in the namespace "a""#,
        ),
        (
            "list jobs.batch",
            r#"jobs.batch is forbidden: User "al" cannot list resource "jobs" in API group "batch" at the cluster scope"#,
        ),
        ("get /metrics", r#"forbidden: User "al" cannot get path "/metrics""#),
    ];
    for (question, message) in cases {
        assert_eq!(rig.ask(&user("al"), question).unwrap_err().message, message);
    }
    let message = rig.ask(&user("al"), "list pods b/").unwrap_err().message;
    assert!(message.ends_with(r#""b": RBAC: role.rbac.authorization.k8s.io "none" not found"#), "{message}");
}
