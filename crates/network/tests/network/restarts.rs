//! A process takes over from an earlier one, and a range changes under running pods.

use std::net::TcpListener;
use std::os::fd::AsFd;

use minke_network::Protocol::Tcp;
use minke_network::{GATEWAY, Ipv4Net};
use minke_testbed::{MACHINE_ADDRESS, Netns, OUTSIDE_ADDRESS, Snapshot, isolated, shell};

use crate::fixture::*;

fn adopt(instance: &Instance, pods: &[&Pod]) {
    let running = pods.iter().map(|pod| (pod.attachment.clone(), pod.netns.as_fd().try_clone_to_owned().unwrap()));
    instance.runtime.block_on(instance.network.adopt(running.collect())).unwrap();
}

#[test]
fn a_later_process_keeps_the_pods_that_run_and_frees_the_rest() {
    for rules_were_lost in [false, true] {
        isolated(|| {
            let outside = Netns::outside();
            let remote = outside.enter(listen);
            let before = Snapshot::take();
            let earlier = Instance::with_range("a", "10.9.9.0/30");
            let (kept, forgotten) = (earlier.pod(&[port(Tcp, None, 8080)]), earlier.pod(&[port(Tcp, None, 8081)]));
            let server = kept.netns.enter(listen);
            let connected_earlier = connect(LOCALHOST, 8080);
            drop(earlier);
            if rules_were_lost {
                shell("nft delete table ip minke-a");
            }

            let later = Instance::with_range("a", "10.9.9.0/30");
            adopt(&later, &[&kept]);
            if rules_were_lost {
                server.accept().unwrap();
            } else {
                assert_eq!(converse(connected_earlier, &server), GATEWAY);
            }
            assert_eq!(converse(outside.enter(|| connect(MACHINE_ADDRESS, 8080)), &server), OUTSIDE_ADDRESS);
            assert_eq!(converse(kept.netns.enter(|| connect(OUTSIDE_ADDRESS, 80)), &remote), MACHINE_ADDRESS);
            assert!(later.refusal(&[port(Tcp, None, 8080)]).contains("is in use"));
            assert!(!shell("nft list ruleset").contains("8081"));
            assert_eq!(later.pod(&[port(Tcp, None, 8081)]).address, forgotten.address);

            later.detach(kept);
            assert!(!shell("nft list ruleset").contains("8080"));
            later.shutdown();
            assert_eq!(machine_changes(&before), [""; 0]);
        });
    }
}

#[test]
fn a_lost_link_and_a_port_that_was_taken_meanwhile_are_warned_of() {
    isolated(|| {
        let earlier = Instance::new("a");
        let (cut_off, robbed) = (earlier.pod(&[port(Tcp, None, 8080)]), earlier.pod(&[port(Tcp, None, 8081)]));
        drop(earlier);
        cut_off.netns.enter(|| shell("ip link delete eth0"));
        let _program = TcpListener::bind((ANY, 8081)).unwrap();

        let later = Instance::new("a");
        let warnings = warnings_of(|| adopt(&later, &[&cut_off, &robbed]));
        assert!(
            warnings[0].contains("has lost its link") && warnings[1].contains("8081/TCP is in use"),
            "{warnings:?}"
        );
        assert!(!shell("nft list ruleset").contains("8080"));
        let server = robbed.netns.enter(listen);
        assert_eq!(converse(connect(LOCALHOST, 8081), &server), GATEWAY);
        later.detach(cut_off);
    });
}

#[test]
fn pods_of_an_earlier_range_stay_connected() {
    isolated(|| {
        let (instance, range) = (Instance::new("a"), "10.9.9.0/24".parse::<Ipv4Net>().unwrap());
        let old = instance.pod(&[]);
        instance.network.set_range(range);
        let (new, server) = (instance.pod(&[]), old.netns.enter(listen));
        assert!(range.contains(&new.address));
        assert_eq!(converse(new.netns.enter(|| connect(old.address, 80)), &server), new.address);
    });
}
