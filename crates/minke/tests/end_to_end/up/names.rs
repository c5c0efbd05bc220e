//! The cluster's DNS, from a pod.

use std::io::{Read, Write};
use std::net::{TcpStream, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use minke_testbed::{MACHINE_ADDRESS, Netns, patience, shell};
use rustix::process::Signal;

use super::*;

const SERVICES: &str = "/api/v1/namespaces/default/services";
const OWN_SERVICE: &str = "/api/v1/namespaces/kube-system/services/kube-dns";
/// For the address of `kubernetes.default.svc.cluster.local`.
const QUERY: &[u8] =
    b"\0\x07\x01\0\0\x01\0\0\0\0\0\0\x0akubernetes\x07default\x03svc\x07cluster\x05local\0\0\x01\0\x01";
/// For that of `far.example`.
const FAR_QUERY: &[u8] = b"\0\x07\x01\0\0\x01\0\0\0\0\0\0\x03far\x07example\0\0\x01\0\x01";
const SERVER: &str = "10.96.0.10:53";

/// Stands where systemd-resolved's stub does, and gives every name the address 192.0.2.80.
fn start_stub(mut before_answering: impl FnMut() + Send + 'static) {
    fs::write("/etc/resolv.conf", "nameserver 127.0.0.53\noptions edns0\n").unwrap();
    let socket = UdpSocket::bind("127.0.0.53:53").unwrap();
    std::thread::spawn(move || {
        let mut packet = [0; 512];
        while let Ok((length, client)) = socket.recv_from(&mut packet) {
            before_answering();
            (packet[2], packet[3], packet[7]) = (0x81, 0x80, 1);
            let answer = b"\xc0\x0c\0\x01\0\x01\0\0\0\x01\0\x04\xc0\0\x02\x50";
            socket.send_to(&[&packet[..length], answer].concat(), client).unwrap();
        }
    });
}

fn framed(message: &[u8]) -> Vec<u8> {
    [&[0, message.len() as u8], message].concat()
}

/// A query that has been sent once. It is never sent again, so a lost one fails the test as a refused one does.
enum Asked {
    Udp(UdpSocket),
    Tcp(TcpStream),
}

impl Asked {
    fn by_udp(query: &[u8]) -> Self {
        let socket = UdpSocket::bind("0.0.0.0:0").unwrap();
        socket.set_read_timeout(Some(patience())).unwrap();
        socket.connect(SERVER).and_then(|()| socket.send(query)).unwrap();
        Self::Udp(socket)
    }

    fn by_tcp(query: &[u8]) -> Self {
        let mut connection = TcpStream::connect(SERVER).unwrap();
        connection.set_read_timeout(Some(patience())).unwrap();
        connection.write_all(&framed(query)).unwrap();
        Self::Tcp(connection)
    }

    #[track_caller]
    fn gives(self, address: [u8; 4]) {
        let mut reply = [0; 512];
        let length = match self {
            Self::Udp(socket) => socket.recv(&mut reply),
            Self::Tcp(mut connection) => connection.read(&mut reply),
        };
        let reply = &reply[..length.unwrap()];
        assert!(reply.ends_with(&address), "{reply:?}");
    }
}

fn holders() -> usize {
    shell("ps -eo stat=,comm=").lines().filter(|line| line.ends_with("minke-holder") && !line.starts_with('Z')).count()
}

#[track_caller]
fn until_found(cluster: &Cluster, arguments: &str, expected: &str) {
    let look_up = format!("nslookup {arguments} 2>&1 | tail -n +3");
    wait_until(&format!("{expected:?} from `{look_up}`"), || cluster.exec("a", &look_up).contains(expected));
}

#[test]
fn a_pod_finds_services_its_peers_and_the_world() {
    with_image(|| {
        start_stub(|| {});
        let cluster = Cluster::up("");
        let service =
            |name, spec| cluster.api.call("POST", SERVICES, &json!({"metadata": {"name": name}, "spec": spec}));
        service(
            "peers",
            json!({"clusterIP": "None", "selector": {"a": "b"}, "ports": [{"name": "sql", "port": 5432}]}),
        );
        service("far", json!({"type": "ExternalName", "externalName": "far.example"}));
        let named = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"hostname": "a", "subdomain": "peers"}});
        let address = cluster.start("a", named)["status"]["podIP"].as_str().unwrap().to_owned();

        let search = "search default.svc.cluster.local svc.cluster.local cluster.local";
        assert_eq!(
            cluster.exec("a", "sort /etc/resolv.conf"),
            format!("nameserver 10.96.0.10\noptions ndots:5\n{search}")
        );
        until_found(&cluster, "-type=a kubernetes", "Address: 10.96.0.1");
        until_found(&cluster, "-type=a a.peers.default.svc.cluster.local", &address);
        until_found(&cluster, "-type=srv _sql._tcp.peers.default.svc.cluster.local", "5432 a.peers.default");
        until_found(&cluster, &address, "name = a.peers.default.svc.cluster.local");
        until_found(&cluster, "-type=a far.default.svc.cluster.local", "192.0.2.80");
        until_found(&cluster, "-type=a other.example", "192.0.2.80");
        cluster.api.call("DELETE", &format!("{SERVICES}/peers"), &Value::Null);
        until_found(&cluster, "-type=a peers.default.svc.cluster.local", "NXDOMAIN");

        cluster.api.call("DELETE", OWN_SERVICE, &Value::Null);
        wait_until("the Service to be back", || cluster.api.find(OWN_SERVICE).is_object());
        until_found(&cluster, "-type=a kubernetes", "Address: 10.96.0.1");
    });
}

