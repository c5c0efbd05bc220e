//! Slices and scopes, on real cgroups and a stand-in for systemd. `scripts/test-systemd` tries the real one.

#![allow(clippy::unwrap_used, reason = "a panic is how a test's helper fails")]

use std::process::Command;

use minke_cgroups::{Cgroup, Hierarchies, Limits, Version};
use minke_systemd::{Driver, hold, is_running, remove};
use minke_testbed::{Mishap, Systemd, isolated};

fn slice(path: &str) -> Cgroup {
    Driver::Systemd.cgroup(&Hierarchies::discover().unwrap(), path).unwrap()
}

fn memory(bytes: i64) -> Limits {
    Limits { memory: Some(bytes), ..Limits::default() }
}

/// As systemd and the kernel have it.
fn memory_limits(systemd: &Systemd, cgroup: &Cgroup) -> [Option<u64>; 2] {
    let name = if cgroup.version() == Version::V1 { "MemoryLimit" } else { "MemoryMax" };
    [systemd.property(cgroup.name(), name), cgroup.memory().unwrap().limit]
}

#[test]
fn a_pod_has_the_kubelets_slice_and_systemd_knows_its_limits() {
    isolated(|| {
        assert!(!is_running());
        let systemd = Systemd::start();
        assert!(is_running());
        let pod = slice("/kubepods/burstable/pod1-2");
        let units = ["kubepods-burstable-pod1_2.slice", "kubepods-burstable.slice", "kubepods.slice"];
        assert_eq!(pod.path(), format!("/{}/{}/{}", units[2], units[1], units[0]));
        assert_eq!(Driver::Systemd.name_of(&pod).unwrap(), "pod1-2");
        assert_eq!(slice("/my-root/kubepods").path(), "/my_root.slice/my_root-kubepods.slice");

        Driver::Systemd.create(&pod, &memory(1 << 24)).unwrap();
        assert_eq!(systemd.units(), units);
        assert_eq!(units.map(|unit| systemd.property(unit, "DefaultDependencies")), [Some(false); 3]);
        assert_eq!(memory_limits(&systemd, &pod), [Some(1 << 24); 2]);
        Driver::Systemd.apply(&pod, &memory(1 << 25)).unwrap();
        assert_eq!(memory_limits(&systemd, &pod), [Some(1 << 25); 2]);
        // As after a restart, or a swap with the kubelet.
        Driver::Systemd.create(&pod, &memory(1 << 26)).unwrap();
        assert_eq!(memory_limits(&systemd, &pod), [Some(1 << 26); 2]);

        remove(&pod).and_then(|()| remove(&pod)).unwrap();
        assert!(!pod.exists());
        assert_eq!(systemd.units(), units[1..]);
    });
}

#[test]
fn a_hang_up_is_got_over_and_a_failure_names_its_unit_and_cause() {
    isolated(|| {
        let systemd = Systemd::start();
        let create_after = |mishap| {
            systemd.state().mishaps.push_back(mishap);
            Driver::Systemd.create(&slice("/a"), &memory(1 << 24)).map_err(|error| error.to_string())
        };
        let refusal = "systemd did not start a.slice: It will not do. (org.freedesktop.systemd1.ShuttingDown)";
        assert_eq!(create_after(Mishap::Refusal).unwrap_err(), refusal);
        assert!(create_after(Mishap::FailedJob).unwrap_err().contains("a.slice: its job ended as \"failed\""));
        assert!(!slice("/a").exists());
        create_after(Mishap::HangUp).unwrap();
        assert_eq!(memory_limits(&systemd, &slice("/a")), [Some(1 << 24); 2]);
    });
}

#[test]
fn a_scope_is_delegated_can_be_joined_and_is_not_stopped_while_in_use() {
    isolated(|| {
        let systemd = Systemd::start();
        let inner = Hierarchies::discover().unwrap().cgroup("/own.scope/inner").unwrap();
        let mut processes = [(); 2].map(|()| Command::new("sleep").arg("1000").spawn().unwrap());
        for process in &processes {
            hold(&inner, process.id(), "a test").unwrap();
            assert!(inner.processes().unwrap().contains(&process.id().cast_signed()));
        }
        assert_eq!(systemd.property("own.scope", "Slice"), Some("-.slice".to_owned()));
        assert_eq!(systemd.property("own.scope", "Delegate"), Some(true));
        assert_eq!(systemd.property("own.scope", "TasksMax"), Some(u64::MAX));
        inner.apply(&memory(1 << 24)).unwrap();

        assert!(remove(&inner.parent()).is_err());
        assert_eq!(systemd.units(), ["own.scope"]);
        for process in &mut processes {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
        remove(&inner.parent()).unwrap();
        assert!(systemd.units().is_empty() && !inner.parent().exists());
    });
}
