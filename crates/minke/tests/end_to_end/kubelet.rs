//! minke under the name `kubelet`, as kubeadm's unit starts it.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::process::Command;

use minke_testbed::{Image, isolated, patience, shell, wait_until};
use rustix::process::Signal;
use serde_json::json;

use crate::harness::{BUSYBOX, Run, import, minke, pod};

const CONFIG: &str = "\
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/minke/cri.sock
staticPodPath: /tmp/manifests
rotateCertificates: true
serverTLSBootstrap: true
failSwapOn: false
evictionHard: {memory.available: 1Mi}
";

fn kubelet(flags: &str) -> Command {
    let _ = std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_minke"), "/tmp/kubelet");
    fs::write("/tmp/config.yaml", CONFIG).unwrap();
    let mut command = Command::new("/tmp/kubelet");
    command.args(flags.split_whitespace());
    command
}

#[test]
fn it_gives_its_version_as_kubeadm_reads_it_and_takes_only_the_kubelets_flags() {
    isolated(|| {
        let (run, own) = (|flags| Run::of(kubelet(flags), b"").finish(), env!("CARGO_PKG_VERSION"));
        assert_eq!(run("--version").assert_code(0).lines, [format!("Kubernetes v1.34.0+minke.{own}")]);
        run("--version=raw").assert_code(0).assert_in_order(&[r#"version.Info{Major:"1", Minor:"34", GitVersion:"v1"#]);
        run("--help").assert_code(0).assert_in_order(&["--bootstrap-kubeconfig"]);
        run("--data-dir /tmp").assert_code(2).assert_in_order(&["--data-dir: unknown flag"]);
        run("--bootstrap-kubeconfig /tmp/a").assert_code(2).assert_in_order(&["needs --kubeconfig"]);
    });
}

#[test]
fn static_pods_and_systemd_do_not_wait_for_a_bootstrap_whose_plugin_hangs() {
    isolated(|| {
        import(BUSYBOX, &Image::busybox());
        let _runtime = Run::of(minke(&["runtime"]), b"");
        let spec =
            "hostNetwork: true\ncontainers: [{name: c, image: BUSYBOX, command: [nc, -ll, -p, '81', -e, echo, up]}]";
        fs::create_dir("/tmp/manifests").and_then(|()| fs::write("/tmp/manifests/a", pod("a", spec))).unwrap();
        let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh",
                            "args": ["-c", "env >/tmp/draft; mv /tmp/draft /tmp/environment; sleep 1000"]});
        let bootstrap = json!({
            "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": "http://127.0.0.1:6443"}}],
            "users": [{"name": "u", "user": {"exec": plugin}}],
        });
        fs::write("/tmp/bootstrap", bootstrap.to_string()).unwrap();
        let systemd = UnixDatagram::bind("/tmp/notify").unwrap();
        systemd.set_read_timeout(Some(patience())).unwrap();
        let until_told = |start: &str| {
            let mut notice = [0; 256];
            wait_until(start, || {
                systemd.recv(&mut notice).map(|size| notice[..size].starts_with(start.as_bytes())).unwrap()
            });
        };

        let mut command =
            kubelet("--config /tmp/config.yaml --bootstrap-kubeconfig /tmp/bootstrap --kubeconfig /tmp/k");
        command.envs([("NOTIFY_SOCKET", "/tmp/notify"), ("WATCHDOG_USEC", "600000")]);
        let node = Run::of(command, b"");
        until_told("READY=1");
        until_told("STATUS=the node testbed");
        wait_until("the static pod", || std::net::TcpStream::connect("127.0.0.1:81").is_ok());
        assert_eq!(shell("curl -fsS localhost:10248/healthz"), "ok");
        wait_until("the plugin", || fs::exists("/tmp/environment").unwrap());
        let environment = fs::read_to_string("/tmp/environment").unwrap();
        assert!(
            environment.contains("KUBERNETES_EXEC_INFO") && !environment.contains("NOTIFY_SOCKET"),
            "{environment}"
        );

        // A socket that nobody reads takes only so many.
        systemd.set_nonblocking(true).unwrap();
        while systemd.recv(&mut [0]).is_ok() {}
        systemd.set_nonblocking(false).unwrap();
        until_told("WATCHDOG=1");
        node.signal(Signal::TERM);
        until_told("STOPPING=1");
        node.finish().assert_code(0);
    });
}

#[test]
fn one_that_holds_the_lock_file_makes_way_only_if_it_is_told_to() {
    isolated(|| {
        let start = |more| Run::of(kubelet(&format!("--config /tmp/config.yaml --lock-file /tmp/lock {more}")), b"");
        let mut first = start("--exit-on-lock-contention");
        first.wait_for("waiting for the container runtime");
        let mut second = start("");
        first.finish().assert_code(0).assert_in_order(&["another process wants --lock-file"]);
        second.wait_for("waiting for the container runtime");
        let mut third = start("");
        third.wait_for("waiting for the lock on /tmp/lock");
        third.interrupt().assert_code(0);
        assert_eq!(second.interrupt().count("--lock-file"), 0);
    });
}
