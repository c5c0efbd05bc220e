//! Runs a test as root on a throwaway machine made of namespaces.
//!
//! The test's own executable plays every part, each started by the one before:
//!
//! | Stage | Where | Job |
//! |---|---|---|
//! | caller | as started | becomes root, shows the result |
//! | [`warden`] | root, on the real machine | makes the cgroups and the scratch directory, keeps time, cleans up |
//! | [`init`] | process 1 inside | mounts everything, reaps orphans |
//! | body | inside | runs the test |

mod cgroups;
mod init;
mod warden;

use std::cell::Cell;
use std::ffi::OsString;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio, exit};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, io, panic};

use crate::tools::{require_tool, search_path, shell};
use crate::waiting::scaled;

/// The throwaway machine's name.
pub const HOSTNAME: &str = "testbed";
/// Its `/etc/hosts`.
pub const HOSTS: &str = "127.0.0.1 localhost\n::1 localhost\n127.0.1.1 testbed\n";
/// Its `/etc/resolv.conf`. Nothing answers at that address.
pub const RESOLV_CONF: &str = "nameserver 192.0.2.53\nsearch testbed.example\n";

const TEST_LIMIT: Duration = Duration::from_secs(300);
const PROGRAM_LIMIT: Duration = Duration::from_secs(3600);

const STAGE: &str = "MINKE_TESTBED_STAGE";
const CALL: &str = "MINKE_TESTBED_CALL";
const SCRATCH: &str = "MINKE_TESTBED_SCRATCH";
/// The status of every stage once the body has returned. It is not 0, which is what a run that matched no test gives.
const PASSED: i32 = 73;

static INSIDE: AtomicBool = AtomicBool::new(false);
thread_local! {
    static CALLS: Cell<u32> = const { Cell::new(0) };
}

/// Runs `body` as root in new mount, network, PID, UTS, IPC and cgroup namespaces, and removes them afterwards.
///
/// Inside, `/run`, `/tmp`, `/var/lib`, `/var/log`, `/etc`, `/dev/shm`, `$HOME` and the cgroup tree are private, the
/// checkout is read-only, and the only link is `lo`. Of the caller's environment only `PATH` and `MINKE_TEST_*`
/// matter.
///
/// Call it on the test's own thread, with all the work in `body`: the test is started again for each stage, so
/// what comes before the call runs several times. Each of several calls in one test gets a fresh machine.
#[track_caller]
pub fn isolated(body: impl FnOnce()) {
    let Some(call) = play_stage(body, TEST_LIMIT) else { return };
    let thread = std::thread::current();
    let test = thread.name().filter(|name| *name != "main").expect("call `isolated` on the thread of a #[test]");
    let arguments = [test, "--exact", "--include-ignored", "--nocapture", "--quiet"].map(OsString::from);

    let (mut reader, writer) = io::pipe().expect("make a pipe");
    let mut command = warden_command(call, arguments);
    command.stdout(writer.try_clone().expect("copy a pipe")).stderr(writer);
    let warden = command.spawn().expect("start the test bed");
    drop(command);
    let mut output = Vec::new();
    reader.read_to_end(&mut output).expect("read the test's output");
    print!("{}", String::from_utf8_lossy(&output).replace("\nrunning 1 test\n", ""));
    if let Err(failure) = verdict(warden) {
        panic!("{failure}");
    }
}

/// [`isolated`] for a program that is not a test: it is started again with the same arguments and output.
pub fn isolated_program(body: impl FnOnce()) {
    if let Err(failure) = try_isolated_program(body) {
        eprintln!("{failure}");
        exit(1);
    }
}

/// As [`isolated_program`], for a program that goes on after a failure.
pub fn try_isolated_program(body: impl FnOnce()) -> Result<(), String> {
    let Some(call) = play_stage(body, PROGRAM_LIMIT) else { return Ok(()) };
    verdict(warden_command(call, env::args_os().skip(1)).spawn().expect("start the test bed"))
}

/// Fails unless this is a throwaway machine. Guards whatever would change a real one.
#[track_caller]
pub(crate) fn assert_inside() {
    assert!(env::var(STAGE).is_ok_and(|stage| stage == "body"), "this works only inside `isolated`");
}

/// Plays this process's part. In the caller there is none yet, and the result is the number of this call.
fn play_stage(body: impl FnOnce(), limit: Duration) -> Option<u32> {
    if INSIDE.load(Ordering::Relaxed) {
        body();
        return None;
    }
    let call = CALLS.replace(CALLS.get() + 1);
    let Ok(stage) = env::var(STAGE) else { return Some(call) };
    if env::var(CALL) != Ok(call.to_string()) {
        return None;
    }
    let status = panic::catch_unwind(panic::AssertUnwindSafe(|| match stage.as_str() {
        "warden" => warden::run(scaled(limit)),
        "init" => init::run(),
        _ => {
            INSIDE.store(true, Ordering::Relaxed);
            body();
            PASSED
        }
    }));
    let _ = io::stdout().flush();
    exit(status.unwrap_or(1))
}

fn warden_command(call: u32, arguments: impl IntoIterator<Item = OsString>) -> Command {
    let mut command = Command::new("env");
    if !rustix::process::geteuid().is_root() {
        command = Command::new(require_tool("sudo", "sudo"));
        command.args(["-n", "env"]);
    }
    command.args(["-i", &format!("{STAGE}=warden"), &format!("{CALL}={call}"), &format!("PATH={}", search_path())]);
    for (name, value) in env::vars_os() {
        let name = name.to_string_lossy();
        if ["MINKE_TEST_", "CARGO_MANIFEST_DIR", "CARGO_BIN_EXE_", "RUST_BACKTRACE"].iter().any(|p| name.starts_with(p))
        {
            command.arg(format!("{name}={}", value.display()));
        }
    }
    // Ctrl-C must not reach the warden: it learns of the caller's end from its input, and cleans up.
    command.arg(own_executable()).args(arguments).stdin(Stdio::piped()).process_group(0);
    command
}

fn verdict(mut warden: Child) -> Result<(), String> {
    let _lifeline = warden.stdin.take();
    let status = warden.wait().expect("wait for the test bed");
    match status.code() {
        Some(PASSED) => Ok(()),
        Some(0) => Err("the isolated run ended without running the body to its end".to_owned()),
        _ if !rustix::process::geteuid().is_root() && !shell("sudo -n true 2>&1 || echo refused").is_empty() => {
            Err("this needs root, and `sudo -n` was refused: run `sudo -v` in this terminal, then try again".to_owned())
        }
        _ => Err(format!("the isolated run failed ({status}); its output is above")),
    }
}

fn own_executable() -> std::path::PathBuf {
    env::current_exe().expect("find this executable")
}
