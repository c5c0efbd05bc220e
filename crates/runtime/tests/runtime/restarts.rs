//! One runtime takes over from another. Dropping a `Daemon` cancels all of its work, and tidies nothing.

use std::path::Path;
use std::time::Duration;

use minke_cri::*;
use minke_testbed::{shell, wait_until};

use crate::client::{Client, With};
use crate::harness::{DATA, Daemon, OTHER_HANDLERS, STATE, assert_fails, lines, on_machine, store, touch};
use crate::requests::{BUSYBOX, IDLE, container, pod, pod_namespaces, security};

fn wait_until_gone(pid: &serde_json::Value) {
    wait_until("a process to end", || shell(&format!("ps -o stat= {pid} | grep -v Z || :")).is_empty());
}

#[test]
fn containers_go_on_and_exits_meanwhile_are_known() {
    on_machine(|| {
        for handler in [""].into_iter().chain(OTHER_HANDLERS) {
            let first = Daemon::start();
            let mut config = pod(&format!("pod-{handler}"));
            pod_namespaces(&mut config).pid = NamespaceMode::Pod.into();
            let sandbox = first.sandbox_with(&config, handler);
            let running =
                first.launch(&sandbox, &ContainerConfig { stdin: true, ..container("running", "read n; exit $n") });
            let ending =
                first.launch(&sandbox, &container("ending", &format!("await end{handler}; echo bye; exit 42")));
            let exited = first.exit(&first.launch(&sandbox, &container("exited", "exit 3"))).id;
            let missing = ContainerConfig { command: vec!["nonesuch".into()], ..container("failed", "") };
            let failed = first.create(&sandbox, &missing).unwrap();
            first.wait(first.cri.start_container(&failed)).unwrap_err();
            let mut sharing = container("created", "cat /proc/1/comm");
            security(&mut sharing).namespace_options = None;
            let created = first.create(&sandbox, &sharing).unwrap();
            let limit = LinuxContainerResources { memory_limit_in_bytes: 64 << 20, ..Default::default() };
            first.wait(first.cri.update_container_resources(&running, &limit)).unwrap();
            let describe = |daemon: &Daemon| {
                let ContainerStatus { exit_code, message, .. } = daemon.status(&failed);
                let containers = [&running, &exited, &created].map(|id| daemon.status(id));
                (daemon.wait(daemon.cri.pod_sandbox_status(&sandbox)), containers, exit_code, message)
            };
            let (before, pid) = (describe(&first), first.container_info(&ending)["pid"].clone());
            drop(first);
            touch(&format!("end{handler}"));
            wait_until_gone(&pid);

            let second = Daemon::start();
            assert_eq!(describe(&second), before);
            let status = second.exit(&ending);
            assert_eq!((status.exit_code, lines(&status.log_path)), (42, vec!["bye".into()]));
            assert_fails(second.wait(second.cri.run_pod_sandbox(&config, "")), "reserved");
            assert_fails(second.create(&sandbox, &container("running", IDLE)), "reserved");
            second.wait(second.cri.start_container(&created)).unwrap();
            second.await_line(&created, "minke-reaper");
            assert_eq!(second.inside(&running, "hostname"), "pod");
            Client::attach(&second, &running, With::Input).send("9\n").finish();
            assert_eq!(second.exit(&running).exit_code, 9);
        }
    });
}

#[test]
fn sandboxes_that_were_stopped_or_died_meanwhile_are_not_ready() {
    on_machine(|| {
        let first = Daemon::start();
        let sandboxes = ["stopped", "died"].map(|name| first.sandbox(name));
        let [exited, lost] =
            [(0, "exit 3"), (1, IDLE)].map(|(n, script)| first.launch(&sandboxes[n], &container("app", script)));
        first.exit(&exited);
        first.wait(first.cri.stop_pod_sandbox(&sandboxes[0])).unwrap();
        let keeper = first.sandbox_info(&sandboxes[1])["pid"].clone();
        drop(first);
        shell(&format!("kill -9 {keeper}"));
        wait_until_gone(&keeper);

        let second = Daemon::start();
        for id in &sandboxes {
            assert_eq!(second.wait(second.cri.pod_sandbox_status(id)).unwrap().state(), PodSandboxState::NotReady);
        }
        assert_eq!([exited, lost].map(|id| second.status(&id).exit_code), [3, 137]);
    });
}

