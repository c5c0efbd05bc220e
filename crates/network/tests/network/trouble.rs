//! Machines that are not as minke would like them.

use std::os::fd::AsFd;

use minke_network::Protocol::Tcp;
use minke_testbed::{Netns, Snapshot, isolated, require_tool, shell};

use crate::fixture::*;

/// Runs `work` while `nft` is hidden behind another file.
fn with_nft_replaced(by: &str, work: impl FnOnce()) {
    let nft = require_tool("nft", "nftables");
    shell(&format!("mount --bind {by} {}", nft.display()));
    work();
    shell(&format!("umount {}", nft.display()));
}

fn failing_nft() -> &'static str {
    shell("printf '#!/bin/sh\\necho no such luck >&2; exit 1' >/tmp/nft; chmod +x /tmp/nft");
    "/tmp/nft"
}

fn two_pods_that_talk() {
    let instance = Instance::new("a");
    let (one, other) = (instance.pod(&[port(Tcp, None, 8080)]), instance.pod(&[]));
    let server = one.netns.enter(listen);
    assert_eq!(converse(other.netns.enter(|| connect(one.address, 80)), &server), other.address);
    instance.detach(one);
    instance.shutdown();
}

#[track_caller]
fn assert_one_warning(warnings: &[String], parts: &[&str]) {
    assert!(matches!(warnings, [warning] if parts.iter().all(|part| warning.contains(part))), "{warnings:?}");
}

#[test]
fn an_ordinary_machine_gets_no_warning() {
    isolated(|| {
        Netns::outside();
        shell(
            "ip route add 0.0.0.0/1 dev eth0; nft 'table ip6 t { chain c { type filter hook forward priority 0; policy drop; }; }'",
        );
        assert_eq!(warnings_of(two_pods_that_talk), [""; 0]);
    });
}

#[test]
fn without_a_working_nft_pods_still_run_and_one_warning_says_what_to_install() {
    let missing: fn() -> &'static str = || "/dev/null";
    for (replacement, cause) in [(missing, "`nft` program is not installed"), (failing_nft, "no such luck")] {
        isolated(|| {
            Netns::outside();
            let before = Snapshot::take();
            let warnings = warnings_of(|| with_nft_replaced(replacement(), two_pods_that_talk));
            assert_one_warning(&warnings, &["host ports will not work", cause, "nftables package"]);
            assert_eq!(machine_changes(&before), [""; 0]);
        });
    }
}

#[test]
fn a_range_that_overlaps_a_route_is_warned_of() {
    for route in ["10.0.0.0/8", "10.73.5.0/24"] {
        isolated(|| {
            Netns::outside();
            shell(&format!("ip route add {route} dev eth0"));
            assert_one_warning(&warnings_of(two_pods_that_talk), &["10.73.0.0/16 overlaps", route, "eth0"]);
        });
    }
}

#[test]
fn an_attach_that_fails_leaves_nothing() {
    isolated(|| {
        let instance = Instance::new("a");
        let taken = instance.pod(&[]);
        let before = Snapshot::take();
        let wanted = [port(Tcp, None, 8080)];
        let again = instance.runtime.block_on(instance.network.attach(taken.netns.as_fd(), &wanted));
        assert!(again.unwrap_err().to_string().contains("cannot make the pod's link"));
        with_nft_replaced(failing_nft(), || assert_eq!(instance.refusal(&wanted), "nft failed: no such luck"));
        assert_eq!(machine_changes(&before), [""; 0]);
        instance.pod(&wanted);
    });
}
