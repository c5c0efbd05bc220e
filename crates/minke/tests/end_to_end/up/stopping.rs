//! What becomes of pods when `minke up` ends, and at `minke down`, a shutdown and `minke reset`.

use std::path::Path;
use std::time::Duration;

use minke_testbed::{Bus, Logind, LogindState, Netns, Snapshot, shell};
use rustix::process::Signal;

use super::*;
use crate::harness::pod;

#[test]
fn pods_outlive_it_and_the_next_one_adopts_them() {
    with_image(|| {
        command("status").assert_code(3).assert_in_order(&["There is no cluster in /var/lib/minke"]);
        let first = Cluster::up("");
        let before = first.start("a", json!({}));
        let parts = ["minke is up", "https://127.0.0.1:6443", "testbed", "1 Running", "10.73.0.0/16", DATA];
        let status = command("status").assert_code(0).to_string();
        assert!(parts.iter().all(|part| status.contains(part)), "{status}");
        command("why a").assert_code(0).assert_in_order(&["default/a"]);
        let greeting =
            ["minke is up", "minke kubeconfig --merge", "KUBECONFIG=/var/lib/minke/admin.conf", "minke down"];
        let ended = first.process.interrupt();
        ended.assert_code(0).assert_in_order(&greeting).assert_in_order(&["pods go on running"]);
        assert_eq!(ended.count(" WARN ") + ended.count(" ERROR "), 0, "{ended}");
        command("status").assert_code(3).assert_in_order(&["is not running, but its pods are"]);

        // The second is killed.
        for _ in 0..2 {
            let next = Cluster::up("");
            assert_eq!(next.exec("a", "echo answer"), "answer");
            assert_eq!((&next.pod("a")["status"], notes("a")), (&before["status"], "start".into()));
        }
    });
}

#[test]
fn the_first_request_after_a_restart_finds_a_pods_logs() {
    with_image(|| {
        let first = Cluster::up("");
        first.start("a", json!({}));
        let Cluster { process, api } = first;
        drop(process);
        let _next = Run::of(minke(&["up"]), b"");
        let mut answer = None;
        wait_until("the API's first answer", || {
            answer = api.request("GET", &format!("{PODS}/a/log"), &Value::Null).ok();
            answer.is_some()
        });
        assert_eq!(answer, Some((200, String::new())));
    });
}

#[test]
fn detached_it_returns_once_a_pod_can_be_created() {
    with_image(|| {
        let mut detach = minke(&["up", "--detach"]);
        // Where there is no kubectl.
        let nft = minke_testbed::require_tool("nft", "nftables");
        shell(&format!("mkdir /tmp/bin; ln -s {} /tmp/bin", nft.display()));
        shell(
            "for place in /usr/local/bin /snap/bin /home/linuxbrew; do [ ! -d $place ] || mount -t tmpfs none $place; done",
        );
        detach.env("PATH", "/tmp/bin");
        let greeting = ["minke is up", "kubectl was not found. Get it at https://", "/var/lib/minke/up/minke.log"];
        Run::of(detach, b"").finish().assert_code(0).assert_in_order(&greeting);
        let pod = json!({"metadata": {"name": "a"}, "spec": {"containers": [{"name": "main", "image": BUSYBOX}]}});
        Kube::from_kubeconfig(format!("{DATA}/admin.conf")).call("POST", PODS, &pod);
        command("status").assert_code(0);
        assert!(fs::read_to_string(format!("{DATA}/up/minke.log")).unwrap().contains("is the node testbed"));
    });
}

/// `between` may end `minke up` first.
fn check_down(between: impl FnOnce(Cluster) -> Option<Cluster>) {
    with_image(|| {
        let (_outside, machine) = (Netns::outside(), Snapshot::take());
        let cluster = Cluster::up("");
        let owner = json!({"metadata": {"name": "owner"}});
        let owner = cluster.api.call("POST", "/api/v1/namespaces/default/configmaps", &owner)["metadata"]["uid"].take();
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner, "controller": true});
        let init = json!({"name": "init", "image": BUSYBOX, "command": ["true"]});
        let before = cluster.start("bare", json!({"spec": {"initContainers": [init]}}));
        cluster.start("once", json!({"spec": {"restartPolicy": "Never"}}));
        cluster.start("owned", json!({"metadata": {"ownerReferences": [owner]}}));

        let running = between(cluster);
        command("down").assert_code(0);
        if let Some(cluster) = running {
            cluster.process.finish().assert_code(0);
        }
        assert_eq!(["bare", "once", "owned"].map(notes), ["start stop"; 3]);
        machine.wait_until_unchanged();
        command("status").assert_code(3).assert_in_order(&["minke is down"]);
        command("down").assert_code(0).assert_in_order(&["down already"]);

        let cluster = Cluster::up("");
        let after = cluster.until_ready("bare");
        assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
        assert_eq!(
            (&after["status"]["reason"], &after["status"]["containerStatuses"][0]["restartCount"]),
            (&Value::Null, &json!(1))
        );
        wait_until("the pod that a controller would replace to go", || cluster.pod("owned").is_null());
        assert_eq!(
            (&cluster.pod("once")["status"]["reason"], notes("once")),
            (&json!("Terminated"), "start stop".into())
        );
    });
}

#[test]
fn down_stops_pods_gracefully_and_the_next_up_brings_them_back() {
    check_down(Some);
}

