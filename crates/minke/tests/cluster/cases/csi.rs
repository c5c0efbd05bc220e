//! CSI volumes, with a driver that does as it should.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{Case, Driver, IDLE, NODE, Scene, api, case, is_mounted, wait_for, wait_until};

pub(super) const CASES: &[Case] = &[
    case!(a_volume_is_attached_staged_once_and_given_back_in_order),
    case!(a_volume_grows_and_is_measured),
    case!(an_inline_volume_gets_the_pods_tokens_again_and_again),
    case!(a_block_volume_is_a_device_of_one_pod),
    case!(a_driver_comes_and_goes),
];

fn a_volume_is_attached_staged_once_and_given_back_in_order(scene: &Scene) {
    let driver = Driver::start(scene, json!({"podInfoOnMount": true}));
    let secret = |name: &str| {
        api::create(&scene.path("secrets"), json!({"metadata": {"name": name}, "stringData": {"for": name}}));
        json!({"name": name, "namespace": scene.namespace})
    };
    let csi = json!({
        "fsType": "ext4", "volumeAttributes": {"tier": "gold"},
        "nodeStageSecretRef": secret("stage"), "nodePublishSecretRef": secret("publish"),
    });
    let mut data = driver.claim("data", json!({"csi": csi, "mountOptions": ["noatime"]}));
    driver.set_fault("data", "Stage", "hang");
    let writer = (scene.pod("writer", &format!("echo written >/part/file; {IDLE}")))
        .spec(json!({"securityContext": {"runAsUser": 5, "fsGroup": 7}}))
        .container(json!({"volumeMounts": [{"name": "v", "mountPath": "/part", "subPath": "part"}]}))
        .volume("v", data.clone())
        .create();
    let stage = driver.until_called("Stage", "data");
    assert!(driver.is_in_use("data"));
    driver.set_fault("data", "Stage", "");
    writer.until_ready();
    data["persistentVolumeClaim"]["readOnly"] = true.into();
    let script =
        "until [ -s /v/part/file ]; do sleep .1; done; stat -c %g /v /v/part/file; touch /v/x 2>&- || cat /v/part/file";
    assert_eq!(scene.pod("reader", script).volume("v", data).once().output(), "7\n7\nwritten\n");

    let (root, name) = (driver.options.root_dir.display(), &driver.options.name);
    let hash = "3a6eb0790f39ac87c94f3856b2dd2c5d110e6811602261a9a923d3bb23adc8b7";
    let capability = json!({"block": false, "mode": 7, "fsType": "ext4", "flags": ["noatime"], "group": ""});
    let expected = json!({
        "call": "NodeStageVolume", "handle": "data", "node": NODE, "capability": capability,
        "path": format!("{root}/plugins/kubernetes.io/csi/{name}/{hash}/globalmount"),
        "secrets": {"for": "stage"}, "context": {"tier": "gold"}, "attachment": {"node": NODE},
    });
    assert_eq!(driver.calls("Stage"), [expected]);
    let home = format!("{root}/pods/{}/volumes/kubernetes.io~csi/{}-data", writer.uid(), scene.namespace);
    let context = json!({
        "tier": "gold", "csi.storage.k8s.io/pod.name": "writer", "csi.storage.k8s.io/pod.namespace": scene.namespace,
        "csi.storage.k8s.io/pod.uid": writer.uid(), "csi.storage.k8s.io/serviceAccount.name": "default",
        "csi.storage.k8s.io/ephemeral": "false",
    });
    let expected = json!({
        "call": "NodePublishVolume", "handle": "data", "node": NODE, "capability": capability, "readOnly": false,
        "path": format!("{home}/mount"), "stagingPath": stage["path"],
        "secrets": {"for": "publish"}, "context": context, "attachment": {"node": NODE},
    });
    let published = driver.calls("Publish");
    assert_eq!((&published[0], &published[1]["readOnly"]), (&expected, &json!(true)));
    let record: Value = serde_json::from_slice(&fs::read(format!("{home}/vol_data.json")).unwrap()).unwrap();
    let attachment = format!("/apis/storage.k8s.io/v1/volumeattachments/{}", record["attachmentID"].as_str().unwrap());
    assert_eq!((&record["volumeLifecycleMode"], api::find(&attachment).is_some()), (&json!("Persistent"), true));

    driver.set_fault("data", "Unstage", "hang");
    writer.delete(0);
    driver.until_called("Unstage", "data");
    assert!(writer.process().is_none() && driver.is_in_use("data") && !Path::new(&home).exists());
    driver.set_fault("data", "Unstage", "");
    driver.until_free("data");
    wait_until("the volume to be detached", || api::find(&attachment).is_none());
    assert_eq!(fs::read_to_string(driver.folder("data").join("part/file")).unwrap(), "written\n");
}

