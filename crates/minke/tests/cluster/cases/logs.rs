//! `kubectl logs`, and the files behind it.

use std::fs;
use std::io::Read;

use minke_testbed::shell;

use crate::harness::{Case, IDLE, Pod, Scene, Session, api, case, output_of, wait_until};

pub(super) const CASES: &[Case] = &[
    case!(rotation_keeps_every_line_in_the_files),
    case!(a_follower_loses_no_line_to_rotation).needs_tools().needs_minke_node(),
    case!(logs_can_be_cut_by_count_time_and_size).needs_tools(),
    case!(the_previous_run_has_its_own_log),
    case!(a_log_can_be_read_over_websocket),
    case!(a_follower_gets_new_lines_until_the_container_ends).needs_tools(),
];

const BURSTS: usize = 2;
/// Enough to fill a log's file once, and not twice.
const BURST_LINES: usize = 2000;

/// Shell that waits until the case makes a file.
fn after(file: &str) -> String {
    format!("until [ -e /shared/{file} ]; do sleep .1; done")
}

/// A pod that counts, a burst at a time, and then ends.
fn counter<'a>(scene: &'a Scene) -> Pod<'a> {
    let burst = |at| format!("{}; seq {} {};", after(&format!("{at}")), at * BURST_LINES + 1, (at + 1) * BURST_LINES);
    let pod = scene
        .pod("a", &format!("echo 0; {} {}", (0..BURSTS).map(burst).collect::<String>(), after("end")))
        .never_restarted()
        .create();
    pod.until_logged("0");
    pod
}

fn a_log_can_be_read_over_websocket(scene: &Scene) {
    let pod = scene.pod("a", &format!("echo hi; {IDLE}")).start();
    pod.until_logged("hi");
    for (protocol, frames) in
        [("binary.k8s.io", &b"\x82\0\x82\x03hi\n"[..]), ("base64.binary.k8s.io", b"\x81\0\x81\x04aGkK")]
    {
        let (key, protocol) =
            ("Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==", format!("Sec-WebSocket-Protocol: {protocol}"));
        let headers = ["Upgrade: websocket", "Sec-WebSocket-Version: 13", key, &protocol];
        let mut read = vec![0; frames.len()];
        api::client().upgrade("GET", &pod.path("/log"), &headers).read_exact(&mut read).unwrap();
        assert_eq!(read, frames);
    }
}

fn count_with_rotations(scene: &Scene, pod: &Pod) {
    let directory = pod.log_directory();
    for burst in 0..BURSTS {
        scene.write(&burst.to_string(), "");
        wait_until("the log to be rotated", || fs::read_dir(&directory).unwrap().count() > burst + 1);
    }
    let last = format!(" F {}\n", BURSTS * BURST_LINES);
    let files = format!("cd {}; gzip -cdf 0.log* || true", directory.display());
    wait_until("the last line to be written", || shell(&files).contains(&last));
    scene.write("end", "");
}

#[track_caller]
fn assert_counted<'a>(lines: impl Iterator<Item = &'a str>) {
    let numbers: Vec<usize> = lines.map(|line| line.parse().unwrap()).collect();
    let gap = numbers.iter().enumerate().find(|(index, number)| index != *number);
    assert_eq!((gap, numbers.len()), (None, BURSTS * BURST_LINES + 1));
}

fn rotation_keeps_every_line_in_the_files(scene: &Scene) {
    let pod = counter(scene);
    count_with_rotations(scene, &pod);
    pod.until_phase("Succeeded");
    let records = shell(&format!("cd {}; gzip -cdf 0.log.* 0.log", pod.log_directory().display()));
    assert_counted(records.lines().map(|record| record.split_once(" stdout F ").unwrap().1));
}

fn a_follower_loses_no_line_to_rotation(scene: &Scene) {
    let pod = counter(scene);
    let mut follower = Session::start(&mut scene.kubectl("logs --follow a"));
    follower.expect("0\n");
    count_with_rotations(scene, &pod);
    assert_counted(follower.finish().stdout.lines());
}

fn logs_can_be_cut_by_count_time_and_size(scene: &Scene) {
    // Times are given in whole seconds.
    let pod = scene.pod("a", &format!("echo one; {}; sleep 1; echo two; echo three; {IDLE}", after("more"))).create();
    pod.until_logged("one");
    scene.write("more", "");
    assert_eq!(pod.until_logged("three"), "one\ntwo\nthree\n");
    let logs = |options: &str| output_of(&mut scene.kubectl(&format!("logs a {options}")));
    assert_eq!([logs("--tail=1"), logs("--limit-bytes=5")], ["three\n", "one\nt"]);
    let stamped = logs("--timestamps --tail=2");
    let (time, rest) = stamped.split_once(' ').unwrap();
    assert!(rest.starts_with("two\n"), "{stamped}");
    assert_eq!(logs(&format!("--since-time={time}")), "two\nthree\n");
    let links = shell(&format!("cat /var/log/containers/a_{}_main-*.log", scene.namespace));
    assert!(links.contains(" stdout F one\n"), "{links}");
}

fn the_previous_run_has_its_own_log(scene: &Scene) {
    let script = format!("[ -e /shared/end ] || {{ echo first >&2; {}; exit 1; }}; echo second; {IDLE}", after("end"));
    let pod = scene.pod("a", &script).create();
    pod.until_logged("first");
    scene.write("end", "");
    pod.until_container("to run again", |main| main["restartCount"] == 1 && main["ready"] == true);
    assert_eq!(pod.until_logged("second"), "second\n");
    assert_eq!(api::text(&pod.path("/log?previous=true")), "first\n");
}

fn a_follower_gets_new_lines_until_the_container_ends(scene: &Scene) {
    let pod =
        scene.pod("a", &format!("echo one; {}; echo two; {}", after("more"), after("end"))).never_restarted().create();
    pod.until_logged("one");
    let mut follower = Session::start(&mut scene.kubectl("logs --follow a"));
    follower.expect("one\n");
    scene.write("more", "");
    follower.expect("two\n");
    scene.write("end", "");
    let ended = follower.finish();
    assert_eq!((ended.code, ended.stdout.as_str()), (Some(0), "one\ntwo\n"));
}
