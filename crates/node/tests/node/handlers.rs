//! Probes and hooks, from the spec to the event.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::rig::Rig;

/// Answers `GET /<status>` with that status, `GET /silent` never, and anything else with 400.
async fn serve() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(async move {
                let mut stream = BufReader::new(stream);
                let request = String::from_utf8_lossy(stream.fill_buf().await?).into_owned();
                let status = request.strip_prefix("GET /").and_then(|rest| rest.split(' ').next()).unwrap_or("400");
                if status != "silent" {
                    stream.write_all(format!("HTTP/1.1 {status} X\r\nContent-Length: 0\r\n\r\n").as_bytes()).await?;
                }
                tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
            });
        }
    });
    port
}

async fn start(field: &str, value: Value) -> Rig {
    let rig = Rig::new();
    let ports = json!([{"name": "http", "containerPort": serve().await}]);
    rig.add("web", json!({"ports": ports, "env": [{"name": "WORD", "value": "false"}], field: value}), json!({}));
    rig
}

fn get(path: &str) -> Value {
    json!({"httpGet": {"port": "http", "path": path}})
}

fn exec(command: &str) -> Value {
    json!({"exec": {"command": [command]}})
}

#[tokio::test]
async fn a_passing_probe_makes_the_container_ready() {
    for probe in [exec("true"), get("/204"), get("/304"), json!({"tcpSocket": {"port": "http"}})] {
        start("readinessProbe", probe).await.status("/web/containerStatuses/0/ready", true).await;
    }
}

#[tokio::test]
async fn a_probe_that_does_not_pass_says_why() {
    for (mut probe, event) in [
        (exec("$(WORD)"), "probe failed: out err"),
        (exec("slow"), "probe failed: command timed out: \"slow\" timed out after 1s"),
        (get("/500"), "probe failed: HTTP probe failed with statuscode: 500"),
        (get("/silent"), "probe failed: no answer within 1s"),
        (get("/304"), "probe warning: Probe terminated redirects"),
        (json!({"tcpSocket": {"port": "other"}}), "unknown state: the container has no port named \"other\""),
    ] {
        probe["periodSeconds"] = 1.into();
        start("readinessProbe", probe).await.reported(event).await;
    }
}

#[tokio::test]
async fn a_hook_fails_on_an_exit_code_and_not_on_an_http_status() {
    let hook = async |handler| start("lifecycle", json!({"postStart": handler})).await;
    let failing = hook(exec("false")).await;
    failing.reported("command 'false' exited with 1: out err").await;
    failing.called("signal web/main/0").await;
    hook(get("/500")).await.status("/web/containerStatuses/0/ready", true).await;
    let mislabelled = hook(json!({"httpGet": {"port": "http", "path": "/200", "scheme": "HTTPS"}})).await;
    mislabelled.reported("LifecycleHTTPFallback").await;
    mislabelled.status("/web/containerStatuses/0/ready", true).await;
}
