//! What a container may ask for besides the defaults, and what it may not.

use minke_cri::*;
use minke_testbed::shell;

use crate::harness::{Daemon, assert_fails, on_machine, with_each_handler};
use crate::requests::{IDLE, container, map_ids, pod, pod_namespaces, security, with_users};

#[test]
fn a_container_can_join_the_processes_of_one_that_runs() {
    with_each_handler(|daemon, sandbox| {
        let target = daemon.launch(sandbox, &container("app", "echo up; await never"));
        let debugger = |name, script| {
            let mut config = container(name, script);
            let namespaces = security(&mut config).namespace_options.get_or_insert_default();
            (namespaces.pid, namespaces.target_id) = (NamespaceMode::Target.into(), target.clone());
            config
        };
        let seen = daemon.output(sandbox, &debugger("first", "readlink /proc/self/ns/pid"));
        assert_eq!(seen, [daemon.inside(&target, "readlink /proc/1/ns/pid")]);

        let late = daemon.create(sandbox, &debugger("late", IDLE)).unwrap();
        daemon.wait(daemon.cri.stop_container(&target, Default::default())).unwrap();
        assert_fails(daemon.wait(daemon.cri.start_container(&late)), "is not running");
        assert_fails(daemon.create(sandbox, &debugger("later", IDLE)), "is not running");
    });
}

#[test]
fn an_ambient_capability_outlasts_a_change_of_user() {
    with_each_handler(|daemon, sandbox| {
        let mut config = container("app", "awk '/Cap(Eff|Amb)/ { print $2 }' /proc/self/status");
        security(&mut config).run_as_user = Some(Int64Value { value: 1000 });
        security(&mut config).capabilities =
            Some(Capability { add_ambient_capabilities: vec!["NET_ADMIN".into()], ..Default::default() });
        assert_eq!(daemon.output(sandbox, &config), ["0000000000001000"; 2]);
    });
}

#[test]
fn a_device_is_made_and_allowed_as_far_as_asked() {
    on_machine(|| {
        let daemon = Daemon::start();
        let sandbox = daemon.sandbox("web");
        // No driver has this number, so an open that the cgroup allows still reaches nothing.
        shell("mkdir /tmp/devices; mknod /tmp/devices/local c 60 7");
        let script = "stat -c %t:%T /dev/ours/local; cat /dev/ours/local; echo >/dev/ours/local";
        let with = |name, host_path: &str, permissions: &str| ContainerConfig {
            devices: vec![Device {
                container_path: "/dev/ours".into(),
                host_path: host_path.into(),
                permissions: permissions.into(),
            }],
            ..container(name, &format!("exec 2>&1; {script}"))
        };
        let seen = daemon.output(&sandbox, &with("reader", "/tmp/devices", "r"));
        assert!(
            seen[0] == "3c:7" && seen[1].contains("No such device") && seen[2].contains("not permitted"),
            "{seen:?}"
        );
        assert_fails(daemon.create(&sandbox, &with("file", "/etc/hosts", "r")), "it is not a device");
        assert_fails(daemon.create(&sandbox, &with("letters", "/tmp/devices", "rx")), "any of r, w and m");
    });
}

#[test]
fn the_older_seccomp_field_is_read() {
    on_machine(|| {
        let daemon = Daemon::start();
        let sandbox = daemon.sandbox("web");
        let profile = r#"{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO"}]}"#;
        std::fs::write("/tmp/profile.json", profile).unwrap();
        let cases =
            [("unconfined", "made made"), ("runtime/default", "made no"), ("localhost//tmp/profile.json", "no made")];
        for (number, (name, expected)) in cases.into_iter().enumerate() {
            let script = "for try in 'mkdir /a' 'unshare -U true'; do $try 2>&- && echo made || echo no; done";
            let mut config = container(&number.to_string(), script);
            security(&mut config).seccomp_profile_path = name.into();
            assert_eq!(daemon.output(&sandbox, &config).join(" "), expected, "{name}");
        }
    });
}

#[test]
fn a_pod_may_become_privileged_after_its_start() {
    on_machine(|| {
        let daemon = Daemon::start();
        let (sandbox, mut config, mut now) = (daemon.sandbox("web"), container("debug", IDLE), pod("web"));
        security(&mut config).privileged = true;
        now.linux.get_or_insert_default().security_context.get_or_insert_default().privileged = true;
        let id = daemon.wait(daemon.cri.create_container(&sandbox, &config, &now)).unwrap();
        daemon.wait(daemon.cri.start_container(&id)).unwrap();
    });
}

#[test]
fn what_cannot_be_given_is_refused() {
    on_machine(|| {
        let daemon = Daemon::start();
        let sandbox = daemon.sandbox("web");
        let check = |words, change: fn(&mut ContainerConfig)| {
            let mut config = container("app", IDLE);
            change(&mut config);
            let refused = daemon.create(&sandbox, &config);
            assert_eq!(refused.as_ref().unwrap_err().kind, ErrorKind::InvalidArgument, "{words}");
            assert_fails(refused, words);
        };
        check("CDI", |it| it.cdi_devices.push(CdiDevice { name: "example.test/gpu=0".into() }));
        check("id mappings", |it| it.mounts[0].uid_mappings.push(IdMapping::default()));
        check("not of both", |it| it.mounts[0].image.clone_from(&it.image));
        check("must be absolute", |it| it.mounts[0].host_path = "here".into());
        check("must be its sandbox's", |it| with_users(security(it).namespace_options.get_or_insert_default()));
        check("those of its sandbox's", |it| map_ids(&mut it.mounts[0]));
        check("runtime/default", |it| security(it).seccomp_profile_path = "strict".into());
        check("privileged sandbox", |it| security(it).privileged = true);
        check("must come with a user", |it| security(it).run_as_group = Some(Int64Value { value: 5 }));
        check("must be private", |it| {
            (it.mounts[0].readonly, it.mounts[0].recursive_read_only) = (true, true);
            it.mounts[0].set_propagation(MountPropagation::HostToContainer);
        });
        check("stop signals", |it| it.stop_signal = 99);
        check("no metadata", |it| it.metadata = None);

        let mut config = pod("mapped");
        pod_namespaces(&mut config).userns_options = Some(UserNamespace::default());
        assert_fails(daemon.wait(daemon.cri.run_pod_sandbox(&config, "")), "user namespaces");
        with_users(pod_namespaces(&mut config));
        pod_namespaces(&mut config).set_network(NamespaceMode::Node);
        assert_fails(daemon.wait(daemon.cri.run_pod_sandbox(&config, "")), "cannot share the host's");
    });
}
