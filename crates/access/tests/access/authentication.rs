use std::time::Duration;

use base64::prelude::*;
use http::HeaderMap;
use minke_access::remove_credentials;
use minke_model::User;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
};
use rustls::pki_types::{CertificateDer, UnixTime};
use serde_json::json;

use crate::rig::*;

fn subject(name: &str) -> CertificateParams {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name = DistinguishedName::new();
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters
}

/// Signed with the key on disk, as an administrator would.
fn certificate(rig: &Rig, name: &str, adjust: impl FnOnce(&mut CertificateParams)) -> [CertificateDer<'static>; 1] {
    let keys = std::fs::read_to_string(rig.directory.path().join(minke_pki::CA_KEY)).unwrap();
    let issuer = Issuer::new(subject("minke-ca"), KeyPair::from_pem(&keys).unwrap());
    let mut parameters = subject(name);
    parameters.distinguished_name.push(DnType::OrganizationName, "staff");
    adjust(&mut parameters);
    [parameters.signed_by(&KeyPair::generate().unwrap(), &issuer).unwrap().der().clone()]
}

#[test]
fn a_certificate_names_its_user_only_while_it_is_valid() {
    let rig = Rig::new();
    let (from, until) = (rcgen::date_time_ymd(2030, 1, 1), rcgen::date_time_ymd(2031, 1, 1));
    let chain = certificate(&rig, "alice", |it| (it.not_before, it.not_after) = (from, until));
    let at = |seconds: i64| {
        rig.authenticate_at(&chain, &HeaderMap::new(), UnixTime::since_unix_epoch(Duration::from_secs(seconds as u64)))
    };
    let found = at(until.unix_timestamp()).unwrap();
    assert!(found.extra["authentication.kubernetes.io/credential-id"][0].starts_with("X509SHA256="));
    assert_eq!(User { extra: [].into(), ..found }, user("alice"));
    assert_eq!([from.unix_timestamp() - 1, until.unix_timestamp() + 1].map(|time| code(at(time))), [401, 401]);
}

#[test]
fn a_chain_is_good_while_the_certificates_that_it_needs_are_valid() {
    let (rig, key) = (Rig::new(), KeyPair::generate().unwrap());
    let keys = std::fs::read_to_string(rig.directory.path().join(minke_pki::CA_KEY)).unwrap();
    let (mut parameters, until) = (subject("deputy"), rcgen::date_time_ymd(2031, 1, 1));
    (parameters.is_ca, parameters.not_after) = (IsCa::Ca(BasicConstraints::Unconstrained), until);
    let authority = Issuer::new(subject("minke-ca"), KeyPair::from_pem(&keys).unwrap());
    let deputy = parameters.signed_by(&key, &authority).unwrap().der().clone();
    let by_deputy = subject("bob").signed_by(&KeyPair::generate().unwrap(), &Issuer::new(parameters, key)).unwrap();
    let (by_deputy, [by_authority]) = (by_deputy.der().clone(), certificate(&rig, "alice", |_| {}));

    let passes = |chain: &[CertificateDer], late: u64| {
        let now = UnixTime::since_unix_epoch(Duration::from_secs(until.unix_timestamp() as u64 + late));
        rig.authenticate_at(chain, &HeaderMap::new(), now).is_ok()
    };
    assert_eq!([0, 1].map(|late| passes(&[by_deputy.clone(), deputy.clone()], late)), [true, false]);
    assert_eq!([0, 1].map(|late| passes(&[by_authority.clone(), deputy.clone()], late)), [true, true]);
    assert!(!passes(&[by_deputy], 0));
}

#[test]
fn a_bad_credential_is_refused_unless_a_good_one_comes_with_it() {
    let rig = Rig::new();
    let token = rig.token(&rig.put("serviceaccounts", "a/robot", json!({})), json!({}));
    let for_a_server =
        certificate(&rig, "alice", |it| it.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth]);
    let (foreign, nameless) = (certificate(&Rig::new(), "alice", |_| {}), certificate(&rig, "", |_| {}));
    for chain in [for_a_server, foreign, nameless, [vec![0x30, 0].into()]] {
        assert_eq!(code(rig.authenticate(&chain, &HeaderMap::new())), 401);
        assert_eq!(rig.authenticate(&chain, &bearer(&token)).unwrap().name, "system:serviceaccount:a:robot");
    }
    assert_eq!(code(rig.authenticate(&[], &bearer("junk"))), 401);
    assert_eq!(rig.authenticate(&certificate(&rig, "alice", |_| {}), &bearer("junk")).unwrap().name, "alice");
}

