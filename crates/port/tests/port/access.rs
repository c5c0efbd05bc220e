use std::fs;
use std::sync::atomic::Ordering;
use std::time::Duration;

use minke_port::{Authorization, Backend, Ports};
use serde_json::json;

use crate::client::Client;
use crate::pki::{Authority, Identity, for_server};
use crate::rig::Rig;

const UNAUTHORIZED: &str = "401 Unauthorized";

fn forbidden(user: &str, verb: &str, subresources: &str) -> String {
    format!("403 Forbidden (user={user}, verb={verb}, resource=nodes, subresource(s)=[{subresources}])\n")
}

#[tokio::test]
async fn a_stranger_gets_nothing_from_any_route() {
    let rig = Rig::started();
    let parts = "healthz pods stats/summary metrics runningpods/ configz logs/ checkpoint/ns/pod/app debug/pprof/";
    let in_pod = ["containerLogs", "exec", "attach", "run", "portForward"].map(|part| format!("{part}/ns/pod/app"));
    for path in parts.split(' ').chain(in_pod.iter().map(String::as_str)) {
        for is_http2 in [false, true] {
            assert_eq!(
                Client { is_http2, ..rig.stranger() }.ask(&format!("GET /{path}")).await,
                UNAUTHORIZED,
                "{path}"
            );
        }
    }
}

#[tokio::test]
async fn a_bad_credential_is_refused_even_where_none_would_do() {
    let rig = Rig::with(|https| {
        https.authentication.anonymous = true;
        https.authorization = Authorization::AlwaysAllow;
    });
    assert_eq!(rig.stranger().ask("GET /healthz").await, "200 ok");

    let good = rig.authority.issue("admin", |_| {});
    let malformed = "-----BEGIN CERTIFICATE-----\nMAMCAQE=\n-----END CERTIFICATE-----\n".into();
    for identity in [
        Authority::new().issue("admin", |_| {}),
        rig.authority.issue("admin", |it| it.not_after = rcgen::date_time_ymd(2001, 1, 1)),
        rig.authority.issue("admin", for_server),
        Authority::new().issue_old("admin", |_| {}),
        rig.authority.issue_old("admin", |it| it.not_after = rcgen::date_time_ymd(2001, 1, 1)),
        rig.authority.issue_old("admin", |it| it.not_before = rcgen::date_time_ymd(3001, 1, 1)),
        Identity { certificate: malformed, ..good },
    ] {
        let client = rig.stranger().showing(identity);
        assert_eq!(client.ask("GET /healthz").await, UNAUTHORIZED);
        assert_eq!(client.token("is:admin").ask("GET /healthz").await, "200 ok");
    }
    for token in ["nonsense", "unanswerable"] {
        assert_eq!(rig.stranger().token(token).ask("GET /healthz").await, UNAUTHORIZED);
        assert_eq!(rig.admin().token(token).ask("GET /healthz").await, "200 ok");
    }
}

#[tokio::test]
async fn a_certificate_of_either_version_works_with_its_key_alone() {
    let rig = Rig::started();
    let other_key = rig.authority.issue("other", |_| {}).key;
    for admin in [rig.authority.issue("admin", |_| {}), rig.authority.issue_old("admin", |_| {})] {
        for versions in rustls::ALL_VERSIONS.chunks(1) {
            let client = |identity| Client { versions, ..rig.stranger().showing(identity) };
            assert_eq!(client(admin.clone()).ask("GET /healthz").await, "200 ok");
            assert!(client(Identity { key: other_key.clone(), ..admin.clone() }).send("GET /healthz").await.is_err());
        }
    }
}

#[tokio::test]
async fn a_review_names_the_user_and_the_node() {
    let rig = Rig::with(|https| https.authentication.anonymous = true);
    for client in [rig.admin(), rig.stranger().token("is:admin"), rig.stranger()] {
        client.ask("GET /metrics").await;
    }
    let mut reviews = json!(*rig.node.access_reviews.lock().unwrap());
    let id = reviews[0].as_object_mut().unwrap().remove("extra").unwrap();
    assert!(id["authentication.kubernetes.io/credential-id"][0].as_str().unwrap().starts_with("X509SHA256="));
    let wish = json!({"verb": "get", "version": "v1", "resource": "nodes", "subresource": "metrics", "name": "node"});
    let expected = json!([
        {"user": "admin", "groups": ["staff", "system:authenticated"], "resourceAttributes": wish},
        {"user": "admin", "uid": "7", "groups": ["system:authenticated"], "resourceAttributes": wish},
        {"user": "system:anonymous", "groups": ["system:unauthenticated"], "resourceAttributes": wish},
    ]);
    assert_eq!(reviews, expected);
}

