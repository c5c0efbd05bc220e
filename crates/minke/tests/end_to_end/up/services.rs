//! Services, from their objects to their packets. The rules themselves are tested in the network's crate.

use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use minke_testbed::{MACHINE_ADDRESS, Netns, OUTSIDE_ADDRESS, Snapshot, shell};

use super::*;

const SERVICES: &str = "/api/v1/namespaces/default/services";
const LOCALHOST: Ipv4Addr = Ipv4Addr::LOCALHOST;

/// Starts a pod that answers each request to its port `web` with the client's address.
fn start_server(cluster: &Cluster, name: &str, host_port: u16) {
    let script = r"mkdir -p /www/cgi-bin; cd /www; printf '#!/bin/sh\necho; echo $REMOTE_ADDR' >cgi-bin/index.cgi
        chmod +x cgi-bin/*; exec httpd -f -p 0.0.0.0:8080";
    let command = ["sh", "-c", script];
    let ports = json!([{"name": "web", "containerPort": 8080, "hostPort": host_port}]);
    let container = json!({"name": "main", "image": BUSYBOX, "command": command, "ports": ports});
    let spec = json!({"containers": [container], "terminationGracePeriodSeconds": 0});
    cluster.api.call("POST", PODS, &json!({"metadata": {"name": name, "labels": {"app": "web"}}, "spec": spec}));
    cluster.until_ready(name);
}

fn create_balancer(cluster: &Cluster, name: &str, port: u16) -> Value {
    let spec = json!({
        "type": "LoadBalancer", "externalTrafficPolicy": "Local",
        "selector": {"app": "web"}, "ports": [{"port": port, "targetPort": "web"}],
    });
    cluster.api.call("POST", SERVICES, &json!({"metadata": {"name": name}, "spec": spec}))["spec"].take()
}

/// Returns the last line of the answer.
fn ask(address: Ipv4Addr, port: u16) -> Result<String, ErrorKind> {
    let exchange = || {
        let (mut stream, mut answer) =
            (TcpStream::connect_timeout(&(address, port).into(), Duration::from_secs(1))?, String::new());
        stream.set_read_timeout(Some(minke_testbed::patience()))?;
        stream.write_all(b"GET / HTTP/1.0\r\n\r\n")?;
        stream.read_to_string(&mut answer).map(|_| answer.lines().last().unwrap_or_default().to_owned())
    };
    exchange().map_err(|error: std::io::Error| error.kind())
}

fn port_of(number: &Value) -> u16 {
    number.as_u64().unwrap().try_into().unwrap()
}

#[test]
fn a_service_is_reached_from_everywhere_through_a_firewall_a_kill_and_a_flush() {
    with_image(|| {
        let outside = Netns::outside();
        shell("iptables-nft -A INPUT -i lo -j ACCEPT; iptables-nft -P INPUT DROP; iptables-nft -P FORWARD DROP");
        let before = Snapshot::take();
        let cluster = Cluster::up("");
        let spec = create_balancer(&cluster, "web", 80);
        let (inside, node_port) = (spec["clusterIP"].as_str().unwrap().parse().unwrap(), &spec["ports"][0]["nodePort"]);
        let health = || ask(LOCALHOST, port_of(&spec["healthCheckNodePort"]));
        wait_until("the check to fail", || health().is_ok_and(|answer| answer.contains(r#""localEndpoints":0"#)));
        assert_eq!(ask(inside, 80), Err(ErrorKind::ConnectionRefused));

        start_server(&cluster, "server", 0);
        let client = cluster.start("client", json!({}))["status"]["podIP"].take();
        wait_until("an answer", || ask(inside, 80).is_ok());
        assert!(health().unwrap().contains(r#""localEndpoints":1"#));
        assert_eq!(cluster.exec("client", "wget -qO- web"), client);
        cluster.exec("client", "nc kubernetes.default 443 -e true");
        let ingress = || cluster.api.find(&format!("{SERVICES}/web"))["status"]["loadBalancer"]["ingress"].take();
        wait_until("the balancer's address", || ingress()[0]["ip"] == MACHINE_ADDRESS.to_string());
        let check = || {
            for port in [80, port_of(node_port)] {
                assert_eq!(outside.enter(|| ask(MACHINE_ADDRESS, port)), Ok(OUTSIDE_ADDRESS.to_string()));
                assert_eq!(ask(LOCALHOST, port), Ok("169.254.73.1".into()));
            }
        };
        check();
        drop(cluster);
        check();
        let restart = std::thread::spawn(|| Cluster::up(""));
        while !restart.is_finished() {
            check();
            std::thread::sleep(Duration::from_millis(10));
        }
        let _cluster = restart.join().unwrap();

        shell("nft delete table ip minke-up; iptables-nft -F FORWARD");
        wait_until("the rules to be back", || outside.enter(|| ask(MACHINE_ADDRESS, 80)).is_ok());
        check();
        command("down").assert_code(0);
        let is_of_the_network = |change: &String| change.contains(" rule: ") || change.contains(" route: ");
        assert_eq!(Vec::from_iter(before.changes().into_iter().filter(is_of_the_network)), [""; 0]);
    });
}

#[test]
fn a_port_that_another_has_is_left_to_it_and_taken_once_it_is_free() {
    with_image(|| {
        let program = TcpListener::bind((LOCALHOST, 80)).unwrap();
        let cluster = Cluster::up("");
        start_server(&cluster, "server", 81);
        let status = |name| cluster.api.find(&format!("{SERVICES}/{name}"))["status"].take();
        for (name, port) in [("of-program", 80), ("of-pod", 81), ("of-api", 6443), ("of-node", 10250)] {
            create_balancer(&cluster, name, port);
            wait_until("the condition", || status(name)["conditions"][0]["reason"] == "PortInUse");
            assert!(status(name)["conditions"][0]["message"].as_str().unwrap().contains(&format!("{port}/TCP")));
            assert!(status(name)["loadBalancer"]["ingress"].is_null());
        }
        let warnings = "/api/v1/namespaces/default/events?fieldSelector=reason=PortInUse";
        wait_until("an event for each", || cluster.api.find(warnings)["items"].as_array().unwrap().len() == 4);
        let _client = TcpStream::connect((LOCALHOST, 80)).unwrap();
        program.accept().unwrap();

        drop(program);
        wait_until("the port to be taken", || status("of-program")["loadBalancer"]["ingress"].is_array());
        assert!(status("of-program")["conditions"].is_null());
        wait_until("an answer", || ask(LOCALHOST, 80).is_ok());
        assert_eq!(TcpListener::bind((LOCALHOST, 80)).unwrap_err().kind(), ErrorKind::AddrInUse);
        cluster.api.call("DELETE", &format!("{SERVICES}/of-program"), &Value::Null);
        wait_until("the port to be given up", || TcpListener::bind((LOCALHOST, 80)).is_ok());

        // The pod has no socket yet when the Services start.
        command("down").assert_code(0);
        let cluster = Cluster::up("");
        wait_until("the pod to run again", || {
            cluster.pod("server")["status"]["containerStatuses"][0]["restartCount"] == 1
        });
        assert_eq!(status("of-pod")["conditions"][0]["reason"], "PortInUse");
    });
}

#[test]
fn services_work_once_nft_does() {
    with_image(|| {
        let nft = minke_testbed::require_tool("nft", "nftables").display().to_string();
        shell(&format!("mount --bind /dev/null {nft}"));
        let cluster = Cluster::up("");
        let inside = create_balancer(&cluster, "web", 80)["clusterIP"].as_str().unwrap().parse().unwrap();
        start_server(&cluster, "server", 0);
        assert!(ask(inside, 80).is_err());

        let is_free = || TcpListener::bind((Ipv4Addr::UNSPECIFIED, 81)).is_ok();
        create_balancer(&cluster, "brief", 81);
        wait_until("its port to be held", || !is_free());
        cluster.api.call("DELETE", &format!("{SERVICES}/brief"), &json!({}));
        wait_until("its port to be free", is_free);

        shell(&format!("umount {nft}"));
        wait_until("an answer", || ask(inside, 80).is_ok());
        cluster.exec("server", "wget -qO- web");
        command("down").assert_code(0);
        assert_eq!(shell("nft list tables").trim(), "");
    });
}
