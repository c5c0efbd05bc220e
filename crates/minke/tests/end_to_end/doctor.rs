//! `minke doctor`, on machines that have each fault planted.

use std::fs;
use std::io::Write;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use minke_testbed::{Snapshot, isolated, require_tool, shell, wait_until};

use crate::harness::{Run, Transcript, minke};

const MINKE: &str = env!("CARGO_BIN_EXE_minke");

fn words(line: &str) -> Command {
    minke(&Vec::from_iter(line.split_whitespace()))
}

/// Runs it, and fails if the machine is not as it was afterwards.
#[track_caller]
fn examine(doctor: Command) -> Transcript {
    let files = || shell("find /run /var/lib /var/log /tmp -xdev | sort");
    let before = (Snapshot::take(), files());
    let mut transcript = Run::of(doctor, b"").finish();
    before.0.assert_unchanged();
    assert_eq!(files(), before.1);
    transcript.lines.iter_mut().for_each(|line| *line = Vec::from_iter(line.split_whitespace()).join(" "));
    transcript
}

#[track_caller]
fn doctor(flags: &str) -> Transcript {
    examine(words(&format!("doctor {flags}")))
}

/// Has a shell prepare, and then start it.
#[track_caller]
fn doctor_after(script: &str) -> Transcript {
    // `mount` would make it.
    fs::create_dir_all("/run/mount").unwrap();
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-ec", &format!("{script} {MINKE} doctor")]);
    examine(command)
}

#[track_caller]
fn doctor_without_root() -> Transcript {
    // Another user may have no way to the build's directory.
    shell(&format!("test -e /run/binary || {{ touch /run/binary; mount --bind {MINKE} /run/binary; }}"));
    let mut command = Command::new("/run/binary");
    command.arg("doctor").current_dir("/").uid(65534).gid(65534);
    examine(command)
}

/// `minke up` fails too, and points to the doctor.
#[track_caller]
fn assert_up_fails(flags: &str) {
    Run::of(words(&format!("up --detach {flags}")), b"").finish().assert_code(1).assert_in_order(&["error:", "doctor"]);
}

#[test]
fn a_sound_machine_passes_whole_and_is_left_as_it_was() {
    isolated(|| {
        fs::remove_dir("/var/lib/minke").unwrap();
        let transcript = doctor("");
        transcript.assert_code(0).assert_in_order(&["ok nft", "ok pod", "is ready for minke"]);
        assert_eq!(transcript.count("skip "), 0, "{transcript}");
        doctor("--detach -- --max-pod 1").assert_code(2).assert_in_order(&["did you mean --max-pods?"]);
    });
}

#[test]
fn without_root_it_says_what_it_could_not_check_and_still_finds_faults() {
    isolated(|| {
        let expected = ["sudo minke doctor", "ok cgroups", "skip nft", "skip firewall", "ok ports", "skip pod"];
        doctor_without_root().assert_code(0).assert_in_order(&expected);
        let _taken = TcpListener::bind("127.0.0.1:6443").unwrap();
        doctor_without_root().assert_code(1).assert_in_order(&["FAIL ports the API's port 6443 is held by another"]);
    });
}

#[test]
fn an_old_kernel_and_a_root_that_is_confined_fail() {
    isolated(|| {
        doctor_after("setarch --uname-2.6").assert_code(1).assert_in_order(&["FAIL kernel minke needs Linux 5."]);
        let confined = |capability| doctor_after(&format!("setpriv --bounding-set -{capability}"));
        confined("sys_admin").assert_code(1).assert_in_order(&["FAIL root root lacks CAP_SYS_ADMIN", "fix:"]);
        // No check but the trial knows of this one.
        confined("sys_chroot").assert_code(1).assert_in_order(&["ok root", "FAIL pod a trial pod did not run", "fix:"]);
        let sealed = doctor_after("mount --bind -o ro /proc/sys /proc/sys;");
        sealed.assert_code(1).assert_in_order(&["FAIL forwarding /proc/sys/net/ipv4 is read-only", "fix:"]);
    });
}

