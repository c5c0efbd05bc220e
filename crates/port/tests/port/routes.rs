use std::io::Read;
use std::sync::atomic::Ordering;

use flate2::read::GzDecoder;
use k8s_openapi::List;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use crate::client::{Client, body};
use crate::rig::Rig;

const NOT_FOUND: &str = "404 404 page not found\n";
const DISABLED: &str = "405 Debug endpoints are disabled.\n";

#[tokio::test]
async fn each_route_answers_over_both_versions_of_http() {
    let rig = Rig::started();
    let cases = [
        ("GET /configz", r#"200 {"kubeletconfig":{}}"#),
        ("GET /stats/summary", "200 Summary { only_cpu_and_memory: false }"),
        ("POST /stats/summary?only_cpu_and_memory=true", "200 Summary { only_cpu_and_memory: true }"),
        ("GET /metrics", "200 Metrics"),
        ("GET /metrics/resource", "200 Resource"),
        ("GET /metrics/probes", "200 Probes"),
        ("POST /run/ns/pod/app?cmd=echo+a%3Bb", r#"200 new ["echo", "a;b"]!"#),
        ("POST /run/ns/pod/uid/app?cmd=false", "500 command 'false' exited with 1: !"),
        ("POST /run/ns/pod/app", "400 the parameter \"cmd\" is required"),
        ("GET /run/ns/pod/app?cmd=echo", "405 405: Method Not Allowed"),
        ("POST /pods", "405 405: Method Not Allowed"),
        ("GET /logs/syslog", "501 minke does not serve the machine's own log files\n"),
        ("GET /debug/pprof/heap", "501 minke does not serve profiles\n"),
        ("POST /checkpoint/ns/pod/app", "501 minke does not checkpoint containers\n"),
        ("GET /", NOT_FOUND),
        ("GET /metrics/other", NOT_FOUND),
        ("GET /exec/ns/pod", NOT_FOUND),
        ("GET /pods/%ff", "400 the path must start with a slash, and be UTF-8\n"),
    ];
    for is_http2 in [false, true] {
        let client = Client { is_http2, ..rig.admin() };
        client.check(&cases).await;
        let form = Client { body: "cmd=id+-u", ..client.header("content-type", "application/x-www-form-urlencoded") };
        assert_eq!(form.ask("POST /run/ns/pod/app").await, r#"200 new ["id", "-u"]!"#);
    }
}

#[tokio::test]
async fn pods_are_listed_with_their_current_status_or_as_the_runtime_has_them() {
    let rig = Rig::started();
    rig.add_pod("second", |_| {});
    let pods: List<Pod> = serde_json::from_slice(&body(rig.admin().send("GET /pods").await.unwrap()).await).unwrap();
    let phases: Vec<_> = pods.items.into_iter().map(|pod| pod.status.unwrap().phase.unwrap()).collect();
    assert_eq!(phases, ["Running", "Running"]);

    let running = body(rig.admin().send("GET /runningpods/").await.unwrap()).await;
    let expected = json!([{
        "metadata": {"namespace": "ns", "name": "pod", "uid": "uid"},
        "spec": {"containers": [{"name": "app", "image": "sha256:1", "resources": {}}]},
        "status": {},
    }]);
    assert_eq!(serde_json::from_slice::<Value>(&running).unwrap()["items"], expected);
}

#[tokio::test]
async fn a_report_is_compressed_for_those_who_ask() {
    let (rig, expected) = (Rig::started(), "Cadvisor\n".repeat(100_000));
    for (accepted, is_compressed) in [("br, gzip;q=0.5", true), ("gzip; q=0.0", false), ("identity", false)] {
        let response = rig.admin().header("accept-encoding", accepted).send("GET /metrics/cadvisor").await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/plain; version=0.0.4; charset=utf-8");
        assert_eq!(response.headers().contains_key("content-encoding"), is_compressed);
        let (bytes, mut text) = (body(response).await, String::new());
        if is_compressed {
            GzDecoder::new(&*bytes).read_to_string(&mut text)
        } else {
            (&*bytes).read_to_string(&mut text)
        }
        .unwrap();
        assert!(text == expected);
    }
    rig.node.is_stuck.store(true, Ordering::Relaxed);
    assert_eq!(rig.admin().ask("GET /metrics").await, "500 no figures");
}

#[tokio::test]
async fn the_health_port_has_the_checks_and_nothing_else() {
    let rig = Rig::started();
    let client = Client::plain(rig.addresses.healthz.unwrap());
    let healthy = [
        ("GET /healthz", "200 ok"),
        ("HEAD /healthz", "200 "),
        ("GET /healthz?verbose", "200 [+]ping ok\n[+]log ok\n[+]syncloop ok\nhealthz check passed\n"),
        ("GET /healthz/other", NOT_FOUND),
        ("GET /pods", NOT_FOUND),
        ("GET /exec/ns/pod/app", NOT_FOUND),
    ];
    client.check(&healthy).await;

    rig.node.is_stuck.store(true, Ordering::Relaxed);
    let excluded = "200 [+]ping ok\n[+]log ok\n[+]syncloop excluded: ok\n\
        warn: some health checks cannot be excluded: no matches for \"zip\"\nhealthz check passed\n";
    let stuck = [
        ("GET /healthz", "500 [+]ping ok\n[+]log ok\n[-]syncloop failed: reason withheld\nhealthz check failed\n"),
        ("GET /healthz/syncloop", "500 internal server error: stuck\n"),
        ("GET /healthz/ping", "200 ok"),
        ("GET /healthz?verbose&exclude=syncloop&exclude=zip", excluded),
    ];
    client.check(&stuck).await;

    let metrics = rig.admin().ask("GET /metrics/slis").await;
    for line in [
        r#"kubernetes_healthcheck{name="ping",type="healthz"} 1"#,
        r#"kubernetes_healthcheck{name="syncloop",type="healthz"} 0"#,
        r#"kubernetes_healthchecks_total{name="syncloop",status="success",type="healthz"} 3"#,
        r#"kubernetes_healthchecks_total{name="syncloop",status="error",type="healthz"} 2"#,
    ] {
        assert!(metrics.lines().any(|it| it == line), "{line} is not in {metrics}");
    }
}

#[tokio::test]
async fn neither_the_read_only_port_nor_one_without_debugging_reaches_into_pods() {
    let mut rig = Rig::new();
    rig.config.debugging_handlers = false;
    rig.start().unwrap();
    for client in [Client::plain(rig.addresses.read_only.unwrap()), rig.admin()] {
        assert!(client.ask("GET /pods").await.starts_with("200 {"));
        client.check(&[("GET /metrics", "200 Metrics"), ("GET /healthz", "200 ok"), ("GET /configz", NOT_FOUND)]).await;
        for part in ["run", "exec", "attach", "portForward", "containerLogs", "runningpods", "logs"] {
            assert_eq!(client.ask(&format!("POST /{part}/ns/pod/app?cmd=id")).await, DISABLED);
        }
    }
}
