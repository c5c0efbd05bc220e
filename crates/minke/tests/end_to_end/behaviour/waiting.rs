//! A pod that cannot start says why.

use std::net::TcpListener;

use minke_testbed::{Registry, wait_until};

use super::journal::{self, await_note, entries, note};
use super::pods::{Container, Pod, object, script, server};
use crate::harness::{Run, on_machine};

/// `app` waits with a line that has `reason` and `cause`, the app after it runs, and Ctrl-C ends the pod as a failure.
#[track_caller]
fn check_waits(app: Container, reason: &str, cause: &str) {
    let pod = Pod::of(app).app(script("next", "note next ran"));
    journal::clear();
    let mut run = Run::start(&format!("{}{pod}", object("ConfigMap", "map", "data: {present: x}")));
    let line = run.wait_for(&format!("app * {reason}"));
    assert!(line.contains(cause), "{line}");
    await_note("next ran");
    let transcript = run.interrupt();
    assert!(transcript.code.is_some_and(|code| code != 0) && transcript.count("app * Started") == 0, "{transcript}");
}

#[test]
fn an_image_that_cannot_be_had_holds_back_only_its_own_app() {
    on_machine(|| {
        let registry = Registry::start();
        let absent = format!("{}/absent:1", registry.address());
        let app = |image: &str| script("app", "true").set("image", format!("'{image}'"));
        check_waits(app(&absent), "ErrImagePull", &absent);
        check_waits(app(&absent), "ImagePullBackOff", &absent);
        check_waits(app(&absent).set("imagePullPolicy", "Never"), "ErrImageNeverPull", &absent);
        check_waits(app("example.test/UPPER:1"), "InvalidImageName", "lower case");
    });
}

#[test]
fn a_container_that_cannot_be_configured_holds_back_only_itself() {
    on_machine(|| {
        for (field, value, cause) in [
            ("env", "[{name: A, valueFrom: {secretKeyRef: {name: absent, key: k}}}]", "secret \"absent\" not found"),
            ("env", "[{name: A, valueFrom: {configMapKeyRef: {name: map, key: absent}}}]", "absent"),
            ("envFrom", "[{configMapRef: {name: absent}}]", "configmap \"absent\" not found"),
            ("securityContext", "{runAsNonRoot: true}", "runAsNonRoot"),
        ] {
            check_waits(script("app", "true").set(field, value), "CreateContainerConfigError", cause);
        }
        let app = script("app", "true").mount("shared", "/mine", "subPathExpr: $(UNSET)");
        check_waits(app, "CreateContainerConfigError", "UNSET");
    });
}

#[test]
fn a_volume_that_can_never_be_set_up_comes_with_advice() {
    on_machine(|| {
        for (source, is_for_good) in [
            ("secret: {secretName: absent}", true),
            ("configMap: {name: absent}", true),
            ("configMap: {name: map, items: [{key: absent, path: a}]}", true),
            ("projected: {sources: [{secret: {name: absent}}]}", true),
            ("hostPath: {path: /tmp/absent, type: Directory}", false),
        ] {
            let pod = Pod::of(script("app", "true").mount("v", "/v", "")).volume("v", source);
            let mut run = Run::start(&format!("{}{pod}", object("ConfigMap", "map", "data: {present: x}")));
            let line = run.wait_for("FailedMount");
            assert_eq!(line.contains("manifests are read once"), is_for_good, "{line}");
            run.interrupt();
        }
    });
}

#[test]
fn an_object_in_another_namespace_is_pointed_out_before_the_start() {
    on_machine(|| {
        let app = script("app", "true")
            .set("envFrom", "[{secretRef: {name: far}}, {configMapRef: {name: both}}]")
            .set("env", "[{name: A, valueFrom: {configMapKeyRef: {name: far, key: k}}}]");
        let pod = Pod::of(app)
            .volume("a", "secret: {secretName: far}")
            .volume("b", "projected: {sources: [{configMap: {name: far}}, {secret: {name: both}}]}")
            .set("imagePullSecrets", "[{name: far}]");
        let both = object("ConfigMap", "both", "");
        let mut run = Run::start(
            &[
                pod.to_string().replace("metadata:", "metadata:\n  namespace: prod"),
                both.replace("name: both", "name: both, namespace: prod"),
                both,
                object("ConfigMap", "far", ""),
                object("Secret", "far", ""),
            ]
            .concat(),
        );
        for field in [
            "spec.containers[0].envFrom[0].secretRef.name",
            "spec.containers[0].env[0].valueFrom.configMapKeyRef.name",
            "spec.volumes[1].secret.secretName",
            "spec.volumes[2].projected.sources[0].configMap.name",
            "spec.imagePullSecrets[0].name",
        ] {
            let line = run.wait_for(field);
            assert!(line.starts_with("warning: <stdin>:8:") && line.contains("in namespace \"default\""), "{line}");
        }
        run.wait_for("Pending");
        assert_eq!(run.interrupt().count("cannot use it"), 5);
    });
}

#[test]
fn a_stalled_pull_holds_back_neither_another_pod_nor_ctrl_c() {
    on_machine(|| {
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        silent.set_nonblocking(true).unwrap();
        let image = format!("'{}/slow:1'", silent.local_addr().unwrap());
        let stalled = Pod::named("stalled").app(server("never").set("image", image));
        let run = Run::start(&format!("{stalled}{}", Pod::of(server("app"))));
        let mut connections = Vec::new();
        wait_until("the pull to begin", || silent.accept().map(|it| connections.push(it)).is_ok());
        await_note("app serves");
        let transcript = run.interrupt();
        transcript.assert_in_order(&["stalled/never * Pulling", "pod stalled * Failed"]);
        assert_eq!(transcript.count("ErrImagePull"), 0, "{transcript}");
    });
}

#[test]
fn a_pod_that_does_not_fit_is_rejected_with_the_reason() {
    on_machine(|| {
        for (requests, reason) in [("cpu: 100000", "OutOfcpu"), ("memory: 1Pi", "OutOfmemory")] {
            let greedy = server("app").set("resources", format!("{{requests: {{{requests}}}}}"));
            Pod::of(greedy).run().assert_code(1).assert_in_order(&[&format!("pod test * Failed: {reason}")]);
        }
        assert_eq!(entries(), [""; 0]);
    });
}

#[test]
fn of_two_pods_with_one_host_port_the_second_is_rejected() {
    on_machine(|| {
        let app = || script("app", "await done").set("ports", "[{containerPort: 80, hostPort: 80}]");
        let mut run = Run::start(&format!("{}{}", Pod::named("first").app(app()), Pod::named("second").app(app())));
        run.wait_for("pod second * Failed: NodePorts");
        note("done");
        run.finish().assert_code(1).assert_in_order(&["pod first * Succeeded"]);
    });
}