#[test]
fn cgroups_that_are_absent_or_read_only_fail() {
    isolated(|| {
        let each = "for it in $(findmnt -nlt cgroup,cgroup2 -o TARGET); do";
        let read_only = doctor_after(&format!("{each} mount -o remount,bind,ro $it; done;"));
        read_only.assert_code(1).assert_in_order(&["FAIL cgroups", "remount,rw", "skip pod"]);
        let absent = doctor_after("mount -t tmpfs none /sys/fs/cgroup;");
        absent.assert_code(1).assert_in_order(&["FAIL cgroups no cgroups are mounted"]);
        // Only v1 lets a test take a controller away.
        if fs::exists("/sys/fs/cgroup/memory").unwrap() {
            shell("umount /sys/fs/cgroup/memory");
            doctor("").assert_code(1).assert_in_order(&["no memory controller", "cgroup_enable=memory"]);
            assert_up_fails("");
        }
    });
}

#[test]
fn a_data_directory_that_will_not_do_fails() {
    isolated(|| {
        shell(
            "cd /tmp; mkdir ro full ram noexec taken; touch file taken/store
            mount -t tmpfs -o ro none ro; mount -t ramfs none ram; mount -t tmpfs -o noexec,size=9m none noexec
            mount -t tmpfs -o size=9m none full; fallocate -l 9184k full/file",
        );
        for (directory, finding) in [
            ("/tmp/ro/data", "FAIL directories /tmp/ro/data is for the cluster's data, but /tmp/ro is on a read-only"),
            ("/tmp/file/data", "/tmp/file is not a directory"),
            ("/etc/minke", "FAIL overlayfs /etc is on overlayfs"),
            ("/tmp/ram", "FAIL overlayfs /tmp/ram cannot hold images' layers"),
            ("/tmp/full", "FAIL disk /tmp/full has 0.0 MiB free"),
            ("/tmp/taken", "FAIL cluster /tmp/taken/store is not minke's"),
        ] {
            let transcript = doctor(&format!("--data-dir {directory}"));
            assert!(transcript.assert_code(1).assert_in_order(&[finding]).count("--data-dir") > 0, "{transcript}");
        }
        assert_up_fails("--data-dir /tmp/ro/data");
        let warnings = ["warn directories /tmp/noexec is mounted noexec", "warn disk", "ok pod", "2 warnings"];
        doctor("--data-dir /tmp/noexec").assert_code(0).assert_in_order(&warnings);
    });
}

#[test]
fn nft_that_is_missing_or_broken_fails() {
    isolated(|| {
        let nft = require_tool("nft", "nftables").canonicalize().unwrap().display().to_string();
        let broken = doctor_after(&format!("mount --bind /bin/false {nft};"));
        broken.assert_code(1).assert_in_order(&["FAIL nft", "modprobe", "ok pod"]);
        let missing = doctor_after(&format!("mount --bind /dev/null {nft};"));
        missing
            .assert_code(1)
            .assert_in_order(&["`nft` program is not installed", "fix: install the nftables package"]);
    });
}

