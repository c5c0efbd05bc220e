//! The default StorageClass, and pods that keep their data in it.

use minke_testbed::shell;

use super::*;

const CLAIMS: &str = "/api/v1/namespaces/default/persistentvolumeclaims";
const VOLUMES: &str = "/api/v1/persistentvolumes";
const CLASSES: &str = "/apis/storage.k8s.io/v1/storageclasses";

impl Cluster {
    /// Returns its volume's folder.
    #[track_caller]
    fn claim(&self, name: &str, class: Option<&str>) -> String {
        let resources = json!({"requests": {"storage": "1Gi"}});
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": resources, "storageClassName": class});
        self.api.call("POST", CLAIMS, &json!({"metadata": {"name": name}, "spec": spec}));
        let claim = || self.api.find(&format!("{CLAIMS}/{name}"));
        wait_until("the claim to be bound", || claim()["status"]["phase"] == "Bound");
        let volume = self.api.find(&format!("{VOLUMES}/{}", claim()["spec"]["volumeName"].as_str().unwrap()));
        let source = volume["spec"].get("local").unwrap_or(&volume["spec"]["hostPath"]);
        source["path"].as_str().unwrap().into()
    }

    /// It is not root, has no capability, and has the claim as `/data`.
    fn mount(&self, name: &str, claim: Value) {
        let container = json!({
            "name": "main", "image": BUSYBOX, "command": ["sh", "-c", "trap exit TERM; sleep inf & wait"],
            "securityContext": {"capabilities": {"drop": ["ALL"]}},
            "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        });
        let spec = json!({
            "containers": [container], "volumes": [{"name": "data", "persistentVolumeClaim": claim}],
            "securityContext": {"runAsUser": 70, "runAsGroup": 70, "fsGroup": 71},
        });
        self.api.call("POST", PODS, &json!({"metadata": {"name": name}, "spec": spec}));
    }

    #[track_caller]
    fn delete(&self, collection: &str, name: &str) {
        let path = format!("{collection}/{name}");
        self.api.call("DELETE", &path, &json!({}));
        wait_until(&format!("{path} to go"), || self.api.find(&path).is_null());
    }
}

#[test]
fn data_outlives_its_pod_a_kill_and_a_down_and_goes_with_its_claim() {
    with_image(|| {
        let cluster = Cluster::up("");
        let folder = cluster.claim("c", None);
        cluster.mount("a", json!({"claimName": "c"}));
        cluster.until_ready("a");
        cluster.exec("a", "chmod 00700 /data; echo row >/data/table");
        let state = "stat -c '%a %u %g' /data; cat /data/table";
        drop(cluster);

        let cluster = Cluster::up("");
        assert_eq!(cluster.exec("a", state), "700 70 71\nrow");
        cluster.delete(PODS, "a");
        cluster.mount("b", json!({"claimName": "c", "readOnly": true}));
        cluster.until_ready("b");
        assert!(cluster.exec("b", "touch /data/new 2>&1; true").contains("Read-only"));
        cluster.delete(PODS, "b");
        cluster.mount("c", json!({"claimName": "c"}));
        cluster.until_ready("c");
        command("down").assert_code(0);
        drop(cluster);

        shell(&format!("mv {folder} {folder}-aside"));
        let cluster = Cluster::up("");
        let events = || cluster.api.find("/api/v1/namespaces/default/events").to_string();
        wait_until("the missing folder to be told of", || events().contains(&format!("{folder} does not exist")));
        shell(&format!("mv -T {folder}-aside {folder}"));
        cluster.until_ready("c");
        assert_eq!(cluster.exec("c", state), "700 70 71\nrow");
        cluster.delete(PODS, "c");
        cluster.delete(CLAIMS, "c");
        wait_until("the volume to go", || cluster.api.find(VOLUMES)["items"] == json!([]));
        assert_eq!(shell(&format!("ls -A {DATA}/volumes")), "");
    });
}

#[test]
fn an_exported_volume_and_claim_are_bound_again_in_a_new_store_with_their_data() {
    isolated(|| {
        let cluster = Cluster::up("");
        let folder = cluster.claim("c", None);
        fs::write(format!("{folder}/table"), "row").unwrap();
        let exported = format!("{}{}", cluster.api.find(CLAIMS), cluster.api.find(VOLUMES));
        fs::write("/tmp/exported.json", exported).unwrap();
        command("down").assert_code(0);
        drop(cluster);
        shell(&format!("rm -r {DATA}/store"));
        command("reset --yes").assert_code(0);

        let cluster = Cluster::up("-f /tmp/exported.json");
        wait_until("the claim to be bound", || cluster.api.find(&format!("{CLAIMS}/c"))["status"]["phase"] == "Bound");
        assert_eq!(cluster.api.find(VOLUMES)["items"][0]["spec"]["local"]["path"], folder);
        assert_eq!(shell(&format!("cat {folder}/table")), "row");
    });
}

#[test]
fn a_users_classes_and_volumes_outlive_a_restart_and_retained_data_a_reset() {
    with_image(|| {
        let cluster = Cluster::up("");
        let disposable = cluster.claim("disposable", None);
        let class = json!({
            "metadata": {"name": "kept"}, "provisioner": "minke/local", "reclaimPolicy": "Retain",
            "parameters": {"folder": "/var/lib/elsewhere"},
        });
        cluster.api.call("POST", CLASSES, &class);
        let retained = cluster.claim("retained", Some("kept"));
        assert!(retained.starts_with("/var/lib/elsewhere/pvc-"), "{retained}");
        cluster.delete(CLASSES, "standard");
        drop(cluster);

        let cluster = Cluster::up("");
        assert!(cluster.api.find(&format!("{CLASSES}/standard")).is_null());
        shell(&format!("mkdir -m 777 {SHARED}"));
        let spec = json!({
            "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": SHARED},
            "persistentVolumeReclaimPolicy": "Delete",
        });
        let metadata = json!({"name": "forged", "annotations": {"pv.kubernetes.io/provisioned-by": "minke/local"}});
        cluster.api.call("POST", VOLUMES, &json!({"metadata": metadata, "spec": spec}));
        cluster.claim("static", Some(""));
        cluster.mount("a", json!({"claimName": "static"}));
        cluster.until_ready("a");
        assert_eq!(cluster.exec("a", "echo written >/data/a; stat -c %g /data"), "0");
        cluster.delete(PODS, "a");
        cluster.delete(CLAIMS, "static");
        wait_until("its deletion to fail", || {
            cluster.api.find(&format!("{VOLUMES}/forged"))["status"]["phase"] == "Failed"
        });

        command("reset --yes").assert_code(0).assert_in_order(&[&format!("{retained:?} stays")]);
        assert_eq!((exists(&disposable), exists(&retained), notes("a")), (false, true, "written".into()));
    });
}