fn a_volume_grows_and_is_measured(scene: &Scene) {
    let (driver, class) = (Driver::start(scene, json!({"attachRequired": false})), &scene.namespace);
    let growing =
        json!({"metadata": {"name": class}, "provisioner": driver.options.name, "allowVolumeExpansion": true});
    api::create("/apis/storage.k8s.io/v1/storageclasses", growing);
    let data = driver.claim("data", json!({"storageClassName": class}));
    let claim = scene.path("persistentvolumeclaims/data");
    // As a resizer does.
    let grow = |size: &str| {
        let size = json!({"storage": size});
        api::patch(&claim, json!({"spec": {"resources": {"requests": size}}}));
        let status = json!({
            "allocatedResources": size, "allocatedResourceStatuses": {"storage": "NodeResizePending"},
            "conditions": [{"type": "FileSystemResizePending", "status": "True"}],
        });
        api::patch(&format!("{claim}/status"), json!({"status": status}));
        api::patch(&format!("/api/v1/persistentvolumes/{class}-data"), json!({"spec": {"capacity": size}}));
    };
    let until_shown = |size: &str| {
        let shown = || Some(api::get(&claim)["status"].take()).filter(|status| status["capacity"]["storage"] == size);
        let status = wait_for("the claim to show its new size", shown);
        assert_eq!([&status["conditions"], &status["allocatedResourceStatuses"]], [&Value::Null; 2]);
    };
    grow("2Gi");
    let pod = scene.pod("a", IDLE).volume("v", data).start();
    until_shown("2Gi");
    grow("3Gi");
    until_shown("3Gi");
    pod.until_event("FileSystemResizeSuccessful");
    assert_eq!(
        Vec::from_iter(driver.calls("Expand").iter().map(|call| &call["bytes"])),
        [2i64 << 30, 3 << 30].map(Value::from).each_ref()
    );
    assert!(!driver.is_in_use("data"));

    let figures = wait_for("the volume in the summary", || {
        let summary = api::get(&scene.on_node("/stats/summary"));
        let own = summary["pods"].as_array()?.iter().find(|each| each["podRef"]["namespace"] == *class)?;
        own["volume"].as_array()?.iter().find(|volume| volume["name"] == "v").cloned()
    });
    assert_eq!([&figures["usedBytes"], &figures["capacityBytes"], &figures["inodesFree"]], [3000, 10000, 70]);
    assert_eq!(figures["pvcRef"], json!({"name": "data", "namespace": class}));
    let line =
        format!("kubelet_volume_stats_available_bytes{{namespace=\"{class}\",persistentvolumeclaim=\"data\"}} 7000");
    wait_until("the volume in the metrics", || api::text(&scene.on_node("/metrics")).contains(&line));
}

fn an_inline_volume_gets_the_pods_tokens_again_and_again(scene: &Scene) {
    let spec = json!({
        "attachRequired": false, "podInfoOnMount": true, "volumeLifecycleModes": ["Ephemeral"],
        "requiresRepublish": true, "tokenRequests": [{"audience": "vault"}],
    });
    let driver = Driver::that_can(scene, "stage,mount-group", spec);
    let inline = json!({"csi": {"driver": driver.options.name, "volumeAttributes": {"a": "b"}}});
    let pod = scene.pod("a", IDLE).spec(json!({"securityContext": {"fsGroup": 7}})).volume("v", inline).start();
    let refused = scene.pod("refused", IDLE).volume("v", driver.claim("data", json!({}))).create();
    assert_eq!(pod.exec("stat -c %g /v"), "0\n");

    wait_until("the volume to be published again", || driver.calls("Publish").len() > 1);
    let (calls, key) = (driver.calls("Publish"), "csi.storage.k8s.io/serviceAccount.tokens");
    let call = &calls[1];
    assert_eq!([&call["stagingPath"], &call["capability"]["group"], &call["context"]["a"]], ["", "7", "b"]);
    assert_eq!(
        (&call["capability"]["mode"], &call["context"]["csi.storage.k8s.io/ephemeral"]),
        (&json!(1), &json!("true"))
    );
    let tokens: Value = serde_json::from_str(call["context"][key].as_str().unwrap()).unwrap();
    assert!(tokens["vault"]["token"].is_string() && tokens["vault"]["expirationTimestamp"].is_string());
    assert!(refused.until_event("FailedMount")["message"].to_string().contains("not supported by driver"));

    pod.delete(5);
    pod.until_gone();
    assert_eq!(driver.calls("Unpublish")[0]["handle"], call["handle"]);
    assert!(driver.calls("Stage").iter().all(|stage| stage["handle"] != call["handle"]));
}

