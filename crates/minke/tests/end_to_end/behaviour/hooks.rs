//! postStart and preStop hooks.

use std::time::{Duration, Instant};

use super::journal::{SHELL_FUNCTIONS, await_note, entries, note};
use super::pods::{NEVER, Pod, check_output, exec, probe, script, server};
use crate::harness::on_machine;

#[test]
fn exec_hooks_run_in_the_container_and_hold_back_the_next_app_and_the_signal() {
    on_machine(|| {
        let post_start = exec("await app serves; sleep 0.2; note post-start $(cat /tmp/mine) $WHO $PWD");
        let pre_stop = exec("sleep 0.2; note pre-stop");
        let app = script("app", "echo file >/tmp/mine; serve app")
            .set("env", "[{name: WHO, value: variable}]")
            .set("workingDir", "/etc")
            .set("lifecycle", format!("{{postStart: {{{post_start}}}, preStop: {{{pre_stop}}}}}"));
        let mut run = Pod::of(app).app(script("next", "note next")).start();
        run.wait_for("next * Completed");
        run.interrupt().assert_code(0);
        assert_eq!(entries(), ["app serves", "post-start file variable /etc", "next", "pre-stop", "app stops"]);
    });
}

#[test]
fn http_hooks_reach_the_pod() {
    on_machine(|| {
        let handler = format!("#!/bin/sh{SHELL_FUNCTIONS}note $QUERY_STRING $HTTP_X_FROM; echo\n");
        let install = "mkdir /cgi-bin; printf %s \"$HANDLER\" >/cgi-bin/hook; chmod +x /cgi-bin/hook";
        let web = script("web", &format!("{install}; trap exit TERM; httpd -p 80 -h /; idle"))
            .set("env", format!("[{{name: HANDLER, value: {handler:?}}}]"))
            .set("startupProbe", probe("tcpSocket: {port: 80}", NEVER));
        let get = |query| {
            format!(
                "{{httpGet: {{port: 80, path: '/cgi-bin/hook?{query}', httpHeaders: [{{name: X-From, value: hook}}]}}}}"
            )
        };
        let app = script("app", "await start hook; serve app")
            .set("lifecycle", format!("{{postStart: {}, preStop: {}}}", get("start"), get("stop")));
        let run = Pod::of(app).sidecar(web).start();
        await_note("app serves");
        run.interrupt().assert_code(0);
        assert_eq!(entries(), ["start hook", "app serves", "stop hook", "app stops"]);
    });
}

#[test]
fn sleep_hooks_hold_back_the_next_app_and_the_signal() {
    on_machine(|| {
        let app = server("app").set("lifecycle", "{postStart: {sleep: {seconds: 1}}, preStop: {sleep: {seconds: 1}}}");
        let began = Instant::now();
        let mut run = Pod::of(app).app(script("next", "await app serves")).start();
        run.wait_for("next * Completed");
        assert!(began.elapsed() >= Duration::from_secs(1));
        let began = Instant::now();
        run.interrupt().assert_code(0);
        assert!(began.elapsed() >= Duration::from_secs(1));
    });
}

#[test]
fn a_failed_post_start_hook_stops_its_container_and_says_why() {
    on_machine(|| {
        let hook = exec("await app serves; echo $((6 * 7)) went wrong; exit 4");
        let transcript =
            Pod::of(script("app", "trap 'exit 6' TERM; note app serves; idle").hook("postStart", &hook)).run();
        transcript.assert_code(6).assert_in_order(&["FailedPostStartHook", "app * Error (exit code 6)"]);
        transcript.assert_in_order(&["exited with 4: 42 went wrong"]);
    });
}

#[test]
fn a_failed_pre_stop_hook_is_reported_and_changes_nothing_else() {
    on_machine(|| {
        let run = Pod::of(server("app").hook("preStop", &exec("exit 4"))).start();
        await_note("app serves");
        run.interrupt().assert_code(0).assert_in_order(&["app * FailedPreStopHook", "pod test * Succeeded"]);
    });
}

#[test]
fn a_daemon_that_a_hook_leaves_holds_nothing_back_and_lives_on() {
    on_machine(|| {
        // It keeps the hook's output open.
        let hook = exec("{ await go; note daemon lives; idle; } &");
        let pod = Pod::of(script("app", "await daemon lives").hook("postStart", &hook)).app(script("next", "true"));
        let mut run = pod.start();
        run.wait_for("next * Completed");
        note("go");
        run.finish().assert_code(0);
    });
}

#[test]
fn an_unprivileged_program_and_its_hook_can_reopen_its_output() {
    on_machine(|| {
        let app = script("app", "until test -e /tmp/hooked; do sleep 0.05; done; echo program >/dev/stdout")
            .hook("postStart", &exec("echo hook >>/proc/1/fd/1"))
            .set("readinessProbe", probe(&exec("touch /tmp/hooked"), 1));
        check_output(Pod::of(app).set("securityContext", "{runAsUser: 1000}"), &["hook", "program"]);
    });
}

#[test]
fn a_hung_post_start_hook_does_not_hold_back_a_delete() {
    on_machine(|| {
        let hook = exec("await app serves; note hook hangs; idle");
        let run = Pod::of(server("app").hook("postStart", &hook)).app(server("next")).start();
        await_note("hook hangs");
        run.interrupt();
        assert_eq!(entries(), ["app serves", "hook hangs", "app stops"]);
    });
}

#[test]
fn a_hung_pre_stop_hook_gets_the_grace_period_and_its_container_two_seconds_more() {
    on_machine(|| {
        let app = script("app", "note app runs; idle").hook("preStop", &exec("idle"));
        let run = Pod::of(app).set("terminationGracePeriodSeconds", 1).start();
        await_note("app runs");
        let began = Instant::now();
        run.interrupt().assert_code(137);
        assert!(began.elapsed() >= Duration::from_secs(3));
    });
}
