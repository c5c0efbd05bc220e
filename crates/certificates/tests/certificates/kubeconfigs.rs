//! Credentials that somebody else looks after: files, and plugins.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::api::Api;
use crate::authority::{EXPIRED, FRESH};
use crate::log;
use crate::rig::{Node, Rig, until, until_logged};

const VERSION: &str = "client.authentication.k8s.io/v1";

async fn start_as(rig: &mut Rig, user: Value) -> Node {
    rig.rotates = false;
    rig.write_kubeconfig("kubelet.conf", user);
    rig.start().await.unwrap()
}

/// The script runs in the rig's directory.
fn plugin(rig: &Rig, script: &str) -> Value {
    let (arguments, environment) =
        (["-c", &format!("cd $RIG; {script}")], [json!({"name": "RIG", "value": rig.path("")})]);
    json!({"exec": {"apiVersion": VERSION, "command": "sh", "args": arguments, "env": environment}})
}

fn answer(rig: &Rig, status: Value) {
    rig.write("answer", &json!({"apiVersion": VERSION, "kind": "ExecCredential", "status": status}).to_string());
}

#[tokio::test]
async fn replaced_files_are_taken_up_once_they_are_whole() {
    let mut rig = Rig::new().await;
    let (old, new) = (rig.api.authority.issue("old", FRESH), rig.api.authority.issue("new", FRESH));
    ["tls.crt", "tls.key"].iter().for_each(|file| rig.write(file, &old));
    let node = start_as(&mut rig, json!({"client-certificate": "tls.crt", "client-key": "tls.key"})).await;
    assert_eq!(node.user().await, "old");
    rig.write("tls.crt", &new);
    // Until the files are due to be read again.
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(node.user().await, "old");
    assert!(log::text().contains("its earlier version stays in use"));
    rig.write("tls.key", &new);
    node.until_user("new").await;
}

#[tokio::test]
async fn a_token_file_is_followed() {
    let mut rig = Rig::new().await;
    rig.api.accept_tokens(&["first", "second"]);
    rig.write("token", "first\n");
    let node = start_as(&mut rig, json!({"tokenFile": "token"})).await;
    assert_eq!(node.user().await, "first");
    rig.write("token", "second");
    node.until_user("second").await;
}

#[tokio::test]
async fn a_plugin_runs_once_until_its_credential_is_refused_or_expires() {
    let mut rig = Rig::new().await;
    rig.api.accept_tokens(&["first"]);
    answer(&rig, json!({"token": "first"}));
    let mut user = plugin(&rig, "echo $KUBERNETES_EXEC_INFO >>runs; cat answer");
    user["exec"]["provideClusterInfo"] = true.into();
    let node = start_as(&mut rig, user).await;
    assert_eq!(<[_; 2]>::from(tokio::join!(node.user(), node.user())), ["first"; 2]);
    assert_eq!(node.user().await, "first");
    let told: Value = serde_json::from_str(&rig.read("runs")).unwrap();
    assert_eq!((&told["apiVersion"], &told["spec"]["interactive"]), (&json!(VERSION), &json!(false)));
    assert_eq!(told["spec"]["cluster"]["server"], rig.api.url);
    assert_eq!(told["spec"]["cluster"]["config"], json!({"audience": "here"}));

    let soon = jiff::Timestamp::now() + Duration::from_secs(1);
    answer(&rig, json!({"token": "second", "expirationTimestamp": soon.to_string()}));
    rig.api.accept_tokens(&["second"]);
    node.until_user("second").await;
    let pem = rig.api.authority.issue("third", FRESH);
    answer(&rig, json!({"clientCertificateData": pem, "clientKeyData": pem}));
    node.until_user("third").await;
}

#[tokio::test]
async fn a_plugin_of_a_retired_version_or_that_wants_a_terminal_is_run_with_a_warning() {
    for (field, value, warning) in [
        ("apiVersion", json!("client.authentication.k8s.io/v1alpha1"), "credential plugin sh should be"),
        ("apiVersion", Value::Null, "credential plugin sh should be"),
        ("interactiveMode", json!("Always"), "sh gets no terminal"),
    ] {
        let mut rig = Rig::new().await;
        rig.api.accept_tokens(&["first"]);
        answer(&rig, json!({"token": "first"}));
        let mut user = plugin(&rig, "cat answer");
        user["exec"][field] = value;
        assert_eq!(start_as(&mut rig, user).await.user().await, "first");
        assert!(log::text().contains(warning), "{}", log::text());
    }
}