fn a_block_volume_is_a_device_of_one_pod(scene: &Scene) {
    let driver = Driver::start(scene, json!({}));
    let mut raw = driver.claim("raw", json!({"volumeMode": "Block", "accessModes": ["ReadWriteOncePod"]}));
    raw["name"] = "v".into();
    let with_device = |name, script: &str| {
        let device = json!({"volumeDevices": [{"name": "v", "devicePath": "/dev/raw"}]});
        scene.pod(name, script).spec(json!({"volumes": [raw]})).container(device).bound()
    };
    let first = with_device("first", IDLE).start();
    first.exec("echo written | dd of=/dev/raw conv=fsync 2>&-");
    let call = driver.until_called("Publish", "raw");
    let place = format!("volumeDevices/publish/{}-raw/{}", scene.namespace, first.uid());
    assert!(call["path"].as_str().unwrap().ends_with(&place));
    assert_eq!((&call["capability"]["block"], &call["capability"]["mode"]), (&json!(true), &json!(6)));

    let second = with_device("second", "head -c 8 /dev/raw").once();
    // The kubelet lets a second pod have such a device.
    if scene.cluster.stack.minke_node {
        assert!(second.until_event("FailedMount")["message"].to_string().contains("ReadWriteOncePod"));
    }
    first.delete(5);
    assert_eq!(second.output(), "written\n");
    driver.until_free("raw");
    assert!(!is_mounted(&format!("{}-raw", scene.namespace)));
}

fn a_driver_comes_and_goes(scene: &Scene) {
    let driver = Driver::start(scene, json!({}));
    let (name, id) = (&driver.options.name, format!("id-of-{NODE}"));
    let key = format!("topology.{name}/node");
    assert_eq!(
        driver.listed(),
        json!({"name": name, "nodeID": id, "topologyKeys": [key], "allocatable": {"count": 100}})
    );
    let node = || scene.node()["metadata"].take();
    let own_id = || {
        let ids = node()["annotations"]["csi.volume.kubernetes.io/nodeid"].take();
        serde_json::from_str::<Value>(ids.as_str().unwrap_or("{}")).unwrap()[name].clone()
    };
    assert_eq!((own_id(), &node()["labels"][&key]), (json!(id), &json!(NODE)));
    let csi_node = api::get(&format!("/apis/storage.k8s.io/v1/csinodes/{NODE}"))["metadata"].take();
    assert_eq!(csi_node["ownerReferences"][0]["uid"], node()["uid"]);
    let migrated = "aws-ebs,azure-disk,azure-file,cinder,gce-pd,portworx-volume,vsphere-volume".split(',');
    let migrated = Vec::from_iter(migrated.map(|plugin| format!("kubernetes.io/{plugin}"))).join(",");
    assert_eq!(csi_node["annotations"]["storage.alpha.kubernetes.io/migrated-plugins"], migrated);

    let [old, new] =
        ["reg", "new"].map(|it| driver.options.root_dir.join(format!("plugins_registry/{name}-{it}.sock")));
    // As in a rolling update.
    if scene.cluster.stack.minke_node {
        fs::hard_link(&old, &new).and_then(|()| fs::remove_file(&old)).unwrap();
        assert_eq!(scene.pod("a", "echo fine").volume("v", driver.claim("data", json!({}))).once().output(), "fine\n");
        driver.until_free("data");
        driver.listed();
    }
    fs::remove_file(if old.exists() { old } else { new }).unwrap();
    wait_until("the driver to be forgotten", || driver.entry().is_none() && own_id().is_null());
}
