//! CSI volumes when the driver, a server or the node itself fails.

use std::ffi::CString;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::mount::{MountFlags, MountPropagationFlags, UnmountFlags, mount, mount_change, unmount};
use serde_json::json;

use crate::harness::{Case, Driver, IDLE, Pod, Scene, api, case, claim, is_mounted, wait_until};

pub(super) const CASES: &[Case] = &[
    case!(a_driver_that_lies_or_hangs_holds_up_only_that_volume).needs_minke_node(),
    case!(what_a_pod_writes_to_a_folder_that_is_no_mount_is_never_deleted).needs_minke_node(),
    case!(a_call_that_a_crash_cut_short_is_undone).needs_minke_node(),
    case!(a_node_that_restarts_keeps_what_is_used_and_gives_back_the_rest)
        .needs_minke_node()
        .needs_parts_apart()
        .alone(),
    case!(a_mount_that_does_not_answer_holds_up_only_its_pod).needs_minke_node().alone(),
];

#[track_caller]
fn until_warned(pod: &Pod, reason: &str, texts: [&str; 2]) {
    let has_both = |event: &serde_json::Value| texts.iter().all(|text| event["message"].to_string().contains(text));
    wait_until(&format!("a {reason} event with {texts:?}"), || pod.events(reason).iter().any(has_both));
}

fn a_driver_that_lies_or_hangs_holds_up_only_that_volume(scene: &Scene) {
    let driver = Driver::start(scene, json!({}));
    let (name, pod) =
        (&*driver.options.name, |it| scene.pod(it, IDLE).volume("v", driver.claim(it, json!({}))).create());
    for (handle, call, fault) in
        [("hung", "Publish", "hang"), ("empty", "Publish", "lie"), ("kept", "Unpublish", "lie")]
    {
        driver.set_fault(handle, call, fault);
    }
    let [hung, empty, kept] = ["hung", "empty", "kept"].map(pod);
    driver.until_called("Publish", "hung");
    until_warned(&empty, "FailedMount", [name, "nothing is mounted"]);
    kept.until_ready();
    kept.exec("echo precious >/v/file");
    assert!(empty.process().is_none());

    [&hung, &empty, &kept].into_iter().for_each(|pod| pod.delete(1));
    empty.until_gone();
    until_warned(&kept, "FailedSync", [name, "is still mounted"]);
    assert!(driver.is_in_use("kept") && driver.calls("Unpublish").iter().all(|call| call["handle"] != "hung"));
    driver.set_fault("hung", "Publish", "");
    driver.set_fault("kept", "Unpublish", "");
    for pod in [hung, kept] {
        pod.until_gone();
        driver.until_free(&pod.name);
    }
    assert_eq!(fs::read_to_string(driver.folder("kept").join("file")).unwrap(), "precious\n");
}

fn what_a_pod_writes_to_a_folder_that_is_no_mount_is_never_deleted(scene: &Scene) {
    let driver = Driver::start(scene, json!({}));
    driver.set_fault("data", "Publish", "hang");
    driver.set_fault("data", "Unpublish", "lie");
    let pod = scene.pod("a", IDLE).volume("v", driver.claim("data", json!({}))).create();
    let file = Path::new(driver.until_called("Publish", "data")["path"].as_str().unwrap()).join("file");
    fs::create_dir(file.parent().unwrap()).unwrap();
    driver.set_fault("data", "Publish", "lie");
    pod.until_ready();
    until_warned(&pod, "VolumeNotMounted", [&driver.options.name, "empty folder"]);
    assert_eq!(driver.calls("Publish").len(), 1);

    pod.exec("echo precious >/v/file");
    pod.delete(1);
    until_warned(&pod, "FailedSync", [&driver.options.name, "not empty"]);
    assert_eq!(fs::read_to_string(&file).unwrap(), "precious\n");
    fs::remove_file(file).unwrap();
    pod.until_gone();
}

fn a_call_that_a_crash_cut_short_is_undone(scene: &Scene) {
    let mut driver = Driver::start(scene, json!({}));
    driver.set_fault("data", "Publish", "crash");
    let pod = scene.pod("a", IDLE).volume("v", driver.claim("data", json!({}))).create();
    until_warned(&pod, "FailedMount", ["MountVolume", "Unavailable"]);
    pod.delete(0);
    driver.set_fault("data", "Publish", "");
    assert!(driver.is_in_use("data"));
    driver.revive();
    driver.until_free("data");
    driver.until_called("Unpublish", "data");
}

