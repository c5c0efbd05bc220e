//! What a pod's containers share with each other and with the host, and what they do not.

use std::fs;

use minke_testbed::{HOSTNAME, shell};
use serde_json::json;

use super::pods::{
    app, check, check_output, check_refused, container, manifest, simple, start_waiting, start_with, write,
};
use crate::harness::{Run, on_machine, run};

const KINDS: [&str; 5] = ["ipc", "mnt", "net", "pid", "uts"];

#[test]
fn each_namespace_is_the_containers_the_pods_or_the_hosts_as_the_spec_says() {
    on_machine(|| {
        let script = format!("for kind in {}; do readlink /proc/self/ns/$kind; done", KINDS.join(" "));
        // Both stay until both have looked, since the number of a namespace that has ended is used again.
        let looking = |name: &str| {
            let meet = format!("touch /met/{name}; until [ -e /met/a -a -e /met/b ]; do sleep 0.05; done");
            container(
                name,
                &format!("{script}; {meet}"),
                json!({"volumeMounts": [{"name": "met", "mountPath": "/met"}]}),
            )
        };
        for (field, expected) in [
            (None, ["pod", "own", "pod", "own", "pod"]),
            (Some("shareProcessNamespace"), ["pod", "own", "pod", "pod", "pod"]),
            (Some("hostIPC"), ["host", "own", "pod", "own", "pod"]),
            (Some("hostNetwork"), ["pod", "own", "host", "own", "host"]),
            (Some("hostPID"), ["pod", "own", "pod", "host", "pod"]),
        ] {
            let mut fields = json!({"volumes": [{"name": "met", "emptyDir": {}}]});
            field.into_iter().for_each(|field| fields[field] = true.into());
            let transcript = run(&manifest(fields, &[looking("a"), looking("b")]));
            let (a, b) = (transcript.assert_code(0).output("a"), transcript.output("b"));
            let owner = |index: usize| match fs::read_link(format!("/proc/self/ns/{}", KINDS[index])).unwrap() {
                hosts if hosts.as_os_str() == a[index] && a[index] == b[index] => "host",
                _ if a[index] == b[index] => "pod",
                _ => "own",
            };
            assert_eq!(std::array::from_fn(owner), expected, "with {field:?}, of {KINDS:?}");
        }
    });
}

#[test]
fn a_container_is_process_1_and_sees_nothing_of_minke() {
    on_machine(|| check(&simple("cd /proc; echo [0-9]*; hostname", json!({})), &["1", "test"]));
}

#[test]
fn shared_memory_is_the_pods_or_with_host_ipc_the_hosts() {
    on_machine(|| {
        write("/dev/shm/of-host", "");
        let init = container("first", "touch /dev/shm/of-pod", json!({"securityContext": {"runAsUser": 1000}}));
        let script = "ls /dev/shm; df -k /dev/shm | awk 'NR > 1 { print $2 }'";
        check(&manifest(json!({"initContainers": [init]}), &[app(script, json!({}))]), &["of-pod", "65536"]);
        check(&manifest(json!({"hostIPC": true}), &[app("ls /dev/shm", json!({}))]), &["of-host"]);
    });
}

#[test]
fn any_user_may_listen_on_a_low_port_and_ping_but_not_on_the_hosts_network() {
    on_machine(|| {
        let user = json!({"securityContext": {"runAsUser": 1000, "capabilities": {"drop": ["ALL"]}}});
        let listen = "httpd -p 127.0.0.1:80 2>/dev/null && echo listens || echo refused";
        let script = format!("{listen}; cat /proc/sys/net/ipv4/ping_group_range");
        check(&simple(&script, user.clone()), &["listens", "0\t2147483647"]);
        let on_host = manifest(json!({"hostNetwork": true}), &[app(&format!("{script}; hostname"), user)]);
        check(&on_host, &["refused", "1\t0", HOSTNAME]);
    });
}

/// Such a run ends while minke is still setting itself up.
#[test]
fn a_pod_that_is_refused_at_once_leaves_nothing() {
    on_machine(|| {
        let sysctls = json!([{"name": "kernel.msgmax", "value": "4242"}]);
        let refused = manifest(json!({"securityContext": {"sysctls": sysctls}}), &[app("true", json!({}))]);
        for _ in 0..20 {
            let transcript = Run::start(&refused).finish();
            assert!(transcript.to_string().contains("SysctlForbidden"), "in:\n{transcript}");
        }
    });
}

