//! What plugins are given, in what order, and what follows when they fail.

use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;

use minke_cni::{Bandwidth, Dns, HostPort, Pod};
use minke_testbed::{Netns, isolated, shell, wait_until};
use serde_json::json;
use tokio::time::timeout;

use crate::fixture::*;

fn configure_chain(version: &str) {
    configure("n.conflist", json!({"name": "n", "cniVersion": version, "plugins": [{"type": "a"}, {"type": "b"}]}));
}

#[test]
fn each_plugin_gets_the_last_result_and_the_settings_that_it_declares() {
    isolated(|| {
        let capabilities = json!({
            "portMappings": true, "bandwidth": true, "ipRanges": true, "dns": true, "cgroupPath": false,
            "io.kubernetes.cri.pod-annotations": true,
        });
        let plugins = json!([{"type": "a", "own": 1}, {"type": "b", "capabilities": capabilities}]);
        configure("n.conflist", json!({"name": "n", "cniVersion": "1.0.0", "plugins": plugins}));
        plugin("a", r#"echo '{"of": "a"}'"#, ":");
        plugin("b", RESULT, ":");
        let pod = Pod {
            namespace: "shop".into(),
            name: "web".into(),
            uid: "u1".into(),
            annotations: [("k".into(), "v".into())].into(),
            cgroup: "/pods/web".into(),
            ports: vec![HostPort { protocol: "udp", host_ip: "::1".into(), host_port: 5353, pod_port: 53 }],
            bandwidth: Bandwidth { ingress: None, egress: Some(1000) },
            ranges: vec!["10.0.0.0/24".into(), "fd00::/64".into()],
            dns: Some(Dns { servers: vec!["10.96.0.10".into()], searches: vec![], options: vec![] }),
        };
        assert_eq!(format!("{:?}", Runtime::start().add("id", &pod).unwrap().0), "[10.0.0.2]");
        let settings = json!({
            "portMappings": [{"protocol": "udp", "hostIP": "::1", "hostPort": 5353, "containerPort": 53}],
            "bandwidth": {"egressRate": 1000, "egressBurst": u32::MAX},
            "ipRanges": [[{"subnet": "10.0.0.0/24"}], [{"subnet": "fd00::/64"}]],
            "dns": {"servers": ["10.96.0.10"], "searches": [], "options": []},
            "io.kubernetes.cri.pod-annotations": {"k": "v"},
        });
        assert_eq!(input_of("a.ADD"), json!({"type": "a", "own": 1, "name": "n", "cniVersion": "1.0.0"}));
        assert_eq!(input_of("b.ADD")["prevResult"], json!({"of": "a"}));
        assert_eq!(input_of("b.ADD")["runtimeConfig"], settings);
        assert_eq!(
            shell("cat /run/a.ADD.env"),
            "CNI_ARGS=IgnoreUnknown=1;K8S_POD_NAMESPACE=shop;K8S_POD_NAME=web;K8S_POD_INFRA_CONTAINER_ID=id;\
             K8S_POD_UID=u1\nCNI_COMMAND=ADD\nCNI_CONTAINERID=id\nCNI_IFNAME=eth0\nCNI_NETNS=/var/run/netns/minke-id\n\
             CNI_PATH=/run/bin:/opt/cni/bin:/usr/lib/cni\n"
        );

        shell("rm /run/net.d/n.conflist");
        let later = Runtime::start();
        assert_eq!([later.delete("id"), later.delete("id")], [Ok(()), Ok(())]);
        assert_eq!(calls(), "a ADD id,b ADD id,b DEL id,a DEL id");
        assert_eq!(input_of("a.DEL")["prevResult"], json!({"ips": [{"address": "10.0.0.2/24"}]}));
        assert_eq!(input_of("b.DEL")["runtimeConfig"], settings);
        assert_eq!(shell("sed s/=DEL/=ADD/ /run/a.DEL.env"), shell("cat /run/a.ADD.env"));
        assert_eq!(traces(), "");
    });
}

#[test]
fn before_version_0_4_a_deletion_has_no_result() {
    isolated(|| {
        configure_chain("0.3.1");
        ["a", "b"].into_iter().for_each(|name| plugin(name, RESULT, ":"));
        let runtime = Runtime::start();
        runtime.add("id", &Pod::default()).unwrap();
        runtime.delete("id").unwrap();
        assert_eq!(input_of("a.DEL").get("prevResult"), None);
    });
}

#[test]
fn a_failed_add_is_explained_and_undone() {
    isolated(|| {
        configure_chain("1.0.0");
        plugin("a", RESULT, ":");
        for (script, cause) in [
            (r#"echo '{"code": 11, "msg": "full", "details": "try later"}'; exit 1"#, "add the pod: full; try later"),
            ("echo oops >&2; exit 3", "exit status: 3; oops"),
            ("head -c 9000000 /dev/zero | tr '\\0' e >&2; exit 1", "eeee"),
            ("echo fine", "its result is not a JSON object"),
            ("yes", "it wrote over 1 MiB"),
            ("echo {}", r#"the CNI network "n" gave the pod no address"#),
        ] {
            plugin("b", script, ":");
            let refusal = Runtime::start().refusal("id");
            assert!(refusal.contains(cause) && refusal.len() < 3000, "{refusal}");
            assert_eq!(calls(), "a ADD id,b ADD id,b DEL id,a DEL id");
            assert_eq!(traces(), "");
        }
    });
}

#[test]
fn a_plugin_that_hangs_is_killed_with_its_children() {
    isolated(|| {
        configure("n.conf", json!({"name": "n", "type": "a"}));
        plugin("a", "sleep 1000 & wait", ":");
        let runtime = Runtime::with(|config| config.timeout = Duration::from_millis(300));
        assert!(runtime.refusal("id").contains("did not finish in 300ms"));
        wait_until("the plugin's child to end", || !shell("cat /proc/[0-9]*/comm || true").contains("sleep"));
    });
}

#[test]
fn a_failed_deletion_goes_through_the_whole_chain_and_can_be_repeated() {
    isolated(|| {
        configure_chain("1.0.0");
        plugin("a", RESULT, ":");
        plugin("b", RESULT, "[ -e /run/up ]");
        let runtime = Runtime::start();
        runtime.add("id", &Pod::default()).unwrap();
        assert_eq!(runtime.delete("id").unwrap_err(), r#"the CNI plugin "b" failed to delete the pod: exit status: 1"#);
        assert_eq!(calls(), "a ADD id,b ADD id,b DEL id,a DEL id");
        assert_eq!(traces(), "id.json minke-id");
        shell("touch /run/up");
        runtime.delete("id").unwrap();
        assert_eq!(traces(), "");
    });
}

#[test]
fn what_could_not_be_undone_is_deleted_once_the_plugins_work() {
    isolated(|| {
        configure("n.conf", json!({"name": "n", "type": "a"}));
        plugin("a", "exit 1", "exit 1");
        let runtime = Runtime::start();
        runtime.refusal("failed");
        assert_eq!(traces(), "failed.json");
        plugin("a", RESULT, ":");
        runtime.add("working", &Pod::default()).unwrap();
        wait_until("the failed sandbox to be deleted", || traces() == "working.json minke-working");
        assert!(calls().ends_with("a ADD working,a DEL failed"));
        assert!(shell("cat /run/a.DEL.env").contains("CNI_NETNS=\n"));
    });
}

#[test]
fn a_deletion_waits_for_a_plugin_that_has_outlived_its_runtime() {
    isolated(|| {
        configure("n.conf", json!({"name": "n", "type": "a"}));
        plugin("a", "touch /run/began; until [ -e /run/go ]; do sleep .01; done; echo added >>/run/calls", ":");
        let (killed, netns, pod) = (Runtime::start(), Netns::empty(), Pod::default());
        let mut adding = Box::pin(killed.cni.add("id", netns.as_fd(), &pod));
        wait_until("the plugin to run", || {
            let is_over = killed.tokio.block_on(async { timeout(Duration::ZERO, &mut adding).await.is_ok() });
            is_over || Path::new("/run/began").exists()
        });
        std::mem::forget(adding);

        let next = Runtime::start();
        next.keep_only(&[]);
        shell("sleep .2; touch /run/go");
        wait_until("the sandbox to be deleted", || traces().is_empty());
        assert_eq!(calls(), "a ADD id,added,a DEL id");
    });
}

#[test]
fn a_damaged_record_does_not_keep_its_pod_for_ever() {
    isolated(|| {
        configure("n.conf", json!({"name": "n", "type": "a"}));
        plugin("a", RESULT, ":");
        let runtime = Runtime::start();
        runtime.add("id", &Pod::default()).unwrap();
        shell(&format!(": >{RECORDS}/id.json"));
        runtime.delete("id").unwrap();
        assert_eq!(traces(), "");
    });
}

#[test]
fn a_name_cannot_add_an_argument_or_leave_a_directory() {
    isolated(|| {
        configure("n.conf", json!({"name": "n", "type": "a"}));
        plugin("a", RESULT, ":");
        let (runtime, pod) = (Runtime::start(), Pod { name: "web;IP=10.0.0.9".into(), ..Pod::default() });
        assert!(runtime.add("id", &pod).err().unwrap().contains("cannot be passed to a CNI plugin"));
        assert!(runtime.refusal("../id").contains("sandbox id"));
        assert_eq!([calls(), traces()], ["", ""]);
    });
}