#[test]
fn it_answers_this_machine_alone_whoever_holds_its_usual_ports() {
    with_image(|| {
        let outside = Netns::outside();
        let _others = ["0.0.0.0:53", "0.0.0.0:10053"].map(|address| UdpSocket::bind(address).unwrap());
        let cluster = Cluster::up("");
        let ask = |server: &str, limit| {
            let socket = UdpSocket::bind("0.0.0.0:0").unwrap();
            socket.set_read_timeout(Some(limit)).unwrap();
            [&QUERY[..20], QUERY].iter().for_each(|packet| drop(socket.send_to(packet, server)));
            let mut reply = [0; 512];
            socket.recv(&mut reply).ok().map(|length| reply[..length].to_vec())
        };
        let reply = ask("10.96.0.10:53", patience()).unwrap();
        assert!(reply.ends_with(&[10, 96, 0, 1]), "{reply:?}");

        let (mut connection, mut replies) = (TcpStream::connect("10.96.0.10:53").unwrap(), Vec::new());
        connection.write_all(&[framed(QUERY), framed(QUERY), framed(b"nonsense")].concat()).unwrap();
        connection.read_to_end(&mut replies).unwrap();
        assert_eq!(replies, framed(&reply).repeat(2));

        // Not even if its user publishes it.
        let slice = cluster.api.find("/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices/kube-dns");
        let open = json!({"spec": {"type": "NodePort", "externalTrafficPolicy": "Local"}});
        let node_port = cluster.api.call("PATCH", OWN_SERVICE, &open)["spec"]["ports"][0]["nodePort"].take();
        let (direct, published) =
            (format!("10.73.0.0:{}", slice["ports"][0]["port"]), format!("{MACHINE_ADDRESS}:{node_port}"));
        assert!(ask(&direct, patience()).is_some());
        outside.enter(|| {
            shell(&format!("ip route add 10.0.0.0/8 via {MACHINE_ADDRESS}"));
            for server in ["10.96.0.10:53", &direct, &published] {
                assert_eq!(ask(server, Duration::from_millis(300)), None, "{server}");
            }
        });
    });
}

#[test]
fn no_look_up_fails_while_it_is_restarted() {
    with_image(|| {
        start_stub(|| {});
        let mut cluster = Cluster::up("");
        cluster.start("a", json!({}));
        static IS_OVER: AtomicBool = AtomicBool::new(false);
        let client = std::thread::spawn(|| {
            while !IS_OVER.load(Ordering::Relaxed) {
                Asked::by_udp(QUERY).gives([10, 96, 0, 1]);
                Asked::by_tcp(QUERY).gives([10, 96, 0, 1]);
                Asked::by_udp(FAR_QUERY).gives([192, 0, 2, 80]);
                std::thread::sleep(Duration::from_millis(1));
            }
        });
        for _ in 0..2 {
            cluster.process.interrupt().assert_code(0);
            cluster = Cluster::up("");
        }
        IS_OVER.store(true, Ordering::Relaxed);
        client.join().unwrap();

        drop(cluster);
        let far = Asked::by_udp(FAR_QUERY);
        let near = [Asked::by_udp(QUERY), Asked::by_tcp(QUERY)];
        let _cluster = Cluster::up("");
        far.gives([192, 0, 2, 80]);
        near.into_iter().for_each(|asked| asked.gives([10, 96, 0, 1]));
        wait_until("the earlier holders to end", || holders() == 1);
    });
}

#[test]
fn a_start_that_fails_with_no_pod_leaves_no_holder() {
    isolated(|| {
        let _node = std::net::TcpListener::bind("127.0.0.1:10250").unwrap();
        command("up").assert_code(1).assert_in_order(&["127.0.0.1:10250"]);
        // It would otherwise end after a minute, so this does not wait.
        assert_eq!(shell("ss -Huln sport = 10053"), "");
    });
}

#[test]
fn as_it_ends_it_answers_what_it_has_read_and_with_no_pod_it_leaves_no_holder() {
    with_image(|| {
        let ((heard, has_heard), (release, is_released)) = (mpsc::channel(), mpsc::channel());
        start_stub(move || heard.send(()).map(|()| is_released.recv().unwrap()).unwrap());
        let cluster = Cluster::up("");
        let mut idle = TcpStream::connect(SERVER).unwrap();
        idle.write_all(&framed(QUERY)).and_then(|()| idle.read(&mut [0; 512])).unwrap();
        let asked = Asked::by_udp(FAR_QUERY);
        has_heard.recv().unwrap();
        wait_until("the holder", || holders() == 1);

        cluster.process.signal(Signal::TERM);
        // So it has begun to close.
        assert_eq!(idle.read(&mut [0]).unwrap(), 0);
        release.send(()).unwrap();
        asked.gives([192, 0, 2, 80]);
        cluster.process.finish().assert_code(0);
        assert_eq!(TcpStream::connect(SERVER).unwrap_err().kind(), std::io::ErrorKind::ConnectionRefused);
        wait_until("the holder to end", || holders() == 0);
    });
}
