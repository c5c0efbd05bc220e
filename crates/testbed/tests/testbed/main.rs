//! The test bed keeps its promises.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::panic::catch_unwind;
use std::path::Path;

use minke_testbed::*;

#[test]
fn the_body_runs_as_root_on_a_machine_of_its_own() {
    isolated(|| {
        assert_eq!(shell("id -u; uname -n; ls /sys/class/net | grep -x lo; ip route"), "0\ntestbed\nlo\n");
        assert_ne!(std::process::id(), 1);
        assert_eq!(fs::read_to_string("/etc/resolv.conf").unwrap(), RESOLV_CONF);
        assert_eq!(shell("ls -A /var/lib/minke; grep -Ev ':/(testbed)?$' /proc/self/cgroup || true"), "");
        assert_eq!(shell("findmnt -no PROPAGATION /tmp | tail -n 1"), "shared\n");
        assert!(fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/litter"), "").is_err());
        shell("cd /tmp; mkdir l u w m; mount -t overlay -o lowerdir=l,upperdir=u,workdir=w overlay m; touch m/file");
    });
}

#[test]
fn each_call_gets_a_fresh_machine_and_the_real_one_is_untouched() {
    let marks = ["/etc/minke-mark", "/run/minke-mark", "/tmp/minke-mark", "/var/lib/minke/minke-mark"];
    for _ in 0..2 {
        isolated(|| marks.iter().for_each(|mark| drop(fs::File::create_new(mark).unwrap())));
    }
    assert!(!marks.iter().any(|mark| Path::new(mark).exists()));
}

#[test]
fn a_body_that_panics_or_exits_early_fails_the_test() {
    let outcomes = [
        catch_unwind(|| isolated(|| ())).is_ok(),
        catch_unwind(|| isolated(|| panic!("on purpose"))).is_ok(),
        catch_unwind(|| isolated(|| std::process::exit(0))).is_ok(),
    ];
    assert_eq!(outcomes, [true, false, false]);
}

#[test]
fn orphans_are_reaped() {
    isolated(|| {
        let orphan = shell("true & echo $!");
        wait_until("the orphan to go", || !Path::new("/proc").join(orphan.trim()).exists());
    });
}

#[test]
fn a_snapshot_sees_each_kind_of_leftover() {
    isolated(|| {
        let before = Snapshot::take();
        before.assert_unchanged();
        shell(
            "sleep 1000 >/dev/null 2>&1 &
             mkdir /run/minke; mount -t tmpfs tmpfs /run/minke; touch /run/minke/left
             mkdir /sys/fs/cgroup/pids/left || mkdir /sys/fs/cgroup/left
             ip link add left type veth peer name right; ip route add blackhole 192.0.2.0/24
             nft add table ip left; echo 1 >/proc/sys/net/ipv4/ip_forward",
        );
        let changes = before.changes().join("\n");
        for kind in ["process", "mount", "file", "cgroup", "link", "route", "rule", "setting"] {
            assert!(changes.contains(&format!("+ {kind}: ")), "no {kind} in:\n{changes}");
        }
    });
}

#[test]
fn the_outside_host_sees_the_machines_address() {
    isolated(|| {
        let listener = Netns::outside().enter(|| TcpListener::bind((OUTSIDE_ADDRESS, 80)).unwrap());
        TcpStream::connect((OUTSIDE_ADDRESS, 80)).unwrap();
        assert_eq!(listener.accept().unwrap().1.ip(), MACHINE_ADDRESS);
    });
}

#[test]
fn the_busybox_layer_is_a_working_root() {
    isolated(|| {
        let long = "n".repeat(150);
        fs::write("/tmp/layer", Layer::busybox().file(&long, "long\n").blob().bytes).unwrap();
        let output = shell(&format!("mkdir /tmp/root; cd /tmp/root; tar xf ../layer; chroot . id app; cat {long}"));
        assert_eq!(output, "uid=1000(app) gid=1000(app) groups=1000(app),2000(extra)\nlong\n");
    });
}

#[test]
fn the_registry_serves_a_pushed_image_to_those_with_the_password() {
    let registry = Registry::start_with(RegistryOptions { htpasswd: true, ..Default::default() });
    let image = Image::new().layer(Layer::new().file("hello", "hi"));
    registry.push("team/app:1", &image);
    let get = |path: &str, headers: &str| {
        let mut stream = TcpStream::connect(registry.address()).unwrap();
        let accept = image.manifest().media_type;
        write!(stream, "GET /v2/team/app/{path} HTTP/1.0\r\nAccept: {accept}\r\n{headers}\r\n").unwrap();
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer).unwrap();
        answer
    };
    let login = "Authorization: Basic dGVzdGVyOm9wZW4gc2VzYW1l\r\n";
    let layer = image.layers().next().unwrap();
    assert!(get("manifests/1", "").starts_with(b"HTTP/1.0 401"));
    assert!(get("manifests/1", login).ends_with(&image.manifest().bytes));
    assert!(get(&format!("blobs/{}", layer.digest()), login).ends_with(&layer.bytes));
}
