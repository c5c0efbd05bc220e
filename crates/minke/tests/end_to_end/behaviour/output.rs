//! Containers' output reaches the right stream, whole and under the right name.

use std::fs::{self, File};
use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use minke_testbed::{shell, wait_until};
use rustix::process::{Pid, Signal};

use super::journal::{SHARED, await_note, entries};
use super::pods::{Pod, script};
use crate::harness::{minke, on_machine};

fn command(flags: &[&str], manifests: impl ToString) -> Command {
    fs::write("/tmp/pods.yaml", manifests.to_string()).unwrap();
    minke(&[&["run", "/tmp/pods.yaml"], flags].concat())
}

/// The standard output and standard error of a run that succeeds.
#[track_caller]
fn streams(flags: &[&str], manifests: impl ToString) -> (Vec<u8>, String) {
    let output = command(flags, manifests).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{errors}");
    (output.stdout, errors)
}

fn sorted_lines(output: Vec<u8>) -> Vec<String> {
    let mut lines: Vec<_> = String::from_utf8(output).unwrap().lines().map(String::from).collect();
    lines.sort();
    lines
}

#[test]
fn standard_output_has_only_what_containers_wrote_there() {
    on_machine(|| {
        let pod = Pod::of(script("app", "echo out; echo; echo err >&2; printf unfinished"));
        let (output, errors) = streams(&[], &pod);
        assert_eq!(String::from_utf8(output).unwrap(), "app      | out\napp      | \napp      | unfinished\n");
        assert!(errors.contains("\napp      | err\n") && !errors.contains('\x1b'), "{errors}");

        let (output, errors) = streams(&["--no-prefix"], &pod);
        assert_eq!(String::from_utf8(output).unwrap(), "out\n\nunfinished");
        assert!(errors.contains("\nerr\n"), "{errors}");
    });
}

#[test]
fn names_are_aligned_and_as_long_as_it_takes_to_tell_them_apart() {
    on_machine(|| {
        let pod = |name| Pod::named(name).app(script("main", "echo hi")).to_string();
        let two = streams(&[], pod("a") + &pod("long")).0;
        assert_eq!(sorted_lines(two), ["a/main    | hi", "long/main | hi"]);
        let twins = streams(&[], pod("a") + &pod("a").replace("metadata:", "metadata:\n  namespace: shop")).0;
        assert_eq!(sorted_lines(twins), ["default/a/main | hi", "shop/a/main    | hi"]);
    });
}

#[test]
fn long_lines_of_two_containers_stay_whole() {
    on_machine(|| {
        let long = |name| script(name, &format!("head -c 1000000 /dev/zero | tr '\\0' {name}; echo"));
        let lines = sorted_lines(streams(&[], Pod::of(long("a")).app(long("b"))).0);
        assert!(lines == ["a", "b"].map(|name| format!("{name:8} | {}", name.repeat(1_000_000))));
    });
}

#[test]
fn without_prefixes_any_bytes_pass_unchanged() {
    on_machine(|| {
        let app = script("app", r"{ cat /bin/busybox; printf 'a\r\n\n\0\377\r'; } | tee /shared/sent");
        let output = streams(&["--no-prefix"], Pod::of(app)).0;
        assert!(output.len() > 100_000 && output == fs::read(format!("{SHARED}/sent")).unwrap());
    });
}

#[test]
fn a_reader_that_is_asleep_holds_up_no_container_and_loses_nothing() {
    const LINES: u32 = 200_000;
    on_machine(|| {
        let count = |first| format!("seq {first} {}", first + LINES - 1);
        let app =
            script("app", &format!("noted ran || {{ {}; note ran; exit 1; }}; {}", count(LINES), count(2 * LINES)));
        let sidecar = script("side", "serve side").started_by("side serves");
        let pod = Pod::of(app).sidecar(sidecar).init(script("init", &count(0))).set("restartPolicy", "OnFailure");
        let run = command(&["--no-prefix"], pod).stdout(Stdio::piped()).spawn().unwrap();
        await_note("side stops");
        let output = run.wait_with_output().unwrap();
        let expected: String = (0..3 * LINES).map(|number| format!("{number}\n")).collect();
        assert!(output.status.success());
        assert!(output.stdout == expected.as_bytes(), "{} bytes of {}", output.stdout.len(), expected.len());
    });
}

#[test]
fn a_flood_from_several_containers_arrives_in_full_and_in_order() {
    const LINES: u32 = 100_000;
    on_machine(|| {
        let flood = |name| script(name, &format!("seq {LINES}"));
        let output = String::from_utf8(streams(&[], Pod::of(flood("a")).app(flood("b")).app(flood("c"))).0).unwrap();
        for name in ["a", "b", "c"] {
            let prefix = format!("{name:8} | ");
            let numbers = output.lines().filter_map(|line| line.strip_prefix(&prefix));
            assert!(numbers.map(|number| number.parse::<u32>().unwrap()).eq(1..=LINES), "{name}");
        }
    });
}

