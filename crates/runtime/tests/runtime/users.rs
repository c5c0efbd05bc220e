//! Pods with a user namespace.

use minke_cri::*;
use minke_testbed::shell;

use crate::client::{Client, With};
use crate::harness::{Daemon, assert_fails, lines, on_machine};
use crate::requests::{IDLE, POD_ROOT, container, map_ids, pod, pod_namespaces, security, with_users};

pub(crate) fn mapped_pod(name: &str) -> PodSandboxConfig {
    let mut config = pod(name);
    with_users(pod_namespaces(&mut config));
    config.linux.get_or_insert_default().security_context.get_or_insert_default().privileged = true;
    config
}

/// Its one volume is /data, which is /var/lib/data on the host.
pub(crate) fn mapped(name: &str, script: &str) -> ContainerConfig {
    let mut config = container(name, &format!("exec 2>&1; {script}"));
    with_users(security(&mut config).namespace_options.get_or_insert_default());
    config.mounts[0] =
        Mount { container_path: "/data".into(), host_path: "/var/lib/data".into(), ..Default::default() };
    map_ids(&mut config.mounts[0]);
    config
}

/// The keeper's own launcher, and each other that says it has user namespaces.
pub(crate) fn able_handlers(daemon: &Daemon) -> Vec<String> {
    let all = daemon.wait(daemon.cri.status()).unwrap().runtime_handlers;
    let (able, unable): (Vec<_>, _) = all.into_iter().partition(|it| it.features.as_ref().unwrap().user_namespaces);
    for RuntimeHandler { name, .. } in unable.iter().filter(|it| ["crun", "runc"].contains(&it.name.as_str())) {
        println!("skipped: this {name} does not list its features");
        assert_fails(daemon.wait(daemon.cri.run_pod_sandbox(&mapped_pod("no"), name)), "that it has user namespaces");
    }
    assert_eq!(able[0].name, "");
    able.into_iter().map(|it| it.name).collect()
}

#[test]
fn the_pods_root_owns_what_it_sees_and_is_nobody_on_the_host() {
    on_machine(|| {
        let daemon = Daemon::start();
        for handler in able_handlers(&daemon) {
            println!("with the handler {handler:?}");
            shell("rm -rf /var/lib/data; mkdir /var/lib/data");
            let sandbox = daemon.sandbox_with(&mapped_pod(&format!("pod-{handler}")), &handler);
            let script = "touch /new /data/new /dev/shm/new /dev/mqueue/new; echo >>/etc/passwd; echo >>/etc/hostname
                chown 5:6 /data/new; echo up >/dev/stdout; exec sleep 1000";
            let id = daemon.launch(&sandbox, &mapped("app", script));
            daemon.await_line(&id, "up");
            assert_eq!(lines(&daemon.status(&id).log_path), ["up"]);

            let paths = "/ /bin/busybox /new /data /dev /dev/shm /dev/mqueue /etc/resolv.conf /proc/1 /proc/net/dev";
            assert_eq!(daemon.inside(&id, &format!("stat -Lc %u:%g {paths} | uniq")), "0:0");
            assert_eq!(daemon.inside(&id, "xargs </proc/self/uid_map"), format!("0 {POD_ROOT} 65536"));
            assert_eq!(daemon.inside(&id, "xargs </proc/sys/net/ipv4/ping_group_range"), "0 65535");
            assert_eq!(shell("stat -c %u:%g /var/lib/data/new").trim(), "5:6");
            let pid = &daemon.container_info(&id)["pid"];
            assert_eq!(shell(&format!("stat -c %u /proc/{pid}")).trim(), POD_ROOT.to_string());
            assert_eq!(shell("find /var/lib/minke/images -uid +65535"), "", "the image was changed");

            let owners = shell(&format!("lsns --task {pid} --noheadings --raw --output TYPE,ONS"));
            let users = shell(&format!("stat -Lc %i /proc/{pid}/ns/user"));
            for kind in ["mnt", "pid", "net", "ipc", "uts"] {
                assert!(owners.contains(&format!("{kind} {}", users.trim())), "{kind} is not {users}'s: {owners}");
            }
        }
    });
}

