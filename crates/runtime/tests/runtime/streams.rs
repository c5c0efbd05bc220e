//! Exec, attach and port-forward.

use minke_cri::{ContainerConfig, ContainerState, ErrorKind, ExecRequest, Runtime};
use minke_testbed::{shell, wait_until};
use tokio::io::AsyncReadExt;
use tungstenite::client::IntoClientRequest;

use crate::client::{Client, Ending, With};
use crate::harness::{Daemon, on_machine, sh, touch, with_each_handler};
use crate::requests::{IDLE, container, pod};

/// A new size and the keys travel apart, so either may arrive first.
const AWAIT_SIZE: &str = r#"size() { until [ "$(stty size 2>&-)" = "$*" ]; do usleep 10000; done; }"#;

fn interactive(script: &str) -> ContainerConfig {
    ContainerConfig { stdin: true, ..container("app", script) }
}

#[test]
fn a_command_has_three_streams_and_an_exit_code() {
    with_each_handler(|daemon, sandbox| {
        let id = daemon.launch(sandbox, &container("app", IDLE));
        let mut client = Client::exec(daemon, &id, "wc -c; seq 50000; echo why >&2; exit 7", With::Input);
        let Ending(stdout, stderr, code) = client.send(&"x".repeat(1_000_000)).close_input().finish();
        let numbers: String = (1..=50_000).map(|number| format!("{number}\n")).collect();
        assert!(stdout == format!("1000000\n{numbers}"), "{} bytes came", stdout.len());
        assert_eq!((&stderr[..], code), ("why\n", Ok(7)));
        assert_eq!(Client::exec(daemon, &id, "cat", With::Output).finish(), Ending("".into(), "".into(), Ok(0)));
    });
}

#[test]
fn a_command_has_a_terminal_of_the_containers_own_and_of_the_clients_size() {
    with_each_handler(|daemon, sandbox| {
        let id = daemon.launch(sandbox, &container("app", IDLE));
        let script =
            format!("{AWAIT_SIZE}; size 30 100; echo $TERM $(tty); read word; size 50 132; echo got $word >&2; exit 5");
        let mut client = Client::exec(daemon, &id, &script, With::Terminal);
        client.expect("xterm /dev/pts/0\r\n").resize(132, 50).send("this\n");
        assert_eq!(client.finish(), Ending("this\r\ngot this\r\n".into(), "".into(), Ok(5)));
    });
}

/// Not with crun, which lets a command start before its terminal has a size.
#[test]
fn a_commands_terminal_has_its_size_from_the_start() {
    on_machine(|| {
        let daemon = Daemon::start();
        for handler in ["", "runc"] {
            let id =
                daemon.launch(&daemon.sandbox_with(&pod(&format!("pod-{handler}")), handler), &container("app", IDLE));
            assert_eq!(Client::exec(&daemon, &id, "stty size", With::Terminal).finish().0, "30 100\r\n");
        }
    });
}

#[test]
fn a_command_is_killed_when_its_client_vanishes() {
    with_each_handler(|daemon, sandbox| {
        let id = daemon.launch(sandbox, &container("app", IDLE));
        for with in [With::Input, With::Terminal] {
            Client::exec(daemon, &id, "trap '' HUP; sleep 777 & echo up; wait", with).expect("up");
            wait_until("the command to be killed", || !daemon.inside(&id, "ps").contains("sleep 777"));
        }
    });
}

#[test]
fn several_clients_are_attached_at_once_and_the_input_outlasts_them() {
    with_each_handler(|daemon, sandbox| {
        let id = daemon.launch(sandbox, &interactive("while read word; do echo -n \"<$word>\"; echo $word >&2; done"));
        let (mut first, mut second) =
            (Client::attach(daemon, &id, With::Input), Client::attach(daemon, &id, With::Input));
        first.send("a\n").expect("<a>");
        second.send("b\n").expect("<b>");
        assert_eq!(first.expect("<b>").close_input().finish().2, Ok(0));
        second.send("c\n").expect("<c>");
        daemon.await_line(&id, "c");

        daemon.wait(daemon.cri.stop_container(&id, Default::default())).unwrap();
        let Ending(_, stderr, ended) = second.finish();
        assert!(stderr.ends_with("b\nc\n") && ended == Ok(0), "{stderr:?}, {ended:?}");
    });
}

#[test]
fn an_input_for_one_client_ends_with_that_clients() {
    with_each_handler(|daemon, sandbox| {
        let id = daemon.launch(sandbox, &ContainerConfig { stdin_once: true, ..interactive("wc -l") });
        let ending = Client::attach(daemon, &id, With::Input).send("a\nb\n").close_input().finish();
        assert_eq!((ending, daemon.exit(&id).exit_code), (Ending("2\n".into(), "".into(), Ok(0)), 0));
    });
}