#[test]
fn a_client_with_no_credential_sees_only_health_and_the_version() {
    let rig = Rig::with_defaults();
    for headers in [headers(&[]), headers(&[("authorization", "Basic YTpi")]), bearer("")] {
        let anonymous = rig.authenticate(&[], &headers).unwrap();
        assert_eq!(anonymous.to_json(), json!({"username": "system:anonymous", "groups": ["system:unauthenticated"]}));
        let refused = ["get /api", "get /metrics", "get /openid/v1/jwks", "post /healthz", "list namespaces"];
        rig.expect(&anonymous, &["get /healthz", "get /version"], &refused);
    }
}

#[test]
fn a_websockets_token_is_read_and_is_not_passed_on() {
    let rig = Rig::new();
    let token = rig.token(&rig.put("serviceaccounts", "a/robot", json!({})), json!({}));
    let offer = |encoded: &str| format!("base64url.bearer.authorization.k8s.io.{encoded}, v4.channel.k8s.io");
    assert_eq!(code(rig.authenticate(&[], &headers(&[("sec-websocket-protocol", &offer("!"))]))), 401);
    let offer = offer(&BASE64_URL_SAFE_NO_PAD.encode(token));
    let mut all =
        headers(&[("sec-websocket-protocol", &offer), ("authorization", "Basic x"), ("impersonate-uid", "1")]);
    assert_eq!(rig.authenticate(&[], &all).unwrap().name, "system:serviceaccount:a:robot");
    remove_credentials(&mut all);
    assert_eq!(all, headers(&[("sec-websocket-protocol", "v4.channel.k8s.io")]));
}

#[test]
fn each_part_of_an_impersonated_user_needs_its_own_permission() {
    let (rig, alice) = (Rig::new(), user("alice"));
    let asked = headers(&[
        ("impersonate-user", "bob"),
        ("impersonate-group", "ops"),
        ("impersonate-uid", "7"),
        ("impersonate-extra-a.test%2Fscope", "read"),
    ]);
    let rules = [
        named(rule("impersonate", "core", "users"), "bob"),
        named(rule("impersonate", "core", "groups"), "ops"),
        named(rule("impersonate", "authentication.k8s.io", "uids"), "7"),
        named(rule("impersonate", "authentication.k8s.io", "userextras/a.test/scope"), "read"),
    ];
    for left_out in &rules {
        rig.grant("acting", "alice", rules.iter().filter(|rule| *rule != left_out).cloned().collect());
        assert_eq!(code(rig.impersonate(&alice, &asked)), 403, "{left_out}");
    }
    rig.grant("acting", "alice", json!(rules));
    assert_eq!(
        rig.impersonate(&alice, &asked).unwrap().unwrap().to_json(),
        json!({"username": "bob", "uid": "7", "groups": ["ops", "system:authenticated"], "extra": {"a.test/scope": ["read"]}})
    );
    let greedy =
        headers(&[("impersonate-user", "bob"), ("impersonate-group", "ops"), ("impersonate-group", "system:masters")]);
    assert_eq!(code(rig.impersonate(&alice, &greedy)), 403);
    assert_eq!(code(rig.impersonate(&alice, &headers(&[("impersonate-group", "ops")]))), 500);
    assert_eq!(rig.impersonate(&alice, &HeaderMap::new()), Ok(None));
}

#[test]
fn a_service_account_is_impersonated_within_its_namespace() {
    let rig = Rig::new();
    rig.grant("a/acting", "alice", json!([rule("impersonate", "core", "serviceaccounts users")]));
    let acting = |name| rig.impersonate(&user("alice"), &headers(&[("impersonate-user", name)]));
    let groups = acting("system:serviceaccount:a:robot").unwrap().unwrap().groups;
    assert_eq!(groups, ["system:serviceaccounts", "system:serviceaccounts:a", "system:authenticated"]);
    for name in ["system:serviceaccount:b:robot", "system:serviceaccount:a:robot:x", "bob"] {
        assert_eq!(code(acting(name)), 403, "{name}");
    }
}
