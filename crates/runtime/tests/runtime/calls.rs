//! Naming, listing, describing and stopping.

use std::time::Duration;

use minke_cri::*;
use minke_testbed::{shell, wait_until};

use crate::harness::{Daemon, assert_fails, lines, on_machine, sh, touch, with_each_handler};
use crate::requests::{BUSYBOX, IDLE, container, pod};

#[test]
fn the_runtime_and_its_pods_describe_themselves() {
    on_machine(|| {
        let daemon = Daemon::start();
        let cri = &daemon.cri;
        assert_eq!(daemon.wait(cri.version()).unwrap().version, "0.1.0");
        assert_eq!(daemon.wait(cri.cgroup_driver()), Ok(CgroupDriver::Cgroupfs));
        let status = daemon.wait(cri.status()).unwrap();
        assert!(["RuntimeReady", "NetworkReady"].iter().all(|kind| status.condition(kind).unwrap().status));
        let handlers: Vec<_> = status.runtime_handlers.iter().map(|handler| &handler.name).collect();
        assert_eq!(handlers, ["", "absent", "crun", "runc", "script"]);
        let image = daemon.wait(cri.image_status(&ImageSpec { image: BUSYBOX.into(), ..Default::default() }));
        assert!(image.unwrap().is_some_and(|image| image.spec.unwrap().image == image.id));

        let (sandbox, config) = (daemon.sandbox("web"), container("app", IDLE));
        let id = daemon.launch(&sandbox, &config);
        let namespaces = daemon.wait(cri.pod_sandbox_status(&sandbox)).unwrap().linux.unwrap().namespaces.unwrap();
        assert_eq!(namespaces.options.unwrap().pid(), NamespaceMode::Container);
        let status = daemon.status(&id);
        assert_eq!((status.mounts, status.resources.unwrap().linux), (config.mounts, config.linux.unwrap().resources));
        let info = daemon.container_info(&id);
        assert_eq!(
            (&info["sandboxID"], &info["runtimeSpec"]["process"]["args"][0]),
            (&sandbox[..].into(), &"sh".into())
        );
        for pid in [&info["pid"], &daemon.sandbox_info(&sandbox)["pid"]] {
            let network = shell(&format!("readlink /proc/{pid}/ns/net"));
            assert_eq!(network.trim(), daemon.inside(&id, "readlink /proc/1/ns/net"));
        }
    });
}

#[test]
fn names_are_unique_and_ids_may_be_cut_short() {
    on_machine(|| {
        let daemon = Daemon::start();
        let (cri, sandbox) = (&daemon.cri, daemon.sandbox("web"));
        assert_fails(daemon.wait(cri.run_pod_sandbox(&pod("web"), "")), &format!("reserved for {sandbox}"));
        let id = daemon.launch(&sandbox[..13], &container("app", IDLE));
        assert_fails(daemon.create(&sandbox, &container("app", IDLE)), &format!("reserved for {id}"));
        daemon.wait(cri.remove_container(&id[..13])).unwrap();
        assert_eq!(daemon.wait(cri.container_status(&id)).unwrap_err().kind, ErrorKind::NotFound);
        daemon.create(&sandbox, &container("app", IDLE)).unwrap();
        daemon.wait(cri.remove_pod_sandbox(&sandbox[..13])).unwrap();
        assert_eq!(daemon.wait(cri.list_containers(&Default::default())), Ok(vec![]));
        daemon.sandbox("web");
    });
}

#[test]
fn listings_are_filtered_by_state() {
    on_machine(|| {
        let daemon = Daemon::start();
        let (cri, ready, stopped) = (&daemon.cri, daemon.sandbox("ready"), daemon.sandbox("stopped"));
        let created = daemon.create(&ready, &container("created", IDLE)).unwrap();
        let [running, exited] = [&ready, &stopped].map(|sandbox| daemon.launch(sandbox, &container("app", IDLE)));
        daemon.wait(cri.stop_pod_sandbox(&stopped)).unwrap();
        assert_fails(daemon.create(&stopped, &container("late", IDLE)), "the sandbox has stopped");

        use ContainerState::*;
        for (state, id) in [(Created, created), (Running, running), (Exited, exited)] {
            let filter =
                ContainerFilter { state: Some(ContainerStateValue { state: state.into() }), ..Default::default() };
            let rows = daemon.wait(cri.list_containers(&filter)).unwrap();
            assert_eq!(rows.into_iter().map(|row| row.id).collect::<Vec<_>>(), [id]);
        }
        for (state, id) in [(PodSandboxState::Ready, ready), (PodSandboxState::NotReady, stopped)] {
            let state = Some(PodSandboxStateValue { state: state.into() });
            let rows = daemon.wait(cri.list_pod_sandboxes(&PodSandboxFilter { state, ..Default::default() })).unwrap();
            assert_eq!(rows.into_iter().map(|row| row.id).collect::<Vec<_>>(), [id]);
        }
    });
}

