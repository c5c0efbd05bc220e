//! What a container finds around it.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use minke_cgroups::Hierarchies;
use minke_cri::MountPropagation;
use serde_json::{Value, json};

use crate::rig::{Rig, eventually, isolated, pod};

const WAITING: &str = "/web/containerStatuses/0/state/waiting";

fn mount(name: &str) -> Value {
    json!({"name": name, "mountPath": format!("/{name}")})
}

#[tokio::test]
async fn a_missing_key_holds_the_container_until_it_exists() {
    let rig = Rig::new();
    let env = json!([{"name": "A", "valueFrom": {"secretKeyRef": {"name": "late", "key": "key"}}}]);
    rig.add("web", json!({"env": env, "command": ["echo", "$(A)"], "args": ["$$(A)"]}), json!({}));
    rig.status(&format!("{WAITING}/reason"), "CreateContainerConfigError").await;
    rig.put_secret("late", "other", "x");
    rig.status(&format!("{WAITING}/message"), "couldn't find key key in Secret default/late").await;
    rig.put_secret("late", "key", "value");
    rig.status("/web/phase", "Running").await;

    let config = rig.runtime.container("web/main/0").unwrap().config;
    assert_eq!([config.command, config.args].concat(), ["echo", "value", "$(A)"]);
    assert_eq!((&*config.log_path, &*config.labels["io.kubernetes.container.name"]), ("main/0.log", "main"));
    assert!(fs::read_to_string(rig.mounted("web/main/0", "/etc/hosts")).unwrap().ends_with("127.0.0.1\tweb\n"));
}

#[tokio::test]
async fn a_config_map_volume_waits_for_its_object_and_follows_it() {
    let rig = Rig::new();
    let unused = json!({"name": "unused", "configMap": {"name": "absent"}});
    rig.add(
        "web",
        json!({"volumeMounts": [mount("map")]}),
        json!({"volumes": [{"name": "map", "configMap": {"name": "map"}}, unused]}),
    );
    rig.reported("FailedMount: MountVolume.SetUp failed for volume \"map\" : configmap \"map\" not found").await;
    rig.put_config_map("map", json!({"key": "old"}));
    rig.status("/web/phase", "Running").await;
    assert!(rig.runtime.container("web/main/0").unwrap().config.mounts[0].readonly);
    let file = rig.mounted("web/main/0", "/map").join("key");
    assert_eq!(fs::read_to_string(&file).unwrap(), "old");
    rig.put_config_map("map", json!({"key": "new"}));
    eventually(|| fs::read(&file).is_ok_and(|text| text == b"new")).await;
    rig.runtime.exit("web/main/0", 0);
    eventually(|| !rig.root.path().join("pods/web/volumes").exists()).await;
    rig.finish("web").await;
}

#[test]
fn a_pod_copied_from_a_cluster_runs_without_its_token() {
    isolated(async || {
        let rig = Rig::new();
        rig.put_secret("secret", "b", "beta");
        let field = |path, field| json!({"path": path, "fieldRef": {"fieldPath": field}});
        let sources = json!([
            {"serviceAccountToken": {"path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
            {"downwardAPI": {"items": [field("namespace", "metadata.namespace"), field("labels", "metadata.labels")]}},
            {"secret": {"name": "secret", "items": [{"key": "b", "path": "deep/b", "mode": 0o400}]}},
        ]);
        let spec = json!({
            "volumes": [{"name": "api", "projected": {"sources": sources}}], "securityContext": {"fsGroup": 3000},
        });
        let mut web = pod("web", json!({"volumeMounts": [mount("api")]}), spec);
        rig.node.update(web.clone()).unwrap();
        rig.status("/web/phase", "Running").await;
        rig.reported("lacks its service account token \"token\" and the ConfigMap kube-root-ca.crt").await;
        let volume = rig.mounted("web/main/0", "/api");
        assert_eq!(fs::read_to_string(volume.join("namespace")).unwrap(), "default");
        let secret = fs::metadata(volume.join("deep/b")).unwrap();
        assert_eq!((secret.mode() & 0o777, secret.gid()), (0o440, 3000));
        assert_ne!(secret.dev(), fs::metadata(rig.root.path()).unwrap().dev(), "it is on the node's own filesystem");

        web.metadata.labels = Some([("tier".into(), "front".into())].into());
        rig.node.update(web).unwrap();
        eventually(|| fs::read(volume.join("labels")).is_ok_and(|text| text == b"tier=\"front\"")).await;
        rig.finish("web").await;
    });
}

#[test]
fn sub_paths_stay_inside_their_volume_and_a_sweep_spares_the_hosts_files() {
    isolated(async || {
        let rig = Rig::new();
        fs::create_dir_all("/tmp/host/web").unwrap();
        fs::write("/tmp/host/web/precious", "keep").unwrap();
        symlink("/tmp", "/tmp/host/escape").unwrap();
        let add = |name, expression| {
            let mount = json!({
                "name": "v", "mountPath": "/v", "subPathExpr": expression, "mountPropagation": "HostToContainer",
            });
            let env = json!([{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]);
            let volume = json!({"name": "v", "hostPath": {"path": "/tmp/host", "type": "Directory"}});
            rig.add(name, json!({"env": env, "volumeMounts": [mount]}), json!({"volumes": [volume]}));
        };
        add("web", "$(POD)");
        add("escape", "$(POD)");
        add("unset", "$(OTHER)");
        rig.reported("escape main: CreateContainerConfigError: failed to prepare subPath \"escape\"").await;
        rig.reported("unset main: CreateContainerConfigError: missing value for OTHER").await;
        rig.status("/web/phase", "Running").await;
        assert!(rig.mounted("web/main/0", "/v").join("precious").exists());
        let mounts = rig.runtime.container("web/main/0").unwrap().config.mounts;
        assert_eq!(mounts[0].propagation(), MountPropagation::HostToContainer);

        drop(rig.node);
        minke_node::sweep(rig.root.path()).unwrap();
        assert!(!rig.root.path().join("pods").exists());
        assert_eq!(fs::read_to_string("/tmp/host/web/precious").unwrap(), "keep");
    });
}

#[test]
fn a_pods_limits_reach_its_cgroup_and_its_memory_volumes() {
    isolated(async || {
        let rig = Rig::with(|config| (config.cgroup_root, config.pod_pid_limit) = (Some("/node".into()), Some(77)));
        let main = json!({"resources": {"limits": {"memory": "64Mi"}}, "volumeMounts": [mount("ram")]});
        rig.add(
            "web",
            main,
            json!({"volumes": [{"name": "ram", "emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}}]}),
        );
        rig.status("/web/phase", "Running").await;
        let path = rig.runtime.state.borrow().sandboxes["web/0"].0.linux.clone().unwrap().cgroup_parent;
        assert_eq!(path, "/node/podweb");
        let cgroup = Hierarchies::discover().unwrap().cgroup(&path).unwrap();
        let read = |file| cgroup.directories().find_map(|(_, directory)| fs::read_to_string(directory.join(file)).ok());
        assert_eq!(read("pids.max").unwrap(), "77\n");
        assert_eq!(read("memory.max").or(read("memory.limit_in_bytes")).unwrap(), "67108864\n");
        let ram = rustix::fs::statvfs(rig.mounted("web/main/0", "/ram")).unwrap();
        assert_eq!(ram.f_blocks * ram.f_frsize, 64 << 20);
        rig.finish("web").await;
        assert!(cgroup.directories().all(|(_, directory)| !directory.exists()));
    });
}
