use std::time::Duration;

use base64::prelude::*;
use minke_model::{Json, time};
use rustls::pki_types::UnixTime;
use serde_json::{Value, json};

use crate::rig::*;

fn bound_to(kind: &str, name: &str) -> Value {
    json!({"boundObjectRef": {"apiVersion": "v1", "kind": kind, "name": name}})
}

fn rig() -> (Rig, Value) {
    let rig = Rig::new();
    rig.put("nodes", "n", json!({"metadata": {"uid": "node-uid"}}));
    rig.put("secrets", "a/s", json!({}));
    rig.put(
        "pods",
        "a/p",
        json!({"metadata": {"uid": "pod-uid"}, "spec": {"serviceAccountName": "robot", "nodeName": "n"}}),
    );
    let account = rig.put("serviceaccounts", "a/robot", json!({}));
    (rig, account)
}

fn is_good_after(rig: &Rig, token: &str, seconds: u64) -> bool {
    let then = UnixTime::since_unix_epoch(Duration::from_secs(UnixTime::now().as_secs() + seconds));
    rig.authenticate_at(&[], &bearer(token), then).is_ok()
}

#[test]
fn a_pods_token_names_the_account_the_pod_and_the_node() {
    let (rig, account) = rig();
    let mut user = rig.authenticate(&[], &bearer(&rig.token(&account, bound_to("Pod", "p")))).unwrap();
    assert!(user.extra.remove("authentication.kubernetes.io/credential-id").unwrap()[0].starts_with("JTI="));
    let expected = json!({
        "username": "system:serviceaccount:a:robot",
        "uid": account.uid(),
        "groups": ["system:serviceaccounts", "system:serviceaccounts:a", "system:authenticated"],
        "extra": {
            "authentication.kubernetes.io/pod-name": ["p"], "authentication.kubernetes.io/pod-uid": ["pod-uid"],
            "authentication.kubernetes.io/node-name": ["n"], "authentication.kubernetes.io/node-uid": ["node-uid"],
        },
    });
    assert_eq!(user.to_json(), expected);
}

#[test]
fn a_token_expires_and_only_a_pods_mounted_one_is_extended() {
    let (rig, account) = rig();
    let lasting = |spec: Value, seconds: i64| rig.token(&account, with(&spec, &["expirationSeconds"], seconds.into()));
    for token in [lasting(json!({}), 3607), lasting(bound_to("Pod", "p"), 3600), lasting(bound_to("Secret", "s"), 3607)]
    {
        assert_eq!([1800, 3700].map(|seconds| is_good_after(&rig, &token, seconds)), [true, false]);
    }
    let request =
        rig.request_token(&account, with(&bound_to("Pod", "p"), &["expirationSeconds"], 3607.into())).unwrap();
    let [made, due] =
        [&request["metadata"]["creationTimestamp"], &request["status"]["expirationTimestamp"]].map(time::read);
    assert_eq!(due.unwrap().as_second() - made.unwrap().as_second(), 3607);
    let token = request["status"]["token"].text();
    assert_eq!([364, 366].map(|days| is_good_after(&rig, token, days * 86_400)), [true, false]);
}

#[test]
fn a_token_ends_with_each_object_that_it_is_bound_to() {
    let cases = [
        ("serviceaccounts", "a/robot", json!({})),
        ("serviceaccounts", "a/robot", bound_to("Pod", "p")),
        ("pods", "a/p", bound_to("Pod", "p")),
        ("secrets", "a/s", bound_to("Secret", "s")),
        ("nodes", "n", bound_to("Node", "n")),
    ];
    for (resource, name, spec) in cases {
        let (rig, account) = rig();
        let token = rig.token(&account, spec);
        assert!(is_good_after(&rig, &token, 0));
        rig.delete(resource, name);
        assert!(!is_good_after(&rig, &token, 0), "{resource} deleted");
        rig.put(resource, name, json!({}));
        assert!(!is_good_after(&rig, &token, 0), "{resource} made again");
    }
}

#[test]
fn a_pods_token_outlives_its_node_and_by_a_minute_its_deletion_time() {
    let (rig, account) = rig();
    let token = rig.token(&account, bound_to("Pod", "p"));
    rig.delete("nodes", "n");
    let deleted = time::write(time::after(time::read(&time::now()).unwrap(), 1000));
    rig.put("pods", "a/p", json!({"metadata": {"uid": "pod-uid", "deletionTimestamp": deleted}}));
    assert_eq!([0, 1100].map(|seconds| is_good_after(&rig, &token, seconds)), [true, false]);
}