#[test]
fn a_keeper_that_does_not_answer_is_waited_for_in_the_background() {
    on_machine(|| {
        let first = Daemon::start();
        let sandbox = first.sandbox("web");
        let id = first.launch(&sandbox, &container("app", "await end; exit 4"));
        let keeper = first.sandbox_info(&sandbox)["pid"].clone();
        drop(first);
        shell(&format!("kill -STOP {keeper}"));
        let second = Daemon::start();
        assert_eq!(second.status(&id).state(), ContainerState::Running);
        touch("end");
        shell(&format!("kill -CONT {keeper}"));
        assert_eq!(second.exit(&id).exit_code, 4);
    });
}

#[test]
fn a_stop_signal_is_not_repeated_by_the_next_runtime() {
    on_machine(|| {
        let first = Daemon::start();
        let script = "trap 'echo signal' TERM; echo ready; while :; do sleep .01; done";
        let (sandbox, app) = (first.sandbox("web"), container("app", script));
        let id = first.launch(&sandbox, &app);
        first.await_line(&id, "ready");
        let (cri, stopping) = (first.cri.clone(), id.clone());
        first.tasks.spawn(async move { cri.stop_container(&stopping, Duration::MAX).await });
        first.await_line(&id, "signal");
        let record = format!("{STATE}/{sandbox}/{id}/record.json");
        wait_until("the signal to be noted", || shell(&format!("cat {record}")).contains(r#""stop_signal_sent":true"#));
        drop(first);

        let second = Daemon::start();
        second.wait(second.cri.stop_container(&id, Duration::from_millis(500))).unwrap();
        assert_eq!(lines(&second.exit(&id).log_path), ["ready", "signal"]);
    });
}

#[test]
fn whatever_step_a_runtime_ends_at_the_next_leaves_nothing_half_made() {
    on_machine(|| {
        for round in 0..40 {
            let daemon = Daemon::start();
            let handler = if round % 4 == 0 { "crun" } else { "" };
            for row in daemon.wait(daemon.cri.list_containers(&Default::default())).unwrap() {
                // One that is said not to have started has not.
                if row.state() == ContainerState::Created && daemon.wait(daemon.cri.start_container(&row.id)).is_ok() {
                    daemon.await_line(&row.id, "once");
                }
                assert!(lines(&daemon.status(&row.id).log_path).len() <= 1);
            }
            for number in 0..3 {
                let (cri, mut config) = (daemon.cri.clone(), pod(&format!("{round}-{number}")));
                pod_namespaces(&mut config).pid = NamespaceMode::Pod.into();
                daemon.tasks.spawn(async move {
                    let sandbox = cri.run_pod_sandbox(&config, handler).await?;
                    let id = cri
                        .create_container(&sandbox, &container("app", "echo once; exec sleep 1000"), &config)
                        .await?;
                    cri.start_container(&id).await?;
                    cri.remove_pod_sandbox(&sandbox).await
                });
            }
            std::thread::sleep(Duration::from_micros(60 * round * round));
        }
    });
}

#[test]
fn an_images_layers_stay_while_no_runtime_holds_them() {
    on_machine(|| {
        let first = Daemon::start();
        let id = first.launch(&first.sandbox("web"), &container("app", IDLE));
        let layer = store().find(BUSYBOX).unwrap().unwrap().layers.remove(0);
        drop(first);
        store().remove(BUSYBOX).unwrap();
        assert!(layer.exists());
        let second = Daemon::start();
        assert_eq!(second.inside(&id, "wc -l </etc/passwd"), "2");
        second.wait(second.cri.remove_container(&id)).unwrap();
        wait_until("the layer to be collected", || store().sweep().is_ok() && !layer.exists());
    });
}

#[test]
fn after_a_reboot_what_containers_wrote_is_removed() {
    on_machine(|| {
        let left = format!("{DATA}/{}", "ab".repeat(32));
        shell(&format!("mkdir -p {left}/scratch/upper; echo data >{left}/scratch/upper/file"));
        let _daemon = Daemon::start();
        wait_until("the leftovers to go", || !Path::new(&left).exists());
    });
}

#[test]
fn a_record_of_another_version_stops_the_runtime_and_not_the_pod() {
    on_machine(|| {
        let first = Daemon::start();
        let sandbox = first.sandbox("web");
        let id = first.launch(&sandbox, &container("app", IDLE));
        drop(first);
        let edit = |from, to| {
            shell(&format!("sed -i 's/{{\"version\":{from},/{{\"version\":{to},/' {STATE}/{sandbox}/record.json"))
        };
        edit(1, 99);
        assert!(Daemon::try_start().is_err_and(|error| format!("{error:#}").contains("it has version 99")));
        edit(99, 1);
        assert_eq!(Daemon::start().status(&id).state(), ContainerState::Running);
    });
}