#[tokio::test]
async fn each_route_takes_its_own_right() {
    let rig = Rig::started();
    let nobody = rig.stranger().token("is:nobody");
    for (line, verb, subresources) in [
        ("GET /pods", "get", "pods proxy"),
        ("GET /%70ods/", "get", "pods proxy"),
        ("OPTIONS /pods", "", "pods proxy"),
        ("GET /runningpods/", "get", "pods proxy"),
        ("PUT /healthz/ping", "update", "healthz proxy"),
        ("PATCH /configz", "patch", "configz proxy"),
        ("POST /stats/summary", "create", "stats"),
        ("DELETE /metrics/slis", "delete", "metrics"),
        ("GET /logs/", "get", "log"),
        ("POST /checkpoint/ns/pod/app", "create", "checkpoint"),
        ("GET /containerLogs/ns/pod/app", "get", "proxy"),
        ("GET /exec/ns/pod/app", "get", "proxy"),
        ("POST /run/ns/pod/app", "create", "proxy"),
    ] {
        assert_eq!(nobody.ask(line).await, forbidden("nobody", verb, subresources), "{line}");
    }
    for right in ["get/healthz", "get/proxy"] {
        assert_eq!(rig.stranger().token(&format!("is:{right}")).ask("GET /healthz").await, "200 ok");
    }
    let failure = "500 Authorization error (user=unanswerable, verb=get, resource=nodes, subresource=pods)";
    assert_eq!(rig.stranger().token("is:unanswerable").ask("GET /pods").await, failure);
}

#[tokio::test]
async fn the_right_to_read_opens_no_stream_and_no_detour() {
    let rig = Rig::started();
    let reader = rig.stranger().token("is:get/proxy").header("connection", "upgrade").header("upgrade", "websocket");
    for line in ["GET /exec/ns/pod/app?output=1", "GET /attach/ns/pod/app?output=1", "GET /portForward/ns/pod?port=1"] {
        assert_eq!(reader.ask(line).await, forbidden("get/proxy", "create", "proxy"));
    }
    for line in ["GET /stats/../pods", "GET /stats%2F%2e%2e%2Fpods"] {
        let response = rig.stranger().token("is:get/stats").send(line).await.unwrap();
        assert_eq!((response.status().as_u16(), response.headers()["location"].to_str().unwrap()), (301, "/pods"));
    }
}

#[tokio::test]
async fn answers_are_kept_for_their_configured_time() {
    for (ttl, reviews) in [(Duration::from_secs(3600), 2), (Duration::ZERO, 6)] {
        let rig = Rig::with(|https| {
            https.authentication.token_ttl = Some(ttl);
            https.authorization = Authorization::Webhook { allowed_ttl: ttl, denied_ttl: ttl };
        });
        for token in ["is:admin", "is:nobody"].repeat(3) {
            rig.stranger().token(token).ask("GET /metrics").await;
        }
        let tokens = rig.node.token_reviews.load(Ordering::Relaxed);
        assert_eq!((tokens, rig.node.access_reviews.lock().unwrap().len()), (reviews, reviews));
    }
}

#[tokio::test]
async fn the_issuers_follow_their_file_while_it_is_usable() {
    let (rig, successor) = (Rig::started(), Authority::new());
    let (old, new) = (rig.admin(), rig.stranger().showing(successor.issue("admin", |_| {})));
    let answers = async || [old.ask("GET /healthz").await, new.ask("GET /healthz").await];
    assert_eq!(answers().await, ["200 ok", UNAUTHORIZED]);
    fs::write(rig.path("ca.crt"), rig.authority.pem() + &successor.pem()).unwrap();
    assert_eq!(answers().await, ["200 ok", "200 ok"]);
    fs::write(rig.path("ca.crt"), successor.pem()).unwrap();
    assert_eq!(answers().await, [UNAUTHORIZED, "200 ok"]);
    fs::write(rig.path("ca.crt"), "").unwrap();
    assert_eq!(answers().await, [UNAUTHORIZED, "200 ok"]);
}

#[tokio::test]
async fn a_webhook_without_an_api_server_is_refused() {
    let rig = Rig::new();
    let error = Ports::bind(rig.config.clone(), Backend { reviewer: None, ..rig.backend() }).err().unwrap();
    assert_eq!(error.to_string(), "webhook authentication needs an API server: give a kubeconfig, or turn it off");
}
