//! Sandboxes whose containers another OCI runtime runs. The other files' tests cover what they have in common.

use std::time::Duration;

use minke_cri::{ContainerConfig, ContainerState, NamespaceMode, Runtime, SecurityProfile};
use minke_testbed::{require_tool, shell, wait_until};

use crate::harness::{Daemon, OTHER_HANDLERS, assert_fails, lines, on_machine, sh, with_each_handler};
use crate::requests::{IDLE, container, pod, pod_namespaces, security};

/// Installs the program of the handler `script`.
fn install(body: &str) {
    let crun = require_tool("crun", "crun");
    std::fs::write("/tmp/script", format!("#!/bin/sh\n{body}\nexec '{}' \"$@\"\n", crun.display())).unwrap();
    shell("chmod +x /tmp/script");
}

#[test]
fn every_step_goes_through_the_handlers_program() {
    on_machine(|| {
        install("echo \"$@\" | grep -owE 'create|start|exec|update|kill|delete' >>/tmp/verbs; hostname >>/tmp/hosts");
        let daemon = Daemon::start();
        let sandbox = daemon.sandbox_with(&pod("web"), "script");
        assert_eq!(daemon.wait(daemon.cri.pod_sandbox_status(&sandbox)).unwrap().runtime_handler, "script");
        let id = daemon.launch(&sandbox, &container("app", IDLE));
        daemon.inside(&id, "true");
        daemon.wait(daemon.cri.update_container_resources(&id, &Default::default())).unwrap();
        daemon.wait(daemon.cri.remove_container(&id)).unwrap();
        assert_eq!(shell("xargs </tmp/verbs").trim(), "create start exec update kill delete");
        assert_eq!(shell("uniq /tmp/hosts"), shell("hostname"));
    });
}

#[test]
fn a_container_is_in_its_pods_namespaces_and_its_output_and_exit_are_kept() {
    on_machine(|| {
        let daemon = Daemon::start();
        for handler in OTHER_HANDLERS {
            let mut config = pod(handler);
            pod_namespaces(&mut config).pid = NamespaceMode::Pod.into();
            let sandbox = daemon.sandbox_with(&config, handler);
            let address = daemon.wait(daemon.cri.pod_sandbox_status(&sandbox)).unwrap().network.unwrap().ip;
            let script = format!("sleep 1000 & hostname; cat /proc/1/comm; ip a | grep -o {address} | uniq; exit 42");
            let mut config = container("app", &script);
            security(&mut config).namespace_options = None;
            let status = daemon.exit(&daemon.launch(&sandbox, &config));
            assert_eq!(
                (status.exit_code, lines(&status.log_path).join(" ")),
                (42, format!("pod minke-reaper {address}"))
            );
        }
    });
}

#[test]
fn a_container_is_confined_as_under_the_keepers_own_launcher() {
    on_machine(|| {
        let daemon = Daemon::start();
        let script =
            "grep -E '^(Uid|Groups|Cap|NoNewPrivs|Seccomp:)' /proc/self/status; wc -c </proc/version; ulimit -n
            awk '$2 == \"/\" || $2 == \"/sys\" { print substr($4, 1, 2) }' /proc/mounts";
        let (mut restricted, mut privileged) = (container("restricted", script), container("privileged", script));
        security(&mut privileged).privileged = true;
        let it = security(&mut restricted);
        (it.run_as_username, it.no_new_privs, it.readonly_rootfs) = ("app".into(), true, true);
        (it.seccomp, it.masked_paths) = (Some(SecurityProfile::default()), vec!["/proc/version".into()]);
        let seen_with = |handler| {
            let mut config = pod(&format!("pod-{handler}"));
            config.linux.as_mut().unwrap().security_context.as_mut().unwrap().privileged = true;
            let sandbox = daemon.sandbox_with(&config, handler);
            [&restricted, &privileged].map(|config| daemon.output(&sandbox, config))
        };
        let ours = seen_with("");
        assert!(ours[0].contains(&"Seccomp:\t2".into()) && ours[1].contains(&"rw".into()), "{ours:?}");
        for handler in OTHER_HANDLERS {
            assert_eq!(seen_with(handler), ours, "{handler}");
        }
    });
}

#[test]
fn a_command_that_signals_its_process_group_reaches_nothing_else() {
    with_each_handler(|daemon, sandbox| {
        let id = daemon.launch(sandbox, &container("app", IDLE));
        assert_eq!(daemon.wait(daemon.cri.exec_sync(&id, &sh("kill -9 0"), None)).unwrap().exit_code, 137);
        assert_eq!(daemon.inside(&id, "echo alive"), "alive");
    });
}

#[test]
fn a_failed_start_says_why() {
    with_each_handler(|daemon, sandbox| {
        for tty in [false, true] {
            let config = ContainerConfig { command: vec!["nonesuch".into()], tty, ..container(&tty.to_string(), "") };
            let id = daemon.create(sandbox, &config).unwrap();
            assert_fails(daemon.wait(daemon.cri.start_container(&id)), "not found");
            let status = daemon.status(&id);
            assert_eq!(
                (status.state(), status.exit_code, &status.reason[..]),
                (ContainerState::Exited, 128, "StartError")
            );
        }
    });
}

#[test]
fn a_handler_that_is_unknown_or_not_installed_is_an_error() {
    on_machine(|| {
        let daemon = Daemon::start();
        let run = |handler| daemon.wait(daemon.cri.run_pod_sandbox(&pod("web"), handler));
        assert_fails(run("kata"), "there is no runtime handler \"kata\"");
        assert_fails(run("absent"), "/tmp/absent is not installed");
    });
}

#[test]
fn gvisor_is_told_to_load_seccomp_profiles() {
    on_machine(|| {
        install(
            "case $1 in --version) exec echo runsc version 1 ;; --oci-seccomp) shift ;; *) echo untold >&2; exit 1 ;; esac",
        );
        let daemon = Daemon::start();
        let id = daemon.launch(&daemon.sandbox_with(&pod("web"), "script"), &container("app", IDLE));
        assert_eq!(daemon.inside(&id, "echo ran"), "ran");
        daemon.wait(daemon.cri.update_container_resources(&id, &Default::default())).unwrap();
    });
}

#[test]
fn a_program_that_hangs_or_vanishes_does_not_keep_a_container_alive() {
    on_machine(|| {
        install("case \"$* $(cat /tmp/hang)\" in *' start '*yes) touch /tmp/hanging; exec sleep 1000; esac");
        shell("echo no >/tmp/hang");
        let daemon = Daemon::start();
        let sandbox = daemon.sandbox_with(&pod("web"), "script");
        let running = daemon.launch(&sandbox, &container("running", IDLE));
        shell("echo yes >/tmp/hang");
        let stuck = daemon.create(&sandbox, &container("stuck", IDLE)).unwrap();
        let (cri, id) = (daemon.cri.clone(), stuck.clone());
        let start = daemon.tasks.spawn(async move { cri.start_container(&id).await });
        wait_until("the start to hang", || std::path::Path::new("/tmp/hanging").exists());
        daemon.wait(daemon.cri.stop_container(&stuck, Duration::ZERO)).unwrap();
        assert_fails(daemon.wait(start).unwrap(), "stopped before it had started");

        shell("rm /tmp/script");
        daemon.wait(daemon.cri.stop_container(&running, Duration::from_millis(10))).unwrap();
        assert_eq!(daemon.status(&running).exit_code, 137);
    });
}
