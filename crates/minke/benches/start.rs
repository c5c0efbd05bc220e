//! How soon `minke run` starts a pod, beside `crun run`, and how much memory a keeper holds. See docs/performance.md.

#![allow(clippy::expect_used, reason = "a benchmark that cannot measure has nothing better to do than stop")]

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use minke_testbed::{Image, Layer, Netns, isolated_program, require_tool, shell};
use rustix::process::{Pid, Signal};

const MINKE: &str = env!("CARGO_BIN_EXE_minke");
const IMAGE: &str = "example.test/busybox:1";
const RUNS: usize = 30;
/// Long enough for the kernel to finish with one run before the next begins.
const PAUSE: Duration = Duration::from_millis(200);
const PODS: usize = 100;

fn main() {
    isolated_program(|| {
        let crun = require_tool("crun", "crun");
        // With an uplink, minke sets up NAT and forwarding as it does on a real machine.
        let _outside = Netns::outside();
        prepare(&crun);
        let version = shell("crun --version");
        println!("{}, kernel {}", version.lines().next().unwrap_or_default(), shell("uname -r").trim());
        println!("median (least to most) of {RUNS} runs, {} ms apart, in ms\n", PAUSE.as_millis());

        let mut minke_run = Command::new(MINKE);
        minke_run.args(["run", "/tmp/pod.yaml"]);
        let mut crun_run = Command::new(&crun);
        crun_run.args(["run", "--bundle", "/tmp/bundle", "bench"]);
        let [minke, crun] = time_in_turns([&mut minke_run, &mut crun_run]);
        println!("{:28}{:24}launch to exit", "", "launch to first byte");
        minke.print("minke run");
        crun.print("crun run");
        let ratio = |of: fn(&Times) -> &[f64]| median(of(&minke)) / median(of(&crun));
        println!("{:28}{:<24.2}{:.2}", "minke / crun", ratio(|times| &times.first_byte), ratio(|times| &times.exit));

        let (mut crowd, all_started) = start_crowd();
        let [beside] = time_in_turns([&mut minke_run]);
        beside.print(&format!("minke run beside {PODS} pods"));
        println!("\n{PODS} pods in one run: all have printed after {} ms", all_started.as_millis());
        report_memory(&crowd);
        rustix::process::kill_process(Pid::from_child(&crowd), Signal::INT).expect("interrupt minke");
        assert!(crowd.wait().expect("wait for minke").success(), "the {PODS} pods did not all succeed");
    });
}

/// The same root for both: one layer, imported for minke and unpacked for crun.
fn prepare(crun: &Path) {
    Image::busybox().write_oci_archive(IMAGE, "/tmp/image.tar");
    std::fs::write("/tmp/root.tar", Layer::busybox().tar()).expect("write the root");
    std::fs::write("/tmp/pod.yaml", pod("bench", "[echo, hello]")).expect("write the manifest");
    shell("mkdir -p /tmp/bundle/rootfs && tar -xf /tmp/root.tar -C /tmp/bundle/rootfs");
    succeed(Command::new(MINKE).args(["image", "import", "/tmp/image.tar"]));
    succeed(Command::new(crun).arg("spec").current_dir("/tmp/bundle"));

    let path = "/tmp/bundle/config.json";
    let mut config: serde_json::Value =
        serde_json::from_slice(&std::fs::read(path).expect("read crun's configuration")).expect("parse it");
    config["process"]["terminal"] = false.into();
    config["process"]["args"] = ["echo", "hello"].into();
    std::fs::write(path, config.to_string()).expect("write crun's configuration");
    // crun refuses a v2 hierarchy that has controllers beside v1's. Both programs then run without it.
    shell("if grep -qs . /sys/fs/cgroup/unified/cgroup.controllers; then umount /sys/fs/cgroup/unified; fi");
}

fn succeed(command: &mut Command) {
    let output = command.output().expect("start a program");
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
}

