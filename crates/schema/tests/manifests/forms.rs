//! Manifests as people and their tools save them.

use serde_json::{Value, json};

use crate::{EVERYTHING, EXPORTED, accepted, first_pod, pod};

fn objects(bytes: impl AsRef<[u8]>) -> Value {
    let read = accepted(bytes);
    json!([read.config_maps[0].object, read.secrets[0].object, read.pods[0].object])
}

#[test]
fn encodings_and_line_endings_change_nothing() {
    let expected = objects(EVERYTHING);
    assert_eq!(expected[0]["data"], json!({"greeting": "grüß dich", "script": "echo one\necho two\n"}));
    for text in [
        EVERYTHING.to_owned(),
        EVERYTHING.replace('\n', "\r\n"),
        EVERYTHING.replace("---\n", "---\n\u{feff}"),
        EVERYTHING.replace("---\n", "...\n---\n# nothing\n--- # more\n") + "---\n",
        format!("\u{feff}{EVERYTHING}"),
    ] {
        assert_eq!(objects(&text), expected);
        for unit in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(objects(text.encode_utf16().flat_map(unit).collect::<Vec<_>>()), expected);
        }
    }
}

#[test]
fn json_is_read_in_every_layout() {
    let expected = objects(EVERYTHING);
    let each = |write: fn(&Value) -> String| expected.as_array().unwrap().iter().map(write).collect::<Vec<_>>();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": expected});
    for text in [
        each(Value::to_string).concat(),
        each(|object| format!("{object:#}").replace("  ", "\t")).join("\r\n"),
        each(Value::to_string).join("\n---\n"),
        list.to_string().replace('/', "\\/").replace('ü', "\\u00fc"),
    ] {
        assert_eq!(objects(text), expected);
    }
}

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    for mode in ["0644", "0o644", "420", "0x1A4", "4_20", "420.0", "4.2e2", "+0b110100100", "!!int '420'"] {
        let read = first_pod(pod(&format!("volumes: [{{name: v, configMap: {{name: m, defaultMode: {mode}}}}}]"), ""));
        assert_eq!(read["spec"]["volumes"][0]["configMap"]["defaultMode"], 420, "{mode}");
    }
    for (field, pointer, expected) in [
        ("tty: on", "/tty", json!(true)),
        ("securityContext: {privileged: No}", "/securityContext/privileged", json!(false)),
        ("resources: {limits: {cpu: 1}}", "/resources/limits/cpu", json!("1")),
        ("resources: {limits: {cpu: .25}}", "/resources/limits/cpu", json!("250m")),
        ("resources: {limits: {memory: 129e6}}", "/resources/limits/memory", json!("129M")),
        ("args: [1.2.3, 12:30, 2025-01-31, -v, +inf]", "/args", json!(["1.2.3", "12:30", "2025-01-31", "-v", "+inf"])),
        ("args: [!!str 1, !!binary aGk=, 'no', null]", "/args", json!(["1", "hi", "no", ""])),
    ] {
        assert_eq!(first_pod(pod("", field))["spec"]["containers"][0].pointer(pointer), Some(&expected), "{field}");
    }
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    let read = first_pod(pod("nodeSelector: {a: own, <<: [{a: first, b: first}, {b: second, c: second}]}", ""));
    assert_eq!(read["spec"]["nodeSelector"], json!({"a": "own", "b": "first", "c": "second"}));
    assert_eq!(first_pod(EVERYTHING)["spec"]["initContainers"][1]["image"], "busybox:1.37");
}

#[test]
fn an_exported_pod_loses_what_its_cluster_gave_it() {
    let read = first_pod(EXPORTED);
    let metadata = json!({"name": "web-5d9f-x2b4z", "generateName": "web-5d9f-", "namespace": "shop", "generation": 1});
    assert_eq!((&read["metadata"], &read["status"]), (&metadata, &json!({"qosClass": "BestEffort"})));
    assert_eq!((read["spec"].get("nodeName"), read["spec"].get("ephemeralContainers")), (None, None));
    assert_eq!(read["spec"]["containers"][0].get("volumeMounts"), None);

    let manifests = accepted(EXPORTED);
    assert_eq!(manifests.notes.len(), 2);
    let problem = manifests.pods[0].origin.problem("spec.volumes[0].nfs", "no");
    assert_eq!(problem.to_string(), "f:46:7: spec.volumes[0].nfs: no");
}
