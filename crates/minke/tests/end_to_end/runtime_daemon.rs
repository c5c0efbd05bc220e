//! `minke runtime` as a service: its socket, its flags, and its pods across a restart.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::path::Path;

use minke_cri::*;
use minke_cri_grpc::Client;
use minke_testbed::{Image, Registry, isolated, patience, require_tool};
use rustix::process::Signal;

use crate::harness::{BUSYBOX, Run, import, minke, pod, run};

const SOCKET: &str = "/run/minke/cri.sock";

fn launch(flags: &[&str]) -> Run {
    Run::of(minke(&[&["runtime"], flags].concat()), b"")
}

fn start(flags: &[&str]) -> Run {
    let mut daemon = launch(flags);
    daemon.wait_for("is serving CRI on");
    daemon
}

fn with_client<T>(work: impl AsyncFnOnce(Client) -> T) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { work(Client::connect(SOCKET, "").await.unwrap()).await })
}

fn image(name: &str) -> ImageSpec {
    ImageSpec { image: name.into(), ..Default::default() }
}

/// Returns the ids of the sandbox and of its container.
async fn start_sleeper(client: &Client, handler: &str) -> (String, String) {
    let metadata = PodSandboxMetadata { name: "pod".into(), uid: "uid".into(), ..Default::default() };
    let pod = PodSandboxConfig { metadata: Some(metadata), hostname: "pod".into(), ..Default::default() };
    let sandbox = client.run_pod_sandbox(&pod, handler).await.unwrap();
    let config = ContainerConfig {
        metadata: Some(ContainerMetadata { name: "sleeper".into(), attempt: 0 }),
        image: Some(image(BUSYBOX)),
        command: vec!["sleep".into(), "1000".into()],
        ..Default::default()
    };
    let container = client.create_container(&sandbox, &config, &pod).await.unwrap();
    client.start_container(&container).await.unwrap();
    (sandbox, container)
}

async fn output_in(client: &Client, container: &str, script: &str) -> String {
    let output = client.exec_sync(container, &["sh", "-c", script].map(String::from), None).await.unwrap();
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn pods_outlive_the_daemon_and_no_run_sweeps_them() {
    isolated(|| {
        import(BUSYBOX, &Image::busybox());
        let flags = ["--pod-cidr", "10.99.0.0/24"];
        let daemon = start(&flags);
        let (sandbox, container) = with_client(async |client| start_sleeper(&client, "").await);
        daemon.signal(Signal::TERM);
        daemon.finish().assert_code(0);
        assert!(!Path::new(SOCKET).exists());

        let brief = pod("brief", "restartPolicy: Never\ncontainers: [{name: app, image: BUSYBOX, command: ['true']}]");
        run(&brief).assert_code(0);
        // It is killed, so the next one finds its socket.
        drop(start(&flags));
        let _daemon = start(&flags);
        with_client(async |client| {
            let address = client.pod_sandbox_status(&sandbox).await.unwrap().network.unwrap().ip;
            assert!(address.starts_with("10.99.0."), "{address}");
            assert!(output_in(&client, &container, "ip address").await.contains(&address));
            client.remove_pod_sandbox(&sandbox).await.unwrap();
        });
    });
}

#[test]
fn the_socket_is_roots_alone_and_takes_nothing_elses_place() {
    isolated(|| {
        fs::write("/tmp/file", "mine").unwrap();
        launch(&["--socket", "/tmp/file"]).finish().assert_code(1).assert_in_order(&["not a socket"]);
        assert_eq!(fs::read("/tmp/file").unwrap(), b"mine");
        let _other = UnixListener::bind("/tmp/other.sock").unwrap();
        launch(&["--socket", "unix:///tmp/other.sock"]).finish().assert_code(1).assert_in_order(&["another program"]);
        assert!(Path::new("/tmp/other.sock").exists());

        let _daemon = start(&[]);
        assert_eq!(fs::metadata(SOCKET).unwrap().permissions().mode() & 0o777, 0o600);
        launch(&[]).finish().assert_code(1).assert_in_order(&["another `minke runtime` is running"]);
        assert_eq!(with_client(async |client| client.name().to_owned()), "minke");
    });
}

#[test]
fn it_reports_to_systemd_and_can_log_json() {
    isolated(|| {
        let systemd = UnixDatagram::bind("/tmp/notify.sock").unwrap();
        systemd.set_read_timeout(Some(patience())).unwrap();
        let mut command = minke(&["runtime", "--log-format", "json"]);
        command.env("NOTIFY_SOCKET", "/tmp/notify.sock");
        let mut daemon = Run::of(command, b"");
        let mut notice = [0; 64];
        let length = systemd.recv(&mut notice).unwrap();
        assert_eq!(&notice[..length], b"READY=1");
        let entry: serde_json::Value = serde_json::from_str(&daemon.wait_for("is serving")).unwrap();
        assert_eq!(entry["level"], "info");
    });
}

#[test]
fn its_flags_reach_the_runtime() {
    isolated(|| {
        let mirror = Registry::start();
        mirror.push("busybox:1", &Image::busybox());
        let mirror = format!("--registry-mirror=example.test=http://{}", mirror.address());
        let handler = format!("--runtime-handler=other={}", require_tool("runc", "runc").display());
        let daemon = start(&[&mirror, &handler, "--pod-cidr=10.99.0.0/24"]);
        with_client(async |client| {
            client.pull_image(&image(BUSYBOX), None).await.unwrap();
            let handlers: Vec<_> =
                client.status().await.unwrap().runtime_handlers.into_iter().map(|it| it.name).collect();
            assert!(["other", "runc"].iter().all(|name| handlers.contains(&name.to_string())), "{handlers:?}");
            let (sandbox, container) = start_sleeper(&client, "other").await;
            assert_eq!(output_in(&client, &container, "hostname").await, "pod\n");
            client.remove_pod_sandbox(&sandbox).await.unwrap();
            assert!(!matches!(client.image_status(&image("minke.invalid/host")).await, Ok(Some(_))));
        });
        drop(daemon);

        let _daemon = start(&["--host-image", "--network=cni", "--cni-conf-dir=/tmp/no-networks"]);
        with_client(async |client| {
            assert!(client.image_status(&image("minke.invalid/host")).await.unwrap().is_some());
            let status = client.status().await.unwrap();
            let network = status.condition(RuntimeCondition::NETWORK_READY).unwrap();
            assert!(!network.status && network.message.contains("/tmp/no-networks"), "{network:?}");
        });
    });
}

#[test]
fn a_bad_flag_is_refused_with_the_reason() {
    isolated(|| {
        let cases: [(&[&str], &str); 7] = [
            (&["--socket=tcp://localhost:1"], "not a Unix socket"),
            (&["--network=cni", "--pod-cidr=10.0.0.0/24"], "--pod-cidr is for --network own"),
            (&["--cni-bin-dir=/tmp"], "needs --network cni"),
            (&["--runtime-handler=crun"], "NAME=PROGRAM"),
            (&["--runtime-handler=../up=sh"], "a handler's name"),
            (&["--runtime-handler=absent=/tmp"], "there is no program \"/tmp\""),
            (&["--registry-mirror=ftp://mirror.test"], "a mirror's URL"),
        ];
        for (flags, reason) in cases {
            launch(flags).finish().assert_code(2).assert_in_order(&[reason]);
        }
    });
}