#[test]
fn a_containers_terminal_follows_its_client_and_is_logged() {
    with_each_handler(|daemon, sandbox| {
        let script = format!("{AWAIT_SIZE}; while read wanted; do size $wanted; echo now $wanted; done");
        let id = daemon.launch(sandbox, &ContainerConfig { tty: true, ..interactive(&script) });
        let mut first = Client::attach(daemon, &id, With::Terminal);
        first.send("30 100\n").expect("now 30 100").resize(132, 50).send("50 132\n").expect("now 50 132");
        daemon.await_line(&id, "now 50 132");
        drop(first);
        Client::attach(daemon, &id, With::Terminal).send("30 100\n").expect("now 30 100");
    });
}

#[test]
fn a_terminal_may_be_closed_and_opened_again() {
    with_each_handler(|daemon, sandbox| {
        let script = |name| format!("t=$(tty); exec </dev/null >&0 2>&0; usleep 200000; echo {name} >$t");
        let id = daemon.launch(
            sandbox,
            &ContainerConfig { tty: true, ..container("app", &format!("{}; await never", script("own"))) },
        );
        daemon.await_line(&id, "own");
        assert_eq!(Client::exec(daemon, &id, &script("command"), With::Terminal).finish().0, "command\r\n");
    });
}

#[test]
fn a_client_that_does_not_read_holds_nothing_up() {
    on_machine(|| {
        let daemon = Daemon::start();
        let script = "while read size; do echo -n go; await $size; head -c $size /dev/zero; echo -n end; touch /tmp/shared/$size.done; done";
        let id = daemon.launch(&daemon.sandbox("web"), &ContainerConfig { log_path: "".into(), ..interactive(script) });
        let burst = |client: &mut Client<'_>, size: &str| {
            client.send(&format!("{size}\n")).expect("go");
            touch(size);
            wait_until("the container to finish writing", || shell("ls /tmp/shared").contains(&format!("{size}.done")));
        };
        let mut client = Client::attach(&daemon, &id, With::Input);
        burst(&mut client, "1500000");
        client.expect(&("\0".repeat(1_500_000) + "end"));
        burst(&mut client, "40000000");
        let Ending(stdout, _, ended) = client.finish();
        assert_eq!((stdout.len() >> 20, ended), (32, Err("the client fell 32 MiB behind the output".into())));
        assert_eq!(daemon.status(&id).state(), ContainerState::Running);
    });
}

#[test]
fn a_port_is_reached_on_the_pods_own_loopback() {
    on_machine(|| {
        let daemon = Daemon::start();
        let sandbox = daemon.sandbox("web");
        let script = "echo served >/page; httpd -p 127.0.0.1:81 -h /; httpd -p [::1]:82 -h /; echo up; await never";
        daemon.await_line(&daemon.launch(&sandbox, &container("app", script)), "up");
        let backend = daemon.cri.streams();
        for port in [81, 82] {
            let (mut stream, mut page) = (daemon.wait(backend.connect(&sandbox, port)).unwrap(), String::new());
            daemon.wait(tokio::io::AsyncWriteExt::write_all(&mut stream, b"GET /page HTTP/1.0\r\n\r\n")).unwrap();
            daemon.wait(stream.read_to_string(&mut page)).unwrap();
            assert!(page.ends_with("served\n"), "{page}");
        }
        let refused = daemon.wait(backend.connect(&sandbox, 83)).unwrap_err().to_string();
        assert!(refused.contains("localhost:83") && refused.contains("refused"), "{refused}");
    });
}

#[test]
fn the_server_is_started_by_the_first_request_for_a_url() {
    on_machine(|| {
        let daemon = Daemon::start();
        let id = daemon.launch(&daemon.sandbox("web"), &container("app", IDLE));
        assert_eq!(shell("ss -Htl"), "");
        let request =
            ExecRequest { container_id: id[..13].into(), cmd: sh("echo hi"), stdout: true, ..Default::default() };
        let url = daemon.wait(daemon.cri.exec(&request)).unwrap();
        let port: u16 = url.strip_prefix("http://127.0.0.1:").unwrap().split('/').next().unwrap().parse().unwrap();
        let mut upgrade = url.replacen("http", "ws", 1).into_client_request().unwrap();
        upgrade.headers_mut().insert("Sec-WebSocket-Protocol", "v5.channel.k8s.io".parse().unwrap());
        let connection = std::net::TcpStream::connect(("127.0.0.1", port)).unwrap();
        let (mut socket, _) = tungstenite::client(upgrade, connection).unwrap();
        let messages: Vec<_> = std::iter::from_fn(|| Some(socket.read().ok()?.into_data().to_vec())).collect();
        assert!(messages.contains(&b"\x01hi\n".to_vec()), "{messages:?}");

        let no_streams = daemon.wait(daemon.cri.exec(&ExecRequest { stdout: false, ..request }));
        assert_eq!(no_streams.unwrap_err().kind, ErrorKind::InvalidArgument);
    });
}