fn pod(name: &str, command: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Pod\nmetadata: {{name: {name}}}\nspec:\n  restartPolicy: Never\n  \
         containers: [{{name: main, image: '{IMAGE}', command: {command}}}]\n"
    )
}

/// In milliseconds, sorted.
#[derive(Default)]
struct Times {
    first_byte: Vec<f64>,
    exit: Vec<f64>,
}

impl Times {
    fn print(&self, name: &str) {
        let spread = |times: &[f64]| format!("{:.1} ({:.1} to {:.1})", median(times), times[0], times[times.len() - 1]);
        println!("{name:28}{:24}{}", spread(&self.first_byte), spread(&self.exit));
    }
}

fn median(sorted: &[f64]) -> f64 {
    (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0
}

/// The commands take turns, so that a change in the machine's load falls on them all.
fn time_in_turns<const N: usize>(mut commands: [&mut Command; N]) -> [Times; N] {
    let mut all = std::array::from_fn(|_| Times::default());
    commands.iter_mut().for_each(|command| succeed(command));
    for _ in 0..RUNS {
        for (command, times) in commands.iter_mut().zip(&mut all) {
            std::thread::sleep(PAUSE);
            time_once(command, times);
        }
    }
    for times in &mut all {
        times.first_byte.sort_by(f64::total_cmp);
        times.exit.sort_by(f64::total_cmp);
    }
    all
}

/// Only the container writes to standard output: minke's own lines go to standard error.
fn time_once(command: &mut Command, times: &mut Times) {
    let launched = Instant::now();
    let mut process =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().expect("launch");
    let mut stdout = process.stdout.take().expect("a pipe");
    let mut output = vec![0];
    stdout.read_exact(&mut output).expect("read the first byte");
    times.first_byte.push(launched.elapsed().as_secs_f64() * 1e3);
    stdout.read_to_end(&mut output).expect("read the rest");
    let status = process.wait().expect("wait for the exit");
    times.exit.push(launched.elapsed().as_secs_f64() * 1e3);
    assert!(status.success() && output.ends_with(b"hello\n"), "{command:?} gave {status} and {output:?}");
}

/// One run of many pods. Returns when each has printed a line, and with the time that took.
fn start_crowd() -> (Child, Duration) {
    let script = "[sh, -c, 'trap \"exit 0\" TERM; echo up; sleep 3600 & wait']";
    let manifests: String = (0..PODS).map(|number| pod(&format!("pod-{number}"), script)).collect();
    std::fs::write("/tmp/crowd.yaml", manifests).expect("write the manifests");
    let launched = Instant::now();
    let mut command = Command::new(MINKE);
    let mut crowd =
        command.args(["run", "/tmp/crowd.yaml"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().expect("launch");
    let printed = BufReader::new(crowd.stdout.as_mut().expect("a pipe")).lines().take(PODS).count();
    assert_eq!(printed, PODS, "not every pod started");
    (crowd, launched.elapsed())
}

fn report_memory(crowd: &Child) {
    let processes = std::fs::read_dir("/proc").expect("list processes").flatten().map(|entry| entry.path());
    let is_keeper = |process: &Path| std::fs::read(process.join("comm")).is_ok_and(|name| name == b"minke-keeper\n");
    let mut keepers: Vec<_> = processes.filter(|process| is_keeper(process)).map(|keeper| pss_kib(&keeper)).collect();
    assert_eq!(keepers.len(), PODS, "there should be one keeper for each pod");
    keepers.sort_by(f64::total_cmp);
    println!("PSS of a keeper: median {:.0} KiB, most {:.0} KiB", median(&keepers), keepers[PODS - 1]);
    println!("PSS of the minke run itself: {:.0} KiB", pss_kib(&Path::new("/proc").join(crowd.id().to_string())));
}

fn pss_kib(process: &Path) -> f64 {
    let summary = std::fs::read_to_string(process.join("smaps_rollup")).expect("read a process's memory");
    let line = summary.lines().find_map(|line| line.strip_prefix("Pss:")).expect("a Pss line");
    line.trim().trim_end_matches(" kB").parse().expect("a number")
}
