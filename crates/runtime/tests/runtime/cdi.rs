//! Devices that are asked for by their CDI names.

use minke_cri::{CdiDevice, ContainerConfig, NamespaceMode, Runtime};
use minke_testbed::shell;
use serde_json::{Value, json};

use crate::harness::{Daemon, assert_fails, on_machine, with_each_handler};
use crate::requests::{container, pod, pod_namespaces, security};

fn describe(devices: Value) {
    let spec = json!({"cdiVersion": "0.7.0", "kind": "example.test/gpu", "devices": devices});
    std::fs::create_dir_all("/etc/cdi").unwrap();
    std::fs::write("/etc/cdi/gpu.json", spec.to_string()).unwrap();
}

fn with(device: &str, script: &str) -> ContainerConfig {
    let cdi_devices = vec![CdiDevice { name: format!("example.test/gpu={device}") }];
    ContainerConfig { cdi_devices, ..container(device, &format!("exec 2>&1; {script}")) }
}

#[test]
fn a_device_brings_its_nodes_mounts_variables_and_groups() {
    with_each_handler(|daemon, sandbox| {
        // No driver has this number, so an open that the cgroup allows still reaches nothing.
        shell("rm -f /tmp/card; mknod /tmp/card c 60 7; echo driver >/tmp/library");
        describe(json!([
            {"name": "a", "containerEdits": {
                "env": ["HOME=/gpu"], "additionalGids": [44],
                "deviceNodes": [{"path": "/dev/dri/card", "hostPath": "/tmp/card", "permissions": "r"}],
                "mounts": [{"hostPath": "/tmp/library", "containerPath": "/opt/library", "options": ["ro", "bind"]}],
            }},
            {"name": "b", "containerEdits": {"env": ["B=annotated"]}},
        ]));
        let script =
            "echo $HOME $B $(id -G) $(cat /opt/library); cat /dev/dri/card; echo >/dev/dri/card; echo >/opt/library";
        let mut config = with("a", script);
        config.annotations.insert("cdi.k8s.io/plugin_1".into(), "example.test/gpu=b".into());
        let seen = daemon.output(sandbox, &config);
        assert_eq!(seen[0], "/gpu annotated 0 44 driver");
        let errors = ["No such device", "not permitted", "Read-only"];
        assert!(seen.len() == 4 && seen[1..].iter().zip(errors).all(|(line, error)| line.contains(error)), "{seen:?}");
        assert_fails(daemon.create(sandbox, &with("c", "true")), "example.test/gpu=c");
    });
}

#[test]
fn a_hook_has_the_hosts_files_and_adds_to_the_containers() {
    on_machine(|| {
        let daemon = Daemon::start();
        let mut sharing = pod("web");
        pod_namespaces(&mut sharing).pid = NamespaceMode::Pod.into();
        let sandbox = daemon.sandbox_with(&sharing, "");
        let hooked = |name, kind, script| {
            let hook = json!({"hookName": kind, "path": "/bin/sh", "args": ["sh", "-ec", script],
                              "env": ["PATH=/usr/bin:/bin"], "timeout": if name == "slow" { 1 } else { 60 }});
            json!({"name": name, "containerEdits": {"hooks": [hook]}})
        };
        let furnish = r#"cd $(sed 's/.*"bundle":"\([^"]*\).*/\1/')/rootfs; cp /tmp/library copied
                         touch mounted; mount --bind /tmp/library mounted; ln -s zero dev/linked"#;
        shell("echo driver >/tmp/library");
        describe(json!([
            hooked("good", "createContainer", furnish),
            hooked("bad", "createContainer", "echo no driver >&2; exit 3"),
            hooked("slow", "createContainer", "sleep inf & sleep inf"),
            hooked("late", "poststop", "true"),
        ]));
        let mut good = with("good", "cat /copied /mounted /tmp/library; readlink /dev/linked; echo $$");
        security(&mut good).namespace_options.get_or_insert_default().pid = NamespaceMode::Pod.into();
        let seen = daemon.output(&sandbox, &good);
        assert!(seen[..2] == ["driver", "driver"] && seen[2].contains("No such file") && seen[3] == "zero", "{seen:?}");
        assert_eq!(seen[4], "2", "only the pod's reaper was in its process namespace before");
        for (name, cause) in [("bad", "ended with 3: no driver"), ("slow", "not finished within 1s")] {
            let id = daemon.create(&sandbox, &with(name, "true")).unwrap();
            assert_fails(daemon.wait(daemon.cri.start_container(&id)), cause);
        }
        assert_fails(daemon.create(&sandbox, &with("late", "true")), "needs a RuntimeClass");
    });
}