#[test]
fn a_firewall_is_a_fault_only_where_minke_cannot_get_through() {
    isolated(|| {
        shell("iptables-nft -P FORWARD DROP; iptables-legacy -P FORWARD DROP; touch /run/docker.sock");
        let passed = "ok firewall packets are dropped by default in `ip filter FORWARD`, `iptables-legacy FORWARD`";
        doctor("").assert_code(0).assert_in_order(&[passed]).assert_in_order(&["has Docker"]);

        // The table lasts for as long as the program that owns it.
        let table = "table inet firewalld { flags owner; chain in { type filter hook forward priority 9; reject; }; }";
        let mut owner = Command::new(require_tool("nft", "nftables"));
        let mut owner = owner.arg("--interactive").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        writeln!(owner.stdin.as_mut().unwrap(), "{table}").unwrap();
        wait_until("the table", || shell("nft list tables").contains("firewalld"));
        let remedy = "firewall-cmd --permanent --zone=trusted --add-source=10.73.0.0/16";
        doctor("").assert_code(0).assert_in_order(&["warn firewall", remedy]);
        owner.wait().unwrap();

        shell("iptables-nft -A INPUT -p tcp --dport 6443 -j REJECT");
        doctor("").assert_code(1).assert_in_order(&["cannot connect to 127.0.0.1:6443", "-i lo -j ACCEPT"]);
    });
}

#[test]
fn clashes_of_addresses_and_a_resolver_with_no_server_are_found() {
    isolated(|| {
        shell("ip address add 10.73.5.1/24 dev lo; ip address add 10.96.0.1/32 dev lo; echo >/etc/resolv.conf");
        doctor("").assert_code(0).assert_in_order(&[
            "ok addresses pods have 10.173.0.0/16",
            "ok addresses Services have 10.196.0.0/16, since 10.96.0.0/16 overlaps",
            "minke run --pod-cidr 10.173.0.0/16",
            "warn resolver /etc/resolv.conf names no server",
        ]);
        doctor("--pod-cidr 10.73.0.0/16 --service-cidr 10.96.0.0/16").assert_code(1).assert_in_order(&[
            "FAIL addresses the pod range 10.73.0.0/16 overlaps this machine's route to 10.73.5.",
            "--pod-cidr",
            "FAIL addresses the Service range",
            "--service-cidr",
        ]);
        doctor("--node-ip 192.0.2.7").assert_code(0).assert_in_order(&["warn addresses 192.0.2.7 is not an address"]);
        let overlapping = doctor("--pod-cidr 10.1.0.0/16 --service-cidr 10.1.1.0/24");
        overlapping.assert_code(1).assert_in_order(&["FAIL cluster the pod range 10.1.0.0/16 overlaps the Service"]);
    });
}

#[test]
fn the_holder_of_a_port_is_named_and_minke_itself_is_no_fault() {
    isolated(|| {
        let _api = TcpListener::bind("0.0.0.0:6443").unwrap();
        let _others = (TcpListener::bind("127.0.0.1:10250").unwrap(), UdpSocket::bind("0.0.0.0:10053").unwrap());
        let holder = format!("(process {})", std::process::id());
        let transcript = doctor("");
        transcript.assert_code(1).assert_in_order(&[
            "FAIL ports the API's",
            "--port",
            "FAIL ports the node's",
            "--port",
        ]);
        assert_eq!((transcript.count(&holder), transcript.count("ok ports DNS's")), (3, 1), "{transcript}");
        assert_up_fails("");

        let flags = "--port 7443 -- --port 7250";
        doctor(flags).assert_code(0);
        let mut cluster = Run::of(words(&format!("up {flags}")), b"");
        cluster.wait_for("minke is up");
        // With no flags, it goes by those.
        let transcript = Run::of(words("doctor"), b"").finish();
        transcript.assert_code(0).assert_in_order(&["is running", "7443 is held by `minke up` itself", "7250 is held"]);
        Run::of(words("status"), b"").finish().assert_code(0);
    });
}

#[test]
fn a_part_of_another_cluster_is_only_warned_of_its_ports() {
    isolated(|| {
        let _kubelet = TcpListener::bind("0.0.0.0:10250").unwrap();
        let mut api = Run::of(words("api"), b"");
        api.wait_for("serving the API");
        let warnings = ["6443 is held by `minke api`", "no fault for `minke api`"];
        let transcript = Run::of(words("doctor"), b"").finish();
        assert_eq!(transcript.assert_code(0).assert_in_order(&warnings).count("warn  ports"), 2, "{transcript}");
    });
}