#[test]
fn down_does_the_same_when_up_has_been_killed() {
    check_down(|_| None);
}

#[test]
fn a_down_that_is_cut_short_is_finished_by_the_next_up() {
    with_image(|| {
        let mut cluster = Cluster::up("");
        let script = NOTING.replace("exit", "until rm /shared/go; do sleep 0.05; done; exit");
        let mounts = json!([{"name": "shared", "mountPath": "/shared"}]);
        let container =
            json!({"name": "main", "image": BUSYBOX, "command": ["sh", "-c", script], "volumeMounts": mounts});
        cluster.start("a", json!({"spec": {"containers": [container]}}));
        for is_up_killed in [false, true] {
            let down = Run::of(minke(&["down"]), b"");
            wait_until("the stop signal", || notes("a").ends_with("stop"));
            drop(down);
            if is_up_killed {
                cluster.process.signal(Signal::KILL);
            }
            fs::write(format!("{SHARED}/go"), "").unwrap();
            cluster.process.finish();
            command("status").assert_code(3).assert_in_order(&["`minke down` has not finished"]);
            cluster = Cluster::up("");
            wait_until("the pod to run again", || notes("a").ends_with("start"));
            cluster.until_ready("a");
        }
    });
}

#[test]
fn a_shutdown_waits_for_pods_and_they_are_back_after_the_boot() {
    with_image(|| {
        let socket = Path::new("/run/dbus/system_bus_socket");
        let _bus = Bus::start(socket);
        let drop_in = Some("/run/systemd/logind.conf.d/zz-minke-up.conf".into());
        let logind =
            Logind::start(socket, LogindState { longest_delay: Duration::from_secs(5), drop_in, ..Default::default() });
        let cluster = Cluster::up("");
        cluster.start("a", json!({}));
        wait_until("a lock, and room for 40 s and the aftermath", || {
            logind.locks() == [true] && logind.state().longest_delay == Duration::from_secs(50)
        });
        logind.prepare_for_shutdown(true);
        wait_until("the lock's release", || logind.locks() == [false]);
        assert_eq!((notes("a"), &cluster.pod("a")["status"]["reason"]), ("start stop".into(), &json!("Terminated")));

        drop(cluster);
        logind.prepare_for_shutdown(false);
        shell("cd /proc/sys/kernel/random; cat uuid >/run/boot; mount --bind /run/boot boot_id");
        Cluster::up("").until_ready("a");
    });
}

#[test]
fn reset_asks_and_then_leaves_no_trace() {
    for data in [DATA, "/var/lib/elsewhere"] {
        isolated(|| {
            let registry = minke_testbed::Registry::start();
            let container =
                json!({"name": "main", "image": registry.push("a:1", &Image::busybox()), "command": ["sleep", "inf"]});
            fs::remove_dir(DATA).unwrap();
            let files = || shell("find /var/lib /var/log /run /etc/systemd | sort");
            let (_outside, machine, before) = (Netns::outside(), Snapshot::take(), files());
            let cluster = Cluster::up(&format!("--data-dir={data}"));
            cluster.api.call("POST", PODS, &json!({"metadata": {"name": "a"}, "spec": {"containers": [container]}}));
            cluster.until_ready("a");
            assert_eq!([exists(DATA), exists("/var/log/pods")], [data == DATA; 2]);

            for answer in ["", "n\n"] {
                answering(&format!("reset --data-dir={data}"), answer)
                    .assert_code(1)
                    .assert_in_order(&["nothing was removed"]);
            }
            command("reset --yes --data-dir=/var/lib/other").assert_code(0).assert_in_order(&["there is no cluster"]);
            assert_eq!(cluster.exec("a", "echo alive"), "alive");
            answering(&format!("reset --data-dir={data}"), "y\n").assert_code(0);
            cluster.process.finish().assert_code(0);
            machine.wait_until_unchanged();
            assert_eq!(files(), before);
        });
    }
}

#[test]
fn reset_spares_what_is_not_the_clusters() {
    with_image(|| {
        let spec = r#"containers: [{name: main, image: BUSYBOX, command: [sh, -c, 'trap "exit 0" TERM; hostname -i; httpd -h /etc; sleep inf & wait']}]"#;
        let mut run = Run::start(&pod("neighbour", spec));
        let address = run.wait_for("main | ").rsplit(' ').next().unwrap().to_owned();
        wait_until("the neighbour's last process", || shell("ps -eo comm").contains("sleep"));
        let others = [&format!("{DATA}/notes"), "/var/log/pods/ns_other_1/app/0.log"];
        fs::write(others[0], "").unwrap();
        let machine = Snapshot::take();
        let cluster = Cluster::up("");
        cluster.start("a", json!({}));
        drop(cluster);
        shell(&format!("mkdir -p /var/log/pods/ns_other_1/app; touch {}", others[1]));

        command("reset --yes").assert_code(0).assert_in_order(&["the images in /var/lib/minke/images stay"]);
        machine.wait_until_unchanged();
        assert!(others.into_iter().all(exists) && exists(&format!("{SHARED}/a")));
        assert_eq!(
            shell(&format!("ls {DATA} /var/log/pods | xargs")).trim(),
            format!("{DATA}: images notes runs /var/log/pods: ns_other_1")
        );
        wait_until("the neighbour to answer", || std::net::TcpStream::connect((&*address, 80)).is_ok());
        run.interrupt().assert_code(0);
    });
}
