//! Instances share a machine and a range, and leave nothing on it.

use std::collections::BTreeSet;
use std::os::fd::AsFd;
use std::thread;

use minke_network::Protocol::Tcp;
use minke_network::{Error, GATEWAY};
use minke_testbed::{MACHINE_ADDRESS, Netns, OUTSIDE_ADDRESS, Snapshot, isolated, shell, wait_until};

use crate::fixture::*;

#[test]
fn one_instance_ends_without_disturbing_another_and_the_last_leaves_nothing() {
    isolated(|| {
        let remote = Netns::outside().enter(listen);
        let before = Snapshot::take();
        let (first, second) = (Instance::new("a"), Instance::new("odd \"name\"; ../x"));
        let (early, late) = (first.pod(&[port(Tcp, None, 8080)]), second.pod(&[port(Tcp, None, 8081)]));
        let server = late.netns.enter(listen);
        assert_eq!(converse(early.netns.enter(|| connect(late.address, 80)), &server), early.address);

        first.detach(early);
        first.shutdown();
        assert_eq!(converse(late.netns.enter(|| connect(OUTSIDE_ADDRESS, 80)), &remote), MACHINE_ADDRESS);
        assert_eq!(converse(connect(LOCALHOST, 8081), &server), GATEWAY);
        second.shutdown();
        assert_eq!(machine_changes(&before), [""; 0]);
        assert!(matches!(second.try_pod(&[]), Err(Error::ShutDown)));
    });
}

#[test]
fn instances_that_race_fill_a_range_without_giving_an_address_twice() {
    isolated(|| {
        Netns::outside();
        let before = Snapshot::take();
        let instances = ["a", "b"].map(|owner| Instance::with_range(owner, "10.9.9.0/25"));
        let pods: Vec<_> = thread::scope(|scope| {
            let attach = |n: u16| {
                let instance = &instances[usize::from(n % 2)];
                let host_port = if n.is_multiple_of(5) { 8000 + n } else { 0 };
                scope.spawn(move || (instance, instance.pod(&[port(Tcp, None, host_port)])))
            };
            (0..126).map(attach).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        assert_eq!(pods.iter().map(|(_, pod)| pod.address).collect::<BTreeSet<_>>().len(), 126);
        assert_eq!(shell("nft list ruleset").matches("dnat to").count(), 26);
        assert!(instances[0].refusal(&[]).contains("every address of the pod range 10.9.9.0/25 is in use"));

        thread::scope(|scope| {
            for (instance, pod) in pods {
                scope.spawn(|| instance.detach(pod));
            }
        });
        wait_until("the links to go", || !shell("ip link").contains("minke"));
        instances.iter().for_each(Instance::shutdown);
        assert_eq!(machine_changes(&before), [""; 0]);
    });
}

#[test]
fn a_range_of_one_address_serves_pod_after_pod() {
    isolated(|| {
        let instance = Instance::with_range("a", "10.9.9.9/32");
        for _ in 0..3 {
            let pod = instance.pod(&[]);
            let server = pod.netns.enter(listen);
            assert_eq!(converse(connect(pod.address, 80), &server), GATEWAY);
            instance.detach(pod);
        }
    });
}

#[test]
fn a_link_whose_name_has_passed_to_another_pod_is_not_deleted() {
    isolated(|| {
        let [first, second] = ["a", "b"].map(|owner| Instance::with_range(owner, "10.9.9.9/32"));
        let old = first.pod(&[]);
        old.netns.enter(|| shell("ip link delete eth0"));
        let new = second.pod(&[]);
        first.detach(old);
        first.shutdown();
        let server = new.netns.enter(listen);
        assert_eq!(converse(connect(new.address, 80), &server), GATEWAY);
    });
}

#[test]
fn nothing_is_left_of_a_pod_whose_namespace_ends_as_it_is_detached() {
    isolated(|| {
        Netns::outside();
        let netfilter_sockets = || shell("awk '$2 == 12' /proc/net/netlink");
        let (before, sockets_before) = (Snapshot::take(), netfilter_sockets());
        let instance = Instance::new("a");
        let pod = instance.pod(&[]);
        pod.netns.end();
        instance.runtime.block_on(instance.network.detach(pod.attachment)).unwrap();
        instance.shutdown();
        before.assert_unchanged();
        wait_until("the kernel to close the abandoned socket", || netfilter_sockets() == sockets_before);
    });
}

#[test]
fn a_sweep_removes_what_a_dead_instance_left_and_no_more() {
    isolated(|| {
        Netns::outside();
        let untouched = Snapshot::take();
        let live = Instance::new("live");
        let sweep = |owner| live.runtime.block_on(live.network.sweep(owner)).unwrap();
        let die = || drop(Instance::new("dead").pod(&[port(Tcp, None, 8080)]));

        die();
        assert_ne!(machine_changes(&untouched), [""; 0]);
        sweep("dead");
        assert_eq!(machine_changes(&untouched), [""; 0]);

        live.pod(&[]);
        let with_live = Snapshot::take();
        die();
        ["dead", "dead", "never-was"].into_iter().for_each(sweep);
        assert_eq!(machine_changes(&with_live), [""; 0]);
    });
}

#[test]
fn shutdown_undoes_a_prepare_and_an_attach_that_nobody_waited_for() {
    isolated(|| {
        Netns::outside();
        let before = Snapshot::take();
        let (prepared, cancelled, netns) = (Instance::new("a"), Instance::new("b"), Netns::empty());
        prepared.network.prepare();
        prepared.shutdown();
        cancelled.runtime.block_on(async {
            tokio::select! {
                biased;
                _ = cancelled.network.attach(netns.as_fd(), &[]) => {}
                () = async {} => {}
            }
        });
        cancelled.shutdown();
        assert_eq!(machine_changes(&before), [""; 0]);
    });
}
