//! Stores that other builds wrote. A sample is never edited.

use std::fs;

use minke_images::{Config, Image};
use minke_testbed::{isolated, shell};
use serde_json::{Value, json};

use crate::fixture::{STORE, add, assert_fails, contents, image_with, import, store};

const HEX: &str = "1111111111111111111111111111111111111111111111111111111111111111";

fn write(file: &str, version: u32, content: Value) {
    fs::write(format!("{STORE}/{file}"), json!({"version": version, "content": content}).to_string()).unwrap();
}

fn write_sample() -> Image {
    shell(&format!("mkdir -p {STORE}; cd {STORE}; mkdir -p images layers/abc; echo text >layers/abc/file"));
    let (id, tag, digest) = (format!("sha256:{HEX}"), "example.test/app:1", format!("example.test/app@sha256:{HEX}"));
    write("index.json", 1, json!({"images": {&id: {"tags": [tag], "digests": [digest], "kept_untagged": false}}}));
    let config = json!({
        "user": "u", "env": ["A=b"], "entrypoint": ["e"], "cmd": ["c"], "working_dir": "/w", "stop_signal": "INT",
        "volumes": ["/v"],
    });
    write(&format!("images/{HEX}"), 1, json!({"size": 5, "config": config, "layers": ["abc"]}));
    let mut expected = Config::default();
    (expected.user, expected.working_dir, expected.stop_signal) = ("u".into(), "/w".into(), "INT".into());
    [expected.env, expected.entrypoint, expected.cmd, expected.volumes] =
        ["A=b", "e", "c", "/v"].map(|it| vec![it.into()]);
    let layers = vec![format!("{STORE}/layers/abc").into()];
    Image { id, tags: vec![tag.into()], digests: vec![digest], size: 5, is_imported: false, config: expected, layers }
}

#[test]
fn a_store_of_format_1_is_read_whole_and_added_to() {
    isolated(|| {
        let image = write_sample();
        add("new", &image_with(&["a"]));
        assert_eq!(fs::read_to_string(image.layers[0].join("file")).unwrap(), "text\n");
        assert_eq!(store().find("example.test/app:1").unwrap(), Some(image));
    });
}

#[test]
fn a_newer_store_is_refused_and_nothing_in_it_changes() {
    isolated(|| {
        write_sample();
        add("other", &image_with(&["a"]));
        write("index.json", 2, json!("anything"));
        let (before, refusal) = (contents(), "index.json has format 2, and this minke reads 1");
        assert_fails(store().list(), refusal);
        assert_fails(import(&image_with(&["b"]).oci_archive("new")), refusal);
        assert_fails(store().remove("example.test/app:1"), refusal);
        assert_fails(store().sweep(), refusal);
        assert_eq!(contents(), before);
    });
}
