//! `local` volumes that are devices.

use minke_folder_driver::loop_device;
use serde_json::json;

use crate::harness::{Case, Scene, api, case, claim, is_mounted, wait_until};

pub(super) const CASES: &[Case] = &[case!(a_blank_device_is_formatted_once_and_can_be_had_raw)];

fn a_blank_device_is_formatted_once_and_can_be_had_raw(scene: &Scene) {
    let (device, _open) = loop_device(&scene.directory.join("image")).unwrap();
    let until_unmounted =
        |name: &str| wait_until("the device to be let go", || !is_mounted(&format!("{}-{name}", scene.namespace)));
    let files = claim(scene, "files", json!({"local": {"path": device}}));
    let group = json!({"metadata": {"annotations": {"pv.beta.kubernetes.io/gid": "77"}}});
    api::patch(&format!("/api/v1/persistentvolumes/{}-files", scene.namespace), group);
    for (name, expected) in [("first", "77\n"), ("second", "77\n77\n")] {
        let pod = scene.pod(name, "id -G | grep -ow 77 >>/v/runs; cat /v/runs").volume("v", files.clone()).once();
        assert_eq!(pod.output(), expected);
        until_unmounted("files");
    }

    let mut raw = claim(scene, "raw", json!({"local": {"path": device}, "volumeMode": "Block"}));
    raw["name"] = "v".into();
    let pod = (scene.pod("raw", "xxd -p -s 1080 -l 2 /dev/raw"))
        .spec(json!({"volumes": [raw]}))
        .container(json!({"volumeDevices": [{"name": "v", "devicePath": "/dev/raw"}]}));
    // The mark of ext4.
    assert_eq!(pod.once().output(), "53ef\n");
    until_unmounted("raw");
}
