//! The systemd cgroup driver, with a stand-in for systemd.

use minke_cri::{CgroupDriver, NamespaceMode, Runtime};
use minke_runtime::DriverChoice;
use minke_testbed::{Mishap, Systemd, shell};

use crate::harness::{Daemon, assert_fails, on_machine};
use crate::requests::{IDLE, container, pod, pod_namespaces, security};

fn pod_in(name: &str, parent: &str) -> minke_cri::PodSandboxConfig {
    let mut config = pod(name);
    config.linux.as_mut().unwrap().cgroup_parent = parent.into();
    config
}

#[test]
fn a_pod_in_a_slice_has_one_scope_which_goes_with_it() {
    on_machine(|| {
        let systemd = Systemd::start();
        let daemon = Daemon::try_start_with(DriverChoice::Systemd).unwrap();
        assert_fails(daemon.wait(daemon.cri.run_pod_sandbox(&pod_in("a", "a--b.slice"), "")), "systemd slice");
        systemd.state().mishaps.push_back(Mishap::Refusal);
        assert_fails(daemon.wait(daemon.cri.run_pod_sandbox(&pod_in("a", "a-b.slice"), "")), "systemd did not start");

        let sandbox = daemon.sandbox_with(&pod_in("a", "a-b.slice"), "");
        let scope = format!("minke-{}.scope", &sandbox[..16]);
        assert_eq!(systemd.property(&scope, "Slice"), Some("a-b.slice".to_owned()));
        drop(daemon);
        let daemon = Daemon::try_start_with(DriverChoice::Systemd).unwrap();
        let id = daemon.launch(&sandbox, &container("c", IDLE));
        let cgroups = shell(&format!("cat /proc/{}/cgroup", daemon.container_info(&id)["pid"]));
        let path = format!(":/a.slice/a-b.slice/{scope}/{id}");
        assert!(cgroups.lines().any(|line| line.ends_with(&path)), "{cgroups}");
        assert_eq!(daemon.inside(&id, "cat /proc/1/comm"), "sleep");

        daemon.wait(daemon.cri.remove_pod_sandbox(&sandbox)).unwrap();
        assert!(systemd.units().is_empty());
        assert_eq!(shell("find /sys/fs/cgroup -name 'minke-*'"), "");
    });
}

#[test]
fn a_scope_does_not_keep_a_pod_from_the_hosts_processes() {
    on_machine(|| {
        let _systemd = Systemd::start();
        let daemon = Daemon::try_start_with(DriverChoice::Systemd).unwrap();
        let (mut pod, mut config) = (pod_in("a", "a.slice"), container("c", "readlink /proc/self/ns/pid"));
        pod_namespaces(&mut pod).pid = NamespaceMode::Node.into();
        security(&mut config).namespace_options.get_or_insert_default().pid = NamespaceMode::Pod.into();
        let sandbox = daemon.sandbox_with(&pod, "");
        assert_eq!(daemon.output(&sandbox, &config), [shell("readlink /proc/self/ns/pid").trim()]);
        daemon.wait(daemon.cri.remove_pod_sandbox(&sandbox)).unwrap();
    });
}

#[test]
fn the_default_driver_is_not_changed_under_running_pods() {
    on_machine(|| {
        let plain = Daemon::start().sandbox_with(&pod_in("old", "/pods/old"), "");
        let _systemd = Systemd::start();
        let daemon = Daemon::try_start_with(DriverChoice::PreferSystemd).unwrap();
        assert_eq!(daemon.wait(daemon.cri.cgroup_driver()), Ok(CgroupDriver::Cgroupfs));
        daemon.wait(daemon.cri.remove_pod_sandbox(&plain)).unwrap();
        assert_eq!(daemon.wait(daemon.cri.cgroup_driver()), Ok(CgroupDriver::Systemd));
        shell("find /sys/fs/cgroup -depth -path '*/pods/old' -exec rmdir {} +");
    });
}
