//! How soon `minke run` starts a pod, beside `crun run`, and how much memory a keeper holds.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use minke_testbed::{Image, Layer, Netns, shell};
use rustix::process::{Pid, Signal};

use super::figures::Sheet;
use super::usage::{self, Side};
use super::{Plan, millis};
use crate::harness::{minke_under_test, output_of, tool};

const IMAGE: &str = "example.test/busybox:1";
const COLUMN: &str = "minke run";
/// Long enough for the kernel to finish with one run before the next begins.
const PAUSE: Duration = Duration::from_millis(200);

pub(super) fn measure(plan: &Plan, sheet: &mut Sheet) {
    // With an uplink, minke sets up NAT and forwarding as it does on a real machine.
    let _outside = Netns::outside();
    prepare();
    let (mut minke, mut crun) = (Command::new(minke_under_test()), tool("crun"));
    minke.args(["run", "/tmp/pod.yaml"]);
    crun.args(["run", "--bundle", "/tmp/bundle", "bench"]);
    let mut commands = [("crun run", crun), (COLUMN, minke)];
    // They take turns, so that a change in the machine's load falls on both. The first turn is not counted.
    for round in 0..=2 * plan.rounds {
        for (column, command) in &mut commands {
            let [first_byte, exit] = time_once(command);
            if round > 0 {
                sheet.record("Launch to a first byte of output", "ms", column, first_byte);
                sheet.record("Launch to exit", "ms", column, exit);
            }
        }
    }

    let count = plan.size(100);
    let (mut crowd, time) = start_crowd(count);
    sheet.record(&format!("{count} pods in one run, until all have printed"), "ms", COLUMN, millis(time));
    for [first_byte, _] in (0..plan.rounds).map(|_| time_once(&mut commands[1].1)) {
        sheet.record("Launch to a first byte, beside those", "ms", COLUMN, first_byte);
    }
    let mut keepers = usage::processes(Side::Node);
    keepers.retain(|process| std::fs::read(process.join("comm")).is_ok_and(|name| name == b"minke-keeper\n"));
    assert_eq!(keepers.len(), count, "there should be one keeper for each pod");
    keepers.iter().for_each(|it| sheet.record("Memory of a pod's keeper", "KiB", COLUMN, usage::pss_of(it) * 1024.0));
    let own = usage::pss_of(&Path::new("/proc").join(crowd.id().to_string()));
    sheet.record("Memory of that run itself", "MiB", COLUMN, own);
    rustix::process::kill_process(Pid::from_child(&crowd), Signal::INT).expect("interrupt minke");
    assert!(crowd.wait().expect("wait for minke").success(), "the {count} pods did not all succeed");
}

/// The same root for both: one layer, imported for minke and unpacked for crun.
fn prepare() {
    Image::busybox().write_oci_archive(IMAGE, "/tmp/image.tar");
    std::fs::write("/tmp/root.tar", Layer::busybox().tar()).expect("write the root");
    std::fs::write("/tmp/pod.yaml", pod("bench", "[echo, hello]")).expect("write the manifest");
    shell("mkdir -p /tmp/bundle/rootfs && tar -xf /tmp/root.tar -C /tmp/bundle/rootfs");
    output_of(Command::new(minke_under_test()).args(["image", "import", "/tmp/image.tar"]));
    output_of(tool("crun").arg("spec").current_dir("/tmp/bundle"));

    let path = "/tmp/bundle/config.json";
    let mut config: serde_json::Value =
        serde_json::from_slice(&std::fs::read(path).expect("read crun's configuration")).expect("parse it");
    config["process"]["terminal"] = false.into();
    config["process"]["args"] = ["echo", "hello"].into();
    std::fs::write(path, config.to_string()).expect("write crun's configuration");
    // crun refuses a v2 hierarchy that has controllers beside v1's. Both programs then run without it.
    shell("if grep -qs . /sys/fs/cgroup/unified/cgroup.controllers; then umount /sys/fs/cgroup/unified; fi");
}

fn pod(name: &str, command: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Pod\nmetadata: {{name: {name}}}\nspec:\n  restartPolicy: Never\n  \
         containers: [{{name: main, image: '{IMAGE}', command: {command}}}]\n"
    )
}

/// Only the container writes to standard output: minke's own lines go to standard error.
fn time_once(command: &mut Command) -> [f64; 2] {
    std::thread::sleep(PAUSE);
    let launched = Instant::now();
    let mut process =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().expect("launch");
    let mut stdout = process.stdout.take().expect("a pipe");
    let mut output = vec![0];
    stdout.read_exact(&mut output).expect("read the first byte");
    let first_byte = launched.elapsed();
    stdout.read_to_end(&mut output).expect("read the rest");
    let status = process.wait().expect("wait for the exit");
    let exit = launched.elapsed();
    assert!(status.success() && output.ends_with(b"hello\n"), "{command:?} gave {status} and {output:?}");
    [first_byte, exit].map(millis)
}

/// One run of many pods. Returns when each has printed a line, and with the time that took.
fn start_crowd(count: usize) -> (Child, Duration) {
    let script = "[sh, -c, 'trap \"exit 0\" TERM; echo up; sleep 3600 & wait']";
    let manifests: String = (0..count).map(|number| pod(&format!("pod-{number}"), script)).collect();
    std::fs::write("/tmp/crowd.yaml", manifests).expect("write the manifests");
    let launched = Instant::now();
    let mut command = Command::new(minke_under_test());
    let mut crowd =
        command.args(["run", "/tmp/crowd.yaml"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().expect("launch");
    let printed = BufReader::new(crowd.stdout.as_mut().expect("a pipe")).lines().take(count).count();
    assert_eq!(printed, count, "not every pod started");
    (crowd, launched.elapsed())
}
