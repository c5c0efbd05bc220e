//! What containers, sandboxes and images use.

use minke_cri::*;
use minke_testbed::{shell, wait_until};

use crate::harness::{DATA, Daemon, on_machine};
use crate::requests::{IDLE, container, pod, resources};

const MIB: u64 = 1 << 20;

#[track_caller]
fn value(number: &Option<UInt64Value>) -> u64 {
    number.as_ref().unwrap().value
}

fn of_containers(daemon: &Daemon, filter: ContainerStatsFilter) -> Vec<ContainerStats> {
    daemon.wait(daemon.cri.list_container_stats(&filter)).unwrap()
}

#[test]
fn a_running_container_shows_its_memory_and_what_it_has_written() {
    on_machine(|| {
        let daemon = Daemon::start();
        let (sandbox, other) = (daemon.sandbox("web"), daemon.sandbox("other"));
        let mut config = container("app", IDLE);
        resources(&mut config).memory_limit_in_bytes = 64 << 20;
        config.labels.insert("role".into(), "app".into());
        let id = daemon.launch(&sandbox, &config);
        daemon.output(&sandbox, &container("done", "true"));
        daemon.launch(&other, &container("idle", IDLE));
        daemon.inside(&id, "head -c 8388608 /dev/zero | tee /dev/shm/a /tmp/shared/a >/a; ln /a /b");

        assert_eq!(of_containers(&daemon, ContainerStatsFilter::default()).len(), 2);
        for filter in [
            ContainerStatsFilter { id: id.clone(), ..Default::default() },
            ContainerStatsFilter { pod_sandbox_id: sandbox, ..Default::default() },
            ContainerStatsFilter { label_selector: config.labels, ..Default::default() },
        ] {
            let [stats] = of_containers(&daemon, filter).try_into().unwrap();
            assert_eq!(stats.attributes.unwrap().id, id);
            let (cpu, memory, layer) = (stats.cpu.unwrap(), stats.memory.unwrap(), stats.writable_layer.unwrap());
            assert!(value(&cpu.usage_core_nano_seconds) > 0 && cpu.timestamp > 0);
            assert!(value(&memory.working_set_bytes) >= 7 * MIB);
            assert_eq!(value(&memory.working_set_bytes) + value(&memory.available_bytes), 64 * MIB);
            assert_eq!((value(&layer.used_bytes) / MIB, layer.fs_id.unwrap().mountpoint), (8, DATA.into()));
        }

        daemon.inside(&id, "rm /a /b");
        wait_until("the layer to shrink", || {
            let stats = of_containers(&daemon, ContainerStatsFilter { id: id.clone(), ..Default::default() });
            value(&stats[0].writable_layer.as_ref().unwrap().used_bytes) < MIB
        });
    });
}

#[test]
fn a_sandbox_shows_its_own_usage_whether_or_not_it_names_a_cgroup() {
    on_machine(|| {
        let daemon = Daemon::start();
        let mut placed = pod("placed");
        placed.linux.get_or_insert_default().cgroup_parent = "/placed".into();
        let sandboxes =
            [(daemon.sandbox_with(&placed, ""), 4), (daemon.sandbox("large"), 12), (daemon.sandbox("small"), 4)];
        for (sandbox, mib) in &sandboxes {
            let id = daemon.launch(sandbox, &container("app", IDLE));
            daemon.inside(&id, &format!("head -c {} /dev/zero >/dev/shm/held", mib * MIB));
        }
        for (id, mib) in sandboxes {
            let filter = PodSandboxStatsFilter { id, ..Default::default() };
            let [stats] = daemon.wait(daemon.cri.list_pod_sandbox_stats(&filter)).unwrap().try_into().unwrap();
            let stats = stats.linux.unwrap();
            let working_set = value(&stats.memory.unwrap().working_set_bytes);
            assert!((mib - 1..mib + 7).contains(&(working_set / MIB)), "{working_set} for {mib} MiB");
            assert_eq!(stats.network.unwrap().default_interface.unwrap().name, "eth0");
            assert_eq!((stats.containers.len(), value(&stats.process.unwrap().process_count)), (1, 1));
        }
    });
}

#[test]
fn images_and_layers_are_one_entry_unless_their_filesystems_differ() {
    on_machine(|| {
        let daemon = Daemon::start();
        let entries = || {
            let info = daemon.wait(daemon.cri.image_fs_info()).unwrap();
            [info.image_filesystems, info.container_filesystems].map(|mut entries| entries.pop().unwrap())
        };
        let [images, containers] = entries();
        assert_eq!(images, containers);
        let on_disk: u64 = shell("du -sB1 /var/lib/minke/images/layers | cut -f1").trim().parse().unwrap();
        assert!((on_disk * 9 / 10..=on_disk).contains(&value(&images.used_bytes)), "{images:?}, {on_disk}");

        shell(&format!("mkdir -p {DATA} && mount -t tmpfs none {DATA}"));
        let [apart, containers] = entries();
        assert_eq!((apart.used_bytes, value(&containers.used_bytes)), (images.used_bytes, 0));
        assert_eq!([apart.fs_id, containers.fs_id].map(|id| id.unwrap().mountpoint), ["/var/lib/minke/images", DATA]);
        shell(&format!("umount {DATA}"));
    });
}
