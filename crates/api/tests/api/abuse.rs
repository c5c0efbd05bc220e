//! Requests that are too large, too deep or plain noise. Each is refused, and the server goes on.

use minke_model::Json;
use serde_json::{Value, json};

use crate::rig::{MAPS, Rig};

const JSON: &str = "Content-Type: application/json";
const YAML: &str = "Content-Type: application/yaml";

#[test]
fn bombs_are_refused() {
    let rig = Rig::new();
    let (map, before) = (format!("{MAPS}/a"), rig.add_map("a"));
    let with_data = |bytes| json!({"metadata": {"name": "b"}, "data": {"k": "x".repeat(bytes)}}).to_string();
    let aliases =
        (1..30).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| text + &format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    let copies = (0..40).map(|n| json!({"op": "copy", "from": "/metadata", "path": format!("/metadata/{n}")}));
    let steps = vec![json!({"op": "test", "path": "/kind", "value": "ConfigMap"}); 10_001];
    let patch = "Content-Type: application/json-patch+json";
    for (method, path, header, body, code) in [
        ("POST", MAPS, JSON, with_data(3 << 20), 413),
        ("POST", MAPS, JSON, with_data(2 << 20), 422),
        ("POST", MAPS, JSON, "[".repeat(1 << 20), 400),
        ("POST", MAPS, YAML, "a: ".to_owned() + &"[".repeat(1 << 20), 400),
        ("POST", MAPS, YAML, aliases, 400),
        ("PATCH", &map, "Content-Type: application/merge-patch+json", r#"{"a":"#.repeat(100_000), 400),
        ("PATCH", &map, patch, Value::from_iter(copies).to_string(), 422),
        ("PATCH", &map, patch, Value::from(steps).to_string(), 413),
    ] {
        let answer = rig.send(method, path, &[header], &body);
        assert_eq!(answer.code, code, "{body:.80}: {:.300}", answer.text());
        assert_eq!(serde_json::from_slice::<Value>(&answer.body).unwrap()["kind"], "Status");
    }
    assert_eq!(rig.admin.find(&map), before);
}

#[test]
fn stray_keys_are_refused_by_name() {
    let (rig, path) = (Rig::new(), format!("{MAPS}?fieldValidation=Strict"));
    for (header, body, expected) in [
        (JSON, r#"{"dat": {}, "data": {}, "data": {}}"#, r#"error: unknown field "dat", duplicate field "data""#),
        (YAML, "data:\n  k: a\n  k: b\n", r#"line 3: key "k" already set in map, on line 2"#),
    ] {
        let status: Value = serde_json::from_slice(&rig.send("POST", &path, &[header], body).body).unwrap();
        assert!(status["code"] == 400 && status["message"].text().ends_with(expected), "{status}");
    }
}

#[test]
fn a_stranger_sees_only_health_and_the_version() {
    let rig = Rig::new();
    let code =
        |path, headers: &[&str]| rig.anonymous.connect().unwrap().exchange("GET", path, headers, b"").unwrap().code;
    assert_eq!(["/readyz", "/version"].map(|path| code(path, &[])), [200; 2]);
    assert_eq!(
        [MAPS, "/apis", "/metrics", "/openapi/v3", "/healthz/../api/v1/secrets"].map(|path| code(path, &[])),
        [403; 5]
    );
    assert_eq!(code(MAPS, &["Impersonate-User: minke-admin", "Impersonate-Group: system:masters"]), 403);
    assert_eq!(code("/version", &["Authorization: Bearer wrong"]), 401);
}

#[test]
fn rights_in_a_namespace_reach_nothing_outside_it() {
    let (rig, home) = (Rig::new(), "/api/v1/namespaces/default");
    let binding = json!({
        "metadata": {"name": "a"}, "subjects": [{"kind": "User", "name": "alice"}],
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
    });
    rig.admin.call("POST", "/apis/rbac.authorization.k8s.io/v1/namespaces/default/rolebindings", &binding);
    rig.admin.call("POST", "/api/v1/namespaces", &json!({"metadata": {"name": "other"}}));
    rig.admin.call("POST", "/api/v1/nodes", &json!({"metadata": {"name": "bare"}}));
    let code = |method, rest: &str| rig.send(method, &format!("{home}{rest}"), &["Impersonate-User: alice"], "").code;
    assert_eq!(code("GET", ""), 200);
    for rest in ["/namespaces", "/namespaces/other", "/namespaces/other/finalize", "/nodes", "/nodes/bare/proxy/"] {
        assert_eq!(["GET", "POST", "PUT", "DELETE", "OPTIONS"].map(|method| code(method, rest)), [404; 5], "{rest}");
    }
}

#[test]
fn others_who_take_every_seat_do_not_lock_an_administrator_out() {
    let (rig, path) = (Rig::new(), "/apis/authentication.k8s.io/v1/selfsubjectreviews");
    let stall = |_| {
        let mut connection = rig.admin.connect().unwrap();
        // The server asks for the body once the request has a seat.
        let headers = ["Impersonate-User: alice", "Expect: 100-continue", "Transfer-Encoding: chunked"];
        assert_eq!(connection.exchange("POST", path, &headers, b"").unwrap().code, 100);
        connection
    };
    let _stalled: Vec<_> = (0..200).map(stall).collect();
    assert_eq!(rig.add_map("a").name(), "a");
}

#[test]
fn no_field_of_the_wrong_shape_breaks_the_server() {
    let rig = Rig::new();
    let (mut connection, mut random) = (rig.admin.connect().unwrap(), fastrand::Rng::with_seed(1));
    let mut count = 0;
    for (path, object) in crate::differential::creations() {
        let trial = format!("{}?dryRun=All", path.split('?').next().unwrap());
        for _ in 0..5 {
            let mut object = object.clone();
            (0..random.usize(1..4)).for_each(|_| spoil(&mut object, &mut random));
            // A panic would close the connection.
            let (code, _) =
                connection.request("POST", &trial, &object).unwrap_or_else(|error| panic!("{object}: {error}"));
            count += usize::from(code == 201);
        }
        // Later ones may need it.
        connection.request("POST", &path, &object).unwrap();
    }
    assert!(count > 20, "only {count} got past validation");
}

fn spoil(value: &mut Value, random: &mut fastrand::Rng) {
    let mut children: Vec<_> = match value {
        Value::Object(entries) => entries.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    if !children.is_empty() && random.u8(..8) > 0 {
        return spoil(children.swap_remove(random.usize(..children.len())), random);
    }
    let odd = json!([null, "", "é/%", -1, i32::MAX, i64::MIN, i64::MAX, true, {}, [], [null], [{}], {"": null}]);
    *value = odd.items()[random.usize(..odd.items().len())].clone();
}
