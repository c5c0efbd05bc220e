//! The node's ports, and who may use them.

use serde_json::{Value, json};

use crate::harness::{
    Authority, Case, IDLE, Identity, NODE, NODE_IP, Scene, Session, api, case, output_of, wait_until,
};

pub(super) const CASES: &[Case] = &[
    case!(only_a_known_certificate_or_token_gets_in),
    case!(the_api_server_decides_who_may_do_what),
    case!(healthz_is_open_on_loopback_alone),
    case!(pods_and_configz_show_what_the_node_has),
    case!(without_a_certificate_the_node_makes_its_own).needs_parts_apart().alone(),
];

/// The status of the answer, or 000 if there is none.
fn status(scene: &Scene, arguments: &str) -> String {
    let mut curl = scene.command("curl", &format!("-sk -o /dev/null -w %{{http_code}} {arguments}"));
    Session::start(&mut curl).finish().stdout
}

fn with_certificate(scene: &Scene, Identity { certificate, key }: &Identity, path: &str) -> String {
    status(scene, &format!("--cert {certificate} --key {key} https://{NODE_IP}:10250{path}"))
}

fn with_token(scene: &Scene, token: &str, path: &str) -> String {
    status(scene, &format!("--oauth2-bearer {token} https://{NODE_IP}:10250{path}"))
}

fn only_a_known_certificate_or_token_gets_in(scene: &Scene) {
    assert_eq!(with_certificate(scene, &scene.cluster.admin, "/healthz"), "200");
    for path in ["/healthz", "/pods", "/metrics", "/configz"] {
        assert_eq!(status(scene, &format!("https://{NODE_IP}:10250{path}")), "401", "{path}");
    }
    assert_eq!(with_token(scene, "made-up", "/pods"), "401");
    // Either the handshake or the request may be what is refused.
    let stranger = Authority::new("elsewhere").issue("admin", "system:masters");
    assert!(["000", "401"].contains(&with_certificate(scene, &stranger, "/pods").as_str()));
}

fn the_api_server_decides_who_may_do_what(scene: &Scene) {
    let rbac = "/apis/rbac.authorization.k8s.io/v1";
    let rule = json!({"apiGroups": [""], "resources": ["nodes/metrics"], "verbs": ["get"]});
    api::create(&format!("{rbac}/clusterroles"), json!({"metadata": {"name": "scraper"}, "rules": [rule]}));
    let binding = json!({
        "metadata": {"name": "scraper"}, "roleRef": {"kind": "ClusterRole", "name": "scraper"},
        "subjects": [{"kind": "ServiceAccount", "namespace": scene.namespace, "name": "default"}],
    });
    api::create(&format!("{rbac}/clusterrolebindings"), binding);
    let request = api::create(&scene.path("serviceaccounts/default/token"), json!({"spec": {}}));
    let token = request["status"]["token"].as_str().unwrap();
    wait_until("the grant to count", || with_token(scene, token, "/metrics") == "200");
    for path in ["/pods", "/stats/summary", "/containerLogs/a/b/c", "/exec/a/b/c?command=id&output=1"] {
        assert_eq!(with_token(scene, token, path), "403", "{path}");
    }
    assert_eq!(with_certificate(scene, &scene.cluster.authority.issue("guest", "guests"), "/metrics"), "403");
}

fn healthz_is_open_on_loopback_alone(scene: &Scene) {
    assert_eq!(output_of(&mut scene.command("curl", "-sf http://127.0.0.1:10248/healthz")), "ok");
    assert_eq!(status(scene, "--head http://127.0.0.1:10248/healthz"), "200");
    assert_eq!(status(scene, "http://127.0.0.1:10248/pods"), "404");
    for port in [10248, 10255] {
        assert_eq!(status(scene, &format!("http://{NODE_IP}:{port}/healthz")), "000", "{port}");
    }
}

fn pods_and_configz_show_what_the_node_has(scene: &Scene) {
    let uid = scene.pod("a", IDLE).start().uid();
    let is_it = |pod: &Value| pod["metadata"]["uid"] == uid && pod["status"]["phase"] == "Running";
    assert!(api::list(&scene.on_node("/pods")).iter().any(is_it));
    let config = &api::get(&scene.on_node("/configz"))["kubeletconfig"];
    let shown = json!([config["maxPods"], config["runtimeRequestTimeout"], config["authentication"]["anonymous"]]);
    assert_eq!(shown, json!([200, "2m0s", {"enabled": false}]));
}

fn without_a_certificate_the_node_makes_its_own(scene: &Scene) {
    scene.cluster.restart_node(json!({"tlsCertFile": null, "tlsPrivateKeyFile": null}));
    let Identity { certificate, key } = &scene.cluster.admin;
    let trust = format!("--cacert /var/lib/kubelet/pki/kubelet.crt --resolve {NODE}:10250:{NODE_IP}");
    let curl = format!("-sS {trust} --cert {certificate} --key {key} https://{NODE}:10250/healthz");
    assert_eq!(output_of(&mut scene.command("curl", &curl)), "ok");
}