#[tokio::test]
async fn a_plugin_that_fails_is_named_with_the_cause_and_its_output_is_not_quoted() {
    let reply = |rest| format!(r#"echo '{{"apiVersion": "{VERSION}", "status": {{"token": "hush"{rest}}}}}'"#);
    for (script, cause) in [
        ("echo hush; echo no role >&2; exit 3".into(), "sh failed (exit status: 3): no role"),
        ("kill -SEGV $$".into(), "sh failed (signal: 11"),
        ("echo hush".into(), "sh gave no credential: its output is not JSON"),
        ("yes hush".into(), "sh wrote over 1 MiB"),
        (reply("").replace("/v1", "/v1beta1"), "sh gave no credential: its output is not an ExecCredential of"),
        (reply(r#", "clientKeyData": "hush""#), "sh gave no credential: its status needs a token, or both"),
        (reply(r#", "expirationTimestamp": "hush""#), "sh gave no credential: its expirationTimestamp is not"),
    ] {
        let mut rig = Rig::new().await;
        let user = plugin(&rig, &script);
        let error = start_as(&mut rig, user).await.user().await;
        assert!(error.contains(&format!("the credential plugin {cause}")) && log::text().contains(cause), "{error}");
    }
    let missing = json!({"exec": {"apiVersion": VERSION, "command": "/no/plugin", "installHint": "ask Ada"}});
    let mut rig = Rig::new().await;
    assert!(start_as(&mut rig, missing).await.user().await.ends_with("/no/plugin was not found: ask Ada"));
    assert!(!log::text().contains("hush"));
}

#[tokio::test]
async fn a_plugin_that_hangs_is_killed_with_its_children_and_tried_again() {
    let mut rig = Rig::new().await;
    rig.api.accept_tokens(&["late"]);
    let user = plugin(&rig, "cat answer || { sleep 1000 & echo $! >child; wait; }");
    let node = start_as(&mut rig, user).await;
    let hurry = async {
        until("the plugin", || rig.read("child").ends_with('\n')).await;
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(21)).await;
        tokio::time::resume();
    };
    tokio::join!(node.user(), hurry);
    until_logged("the credential plugin sh did not finish within 20s").await;
    let arguments = Path::new("/proc").join(rig.read("child").trim()).join("cmdline");
    until("its child to end", || std::fs::read(&arguments).unwrap_or_default().is_empty()).await;
    answer(&rig, json!({"token": "late"}));
    node.until_user("late").await;
}

#[tokio::test]
async fn a_plugin_may_leave_an_agent_behind_that_has_its_standard_error() {
    let mut rig = Rig::new().await;
    rig.api.accept_tokens(&["first"]);
    answer(&rig, json!({"token": "first"}));
    let user = plugin(&rig, "while test -e answer; do sleep 0.1; done >/dev/null & cat answer");
    assert_eq!(start_as(&mut rig, user).await.user().await, "first");
}

#[tokio::test]
async fn an_auth_provider_gives_its_token_or_runs_its_command() {
    let printed = json!({"credential": {"token": "given", "expiry": "2999-01-01T00:00:00Z"}}).to_string();
    for (name, config) in [
        ("oidc", json!({"id-token": "given"})),
        ("gcp", json!({"access-token": "given", "expiry": "2999-01-01T00:00:00Z"})),
        ("gcp", json!({"cmd-path": "echo", "cmd-args": "given"})),
        (
            "gcp",
            json!({"access-token": "stale", "cmd-path": "echo", "cmd-args": printed,
                   "token-key": "{.credential.token}", "expiry-key": "{.credential.expiry}"}),
        ),
    ] {
        let mut rig = Rig::new().await;
        rig.api.accept_tokens(&["given"]);
        let node = start_as(&mut rig, json!({"auth-provider": {"name": name, "config": config}})).await;
        assert_eq!(node.user().await, "given", "{config}");
    }
    let rig = Rig::new().await;
    rig.write_kubeconfig("kubelet.conf", json!({"auth-provider": {"name": "azure"}}));
    assert!(rig.start().await.err().unwrap().contains("auth-provider: only oidc and gcp are supported"));
}

#[tokio::test]
async fn a_server_whose_own_certificate_has_expired_is_told_of_with_the_remedy() {
    let mut rig = Rig::new().await;
    rig.api = Api::start(EXPIRED).await;
    let error = start_as(&mut rig, json!({"token": "any"})).await.user().await;
    assert!(error.contains("certificate expired") && error.contains("kubeadm certs renew"), "{error}");
}
