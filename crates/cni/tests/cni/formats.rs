//! Records that other builds wrote.

use std::fs;

use minke_cni::Pod;
use minke_testbed::{isolated, shell};
use serde_json::{Value, json};

use crate::fixture::*;

#[test]
fn format_1_is_undone_and_a_newer_one_is_refused_and_kept() {
    isolated(|| {
        configure("n.conf", json!({"name": "n", "type": "a"}));
        plugin("a", RESULT, ":");
        let (runtime, file) = (Runtime::start(), format!("{RECORDS}/id.json"));
        runtime.add("id", &Pod::default()).unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&fs::read(&file).unwrap()).unwrap()["format"], 1);

        let newer = r#"{"format": 2, "chain": []}"#;
        fs::write(&file, newer).unwrap();
        assert!(runtime.delete("id").unwrap_err().ends_with("id.json: it has format 2, and this minke reads 1"));
        assert_eq!((calls(), fs::read_to_string(&file).unwrap()), ("a ADD id".into(), newer.into()));

        let sample = json!({
            "format": 1, "arguments": "K8S_POD_NAME=web", "settings": {"portMappings": [80]}, "result": {"ips": []},
            "chain": {"name": "old", "version": "1.0.0", "plugins": [{"type": "a", "capabilities": {"portMappings": true}}]},
        });
        fs::write(&file, sample.to_string()).unwrap();
        runtime.delete("id").unwrap();
        let given = input_of("a.DEL");
        assert_eq!((&given["name"], &given["runtimeConfig"]), (&json!("old"), &sample["settings"]));
        assert_eq!(given["prevResult"]["ips"], json!([]));
        assert!(shell("cat /run/a.DEL.env").contains("K8S_POD_NAME=web"));
        assert_eq!(traces(), "");
    });
}