fn a_node_that_restarts_keeps_what_is_used_and_gives_back_the_rest(scene: &Scene) {
    let driver = Driver::start(scene, json!({}));
    driver.set_fault("unborn", "Stage", "hang");
    let script = format!("echo run >>/v/runs; {IDLE}");
    let pods = ["steady", "deleted", "rebooted", "unborn"];
    let [steady, deleted, rebooted, unborn] =
        pods.map(|it| scene.pod(it, &script).volume("v", driver.claim(it, json!({}))).create());
    [&steady, &deleted, &rebooted].into_iter().for_each(|pod| drop(pod.until_ready()));
    driver.until_called("Stage", "unborn");
    let version = scene.node()["metadata"]["resourceVersion"].take();

    scene.cluster.kill_node();
    [&deleted, &unborn].into_iter().for_each(|pod| pod.delete(0));
    // All that a reboot does to one pod.
    let mounts = ["Publish", "Stage"].map(|call| driver.until_called(call, "rebooted")["path"].take());
    mounts.iter().for_each(|path| unmount(path.as_str().unwrap(), UnmountFlags::DETACH).unwrap());
    minke_testbed::shell(&format!("kill -9 {}", rebooted.until_process().file_name().unwrap().display()));
    // As a full disk leaves them.
    let records = [("Publish", "steady"), ("Stage", "deleted")].map(|(call, handle)| {
        Path::new(driver.until_called(call, handle)["path"].as_str().unwrap()).with_file_name("vol_data.json")
    });
    if scene.cluster.stack.minke_node {
        records.iter().for_each(|record| fs::write(record, "").unwrap());
    }
    scene.cluster.restart_node(json!({}));

    ["deleted", "unborn"].into_iter().for_each(|handle| driver.until_free(handle));
    driver.until_called("Unstage", "unborn");
    let runs = |handle| fs::read_to_string(driver.folder(handle).join("runs")).unwrap();
    wait_until("the pod to have its volume again", || runs("rebooted") == "run\nrun\n");
    let history =
        api::text(&format!("/api/v1/nodes?watch=1&timeoutSeconds=1&resourceVersion={}", version.as_str().unwrap()));
    let is_listed =
        |line: &str| line.split("volumesInUse").last().unwrap().split(']').next().unwrap().contains("^steady");
    assert!(history.lines().count() > 0 && history.lines().all(is_listed), "{history}");
    assert_eq!(runs("steady"), "run\n");
    wait_until("the record to be written anew", || fs::read_to_string(&records[0]).unwrap().contains("steady"));
    assert!(driver.calls("Unstage").iter().all(|call| call["handle"] != "steady"));
    steady.delete(1);
    steady.until_gone();
    driver.until_free("steady");
}

fn a_mount_that_does_not_answer_holds_up_only_its_pod(scene: &Scene) {
    let folder = scene.directory.join("folder");
    fs::create_dir(&folder).unwrap();
    let stuck = (scene.pod("stuck", "until rm /shared/end 2>&-; do sleep .1; done"))
        .volume("v", claim(scene, "data", json!({"local": {"path": folder}})))
        .start();
    let table = fs::read_to_string("/proc/mounts").unwrap();
    let place = table.split(' ').find(|word| word.ends_with(&format!("{}-data", scene.namespace))).unwrap();
    // A server that never reads its first request.
    let server = File::options().read(true).write(true).open("/dev/fuse").unwrap();
    let options = CString::new(format!("fd={},rootmode=40000,user_id=0,group_id=0", server.as_raw_fd())).unwrap();
    mount_change(place, MountPropagationFlags::PRIVATE).unwrap();
    mount("dead", place, "fuse", MountFlags::empty(), options.as_c_str()).unwrap();

    scene.write("end", "");
    wait_until("its container to end", || stuck.container()["ready"] == false);
    for name in ["first", "second"] {
        assert!(api::text(&scene.on_node("/stats/summary")).contains("\"stuck\""));
        assert_eq!(scene.pod(name, "echo fine").once().output(), "fine\n");
    }
    stuck.delete(1);
    drop(server);
    stuck.until_gone();
    assert!(!is_mounted(place));
}
