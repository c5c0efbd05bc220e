use base64::prelude::*;
use minke_model::User;
use rcgen::{CertificateParams, DnType, KeyPair};
use serde_json::{Value, json};

use crate::rig::*;

const ROLES: &str = "roles.rbac.authorization.k8s.io";
const CLUSTER_ROLES: &str = "clusterroles.rbac.authorization.k8s.io";
const BINDINGS: &str = "rolebindings.rbac.authorization.k8s.io";
const CLUSTER_BINDINGS: &str = "clusterrolebindings.rbac.authorization.k8s.io";
const REQUESTS: &str = "certificatesigningrequests.certificates.k8s.io";

fn create(rig: &Rig, resource: &str, name: &str, object: Value) -> u16 {
    code(rig.write(&user("alice"), resource, name, &Value::Null, &object))
}

#[test]
fn a_role_may_have_only_what_its_writer_holds_there() {
    let rig = Rig::new();
    rig.grant(
        "a/one",
        "alice",
        json!([rule("get", "core", "pods */status"), named(rule("*", "core", "secrets"), "s")]),
    );
    rig.grant(
        "two",
        "alice",
        json!([rule("list", "core", "pods"), {"verbs": ["get"], "nonResourceURLs": ["/logs/*"]}]),
    );
    let cases = [
        (rule("get list", "core", "pods"), 200),
        (rule("get", "core", "nodes/status */status"), 200),
        (named(rule("get *", "core", "secrets"), "s"), 200),
        (json!({"verbs": ["get"], "nonResourceURLs": ["/logs/a*"]}), 200),
        (rule("get watch", "core", "pods"), 403),
        (rule("*", "core", "pods"), 403),
        (rule("get", "*", "pods"), 403),
        (rule("get", "core", "*"), 403),
        (rule("get", "core", "pods/exec"), 403),
        (rule("get", "core", "secrets"), 403),
        (named(rule("get", "core", "secrets"), "t"), 403),
        (json!({"verbs": ["get"], "nonResourceURLs": ["/logs*"]}), 403),
    ];
    for (rule, expected) in cases {
        assert_eq!(create(&rig, ROLES, "a/new", json!({"rules": [rule]})), expected, "{rule}");
    }
    let pods = json!({"rules": [rule("get", "core", "pods")]});
    assert_eq!(
        [create(&rig, ROLES, "b/new", pods.clone()), create(&rig, CLUSTER_ROLES, "new", pods.clone())],
        [403, 403]
    );
    rig.grant("b/escalate", "alice", json!([rule("escalate", RBAC, "roles")]));
    assert_eq!([create(&rig, ROLES, "b/new", pods.clone()), create(&rig, CLUSTER_ROLES, "new", pods)], [200, 403]);
}

#[test]
fn a_binding_takes_its_roles_rules_or_the_right_to_bind_it() {
    let rig = Rig::with_defaults();
    rig.bind("a/admin", "ClusterRole", "admin", json!({"kind": "User", "name": "alice"}));
    let bind =
        |resource, name, role| create(&rig, resource, name, json!({"roleRef": {"kind": "ClusterRole", "name": role}}));
    assert_eq!(
        ["view", "admin", "cluster-admin", "absent"].map(|role| bind(BINDINGS, "a/new", role)),
        [200, 200, 403, 404]
    );
    assert_eq!([bind(BINDINGS, "b/new", "view"), bind(CLUSTER_BINDINGS, "new", "view")], [403, 403]);
    rig.grant("b/binder", "alice", json!([named(rule("bind", RBAC, "clusterroles"), "view")]));
    assert_eq!([bind(BINDINGS, "b/new", "view"), bind(BINDINGS, "b/new", "edit")], [200, 403]);
}

#[test]
fn only_finalizers_and_owners_can_be_changed_without_the_rules() {
    let rig = Rig::new();
    let role = json!({"rules": [rule("*", "*", "*")]});
    let update = |old: &Value, new: Value| code(rig.write(&user("alice"), CLUSTER_ROLES, "strong", old, &new));
    assert_eq!(update(&role, with(&role, &["metadata", "finalizers"], json!(["a"]))), 200);
    assert_eq!(update(&role, with(&role, &["metadata", "labels", "aggregate-to-view"], "true".into())), 403);
    assert_eq!(update(&role, Value::Null), 200);
    let gathering = json!({"aggregationRule": {"clusterRoleSelectors": [{}]}});
    assert_eq!([update(&json!({}), gathering.clone()), update(&gathering, json!({}))], [403, 403]);
}

#[test]
fn a_role_with_billions_of_rights_is_refused_at_once() {
    let rig = Rig::new();
    let many = (0..3000).map(|index| index.to_string()).collect::<Vec<_>>().join(" ");
    let role = json!({"rules": [rule(&many, &many, &many)]});
    assert_eq!(create(&rig, ROLES, "a/new", role.clone()), 403);
    rig.grant("a/wide", "alice", json!([rule(&many, "*", "*")]));
    assert!(rig.write(&user("alice"), ROLES, "a/new", &Value::Null, &role).unwrap_err().message.contains("too much"));
}

#[test]
fn approving_and_signing_take_a_permission_for_the_signer() {
    let rig = Rig::new();
    let old = json!({"spec": {"signerName": "a.test/one"}});
    let signed = with(&old, &["status", "certificate"], "YQ==".into());
    let both = || {
        ["approval", "status"]
            .map(|part| code(rig.write(&user("alice"), &format!("{REQUESTS}/{part}"), "r", &old, &signed)))
    };
    let allow = |verb, signer| {
        rig.grant("signer", "alice", json!([named(rule(verb, "certificates.k8s.io", "signers"), signer)]))
    };
    allow("*", "a.test/two");
    assert_eq!(both(), [403, 403]);
    allow("approve", "a.test/one");
    assert_eq!(both(), [200, 403]);
    allow("sign", "a.test/*");
    assert_eq!(both(), [403, 200]);
}

#[test]
fn nobody_may_ask_for_a_masters_certificate() {
    let ask = |group: &str| {
        let mut parameters = CertificateParams::default();
        parameters.distinguished_name.push(DnType::OrganizationName, group);
        let pem = parameters.serialize_request(&KeyPair::generate().unwrap()).unwrap().pem().unwrap();
        let spec = json!({"signerName": "kubernetes.io/kube-apiserver-client", "request": BASE64_STANDARD.encode(pem)});
        code(Rig::new().write(
            &User::new("root", "system:masters"),
            REQUESTS,
            "r",
            &Value::Null,
            &json!({"spec": spec}),
        ))
    };
    assert_eq!(["staff", "system:masters"].map(ask), [200, 403]);
}
