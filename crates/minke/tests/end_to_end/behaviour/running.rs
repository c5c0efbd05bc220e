//! Containers start, restart and stop in their order, and each end is reported.

use std::time::{Duration, Instant};

use minke_testbed::Image;

use super::journal::{await_note, entries, note};
use super::pods::{Pod, check_output, script, server};
use crate::harness::{Run, import, on_machine};

/// Ends with `first` the first time, and goes on after that.
fn once(name: &str, first: &str) -> String {
    format!("noted {name} ran || {{ note {name} ran; {first}; }}")
}

#[test]
fn containers_start_in_order_and_sidecars_stop_last_and_in_reverse() {
    on_machine(|| {
        // The pauses would let whatever comes next get ahead, if it were not held back.
        let slow = |name| {
            let stop = format!("trap 'sleep 0.2; note {name} stops; exit 9' TERM");
            script(name, &format!("sleep 0.2; {stop}; note {name} serves; idle")).started_by(&format!("{name} serves"))
        };
        let pod = Pod::named("test")
            .init(script("first", "sleep 0.2; note first"))
            .sidecar(slow("outer"))
            .init(script("second", "sleep 0.2; note second"))
            .sidecar(slow("inner"))
            .app(script("app", "sleep 0.2; note app"));
        pod.run().assert_code(0).assert_in_order(&["inner * Error (exit code 9)", "pod test * Succeeded"]);
        assert_eq!(entries(), ["first", "outer serves", "second", "inner serves", "app", "inner stops", "outer stops"]);
    });
}

#[test]
fn always_restarts_an_app_that_succeeds_and_then_backs_off() {
    on_machine(|| {
        let mut run = Pod::of(script("app", "echo ran")).set("restartPolicy", "Always").start();
        assert!(run.wait_for("app * CrashLoopBackOff").contains("10s"));
        let story = ["app | ran", "app * Completed", "app * Started (restart 1)", "app | ran", "app * Completed"];
        run.interrupt().assert_in_order(&story);
    });
}

#[test]
fn on_failure_restarts_each_container_until_it_succeeds_in_a_fresh_root() {
    on_machine(|| {
        let flaky = |name| script(name, &format!("ls /tmp; touch /tmp/stale; {}; echo done", once(name, "exit 3")));
        let transcript = Pod::of(flaky("app")).init(flaky("init")).set("restartPolicy", "OnFailure").run();
        transcript.assert_code(0).assert_in_order(&[
            "init * Error (exit code 3)",
            "init * Started (restart 1)",
            "app * Error (exit code 3)",
            "app * Started (restart 1)",
            "pod test * Succeeded",
        ]);
        assert_eq!([transcript.output("init"), transcript.output("app")], [["done"], ["done"]]);
    });
}

#[test]
fn never_restarts_a_sidecar_and_not_an_app() {
    on_machine(|| {
        let sidecar = script("side", &format!("{}; serve side", once("side", "await app ran; exit 0")));
        let transcript = Pod::of(script("app", "note app ran; await side serves; exit 5")).sidecar(sidecar).run();
        transcript.assert_code(5).assert_in_order(&["side * Started (restart 1)", "pod test * Failed"]);
        assert_eq!(transcript.count("app * Started"), 1, "{transcript}");
    });
}

#[test]
fn a_failed_init_container_stops_the_sidecar_before_it_and_starts_nothing_after() {
    on_machine(|| {
        let pod = Pod::of(server("app"))
            .sidecar(server("before").started_by("before serves"))
            .init(script("init", "exit 7"))
            .sidecar(server("after"));
        pod.run().assert_code(7).assert_in_order(&["init * Error (exit code 7)", "pod test * Failed"]);
        assert_eq!(entries(), ["before serves", "before stops"]);
    });
}

#[test]
fn the_exit_status_is_that_of_the_first_failure_as_written_and_the_rest_run_on() {
    on_machine(|| {
        let good = Pod::named("good").app(script("app", "true"));
        let late = Pod::named("late").app(script("fine", "true")).app(script("app", "await go; exit 41"));
        let early = Pod::named("early").app(script("app", "exit 42"));
        let mut run = Run::start(&format!("{good}{late}{early}"));
        run.wait_for("pod early * Failed");
        note("go");
        run.finish().assert_code(41);
    });
}

#[test]
fn an_active_deadline_fails_the_pod_whatever_its_policy() {
    on_machine(|| {
        let pod = Pod::of(server("app")).set("restartPolicy", "Always").set("terminationGracePeriodSeconds", 1);
        let began = Instant::now();
        let transcript = pod.set("activeDeadlineSeconds", 1).run();
        assert!(began.elapsed() >= Duration::from_secs(1));
        transcript.assert_in_order(&["pod test * Failed: DeadlineExceeded"]);
        assert!(transcript.code.is_some_and(|code| code != 0), "{transcript}");
    });
}

#[test]
fn a_program_that_cannot_start_is_a_start_error_that_names_it() {
    on_machine(|| {
        for program in ["/no/such/program", "not-on-the-path", "/etc/passwd"] {
            let mut run = Pod::of(script("app", "").set("command", format!("[{program}]"))).start();
            assert!(run.wait_for("app * StartError (exit code 128)").contains(program));
            run.finish().assert_code(128);
        }
    });
}

#[test]
fn a_container_is_stopped_by_its_images_signal() {
    on_machine(|| {
        import("example.test/usr1:1", &Image::busybox().config("StopSignal", "SIGUSR1"));
        let run = Pod::of(script("app", "trap 'exit 5' USR1; serve app").set("image", "example.test/usr1:1")).start();
        await_note("app serves");
        run.interrupt().assert_code(5);
    });
}

#[test]
fn a_termination_message_comes_from_its_file_or_a_failures_log() {
    on_machine(|| {
        let falls_back = |name, text| script(name, text).set("terminationMessagePolicy", "FallbackToLogsOnError");
        let pod = Pod::of(script("file", "echo log; echo why >/dev/termination-log; exit 1"))
            .app(script("moved", "echo fine >/tmp/why").set("terminationMessagePath", "/tmp/why"))
            .app(script("user", "echo mine >/dev/termination-log").set("securityContext", "{runAsUser: 1000}"))
            .app(script("silent", "echo log; exit 1"))
            .app(falls_back("logged", "echo log; exit 1"))
            .app(falls_back("both", "echo log; echo why >/dev/termination-log; exit 1"))
            .app(falls_back("passed", "echo log"));
        let transcript = pod.run();
        for line in [
            "file * Error (exit code 1): why [",
            "moved * Completed (exit code 0): fine [",
            "user * Completed (exit code 0): mine [",
            "silent * Error (exit code 1) [",
            "logged * Error (exit code 1): log [",
            "both * Error (exit code 1): why [",
            "passed * Completed (exit code 0) [",
        ] {
            transcript.assert_in_order(&[line]);
        }
    });
}

#[test]
fn processes_that_an_app_leaves_end_with_it() {
    on_machine(|| {
        for shares in [false, true] {
            let app = script("app", "setsid sleep 3600 & echo leaving");
            check_output(Pod::of(app).set("shareProcessNamespace", shares), &["leaving"]);
        }
    });
}
