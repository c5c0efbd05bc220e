//! From a pod's turning Ready until its Service leads to it, and until its name is answered.

use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::thread;
use std::time::{Duration, Instant};

use minke_testbed::{Image, Kube, Registry};
use serde_json::{Value, json};

use super::figures::{Sheet, grouped};
use super::{Minke, Plan, millis, poll};
use crate::harness::{CLUSTER_DNS, condition, machine};

const PAUSE: Duration = Duration::from_millis(200);
const PODS: &str = "/api/v1/namespaces/default/pods";
const SERVICES: &str = "/api/v1/namespaces/default/services";
const GATE: &str = "example.test/open";
/// For the address of the headless Service.
const QUERY: &[u8] = b"\0\x07\x01\0\0\x01\0\0\0\0\0\0\x05named\x07default\x03svc\x07cluster\x05local\0\0\x01\0\x01";

pub(super) fn measure(plan: &Plan, sheet: &mut Sheet) {
    machine::prepare();
    let registry = Registry::start();
    let image = registry.push("busybox:1", &Image::busybox().config("Cmd", ["httpd", "-f"]));
    let (_minke, client) = Minke::ready();
    for (name, gates) in [("other", json!([])), ("timed", json!([{"conditionType": GATE}]))] {
        let spec = json!({"containers": [{"name": "main", "image": image}], "readinessGates": gates});
        client.call("POST", PODS, &json!({"metadata": {"name": name, "labels": {"app": name}}, "spec": spec}));
        poll(|| condition(&client.find(&format!("{PODS}/{name}")), "ContainersReady")["status"] == "True");
    }
    add_service(&client, "named", "timed", "None");
    let (timed, mut count) = (add_service(&client, "timed", "timed", "").unwrap(), 2);
    for wanted in [10, plan.size(1000)] {
        let others =
            Vec::from_iter((count..wanted).filter_map(|n| add_service(&client, &format!("s{n}"), "other", "")));
        others.iter().for_each(|other| poll(|| is_served(*other)));
        count = wanted;
        let column = format!("among {} Services", grouped(count as f64));
        for (traffic, name) in (0..4 * plan.rounds).map(|_| run(&client, timed)) {
            sheet.record("From a pod's turning Ready until its Service leads to it", "ms", &column, millis(traffic));
            sheet.record("The same, until DNS has its address", "ms", &column, millis(name));
        }
    }
}

fn add_service(client: &Kube, name: &str, app: &str, address: &str) -> Option<SocketAddr> {
    let spec = json!({"selector": {"app": app}, "clusterIP": address, "ports": [{"port": 80}]});
    let made = client.call("POST", SERVICES, &json!({"metadata": {"name": name}, "spec": spec}));
    Some(SocketAddr::new(made["spec"]["clusterIP"].as_str()?.parse().ok()?, 80))
}

/// The clock starts before the readiness gate is opened, so the node's own write of `Ready` is counted too.
fn run(client: &Kube, service: SocketAddr) -> (Duration, Duration) {
    let mut connection = client.connect().unwrap();
    let mut set_gate = |status: &str| {
        let patch: Value = json!({"status": {"conditions": [{"type": GATE, "status": status}]}});
        let (path, kind) = (format!("{PODS}/timed/status"), "Content-Type: application/strategic-merge-patch+json");
        assert_eq!(connection.exchange("PATCH", &path, &[kind], patch.to_string().as_bytes()).unwrap().code, 200);
    };
    set_gate("False");
    poll(|| !is_served(service) && !is_named());
    thread::sleep(PAUSE);
    let began = Instant::now();
    let until = |holds: &dyn Fn() -> bool| {
        poll(holds);
        began.elapsed()
    };
    thread::scope(|scope| {
        let (traffic, name) = (scope.spawn(|| until(&|| is_served(service))), scope.spawn(|| until(&is_named)));
        set_gate("True");
        (traffic.join().unwrap(), name.join().unwrap())
    })
}

fn is_served(service: SocketAddr) -> bool {
    TcpStream::connect_timeout(&service, Duration::from_secs(1)).is_ok()
}

fn is_named() -> bool {
    let (socket, mut reply) = (UdpSocket::bind("0.0.0.0:0").unwrap(), [0; 512]);
    socket.set_read_timeout(Some(minke_testbed::patience())).unwrap();
    socket.send_to(QUERY, (CLUSTER_DNS, 53)).unwrap();
    socket.recv(&mut reply).unwrap();
    let answers = reply[7];
    answers > 0
}
