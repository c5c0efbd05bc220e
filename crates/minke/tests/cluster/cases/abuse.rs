//! Containers and clients that behave badly cost bounded memory, and disturb no pod.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use serde_json::json;

use crate::harness::{Case, IDLE, LOG_FILES, NODE_IP, Pod, Scene, Session, api, case, wait_until};

pub(super) const CASES: &[Case] = &[
    case!(a_flooded_log_stays_within_its_files).needs_minke_node(),
    case!(an_http_probe_may_get_gigabytes),
    // containerd keeps more of the output than gRPC will carry, and so fails the call.
    case!(an_exec_probe_may_write_hundreds_of_megabytes).needs(|stack| stack.minke_runtime, "minke's runtime"),
    case!(broken_and_endless_frames_end_only_their_own_session),
    case!(clients_that_stall_or_vanish_hold_nothing_up).needs_tools(),
];

/// Far more than minke needs, and far less than any of these cases would have it hold.
const MOST_MIB: u64 = 200;

#[track_caller]
fn assert_unharmed(scene: &Scene, pod: &Pod) {
    assert_eq!(pod.exec("echo fine"), "fine\n");
    assert_eq!(pod.container()["restartCount"], 0);
    let peak = scene.cluster.peak_memory_of_minke();
    assert!(peak < MOST_MIB, "minke held {peak} MiB");
}

fn a_flooded_log_stays_within_its_files(scene: &Scene) {
    let script = "trap exit TERM; dd if=/dev/zero bs=1M count=250; while :; do echo calm; sleep .2; done";
    let pod = scene.pod("a", script).start();
    let directory = pod.log_directory();
    wait_until("the flood to end", || api::try_text(&pod.path("/log?tailLines=1")).is_some_and(|log| log == "calm\n"));
    wait_until("the log to be within its limits", || {
        let sizes = fs::read_dir(&directory).unwrap().filter_map(|file| Some(file.ok()?.metadata().ok()?.len()));
        let sizes: Vec<_> = sizes.collect();
        sizes.len() <= LOG_FILES && sizes.iter().sum::<u64>() < 125_000_000
    });
    assert_unharmed(scene, &pod);
}

fn an_http_probe_may_get_gigabytes(scene: &Scene) {
    File::create(scene.directory.join("huge")).unwrap().set_len(8 << 30).unwrap();
    let probe = json!({"httpGet": {"port": 80, "path": "/huge"}, "periodSeconds": 1, "timeoutSeconds": 600});
    let pod = scene.pod("a", &format!("httpd -h /shared; {IDLE}")).container(json!({"readinessProbe": probe})).start();
    assert_unharmed(scene, &pod);
}

fn an_exec_probe_may_write_hundreds_of_megabytes(scene: &Scene) {
    let command = ["dd", "if=/dev/zero", "bs=1M", "count=300"];
    let probe = json!({"exec": {"command": command}, "periodSeconds": 1, "timeoutSeconds": 600});
    assert_unharmed(scene, &scene.pod("a", IDLE).container(json!({"startupProbe": probe})).start());
}

fn broken_and_endless_frames_end_only_their_own_session(scene: &Scene) {
    let pod = scene.pod("a", IDLE).start();
    let query = "input=1&output=1&command=sleep&command=600";
    // A SYN_STREAM whose headers are not zlib's, one of another version, and a masked frame of 2⁶² bytes.
    // Each is followed by so many KiB of zeros.
    let sessions: [(_, &[u8], u32); 3] = [
        (scene.exec_by_spdy(query), b"\x80\x03\x00\x01\x00\x00\x00\x10\0\0\0\x01\0\0\0\0\0\0broken", 16),
        (scene.exec_by_spdy(query), b"\xff\xff\x00\x01\x00\xff\xff\xff", 16),
        (scene.exec_by_websocket(query), b"\x82\xff\x40\0\0\0\0\0\0\0\0\0\0\0", 250_000),
    ];
    for (mut stream, frame, kib) in sessions {
        // The other end may hang up, stop reading, or throw it all away.
        stream.sock.set_write_timeout(Some(Duration::from_secs(1))).unwrap();
        let mut send = |bytes: &[u8]| stream.write_all(bytes).and_then(|()| stream.flush());
        let _ = send(frame).and_then(|()| (0..kib / 16).try_for_each(|_| send(&[0; 1 << 14])));
    }
    assert_unharmed(scene, &pod);
}

fn clients_that_stall_or_vanish_hold_nothing_up(scene: &Scene) {
    let pod = scene.pod("a", &format!("echo up; {IDLE}")).start();
    let silent: Vec<_> = (0..100).map(|_| TcpStream::connect((NODE_IP, 10250)).unwrap()).collect();
    // It never reads what the command writes without end.
    let deaf = scene.exec_by_websocket("output=1&command=cat&command=/dev/zero");
    for arguments in ["logs --follow a", "exec -i a -- cat"] {
        let mut killed = Session::start(&mut scene.kubectl(arguments));
        killed.send("up\n");
        killed.expect("up\n");
    }
    assert_unharmed(scene, &pod);
    pod.delete(30);
    wait_until("the pod to stop", || pod.process().is_none());
    drop((silent, deaf));
    pod.until_gone();
}
