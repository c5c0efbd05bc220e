//! AppArmor and SELinux. Their policies are the whole machine's, so they are tested only in the guest of
//! `scripts/test-security-modules`, which names the one that it has.

use minke_cri::*;
use minke_lsm::{apparmor, selinux};
use minke_testbed::shell;

use crate::harness::{Daemon, OTHER_HANDLERS, assert_fails, on_machine};
use crate::requests::{IDLE, container, pod, security};
use crate::users::{mapped, mapped_pod};

const LABEL: &str = "tr -d '\\0' </proc/self/attr/current; echo";

fn in_guest_with(module: &str, filesystem: &str, body: impl FnOnce()) {
    if std::env::var("MINKE_TEST_SECURITY_MODULE").as_deref() != Ok(module) {
        return eprintln!("skipped: this needs {module}, and scripts/test-security-modules runs it");
    }
    on_machine(|| {
        shell(&format!("mount -t {filesystem}"));
        body();
    });
}

fn privileged_pod(name: &str) -> PodSandboxConfig {
    let mut config = pod(name);
    config.linux.get_or_insert_default().security_context.get_or_insert_default().privileged = true;
    config
}

fn with_profile(mut config: ContainerConfig, kind: ProfileType, name: &str) -> ContainerConfig {
    security(&mut config).apparmor = Some(SecurityProfile { profile_type: kind.into(), localhost_ref: name.into() });
    config
}

#[test]
fn without_them_a_profile_is_refused_and_a_label_is_not() {
    on_machine(|| {
        // A throwaway machine has neither's filesystem.
        assert!(!apparmor::is_enabled() && !selinux::is_enabled());
        let daemon = Daemon::start();
        let sandbox = daemon.sandbox("web");
        let mut config = container("app", "echo ran");
        let asking = with_profile(config.clone(), ProfileType::RuntimeDefault, "");
        assert_fails(daemon.create(&sandbox, &asking), "AppArmor is not enabled");
        security(&mut config).apparmor_profile = "localhost/strict".into();
        assert_fails(daemon.create(&sandbox, &config), "AppArmor is not enabled");

        let mut config = with_profile(config, ProfileType::Unconfined, "");
        security(&mut config).selinux_options.get_or_insert_default().level = "s0:c1".into();
        config.mounts[0].selinux_relabel = true;
        assert_eq!(daemon.output(&sandbox, &config), ["ran"]);
    });
}

#[test]
fn apparmor_confines_containers_and_their_commands() {
    in_guest_with("apparmor", "securityfs securityfs /sys/kernel/security", || {
        shell(
            "echo 'profile no-notes flags=(attach_disconnected) { file, signal, deny /notes w, }' | apparmor_parser -rKq",
        );
        let daemon = Daemon::start();
        for handler in [""].into_iter().chain(OTHER_HANDLERS) {
            println!("with the handler {handler:?}");
            let sandbox = daemon.sandbox_with(&privileged_pod(&format!("pod-{handler}")), handler);
            let script = format!(
                "{LABEL}; for try in 'touch /notes' 'mount -t tmpfs a /tmp' 'tee /proc/sys/net/ipv4/tcp_fin_timeout'; do
                    echo 9 | $try >/dev/null 2>&1 && echo can || echo cannot; done"
            );
            let admin = |name| {
                let mut config = container(name, &script);
                let add_capabilities = vec!["SYS_ADMIN".into(), "NET_ADMIN".into()];
                security(&mut config).capabilities = Some(Capability { add_capabilities, ..Default::default() });
                config
            };
            let seen = |config| daemon.output(&sandbox, &config).join(" ").replace("  ", " ");
            assert_eq!(seen(admin("plain")), "minke-default (enforce) can cannot cannot");
            assert_eq!(seen(with_profile(admin("free"), ProfileType::Unconfined, "")), "unconfined can can can");
            let mut privileged = admin("privileged");
            security(&mut privileged).privileged = true;
            assert_eq!(seen(privileged), "unconfined can can can");

            let mut own = with_profile(container("own", IDLE), ProfileType::Localhost, "no-notes");
            security(&mut own).no_new_privs = true;
            let id = daemon.launch(&sandbox, &own);
            let script = "cat /proc/1/attr/current /proc/self/attr/current; touch /notes 2>&1 || :";
            let expected = "no-notes (enforce)\nno-notes (enforce)\ntouch: /notes: Permission denied";
            assert_eq!(daemon.inside(&id, script), expected);
            let absent = with_profile(container("absent", IDLE), ProfileType::Localhost, "absent");
            assert_fails(daemon.create(&sandbox, &absent), "profile not found absent");
        }
        let id = daemon.launch(&daemon.sandbox_with(&mapped_pod("mapped"), ""), &mapped("app", IDLE));
        let both = "cat /proc/1/attr/current /proc/self/attr/current | uniq";
        assert_eq!(daemon.inside(&id, both), "minke-default (enforce)");
    });
}

