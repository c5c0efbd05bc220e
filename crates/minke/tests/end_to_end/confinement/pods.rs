//! Pods that run shell scripts, and the two ways that a test judges one: by what it prints, or by its refusal.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{BUSYBOX, Run, Transcript, import, minke, pod};

/// Ends a script: prints `waiting`, and exits with 0 when it is told to stop.
pub(super) const WAIT: &str = "trap 'exit 0' TERM; echo waiting; while :; do sleep 1 & wait; done";

/// One stream keeps the lines in order. `try COMMAND` prints `ok`, or the cause at the end of the command's error.
const PRELUDE: &str = r#"exec 2>&1; try() { if said=$("$@" 2>&1); then echo ok; else echo "${said##*: }"; fi; }"#;

/// The only container of a pod.
pub(super) fn app(script: &str, fields: Value) -> Value {
    container("app", script, fields)
}

/// `fields` are added to the container's, or replace them.
pub(super) fn container(name: &str, script: &str, fields: Value) -> Value {
    merged(json!({"name": name, "image": BUSYBOX, "command": ["sh", "-c", format!("{PRELUDE}\n{script}")]}), fields)
}

/// A pod whose containers run once, unless `fields` of its spec say otherwise.
pub(super) fn manifest(fields: Value, containers: &[Value]) -> String {
    named("test", fields, containers)
}

pub(super) fn named(name: &str, fields: Value, containers: &[Value]) -> String {
    pod(name, &merged(json!({"restartPolicy": "Never", "containers": containers}), fields).to_string())
}

/// A pod with nothing special about it but `fields` of its one container.
pub(super) fn simple(script: &str, fields: Value) -> String {
    manifest(json!({}), &[app(script, fields)])
}

/// Imports an image, and returns the container field that names it.
pub(super) fn with_image(image: &minke_testbed::Image) -> Value {
    let name = format!("example.test/made:{}", &image.config_blob().digest()["sha256:".len()..][..12]);
    import(&name, image);
    json!({"image": name})
}

pub(super) fn merged(mut base: Value, fields: Value) -> Value {
    base.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    base
}

pub(super) fn start_with(flags: &[&str], manifests: &str) -> Run {
    Run::of(minke(&[&["run", "-"], flags].concat()), manifests.as_bytes())
}

/// Returns once a container has reached [`WAIT`].
#[track_caller]
pub(super) fn start_waiting(flags: &[&str], manifests: &str) -> Run {
    let mut run = start_with(flags, manifests);
    run.wait_for("| waiting");
    run
}

/// The pod succeeds, and `app` prints exactly these lines.
#[track_caller]
pub(super) fn check(manifests: &str, lines: &[&str]) {
    check_output(&Run::start(manifests).finish(), lines);
}

#[track_caller]
pub(super) fn check_output(transcript: &Transcript, lines: &[&str]) {
    assert_eq!(transcript.assert_code(0).output("app"), lines, "in:\n{transcript}");
}

/// minke names this cause, and `app` never starts.
#[track_caller]
pub(super) fn check_refused(mut run: Run, cause: &str) {
    run.wait_for(cause);
    let transcript = run.interrupt();
    assert_eq!(transcript.count("app * Started"), 0, "in:\n{transcript}");
    assert_ne!(transcript.code, Some(0), "in:\n{transcript}");
}

/// Writes a file on the machine, with its parents.
pub(super) fn write(path: &str, content: impl AsRef<[u8]>) {
    fs::create_dir_all(Path::new(path).parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// The names in a directory of the machine's, in order. A missing one has none.
pub(super) fn entries(directory: &str) -> Vec<String> {
    let listing = fs::read_dir(directory).into_iter().flatten();
    let mut names: Vec<_> = listing.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
