//! Syntax and field errors: their places, their causes, and what they leave unsaid.

use crate::{EVERYTHING, check_refusals, pod, refused};

#[test]
fn syntax_errors_have_a_line_and_a_cause() {
    check_refusals([
        ("kind: Pod\nmetadata:\n\tname: p\n".into(), "f:3:1: a tab cannot indent YAML"),
        ("kind: Pod\nmetadata:\n  a: b\n  \tname: p\n".into(), "f:4:3: a tab cannot indent YAML"),
        ("kind: Pod\nspec: echo a: b\n".into(), "put text that has \": \" in quotes"),
        ("kind: 'Pod\n".into(), "unclosed quote"),
        ("```yaml\nkind: Pod\n```\n".into(), "remove the Markdown fence"),
        ("apiVersion:\u{a0}v1\nkind: Pod\n".into(), "replace the no-break space"),
        ("{\n  // a pod\n  \"a\": 1,\n  \"b\": 2 3\n}".into(), "JSON has no comments"),
        ("kind: *pod\n".into(), "f:1:7: kind: invalid YAML"),
        ("kind: &a [*a]\n".into(), "an alias cannot stand inside its own anchor"),
        ("kind: {<<: 1}\n".into(), "`<<` takes a mapping"),
        ("kind: !Ref x\n".into(), "f:1:7: kind: unknown YAML tag"),
        ("kind: {{ .Values.kind }}\n".into(), "render it first"),
        ("kind: Pod\n\0".into(), "f:2:1: a control character"),
        ("{\"kind\": \"Pod\"\n\"spec\": {}}".into(), "f:2:1: invalid JSON: expected `,` or `}`"),
        (pod("", "image: j"), r#"f:6:36: spec.containers[0].image: key "image" already set in map, on line 6"#),
    ]);
    assert!(refused(b"kind: Pod\n# caf\xe9\n").starts_with("f:2:6: this is not UTF-8"));
    assert!(refused(b"\xff\xfek\0i").contains("damaged UTF-16"));
}

#[test]
fn field_errors_have_a_path_and_no_echo() {
    check_refusals([
        (pod("", "comand: [a]"), "f:6:36: spec.containers[0].comand: unknown field; did you mean \"command\"?"),
        (pod("", "").replace("image", "imgae"), "imgae: unknown field; did you mean \"image\"?"),
        (pod("", "").replace("containers", "container"), "did you mean \"containers\"?"),
        (pod("restart_policy: Never", ""), "did you mean \"restartPolicy\"?"),
        (pod("", "privileged: true"), "does it belong under securityContext?"),
        (pod("", "livenessProbe: {httpget: {port: 1}}"), "did you mean \"httpGet\"?"),
        (pod("", "\"\\e[2J\": 1"), "spec.containers[0].\\u{1b}[2J: unknown field"),
        (pod("", "ports: [{name: a}]"), "f:6:44: spec.containers[0].ports[0].containerPort: is required"),
        (pod("", "ports: [80]"), "ports[0]: expected a mapping, found a number"),
        (pod("", "ports: [{containerPort: '80'}]"), "found a string; remove the quotes"),
        (pod("", "ports: [{containerPort: 4294967376}]"), "fits in 32 bits"),
        (pod("", "command: ls"), "command: expected a list, found a string"),
        (pod("", "args: [sleep, 5]"), "f:6:50: spec.containers[0].args[1]: expected a string, found a number; put it"),
        (pod("", "env: [{name: A, value: yes}]"), "found a boolean; put it in quotes"),
        (pod("nodeSelector: {a: x, a.b/c: 1}", ""), "f:5:24: spec.nodeSelector[a.b/c]: expected a string"),
        (pod("", "resources: {limits: {memory: 1GB}}"), "limits[memory]: \"1GB\" is not valid: a quantity is"),
    ]);
}

#[test]
fn json_errors_have_lines_too() {
    let text = "{\n\t\"apiVersion\": \"v1\", \"kind\": \"Pod\",\n\t\"metadata\": {\"name\": \"é\\\"\", \"nme\": 1}\n}";
    assert!(refused(text).contains("f:3:30: metadata.nme: unknown field"), "{}", refused(text));
}

#[test]
fn all_problems_are_reported_in_the_order_written() {
    let text = format!("{}---\n{}", pod("restartPolicy: never", "tty: 1"), pod("", "nope: 1"));
    let message = refused(text);
    let places: Vec<_> = message.lines().map(|line| line.split(": ").next().unwrap()).collect();
    assert_eq!(places, ["f:5:3", "f:6:36", "f:10:12", "f:13:36"], "{message}");
}

#[test]
fn a_secrets_values_are_never_printed() {
    for line in [
        "data: {key: 9876543}",
        "data: {key: '9876543!'}",
        "data: 9876543x",
        "data: [9876543x]",
        "stringData: {key: 9876543}",
        "stringData: {key: [9876543x]}",
        "stringData: {key: !9876543 x}",
        "stringData: {key: *9876543}",
        "stringData: {key: 9876543x, key: 9876543y}",
        "stringData: {a key: 9876543x}",
        "stringData: {key:9876543}",
        "stringData: {key: {9876543}}",
        "stringData: {.dockercfg: 9876543x}\ntype: kubernetes.io/dockercfg",
        "key: 9876543x",
    ] {
        let message = refused(EVERYTHING.replace("data: {user: cm9vdA==}\nstringData: {password: hunter2}", line));
        assert!(message.starts_with("f:1") && !message.contains("9876543"), "{line}: {message}");
    }
}