#[test]
fn sysctls_change_the_pod_alone_and_unsafe_ones_need_a_flag() {
    on_machine(|| {
        let names = "net.ipv4.tcp_fin_timeout net.core.somaxconn kernel.msgmax";
        let on_host = || shell(&format!("busybox sysctl {names}"));
        let before = on_host();
        let setting = |sysctls: &[(&str, &str)]| {
            let sysctls: Vec<_> = sysctls.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
            let read: Vec<_> = sysctls.iter().filter_map(|sysctl| sysctl["name"].as_str()).collect();
            let reader = app(&format!("sysctl -n {}", read.join(" ")), json!({}));
            manifest(json!({"securityContext": {"sysctls": sysctls}}), &[reader])
        };
        check(&setting(&[("net.ipv4.tcp_fin_timeout", "17")]), &["17"]);
        let risky = setting(&[("net.core.somaxconn", "77"), ("kernel.msgmax", "4242")]);
        check_refused(Run::start(&risky), "SysctlForbidden");
        let allowing = ["--allowed-unsafe-sysctls", "net.core.*,kernel.msgmax"];
        check_output(&start_with(&allowing, &risky).finish(), &["77", "4242"]);
        check_refused(Run::start(&setting(&[("net.ipv4.tcp_fin_timeout", "soon")])), "net/ipv4/tcp_fin_timeout");
        assert_eq!(on_host(), before);
    });
}

#[test]
fn mounts_cross_a_volume_only_in_the_directions_that_the_pod_asks_for() {
    on_machine(|| {
        shell("mkdir -p /tmp/volume/by-host /tmp/volume/by-pod");
        let script = "mount -t tmpfs tmpfs /volume/by-pod; echo waiting
            until [ -e /volume/go ]; do sleep 0.05; done; grep -c /volume/by-host /proc/self/mountinfo; true";
        for (propagation, inward, outward) in [("None", "0", 0), ("HostToContainer", "1", 0), ("Bidirectional", "1", 1)]
        {
            let fields = json!({
                "securityContext": {"privileged": true},
                "volumeMounts": [{"name": "volume", "mountPath": "/volume", "mountPropagation": propagation}],
            });
            let volumes = json!({"volumes": [{"name": "volume", "hostPath": {"path": "/tmp/volume"}}]});
            let run = start_waiting(&[], &manifest(volumes, &[app(script, fields)]));
            shell("cd /tmp/volume; mount -t tmpfs tmpfs by-host; touch go");
            check_output(&run.finish(), &["waiting", inward]);
            assert_eq!(shell("cat /proc/self/mountinfo").matches("/volume/by-pod").count(), outward, "{propagation}");
            shell("cd /tmp/volume; rm go; umount by-host; ! mountpoint -q by-pod || umount by-pod");
        }
    });
}

#[test]
fn in_a_shared_process_namespace_orphans_are_reaped() {
    on_machine(|| {
        // A zombie would keep its entry in /proc.
        let script = "orphan=$(sleep 1000 >/dev/null & echo $!); grep PPid /proc/$orphan/status | cut -f 2
            kill $orphan; while [ -e /proc/$orphan ]; do sleep 0.05; done; echo reaped";
        check(&manifest(json!({"shareProcessNamespace": true}), &[app(script, json!({}))]), &["1", "reaped"]);
    });
}

#[test]
fn what_a_container_started_is_killed_when_it_exits_whoever_owns_the_process_namespace() {
    on_machine(|| {
        for field in ["shareProcessNamespace", "hostPID"] {
            let init = container("first", "setsid sleep 1000 & echo $! >/dev/shm/left", json!({}));
            let script = "read left </dev/shm/left; while [ -e /proc/$left ]; do sleep 0.05; done; echo gone";
            check(&manifest(json!({field: true, "initContainers": [init]}), &[app(script, json!({}))]), &["gone"]);
        }
    });
}

#[test]
fn process_1_of_a_shared_namespace_shows_nothing_of_the_host_even_to_a_tracer() {
    on_machine(|| {
        let script = "cd /proc; set -- [0-9]*; echo $#; cd 1; cat comm
            grep -E '^(Uid|CapPrm|CapBnd|NoNewPrivs|Seccomp):' status | cut -f 2
            echo files: $(find root/ cwd/ -mindepth 1) $(find root/.. -type f); try touch root/f
            echo variables: $(cat environ); echo descriptors: $(for fd in fd/*; do readlink $fd | cut -d : -f 1; done)
            kill -KILL 1; echo alive";
        let tracer = app(script, json!({"securityContext": {"capabilities": {"add": ["SYS_PTRACE"]}}}));
        let none = "0000000000000000";
        let status = ["2", "minke-reaper", "65535", none, none, "1", "2"];
        let holdings = ["files:", "Read-only file system", "variables:", "descriptors: pipe pipe pipe", "alive"];
        check(&manifest(json!({"shareProcessNamespace": true}), &[tracer]), &[&status[..], &holdings].concat());
    });
}
