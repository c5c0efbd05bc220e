//! Bytes through a container's log, and through `kubectl exec`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::json;

use super::figures::Sheet;
use super::rig::{Rig, WORKLOAD};
use super::{Plan, pods};
use crate::harness::control_plane::ADMIN_KUBECONFIG;
use crate::harness::{NODE_IP, tool};

const LINES: usize = 300_000;
/// As `workload.c` prints them, with the newline.
const LINE_BYTES: usize = 100;
const EXEC_BYTES: usize = 300_000_000;
/// In memory.
const FILE: &str = "/dev/shm/bytes";

pub(super) fn logs(rig: &Rig, plan: &Plan, sheet: &mut Sheet) {
    let lines = plan.size(LINES);
    let spec = json!({"containers": [rig.workload(&["log", &lines.to_string()])], "restartPolicy": "Never"});
    for name in pods::names("writer", 0..plan.share(4)) {
        let url = format!("https://{NODE_IP}:6443{}/{name}/log", pods::PODS);
        let name = [name];
        pods::start(&name, &spec, pods::has_succeeded);
        // `kubectl logs` makes a system call for each line, and would be the slowest part.
        let mut curl = Command::new("curl");
        curl.args(["--fail", "--silent", "--show-error", "--output", FILE, &url]);
        curl.args(["--cacert", &rig.authority.path, "--cert", &rig.admin.certificate, "--key", &rig.admin.key]);
        let began = Instant::now();
        assert!(curl.status().unwrap().success(), "{curl:?} failed");
        let reading = began.elapsed().as_secs_f64();

        let log = fs::read_to_string(FILE).unwrap();
        let written = ("x".repeat(LINE_BYTES - 1) + "\n").repeat(lines);
        let writing = log.strip_prefix(&written).expect("the log is not what was written").trim().parse().unwrap();
        sheet.headline("A container writes its log", "MB/s", rig.stack.name, rate(written.len(), writing));
        sheet.headline("The log is read through the API", "MB/s", rig.stack.name, rate(written.len(), reading));
        pods::remove(&name);
    }
    fs::remove_file(FILE).unwrap();
}

pub(super) fn exec(rig: &Rig, plan: &Plan, sheet: &mut Sheet) {
    let (name, bytes) = (["host".to_owned()], plan.size(EXEC_BYTES));
    pods::start(&name, &json!({"containers": [rig.workload(&[])]}), pods::is_ready);
    File::create(FILE).unwrap().set_len(bytes as u64).unwrap();
    let run = |arguments: &[&str], input: Stdio, check: &dyn Fn(&mut dyn Read)| {
        let mut kubectl = tool("kubectl");
        kubectl.args(["--kubeconfig", ADMIN_KUBECONFIG, "exec", &name[0]]).args(arguments);
        let began = Instant::now();
        let mut process = kubectl.stdin(input).stdout(Stdio::piped()).spawn().unwrap();
        check(process.stdout.as_mut().unwrap());
        assert!(process.wait().unwrap().success(), "{kubectl:?} failed");
        rate(bytes, began.elapsed().as_secs_f64())
    };
    for _ in 0..plan.share(4) {
        let out = run(&["--", WORKLOAD, "send", &bytes.to_string()], Stdio::null(), &|output| {
            let mut output = io::BufReader::with_capacity(1 << 16, output);
            assert_eq!(io::copy(&mut output, &mut io::sink()).unwrap(), bytes as u64, "bytes that came out");
        });
        let into = run(&["--stdin", "--", WORKLOAD, "receive"], File::open(FILE).unwrap().into(), &|output| {
            assert_eq!(io::read_to_string(output).unwrap(), format!("{bytes}\n"), "bytes that went in");
        });
        sheet.headline("kubectl exec, out of a container", "MB/s", rig.stack.name, out);
        sheet.headline("kubectl exec, into a container", "MB/s", rig.stack.name, into);
    }
    fs::remove_file(FILE).unwrap();
    pods::remove(&name);
}

fn rate(bytes: usize, seconds: f64) -> f64 {
    bytes as f64 / 1e6 / seconds
}
