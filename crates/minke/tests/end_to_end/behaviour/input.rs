//! Manifests as people have them, good and bad.

use std::fs;

use super::journal::entries;
use super::pods::{Pod, object, script};
use crate::harness::{BUSYBOX, Run, Transcript, minke, on_machine, pod, run};

fn run_paths(paths: &[&str], input: &str) -> Transcript {
    Run::of(minke(&[&["run"], paths].concat()), input.as_bytes()).finish()
}

#[test]
fn files_directories_and_standard_input_make_one_run() {
    on_machine(|| {
        let greeter = |name| {
            let app = script("app", "echo $WORD").set("envFrom", "[{configMapRef: {name: words}}]");
            Pod::named(name).app(app).to_string()
        };
        let powershell = format!("\u{feff}{}", greeter("wide").replace('\n', "\r\n"));
        let map = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "words"}, "data": {"WORD": "hi"}}"#;
        fs::create_dir("/tmp/dir").unwrap();
        fs::write("/tmp/dir/pod.yml", greeter("listed")).unwrap();
        fs::write("/tmp/dir/list.json", format!(r#"{{"apiVersion": "v1", "kind": "List", "items": [{map}]}}"#))
            .unwrap();
        fs::write("/tmp/dir/README.md", "Not: a: manifest").unwrap();
        fs::write("/tmp/wide", powershell.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
        let transcript = run_paths(&["/tmp/dir", "/tmp/wide", "-"], &greeter("piped"));
        for name in ["listed/app", "wide/app", "piped/app"] {
            assert_eq!(transcript.assert_code(0).output(name), ["hi"], "{transcript}");
        }
    });
}

#[test]
fn a_workload_runs_one_pod_of_its_template_and_says_so() {
    on_machine(|| {
        let workload = |kind: &str, spec: &str, policy: &str| {
            let app = format!("{{name: app, image: {BUSYBOX}, command: [hostname]}}");
            let pod = format!("{{metadata: {{labels: {{a: b}}}}, spec: {{{policy} containers: [{app}]}}}}");
            format!("{kind}\nmetadata: {{name: work}}\nspec: {{{spec}, template: {pod}}}\n")
        };
        let job = workload("apiVersion: batch/v1\nkind: Job", "completions: 3", "restartPolicy: Never,");
        let transcript = run(&format!("{job}{}", object("Service", "front", "spec: {ports: [{port: 80}]}")));
        transcript.assert_code(0).assert_in_order(&["Job \"work\": running one pod of its template", "app | work"]);
        assert_eq!((transcript.count("app * Started"), transcript.count("skipped Service \"front\"")), (1, 1));

        let replicas = "replicas: 3, selector: {matchLabels: {a: b}}";
        let mut run = Run::start(&workload("apiVersion: apps/v1\nkind: Deployment", replicas, ""));
        run.wait_for("Deployment \"work\": running one pod of its template");
        run.wait_for("app * Started (restart 1)");
        assert_eq!(run.interrupt().count("* Pending"), 1);
    });
}

#[test]
fn a_pod_saved_from_a_cluster_runs_afresh_without_its_token() {
    on_machine(|| {
        let transcript = run(include_str!("saved_pod.yaml"));
        transcript
            .assert_code(0)
            .assert_in_order(&["left out the volume \"kube-api-access-q9z4d\"", "app | report-x7k2p"]);
        assert_eq!((transcript.count("<stdin>"), transcript.count("restart")), (1, 0), "{transcript}");
    });
}

#[test]
fn a_bad_manifest_gets_its_file_line_field_and_cause_and_nothing_starts() {
    on_machine(|| {
        let good = Pod::of(script("app", "note started")).to_string();
        // The last line, the tenth, is the wrong one.
        for (last_line, field, cause) in [
            ("  comand: [x]", "spec.containers[0].comand", "did you mean \"command\""),
            ("  command: echo", "spec.containers[0].command", "list"),
            ("  env: [{name: A, value: 1}]", "spec.containers[0].env[0].value", "string"),
            ("  resources: {limits: {memory: 1GB}}", "spec.containers[0].resources.limits[memory]", "1GB"),
            ("  volumeMounts: [{name: absent, mountPath: /v}]", "spec.containers[0].volumeMounts[0].name", "absent"),
            ("  image: again", "image", "already set"),
            ("- {name: app, image: BUSYBOX}", "spec.containers[1].name", "duplicate"),
            ("\targs: [x]", "", "tab"),
            ("os: {name: windows}", "spec.os.name", "only Linux"),
            ("volumes: [{name: v, gitRepo: {repository: r}}]", "spec.volumes[0].gitRepo", "not supported"),
        ] {
            fs::write("/tmp/bad.yaml", pod("bad", &format!("containers:\n- name: app\n  image: BUSYBOX\n{last_line}")))
                .unwrap();
            let transcript = run_paths(&["-", "/tmp/bad.yaml"], &good);
            transcript.assert_code(2);
            let is_clear = |line: &String| {
                line.starts_with("error: /tmp/bad.yaml:10:") && line.contains(field) && line.contains(cause)
            };
            assert!(matches!(&transcript.lines[..], [line] if is_clear(line)), "{last_line}:\n{transcript}");
        }
        assert_eq!(entries(), [""; 0]);
    });
}

#[test]
fn input_with_no_pod_or_the_same_pod_twice_is_refused() {
    on_machine(|| {
        fs::create_dir("/tmp/empty").unwrap();
        for (path, input, complaint) in [
            ("/tmp/absent.yaml", String::new(), "/tmp/absent.yaml: cannot read"),
            ("/tmp/empty", String::new(), "/tmp/empty: this directory has no"),
            ("/dev/zero", String::new(), "MiB"),
            ("-", String::new(), "no pod to run"),
            ("-", object("ConfigMap", "alone", "data: {}"), "no pod to run"),
            ("-", Pod::of(script("app", "true")).to_string().repeat(2), "\"test\""),
        ] {
            run_paths(&[path], &input).assert_code(2).assert_in_order(&[complaint]);
        }
    });
}

#[test]
fn a_field_with_no_effect_is_warned_of_once_and_the_pod_runs() {
    on_machine(|| {
        let spec = "nodeSelector: {disk: ssd}\nrestartPolicy: Never\ncontainers: [{name: app, image: BUSYBOX}]";
        let transcript = run(&pod("test", spec));
        transcript.assert_code(0).assert_in_order(&["warning: <stdin>:7:3: spec.nodeSelector: has no effect"]);
        assert_eq!(transcript.count("nodeSelector"), 1, "{transcript}");
    });
}
