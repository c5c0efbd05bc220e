//! exec, attach and port-forward, by kubectl over both of its protocols.

use std::io::Read;
use std::process::Command;

use minke_testbed::shell;
use serde_json::json;

use crate::harness::{Case, IDLE, Scene, Session, case, output_of};

pub(super) const CASES: &[Case] = &[
    case!(exec_carries_three_streams_and_the_exit_code).needs_tools(),
    case!(a_terminal_has_the_clients_size_and_follows_it).needs_tools(),
    case!(attach_talks_to_the_main_process).needs_tools(),
    case!(port_forward_reaches_a_port_on_the_pods_loopback).needs_tools(),
    case!(the_node_itself_speaks_websocket),
];

/// The command once for WebSocket, and once for SPDY.
fn on_both_protocols(command: impl Fn() -> Command) -> [Command; 2] {
    ["true", "false"].map(|websocket| {
        let mut command = command();
        command.env("KUBECTL_REMOTE_COMMAND_WEBSOCKETS", websocket).env("KUBECTL_PORT_FORWARD_WEBSOCKETS", websocket);
        command
    })
}

fn exec_carries_three_streams_and_the_exit_code(scene: &Scene) {
    scene.pod("a", IDLE).start();
    let input = "a line of input\n".repeat(20_000);
    for mut kubectl in on_both_protocols(|| scene.kubectl("exec -i a -- sh -c")) {
        let mut session = Session::start(kubectl.arg("wc -c; seq 50000; echo trouble >&2; exit 7"));
        session.send(&input);
        let ended = session.finish();
        assert_eq!(ended.code, Some(7), "{}", ended.stderr);
        assert!(ended.stdout == format!("{}\n{}", input.len(), shell("seq 50000")), "{:.100}", ended.stdout);
        assert!(ended.stderr.starts_with("trouble\n"), "{}", ended.stderr);
    }
}

fn a_terminal_has_the_clients_size_and_follows_it(scene: &Scene) {
    scene.pod("a", IDLE).start();
    let until_size = |size| format!("until [ \"$(stty size)\" = '{size}' ]; do sleep .1; done 2>&-; echo is {size}\n");
    scene.write("sizes", &format!("{}{}read word; echo got $word", until_size("31 101"), until_size("42 120")));
    let client = format!(
        "stty rows 31 cols 101; tty >{}/tty; exec kubectl -n {} exec -it a -- sh /shared/sizes",
        scene.directory.display(),
        scene.namespace
    );
    for mut terminal in on_both_protocols(|| scene.command("script", "--quiet --return /dev/null --command")) {
        let mut session = Session::start(terminal.arg(&client));
        session.expect("is 31 101");
        shell(&format!("stty -F {} rows 42 cols 120", scene.read("tty")));
        session.expect("is 42 120");
        session.send("hello\r");
        session.expect("got hello");
        assert_eq!(session.wait().code, Some(0));
    }
}

fn attach_talks_to_the_main_process(scene: &Scene) {
    let script = "trap exit TERM; while read word; do echo got $word; done";
    let pod = scene.pod("a", script).container(json!({"stdin": true})).start();
    for (mut kubectl, word) in on_both_protocols(|| scene.kubectl("attach -i a")).into_iter().zip(["one", "two"]) {
        let mut session = Session::start(&mut kubectl);
        session.send(&format!("{word}\n"));
        session.expect(&format!("got {word}\n"));
    }
    assert_eq!(pod.until_logged("two"), "got one\ngot two\n");
    assert_eq!(pod.container()["restartCount"], 0);
}

fn port_forward_reaches_a_port_on_the_pods_loopback(scene: &Scene) {
    let page = shell("seq 100000");
    scene.write("page", &page);
    scene.pod("a", &format!("httpd -p 127.0.0.1:80 -h /shared; echo up; {IDLE}")).start().until_logged("up");
    for mut kubectl in on_both_protocols(|| scene.kubectl("port-forward --address=127.0.0.1 a :80")) {
        let mut session = Session::start(&mut kubectl);
        session.expect(" -> 80\n");
        let url = format!("http://{}/page", session.stdout().split(' ').nth(2).unwrap());
        // Two connections, one after the other.
        assert!(output_of(&mut scene.command("curl", &format!("-sS {url} {url}"))) == page.repeat(2));
    }
}

/// An API server turns kubectl's WebSocket into SPDY, so only a client that goes round it shows this.
fn the_node_itself_speaks_websocket(scene: &Scene) {
    scene.pod("a", IDLE).start();
    let mut stream = scene.exec_by_websocket("command=echo&command=hi&output=1");
    // By channel. Every frame here is short enough for its length to be in its second byte.
    let mut received: [String; 4] = Default::default();
    while !received[3].ends_with('}') {
        let mut head = [0; 2];
        stream.read_exact(&mut head).unwrap();
        let mut payload = vec![0; head[1].into()];
        stream.read_exact(&mut payload).unwrap();
        if let (0x82, [channel, text @ ..]) = (head[0], &payload[..]) {
            received[usize::from(*channel)] += str::from_utf8(text).unwrap();
        }
    }
    assert!(received[1] == "hi\n" && received[3].contains(r#""status":"Success""#), "{received:?}");
}
