//! A pod's names, and whom it can reach.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use minke_testbed::{
    HOSTNAME, HOSTS, Image, MACHINE_ADDRESS, Netns, OUTSIDE_ADDRESS, RESOLV_CONF, Snapshot, isolated, patience,
    require_tool,
};

use super::journal::{await_note, note};
use super::pods::{Container, Pod, check_output, script};
use crate::harness::{BUSYBOX, Run, import, minke, on_machine};

/// Serves its host name on port 80, until the note `done`.
fn web() -> Container {
    script(
        "web",
        "hostname >/tmp/index.html; httpd -p 80 -h /tmp; note at $(ip -4 -o a s eth0); note listening; await done",
    )
}

/// Two pods, of which the second prints `server` if it reaches the first.
fn server_and_client() -> String {
    let fetch = r"await listening; wget -qO- $(sed -n 's/.* inet \([0-9.]*\).*/\1/p' /shared/journal); note done";
    format!("{}{}", Pod::named("server").app(web()), Pod::named("client").app(script("app", fetch)))
}

/// Like [`on_machine`], with a host beyond its uplink.
fn with_uplink(body: impl FnOnce(&Netns)) {
    isolated(|| {
        import(BUSYBOX, &Image::busybox());
        let outside = Netns::outside();
        let before = Snapshot::take();
        body(&outside);
        before.assert_unchanged();
    });
}

#[test]
fn a_pod_knows_its_own_name_and_its_aliases() {
    on_machine(|| {
        let show =
            r#"hostname; cat /etc/hostname; grep -e "^$ADDRESS\s" -e friend /etc/hosts | cut -f 2- | tr '\t' ' '"#;
        let app =
            || script("app", show).set("env", "[{name: ADDRESS, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]");
        check_output(Pod::of(app()), &["test", "test", "test"]);
        let named = Pod::of(app()).set("hostname", "me").set("subdomain", "us");
        let named = named.set("hostAliases", "[{ip: 127.0.0.9, hostnames: [friend, pal]}]");
        check_output(named, &["me", "me", "me.us.default.svc.cluster.local me", "friend pal"]);
    });
}

#[test]
fn resolv_conf_is_the_machines_or_the_pods_own() {
    on_machine(|| {
        let pod = || Pod::of(script("app", "grep -v '^#' /etc/resolv.conf | sort"));
        check_output(pod(), &RESOLV_CONF.lines().collect::<Vec<_>>());
        let own = "{nameservers: [127.0.0.9], searches: [own.test], options: [{name: ndots, value: '2'}]}";
        let expected = ["nameserver 127.0.0.9", "options ndots:2", "search own.test"];
        check_output(pod().set("dnsPolicy", "None").set("dnsConfig", own), &expected);
    });
}

#[test]
fn a_host_network_pod_has_the_machines_name_hosts_and_address() {
    with_uplink(|_| {
        let app = script("app", "hostname; echo $ADDRESS; ls /sys/class/net | xargs; grep '^[^#]' /etc/hosts")
            .set("env", "[{name: ADDRESS, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]");
        let expected = format!("{HOSTNAME}\n{MACHINE_ADDRESS}\neth0 lo\n{HOSTS}");
        check_output(Pod::of(app).set("hostNetwork", true), &expected.lines().collect::<Vec<_>>());
    });
}

#[test]
fn a_pods_containers_share_its_loopback() {
    on_machine(|| {
        check_output(Pod::of(script("app", "await listening; wget -qO- 127.0.0.1; note done")).app(web()), &["test"]);
    });
}

#[test]
fn two_pods_reach_each_other() {
    on_machine(|| {
        assert_eq!(Run::start(&server_and_client()).finish().assert_code(0).output("client/app"), ["server"]);
    });
}

#[test]
fn without_nft_pods_still_reach_each_other_and_one_warning_says_what_to_install() {
    on_machine(|| {
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-ec", r#"mount --bind /dev/null "$0"; exec "$1" run -"#]);
        command.arg(require_tool("nft", "nftables")).arg(minke(&[]).get_program());
        let transcript = Run::of(command, server_and_client().as_bytes()).finish();
        assert_eq!(transcript.assert_code(0).output("client/app"), ["server"]);
        assert_eq!((transcript.count("nftables"), transcript.count("host ports")), (1, 1), "{transcript}");
    });
}

#[test]
fn a_host_port_is_reached_from_the_machine_and_from_outside() {
    with_uplink(|outside| {
        let fetch = |address: &str| {
            let mut stream = TcpStream::connect((address, 8080)).unwrap();
            stream.set_read_timeout(Some(patience())).unwrap();
            stream.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
            let mut answer = String::new();
            stream.read_to_string(&mut answer).unwrap();
            assert!(answer.ends_with("\r\n\r\ntest\n"), "{answer}");
        };
        let run = Pod::of(web().set("ports", "[{containerPort: 80, hostPort: 8080}]")).start();
        await_note("listening");
        fetch("127.0.0.1");
        fetch(&MACHINE_ADDRESS.to_string());
        outside.enter(|| fetch(&MACHINE_ADDRESS.to_string()));
        note("done");
        run.finish().assert_code(0);
    });
}

#[test]
fn a_host_port_that_a_program_holds_is_named_and_the_pod_runs_once_it_is_free() {
    on_machine(|| {
        let holder = TcpListener::bind("127.0.0.1:8080").unwrap();
        let mut run = Pod::of(script("app", "true").set("ports", "[{containerPort: 80, hostPort: 8080}]")).start();
        assert!(run.wait_for("FailedCreatePodSandBox").contains("8080"));
        drop(holder);
        run.finish().assert_code(0);
    });
}

#[test]
fn a_pods_very_first_packet_leaves_with_the_machines_address() {
    with_uplink(|outside| {
        let listener = outside.enter(|| TcpListener::bind((OUTSIDE_ADDRESS, 80)).unwrap());
        std::thread::spawn(move || listener.accept().and_then(|(mut client, from)| writeln!(client, "{}", from.ip())));
        let app = script("app", "").set("command", format!("[nc, {OUTSIDE_ADDRESS}, '80']"));
        check_output(Pod::of(app), &[&MACHINE_ADDRESS.to_string()]);
    });
}