#[test]
fn when_the_reader_goes_away_the_pods_are_stopped_gracefully() {
    on_machine(|| {
        let app = script("app", "{ await app serves; while sleep 0.05; do echo more; done; } & serve app");
        let mut run = command(&[], Pod::of(app)).stdout(Stdio::piped()).spawn().unwrap();
        run.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        assert!(run.wait().unwrap().success());
        assert_eq!(entries(), ["app serves", "app stops"]);
    });
}

#[test]
fn a_closed_standard_error_stops_the_pods_too() {
    on_machine(|| {
        let app = script("app", "{ await app serves; while sleep 0.05; do echo more >&2; done; } & serve app");
        let mut run = command(&[], Pod::of(app)).stderr(Stdio::piped()).spawn().unwrap();
        await_note("app serves");
        drop(run.stderr.take());
        assert!(run.wait().unwrap().success());
        assert_eq!(entries(), ["app serves", "app stops"]);
    });
}

#[test]
fn a_container_far_ahead_of_its_reader_is_held_back_and_loses_nothing() {
    const MIB: u64 = 1 << 20;
    on_machine(|| {
        let app = script("app", &format!("yes $(seq -s '' 400) | head -c {}; note app is done", 100 * MIB));
        let mut run = command(&["--no-prefix"], Pod::of(app)).stdout(Stdio::piped()).spawn().unwrap();
        let on_disk = || shell("du -sk /var/lib/minke | cut -f1").trim().parse::<u64>().unwrap() << 10;
        wait_until("the backlog to fill", || on_disk() > 64 * MIB);
        std::thread::sleep(Duration::from_millis(500));
        assert!(on_disk() < 80 * MIB && entries().is_empty(), "{} bytes wait on disk", on_disk());
        assert_eq!(std::io::copy(&mut run.stdout.take().unwrap(), &mut std::io::sink()).unwrap(), 100 * MIB);
        assert!(run.wait().unwrap().success());
    });
}

#[test]
fn output_that_cannot_be_written_fails_the_run() {
    on_machine(|| {
        let full = File::create("/dev/full").unwrap();
        let output = command(&[], Pod::of(script("app", "echo lost"))).stdout(full).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && errors.contains("writing the output: No space left"), "{errors}");
    });
}

/// Interrupts a run that has printed far more than a pipe holds.
fn interrupt_flood(stdout: impl Into<Stdio>, stderr: impl Into<Stdio>) -> Child {
    let pod = Pod::of(script("app", "seq 100000; serve app"));
    let run = command(&["--no-prefix"], pod).stdout(stdout).stderr(stderr).spawn().unwrap();
    await_note("app serves");
    interrupt(&run);
    run
}

fn interrupt(run: &Child) {
    rustix::process::kill_process(Pid::from_child(run), Signal::INT).unwrap();
}

fn await_errors(texts: &[&str]) {
    wait_until(&format!("{texts:?} on standard error, in that order"), || {
        let errors = fs::read_to_string("/tmp/errors").unwrap();
        let mut lines = errors.lines();
        texts.iter().all(|text| lines.any(|line| line.contains(text)))
    });
}

#[test]
fn changes_of_state_overtake_output_that_is_not_read_and_are_told_once() {
    on_machine(|| {
        let run = interrupt_flood(Stdio::piped(), File::create("/tmp/errors").unwrap());
        await_errors(&["* Started", "note: stopping", "* Killing", "* Succeeded", "waiting for the output"]);
        let output = run.wait_with_output().unwrap();
        assert!(output.status.success() && output.stdout.ends_with(b"\n100000\n"));
        assert_eq!(fs::read_to_string("/tmp/errors").unwrap().matches("* Succeeded").count(), 1);
    });
}

#[test]
fn output_that_is_discarded_is_said_to_be_and_fails_the_run() {
    on_machine(|| {
        let mut run = interrupt_flood(Stdio::piped(), File::create("/tmp/errors").unwrap());
        await_errors(&["waiting for the output"]);
        interrupt(&run);
        assert_eq!(run.wait().unwrap().code(), Some(1));
        await_errors(&["* Succeeded", "has been discarded"]);
    });
}

#[test]
fn ctrl_c_ends_a_run_whose_two_streams_are_both_unread() {
    on_machine(|| {
        let (_unread, pipe) = std::io::pipe().unwrap();
        let mut run = interrupt_flood(pipe.try_clone().unwrap(), pipe);
        await_note("app stops");
        wait_until("the run to end", || {
            interrupt(&run);
            run.try_wait().unwrap().is_some()
        });
        assert!(run.wait().unwrap().code().is_some_and(|code| code != 0));
    });
}
