//! Each kind of probe, and what its result does.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};

use super::journal::{await_note, entries, note, noted};
use super::pods::{NEVER, Pod, exec, probe, script, server};
use crate::harness::on_machine;

/// The probe of `app` fails with `complaint`, except between the notes `well` and `sick`.
#[track_caller]
fn check_readiness_follows(pod: Pod, complaint: &str) {
    let mut run = pod.start();
    let failure = run.wait_for("app * Unhealthy: Readiness probe failed");
    assert!(failure.contains(complaint), "{failure}");
    note("well");
    run.wait_for("app * Ready");
    run.wait_for("pod test * Ready");
    note("sick");
    run.wait_for("app * Not ready");
    await_note("app serves");
    assert_eq!(run.interrupt().assert_code(0).count("app * Started"), 1);
}

#[test]
fn readiness_follows_an_exec_probe() {
    on_machine(|| {
        let handler = exec("echo $((6 * 7)) ailments; noted well && ! noted sick");
        check_readiness_follows(Pod::of(server("app").set("readinessProbe", probe(&handler, 1))), "42 ailments");
    });
}

#[test]
fn readiness_follows_an_http_probe_of_a_named_port() {
    on_machine(|| {
        let app =
            script("app", "httpd -p 80 -h /tmp; { await well; touch /tmp/ok; await sick; rm /tmp/ok; } & serve app")
                .set("ports", "[{name: web, containerPort: 80}]")
                .set("startupProbe", probe("tcpSocket: {port: web}", NEVER))
                .set("readinessProbe", probe("httpGet: {port: web, path: /ok}", 1));
        check_readiness_follows(Pod::of(app), "404");
    });
}

#[test]
fn readiness_follows_a_tcp_probe() {
    on_machine(|| {
        let app = script("app", "{ await well; httpd -f -p 80 & await sick; kill $!; } & serve app");
        check_readiness_follows(Pod::of(app.set("readinessProbe", probe("tcpSocket: {port: 80}", 1))), "refused");
    });
}

#[test]
fn readiness_follows_a_grpc_probe() {
    on_machine(|| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let handler = format!("grpc: {{port: {}, service: shop}}", listener.local_addr().unwrap().port());
        std::thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(answer_health_check(client))));
        let pod = Pod::of(server("app").set("readinessProbe", probe(&handler, 1))).set("hostNetwork", true);
        check_readiness_follows(pod, "NOT_SERVING");
    });
}

/// Just enough HTTP/2 for one call about the service `shop`.
fn answer_health_check(mut client: TcpStream) -> io::Result<()> {
    const DATA: u8 = 0;
    const HEADERS: u8 = 1;
    const SETTINGS: u8 = 4;
    const END_STREAM: u8 = 1;
    const END_HEADERS: u8 = 4;
    let frame = |kind, flags, stream, payload: &[u8]| {
        [&[0, 0, payload.len() as u8, kind, flags, 0, 0, 0, stream], payload].concat()
    };
    client.write_all(&frame(SETTINGS, 0, 0, b""))?;
    let mut request = Vec::new();
    while !request.ends_with(b"shop") {
        let mut byte = [0];
        client.read_exact(&mut byte)?;
        request.extend(byte);
    }
    let status = if noted("well") && !noted("sick") { 1 } else { 2 };
    client.write_all(&frame(HEADERS, END_HEADERS, 1, b"\x88\x0f\x10\x10application/grpc"))?;
    client.write_all(&frame(DATA, 0, 1, &[0, 0, 0, 0, 2, 8, status]))?;
    client.write_all(&frame(HEADERS, END_HEADERS | END_STREAM, 1, b"\x00\x0bgrpc-status\x010"))?;
    // Closing with input unread would reset the connection.
    client.read_to_end(&mut request).map(drop)
}

#[test]
fn an_exec_probe_that_times_out_fails_and_is_killed() {
    on_machine(|| {
        let count = "await timed out; while pidof tail >/dev/null; do sleep 0.05; done";
        let handler = exec("noted timed out || exec tail -f /dev/null");
        let app = script("app", count).set("readinessProbe", format!("{{{handler}, periodSeconds: 1}}"));
        let mut run = Pod::of(app).start();
        assert!(run.wait_for("app * Unhealthy").contains("timed out after 1s"));
        note("timed out");
        run.finish().assert_code(0);
    });
}

#[test]
fn a_failed_liveness_probe_runs_pre_stop_and_restarts_the_container() {
    on_machine(|| {
        let app = script("app", "noted app stops && exit 0; serve app")
            .set("livenessProbe", probe(&exec("noted app stops || ! noted app serves"), 1))
            .hook("preStop", &exec("note pre-stop"));
        Pod::of(app).set("restartPolicy", "OnFailure").run().assert_code(0).assert_in_order(&[
            "app * Unhealthy: Liveness probe failed",
            "app * Killing",
            "app * Started (restart 1)",
        ]);
        assert_eq!(entries(), ["app serves", "pre-stop", "app stops"]);
    });
}

#[test]
fn a_failed_startup_probe_kills_within_its_own_grace_and_no_other_probe_ever_runs() {
    on_machine(|| {
        let failing = "exec: {command: ['false']}, terminationGracePeriodSeconds: 1";
        let app = script("app", "idle")
            .set("startupProbe", probe(failing, 1))
            .set("livenessProbe", probe(&exec("note liveness"), 1))
            .set("readinessProbe", probe(&exec("note readiness"), 1));
        let transcript = Pod::of(app).run();
        transcript.assert_code(137).assert_in_order(&["app * Unhealthy: Startup probe failed", "app * Killing"]);
        assert_eq!((entries(), transcript.count("* Ready")), (vec![], 0));
    });
}
