//! Version 2, as the keepers of earlier builds speak it. A sample is never edited: those keepers still run.

use minke_testbed::assert_sample_survives;
use serde_json::{Value, json};

use super::*;

#[track_caller]
fn check<T: Serialize + DeserializeOwned>(samples: impl IntoIterator<Item = Value>) {
    for sample in samples {
        let message: T = decode(format!("\x02{sample}").as_bytes()).unwrap();
        let bytes = encode(&message).unwrap();
        assert_sample_survives(&sample, &serde_json::from_slice(bytes.strip_prefix(b"\x02").unwrap()).unwrap());
    }
}

#[test]
fn an_older_keeper_understands_every_request() {
    let start = |stdin| {
        json!({"Start": {
            "id": "c", "bundle": "/b", "overlay": {"layers": ["/l"], "scratch": "/s"}, "log": "/0.log",
            "max_unread_log_bytes": 9, "stdin": stdin, "pids_of": "d", "keep_record": true,
            "handler": {"program": "/crun", "state": "/h", "options": ["--debug"]},
        }})
    };
    check::<Request>(["Empty", "Open", "Once"].map(start));
    check::<Request>([
        json!({"Watch": {"container": "c"}}),
        json!({"Exec": {"container": "c", "command": {"arguments": ["sh"], "terminal": {"columns": 80, "rows": 24}}}}),
        json!({"Attach": {"container": "c", "input": true}}),
        json!({"ReopenLog": {"container": "c"}}),
        json!({"Signal": {"container": "c", "signal": 15}}),
        json!({"Socket": {"ipv6": true}}),
        json!("Quit"),
    ]);
}

#[test]
fn a_start_with_image_volumes_is_understood() {
    check::<Request>([json!({"Start": {
        "id": "c", "bundle": "/b", "overlay": {"layers": ["/l"], "scratch": "/s"}, "log": null,
        "image_volumes": [{"source": "/b/image-0", "layers": ["/m"], "path": "/data"}],
        "max_unread_log_bytes": null, "stdin": "Empty", "pids_of": null, "keep_record": true, "handler": null,
    }})]);
    assert_eq!([USER_NAMESPACE, IMAGE_VOLUME_PREFIX], ["userns", "image-"]);
}

#[test]
fn every_reply_of_an_older_keeper_is_understood() {
    check::<Reply>([
        json!({"Started": {"pid": 7, "at": 1}}),
        json!({"Exited": {"code": 137, "started_at": 1, "at": 2, "out_of_memory": true, "log_error": "full"}}),
        json!("Done"),
        json!("Absent"),
        json!({"Failed": "why"}),
    ]);
}

#[test]
fn its_files_keep_their_names_and_a_newer_report_is_refused() {
    assert_eq!([SOCKET, CONFIG, ROOT], ["keeper.sock", "config.json", "rootfs"]);
    let bundle = tempfile::tempdir().unwrap();
    let read = |report: &str| {
        std::fs::write(bundle.path().join("report"), report).unwrap();
        crate::last_report(bundle.path()).map(|found| found.unwrap().0).map_err(|error| error.to_string())
    };
    assert_eq!(read("\x02{\"Started\":{\"pid\":7,\"at\":1}}"), Ok(Reply::Started { pid: 7, at: 1 }));
    assert_eq!(read("\x03{}"), Err("it is in version 3 of the keeper protocol, and this minke speaks 2".into()));
}