#[test]
fn a_token_for_another_audience_is_good_only_there() {
    let (rig, account) = rig();
    let token = rig.token(&account, json!({"audiences": ["vault"]}));
    assert!(!is_good_after(&rig, &token, 0));
    let review = |audiences: Value| {
        let mut review = json!({"kind": "TokenReview", "spec": {"token": token, "audiences": audiences}});
        rig.review(&user("anyone"), "", &mut review).unwrap();
        [&review["status"]["authenticated"], &review["status"]["audiences"]].map(Value::clone)
    };
    assert_eq!(review(json!(["other", "vault"])), [json!(true), json!(["vault"])]);
    assert_eq!([review(json!(["other"])), review(json!([]))], [[Value::Null, Value::Null], [Value::Null, Value::Null]]);
}

#[test]
fn a_bad_request_for_a_token_is_refused() {
    let (rig, account) = rig();
    rig.put("pods", "a/other", json!({"spec": {"serviceAccountName": "default"}}));
    rig.put("secrets", "b/far", json!({}));
    let cases = [
        (json!({"expirationSeconds": 599}), 422),
        (json!({"expirationSeconds": i64::MAX}), 422),
        (bound_to("ConfigMap", "s"), 400),
        (bound_to("Pod", "other"), 400),
        (bound_to("Secret", "far"), 404),
        (with(&bound_to("Pod", "p"), &["boundObjectRef", "uid"], "old".into()), 409),
    ];
    for (spec, expected) in cases {
        assert_eq!(code(rig.request_token(&account, spec.clone())), expected, "{spec}");
    }
}

#[test]
fn a_secrets_token_lasts_as_long_as_the_secret_holds_it() {
    let (rig, account) = rig();
    let token = rig.sign_secret_token(&account, &json!({"metadata": {"name": "s"}})).unwrap();
    assert!(!is_good_after(&rig, &token, 0));
    let secret = rig.put("secrets", "a/s", json!({"data": {"token": BASE64_STANDARD.encode(&token)}}));
    assert!(is_good_after(&rig, &token, 20 * 365 * 86_400));
    rig.put("secrets", "a/s", with(&secret, &["metadata", "deletionTimestamp"], time::now()));
    assert!(!is_good_after(&rig, &token, 0));
    rig.put("secrets", "a/s", secret);
    rig.put("serviceaccounts", "a/robot", json!({}));
    assert!(!is_good_after(&rig, &token, 0));
}

#[test]
fn no_altered_token_is_good() {
    let (rig, account) = rig();
    let token = rig.token(&account, json!({}));
    assert!(is_good_after(&rig, &token, 0));
    let claims = token.split('.').nth(1).unwrap();
    let unsigned = format!("{}.{claims}.", BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#));
    assert!(!is_good_after(&rig, &unsigned, 0) && !is_good_after(&rig, &Rig::new().token(&account, json!({})), 0));
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let (mut altered, at) = (token.clone(), random.usize(1..token.len()));
        match random.u8(..3) {
            0 => altered.truncate(at),
            1 => altered.insert(at, *random.choice(&['.', '=', 'A', ' ']).unwrap()),
            _ => altered.replace_range(at..=at, &random.alphanumeric().to_string()),
        }
        assert_eq!(is_good_after(&rig, &altered, 0), altered == token, "{altered}");
    }
}

#[test]
fn the_published_key_is_the_one_that_a_token_names() {
    let (rig, account) = rig();
    let decode = |text: &str| BASE64_URL_SAFE_NO_PAD.decode(text).unwrap();
    let token = rig.token(&account, json!({}));
    let [header, claims] =
        [0, 1].map(|part| serde_json::from_slice::<Value>(&decode(token.split('.').nth(part).unwrap())).unwrap());
    let (_, configuration) = rig.document("/.well-known/openid-configuration").unwrap();
    let (_, keys) = rig.document(configuration["jwks_uri"].text().strip_prefix(claims["iss"].text()).unwrap()).unwrap();
    let key = &keys["keys"][0];
    assert_eq!([&key["kid"], &key["alg"]], [&header["kid"], &header["alg"]]);
    assert!(
        rig.pki.token_key().info().ends_with(&[vec![4], decode(key["x"].text()), decode(key["y"].text())].concat())
    );
    assert_eq!(rig.document("/openid/v1"), None);
}