#[test]
fn a_stop_whose_caller_hangs_up_signals_once_and_kills_nothing() {
    with_each_handler(|daemon, sandbox| {
        const SIGUSR1: i32 = 29;
        let script = "trap 'echo asked' USR1; echo up; await end; echo alive; await never";
        let id = daemon.launch(sandbox, &ContainerConfig { stop_signal: SIGUSR1, ..container("app", script) });
        daemon.await_line(&id, "up");
        let (cri, stopped) = (daemon.cri.clone(), id.clone());
        let call = daemon.tasks.spawn(async move { cri.stop_container(&stopped, Duration::MAX).await });
        daemon.await_line(&id, "asked");
        call.abort();
        touch("end");
        daemon.await_line(&id, "alive");

        daemon.wait(daemon.cri.stop_container(&id, Duration::from_millis(100))).unwrap();
        let status = daemon.status(&id);
        assert_eq!((status.exit_code, lines(&status.log_path).join(" ")), (137, "up asked alive".into()));
    });
}

#[test]
fn a_commands_output_is_capped_and_its_time_limited() {
    with_each_handler(|daemon, sandbox| {
        let id = daemon.launch(sandbox, &container("app", IDLE));
        let exec = |script, limit| daemon.wait(daemon.cri.exec_sync(&id, &sh(script), limit));
        let flood = exec("cat; head -c 6000000 /dev/zero; echo why >&2; exit 3", None).unwrap();
        assert_eq!((flood.stdout.len(), &flood.stderr[..], flood.exit_code), (4 << 20, &b"why\n"[..], 3));
        assert_eq!(daemon.inside(&id, "sleep 999 & echo left"), "left");

        let late = exec("sleep 777; true", Some(Duration::from_millis(300)));
        assert_eq!(late.unwrap_err().kind, ErrorKind::DeadlineExceeded);
        wait_until("the command to be killed", || !daemon.inside(&id, "ps").contains("sleep 777"));
        assert_fails(daemon.wait(daemon.cri.exec_sync(&id, &["nonesuch".into()], None)), "not found");
    });
}

#[test]
fn reopening_a_log_loses_and_splits_no_line() {
    on_machine(|| {
        let daemon = Daemon::start();
        let script = "n=0; until [ -e /tmp/shared/end ]; do echo -n \"line \"; usleep 100; echo $((n += 1)); done";
        let id = daemon.launch(&daemon.sandbox("web"), &container("app", script));
        let log = daemon.status(&id).log_path;
        let mut files: Vec<_> = (0..20).map(|number| format!("{log}.{number}")).collect();
        for rotated in &files {
            wait_until("a line in the newest file", || !lines(&log).is_empty());
            std::fs::rename(&log, rotated).unwrap();
            daemon.wait(daemon.cri.reopen_container_log(&id)).unwrap();
        }
        touch("end");
        daemon.exit(&id);
        files.push(log);
        let all: Vec<_> = files.iter().flat_map(|file| lines(file)).collect();
        assert_eq!(all, (1..=all.len()).map(|number| format!("line {number}")).collect::<Vec<_>>());
        assert_fails(daemon.wait(daemon.cri.reopen_container_log(&id)), "not running");
    });
}

#[test]
fn a_spawner_that_has_died_is_replaced() {
    on_machine(|| {
        let daemon = Daemon::start();
        daemon.sandbox("before");
        let spawner = shell(&format!("pgrep -P {} -x minke-spawner", std::process::id())).trim().to_owned();
        shell(&format!("kill -9 {spawner}"));
        wait_until("its death", || shell(&format!("ps -o stat= {spawner}")).starts_with('Z'));
        assert_eq!(daemon.output(&daemon.sandbox("after"), &container("app", "echo ran")), ["ran"]);
    });
}