#[test]
fn selinux_labels_each_pod_and_its_files() {
    in_guest_with("selinux", "selinuxfs selinuxfs /sys/fs/selinux", || {
        shell(
            "mkdir -p /var/lib/data/a /var/lib/other; touch /var/lib/data/a/b; ln -s /var/lib/other /var/lib/data/link",
        );
        let on_host = |path: &str| shell(&format!("stat -c %C {path}")).trim().to_owned();
        let (untouched, mut levels) = (on_host("/var/lib/other"), Vec::new());
        let mut daemon = Daemon::start();
        for handler in [""].into_iter().chain(OTHER_HANDLERS) {
            println!("with the handler {handler:?}");
            let sandbox = daemon.sandbox_with(&privileged_pod(&format!("pod-{handler}")), handler);
            let mut config = container("app", IDLE);
            let (container_path, host_path) = ("/data".into(), "/var/lib/data".into());
            config.mounts.push(Mount { container_path, host_path, selinux_relabel: true, ..Default::default() });
            let id = daemon.launch(&sandbox, &config);
            let (pid, label) = (daemon.container_info(&id)["pid"].clone(), daemon.inside(&id, LABEL));
            let level = label.strip_prefix("system_u:system_r:container_t:").unwrap().to_owned();
            assert!(level.starts_with("s0:c") && !levels.contains(&level), "{level} {levels:?}");
            assert_eq!(on_host(&format!("/proc/{pid}")), label);
            for path in
                "/ /bin/busybox /dev /dev/pts /dev/shm /dev/mqueue /etc/hostname /data/a/b /data/link".split(' ')
            {
                let found = on_host(&format!("/proc/{pid}/root{path}"));
                assert_eq!(found, format!("system_u:object_r:container_file_t:{level}"), "{path}");
            }
            assert_eq!(on_host("/var/lib/other"), untouched);

            drop(daemon);
            daemon = Daemon::start();
            let asking = |name, kind: &str, level: &str| {
                let mut config = container(name, LABEL);
                let options = SeLinuxOption { r#type: kind.into(), level: level.into(), ..Default::default() };
                security(&mut config).selinux_options = Some(options);
                config
            };
            assert_eq!(daemon.output(&sandbox, &asking("later", "", "")), [label]);
            let own = daemon.output(&sandbox, &asking("own", "spc_t", "s0:c1,c2"));
            assert_eq!(own, ["system_u:system_r:spc_t:s0:c1,c2"]);
            assert_fails(daemon.create(&sandbox, &asking("odd", "odd_t", "")), "has no label");
            let mut privileged = asking("privileged", "", "");
            security(&mut privileged).privileged = true;
            assert!(!daemon.output(&sandbox, &privileged)[0].contains("container_t"));
            (config.mounts[1].host_path, config.metadata) = ("/usr".into(), container("system", "").metadata);
            assert_fails(daemon.create(&sandbox, &config), "the system's own directories");
            levels.push(level);
        }

        let id = daemon.launch(&daemon.sandbox_with(&mapped_pod("mapped"), ""), &mapped("app", IDLE));
        assert!(daemon.inside(&id, LABEL).contains(":container_t:s0:c"));

        shell("rm /etc/selinux/*/contexts/lxc_contexts");
        let unlabelled = daemon.output(&daemon.sandbox("no-policy"), &container("app", LABEL));
        assert!(!unlabelled[0].contains("container_t"));
    });
}
