//! minke's binary is replaced under running pods.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{env, fs};

use minke_testbed::shell;
use serde_json::json;

use crate::harness::{
    Case, IDLE, INSTALLED_MINKE, KUBECONFIG, Network, Pod, Scene, Session, case, minke_under_test, node_command,
    wait_until,
};

pub(super) const CASES: &[Case] = &[case!(pods_run_on_under_old_keepers_when_the_binary_is_replaced)
    .needs_parts_apart()
    .alone()
    .needs(|stack| stack.minke_node && stack.minke_runtime, "minke's node and runtime")];

/// As a package manager does it, so the file that was there is deleted. Returns the new one's inode.
fn install(binary: &str) -> u64 {
    shell(&format!("cp '{binary}' {INSTALLED_MINKE}.new; mv {INSTALLED_MINKE}.new {INSTALLED_MINKE}"));
    fs::metadata(INSTALLED_MINKE).unwrap().ino()
}

struct Installation;

impl Drop for Installation {
    fn drop(&mut self) {
        let _ = fs::remove_file(INSTALLED_MINKE);
    }
}

/// The inode of the file that the pod's keeper runs from.
fn keepers_binary(pod: &Pod) -> u64 {
    let status = fs::read_to_string(pod.until_process().join("status")).unwrap();
    let keeper = status.split_whitespace().skip_while(|word| *word != "PPid:").nth(1).unwrap();
    fs::metadata(format!("/proc/{keeper}/exe")).unwrap().ino()
}

/// `MINKE_TEST_OLD_BINARY` names the build to start from. By default it is a copy of the one under test.
fn pods_run_on_under_old_keepers_when_the_binary_is_replaced(scene: &Scene) {
    let restart = || {
        scene.cluster.restart_runtime(Network::Usual);
        scene.cluster.restart_node(json!({}));
    };
    let _installation = Installation;
    let old = install(&env::var("MINKE_TEST_OLD_BINARY").unwrap_or(minke_under_test()));
    restart();
    let probe = json!({"readinessProbe": {"exec": {"command": ["true"]}, "periodSeconds": 1}});
    let script = "echo before; trap 'echo TERM >/shared/signal; exit' TERM; sleep inf & wait";
    let steady = scene.pod("steady", script).container(probe).create();
    let ending = scene.pod("ending", "until rm /shared/end 2>&-; do sleep .1; done; exit 4").start();
    steady.until_ready();
    steady.until_logged("before");
    let identity = || (steady.until_process(), steady.get()["status"].take());
    let before = identity();

    let new = install(&minke_under_test());
    // The old daemons go on working with their file gone.
    let between = scene.pod("between", IDLE).start();
    restart();
    let after = scene.pod("after", IDLE).start();
    assert_ne!(old, new);
    assert_eq!([&steady, &ending, &between, &after].map(keepers_binary), [old, old, old, new]);

    assert_eq!(steady.exec("echo after >/proc/1/fd/1; echo answer"), "answer\n");
    assert_eq!(steady.until_logged("after"), "before\nafter\n");
    steady.exec("seq 3000 >/proc/1/fd/1");
    let logs = steady.log_directory();
    wait_until("the log to be rotated", || fs::read_dir(&logs).unwrap().count() > 1);
    scene.write("end", "");
    let again = ending.until_container("to run again", |main| main["restartCount"] == 1 && main["ready"] == true);
    assert_eq!((&again["lastState"]["terminated"]["exitCode"], keepers_binary(&ending)), (&json!(4), old));
    assert_eq!(identity(), before);

    let directory = Path::new("/var/lib/kubelet/pods").join(steady.uid());
    check_that_a_newer_record_is_refused(scene, &directory.join("minke.json"));
    steady.delete(30);
    steady.until_gone();
    assert_eq!((scene.read("signal").as_str(), steady.process()), ("TERM", None));
    wait_until("its directory to be gone", || !directory.exists());
}

fn check_that_a_newer_record_is_refused(scene: &Scene, record: &Path) {
    scene.cluster.kill_node();
    let (own, newer) = (fs::read(record).unwrap(), r#"{"format": 99}"#);
    fs::write(record, newer).unwrap();
    let mut node = node_command(scene.cluster.stack);
    let ended = Session::start(node.args(["--config=/etc/kubernetes/config.yaml", "--kubeconfig", KUBECONFIG])).wait();
    assert!(ended.code == Some(1) && ended.stderr.contains("minke.json has format 99"), "{ended:?}");
    assert_eq!(fs::read_to_string(record).unwrap(), newer);
    fs::write(record, own).unwrap();
    scene.cluster.restart_node(json!({}));
}
