//! Ctrl-C, and the other signals that end a run.

use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Pid, Signal};

use super::journal::{self, await_note, entries, note};
use super::pods::{Pod, exec, script, server};
use crate::harness::{Run, minke, on_machine};

/// Interrupts, twice, a pod that nothing but SIGKILL ends.
fn interrupt_twice() -> Run {
    let stubborn = |name| script(name, &format!("trap 'note {name} refuses' TERM; note {name} runs; idle"));
    let pod = Pod::of(stubborn("app")).sidecar(stubborn("side").started_by("side runs"));
    let mut run = pod.set("restartPolicy", "Always").start();
    await_note("app runs");
    run.signal(Signal::INT);
    run.wait_for("press Ctrl-C again");
    await_note("app refuses");
    run.signal(Signal::INT);
    run.wait_for("press Ctrl-C again");
    run
}

#[test]
fn each_signal_deletes_the_pods_gracefully_and_their_last_words_are_shown() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        on_machine(|| {
            let app = script("app", "trap 'sleep 0.2; echo bye; note app stops; exit 0' TERM; note app serves; idle");
            let pod = Pod::of(app.hook("preStop", &exec("note pre-stop"))).set("restartPolicy", "Always");
            // The tests themselves may be running under nohup.
            let mut command = Command::new("env");
            command.arg("--default-signal").arg(minke(&[]).get_program()).args(["run", "-"]);
            let run = Run::of(command, pod.sidecar(server("side").started_by("side serves")).to_string().as_bytes());
            await_note("app serves");
            run.signal(signal);
            run.finish().assert_code(0).assert_in_order(&["app | bye", "app * Completed", "pod test * Succeeded"]);
            assert_eq!(entries(), ["side serves", "app serves", "pre-stop", "app stops", "side stops"]);
        });
    }
}

#[test]
fn a_terminals_ctrl_c_to_the_whole_process_group_reaches_no_container() {
    on_machine(|| {
        let pod = Pod::of(script("app", "trap 'note app was interrupted' INT; serve app"));
        let mut command = Command::new("sh");
        command.args(["-c", "echo $$; exec \"$0\" run -"]).arg(minke(&[]).get_program()).process_group(0);
        let mut run = Run::of(command, pod.to_string().as_bytes());
        let group = Pid::from_raw(run.wait_for("").parse().unwrap()).unwrap();
        await_note("app serves");
        rustix::process::kill_process_group(group, Signal::INT).unwrap();
        run.finish().assert_code(0);
        assert_eq!(entries(), ["app serves", "app stops"]);
    });
}

#[test]
fn the_two_signals_that_timeout_sends_are_one_request() {
    for signal in [Signal::INT, Signal::TERM] {
        on_machine(|| {
            let app = script("app", "trap 'sleep 0.3; exit 0' TERM; note app serves; idle");
            let mut command = Command::new("timeout");
            command.arg("600").arg(minke(&[]).get_program()).args(["run", "-f", "-"]);
            let run = Run::of(command, Pod::of(app).to_string().as_bytes());
            await_note("app serves");
            // It passes this on to its child, and then to its process group.
            run.signal(signal);
            let transcript = run.finish();
            assert_eq!(transcript.assert_code(0).count("press Ctrl-C again"), 1, "{transcript}");
        });
    }
}

#[test]
fn a_second_ctrl_c_cuts_the_grace_period_short() {
    on_machine(|| {
        interrupt_twice().finish().assert_code(137).assert_in_order(&["app * Error (exit code 137)"]);
    });
}

#[test]
fn after_a_third_ctrl_c_nothing_restarts_and_nothing_is_left() {
    on_machine(|| {
        let transcript = interrupt_twice().interrupt();
        transcript.assert_code(137).assert_in_order(&["pod test * Failed"]);
        assert_eq!(transcript.count("(restart"), 0, "{transcript}");
    });
}

#[test]
fn the_kill_at_a_third_ctrl_c_is_not_told_as_a_crash() {
    on_machine(|| {
        let app = script("app", "note app runs; idle").hook("preStop", &exec("note hook runs; idle"));
        let mut run = Pod::of(app).start();
        await_note("app runs");
        run.signal(Signal::INT);
        await_note("hook runs");
        run.signal(Signal::INT);
        run.wait_for("to kill at once");
        let transcript = run.interrupt();
        transcript.assert_code(137).assert_in_order(&["(exit code 137)", "pod test * Failed"]);
        // On a slow machine the second Ctrl-C may have done it first.
        let mut later = transcript.lines.iter().skip_while(|line| !line.contains("killing the pods"));
        assert!(!later.any(|line| ["keeper", "Error", "failed"].iter().any(|it| line.contains(it))), "{transcript}");
        assert_eq!(transcript.count("keeper"), 0, "{transcript}");
    });
}

#[test]
fn a_sidecar_that_dies_while_the_app_drains_is_restarted() {
    on_machine(|| {
        let app = script("app", "trap 'note app drains; await side serves; exit 0' TERM; note app runs; idle");
        let sidecar = script("side", "noted app drains && serve side; note side runs; await crash; exit 1");
        let run = Pod::of(app).sidecar(sidecar.started_by("side runs")).start();
        await_note("app runs");
        run.signal(Signal::INT);
        await_note("app drains");
        note("crash");
        run.finish().assert_code(0).assert_in_order(&["side * Started (restart 1)", "side * Completed"]);
    });
}

#[test]
fn ctrl_c_at_any_moment_of_the_start_leaves_nothing() {
    on_machine(|| {
        // The app's wait keeps the run from ending before the signal comes.
        let pod = |name| Pod::named(name).init(script("init", "true")).app(script("app", "await done")).to_string();
        let pods = ["a", "b", "c"].map(pod).concat();
        for moment in ["Pending", "init * Started", "init * Completed", "app * Started"] {
            journal::clear();
            let mut run = Run::start(&pods);
            run.wait_for(moment);
            run.signal(Signal::INT);
            run.wait_for("press Ctrl-C again");
            note("done");
            let transcript = run.finish();
            assert_eq!(transcript.count("* Succeeded") + transcript.count("* Failed"), 3, "{transcript}");
        }
    });
}