#[test]
fn a_privileged_container_has_power_over_the_pod_alone() {
    on_machine(|| {
        let daemon = Daemon::start();
        let mut pod = mapped_pod("web");
        let sysctls = [("kernel.shmmni", "99"), ("net.ipv4.tcp_fin_timeout", "7"), ("kernel.domainname", "d")];
        pod.linux.get_or_insert_default().sysctls = sysctls.map(|(name, value)| (name.into(), value.into())).into();
        let sandbox = daemon.sandbox_with(&pod, "");
        let script = "cd /proc/sys; cat kernel/shmmni net/ipv4/tcp_fin_timeout kernel/domainname; mkdir /a
            for try in 'hostname other' 'ip link set lo mtu 2000' 'mount -t tmpfs a /a' 'mount -t proc a /a' \
                'mknod /node c 1 3' 'mount -o remount,bind,rw /data'; do $try 2>&- && echo can || echo cannot; done";
        let mut config = mapped("app", script);
        (security(&mut config).privileged, config.mounts[0].readonly) = (true, true);
        assert_eq!(daemon.output(&sandbox, &config).join(" "), "99 7 d can can can can cannot cannot");
    });
}

#[test]
fn processes_can_be_shared_and_the_keeper_is_not_among_them() {
    on_machine(|| {
        let daemon = Daemon::start();
        let mut pod = mapped_pod("web");
        pod_namespaces(&mut pod).set_pid(NamespaceMode::Pod);
        let sandbox = daemon.sandbox_with(&pod, "");
        let sharing = |name, script, mode, target: &str| {
            let mut config = mapped(name, script);
            let namespaces = security(&mut config).namespace_options.get_or_insert_default();
            (namespaces.pid, namespaces.target_id) = (i32::from(mode), target.into());
            config
        };
        let first = daemon.launch(&sandbox, &sharing("first", IDLE, NamespaceMode::Pod, ""));
        daemon.inside(&first, "until pidof sleep; do usleep 10000; done");
        let script = "ps -o user,comm | awk '/minke|sleep/ { print $1, $2 }'";
        for (name, mode, target) in [("second", NamespaceMode::Pod, ""), ("debug", NamespaceMode::Target, &first)] {
            let seen = daemon.output(&sandbox, &sharing(name, script, mode, target));
            assert!(seen.len() == 2 && seen[0].ends_with("minke-reaper") && seen[1] == "root sleep", "{seen:?}");
        }
        let keeper = &daemon.sandbox_info(&sandbox)["pid"];
        assert_eq!(shell(&format!("readlink /proc/{keeper}/ns/user")), shell("readlink /proc/self/ns/user"));
    });
}

#[test]
fn a_user_has_its_streams_also_after_the_runtime_has_restarted() {
    on_machine(|| {
        let sandbox = Daemon::start().sandbox_with(&mapped_pod("web"), "");
        let daemon = Daemon::start();
        let as_user = |name, uid| {
            let mut config = mapped(name, "readlink /proc/self/fd/0 >/dev/stdout; exec sleep 1000");
            (security(&mut config).run_as_user, config.tty) = (Some(Int64Value { value: uid }), true);
            config
        };
        let id = daemon.launch(&sandbox, &as_user("app", 1000));
        daemon.await_line(&id, "/dev/pts/0");
        assert_eq!(daemon.inside(&id, "id -u >/dev/stdout"), "1000");
        Client::exec(&daemon, &id, "stat -c %u:%g $(tty)", With::Terminal).expect("1000:5");
        assert_fails(daemon.create(&sandbox, &as_user("beyond", 65536)), "has no user 65536");
    });
}

#[test]
fn a_filesystem_that_cannot_map_ids_is_named() {
    on_machine(|| {
        let daemon = Daemon::start();
        let mut config = mapped("app", "true");
        config.mounts[0].host_path = "/sys/kernel".into();
        let id = daemon.create(&daemon.sandbox_with(&mapped_pod("web"), ""), &config).unwrap();
        assert_fails(daemon.wait(daemon.cri.start_container(&id)), "/sys/kernel has no id-mapped mounts");
    });
}

#[test]
fn the_highest_ids_work_too() {
    on_machine(|| {
        let (daemon, mut pod, mut config) =
            (Daemon::start(), mapped_pod("web"), mapped("app", "id -u; stat -c %u /bin"));
        let ids = vec![IdMapping { container_id: 0, host_id: u32::MAX - 65536, length: 65536 }];
        let users = UserNamespace { mode: NamespaceMode::Pod.into(), uids: ids.clone(), gids: ids };
        pod_namespaces(&mut pod).userns_options = Some(users.clone());
        security(&mut config).namespace_options.get_or_insert_default().userns_options = Some(users);
        config.mounts.clear();
        assert_eq!(daemon.output(&daemon.sandbox_with(&pod, ""), &config), ["0", "0"]);
    });
}
