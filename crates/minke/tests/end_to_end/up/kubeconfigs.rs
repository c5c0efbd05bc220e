//! `minke kubeconfig`, under a sudo of the user `guest`.

use std::os::unix::fs::MetadataExt;

use minke_testbed::shell;

use super::*;

const HOME: &str = "/var/lib/guest";
const THEIRS: &str = "apiVersion: v1
kind: Config
current-context: work
clusters: [{name: work, cluster: {server: 'https://work.example', extensions: [{name: x, extension: {on: 'no'}}]}}]
contexts: [{name: work, context: {cluster: work, user: me}}]
users: [{name: me, user: {exec: {command: login, args: ['--port', '80'], env: null}}}]
";

fn add_guest() {
    shell(&format!("echo guest:x:4321:4322::{HOME}:/bin/sh >>/etc/passwd; install -d -o 4321 -g 4322 {HOME}"));
}

#[track_caller]
fn as_guest(line: &str) -> Transcript {
    let mut command = minke(&Vec::from_iter(line.split_whitespace()));
    command.envs([("SUDO_USER", "guest"), ("SUDO_UID", "4321"), ("SUDO_GID", "4322")]);
    Run::of(command, b"").finish()
}

#[track_caller]
fn assert_is_guests_way_in(path: &str) {
    let file = fs::metadata(path).unwrap();
    assert_eq!((file.uid(), file.gid(), file.mode() & 0o777), (4321, 4322, 0o600));
    Kube::from_kubeconfig(path).call("GET", "/api/v1/nodes", &Value::Null);
}

fn parsed(text: &str) -> Value {
    minke_schema::parse_document("kubeconfig", text.as_bytes()).unwrap().unwrap().object
}

#[test]
fn it_is_printed_or_written_with_the_callers_rights() {
    isolated(|| {
        add_guest();
        as_guest("kubeconfig").assert_code(1).assert_in_order(&["there is no cluster"]);
        let _cluster = Cluster::up("");
        let printed = as_guest("kubeconfig").assert_code(0).to_string();
        assert_eq!(parsed(&printed), parsed(&fs::read_to_string(format!("{DATA}/admin.conf")).unwrap()));
        as_guest("kubeconfig --server https://box.example:1").assert_in_order(&["server: https://box.example:1"]);
        as_guest(&format!("kubeconfig --output {HOME}/new/file")).assert_code(0);
        assert_is_guests_way_in(&format!("{HOME}/new/file"));

        shell(&format!("echo precious >/etc/roots; ln -s /etc/roots {HOME}/link"));
        for flags in ["--output /etc/roots".into(), format!("--output {HOME}/link"), format!("--merge {HOME}/link")] {
            as_guest(&format!("kubeconfig {flags}")).assert_code(1).assert_in_order(&["Permission denied"]);
        }
        assert_eq!(fs::read_to_string("/etc/roots").unwrap(), "precious\n");
    });
}

#[test]
fn a_merge_harms_no_other_entry_and_a_reset_undoes_it() {
    isolated(|| {
        add_guest();
        let (_cluster, path) = (Cluster::up(""), format!("{HOME}/.kube/config"));
        let read = || fs::read_to_string(&path).unwrap();
        as_guest("kubeconfig --merge").assert_code(0);
        assert_eq!(parsed(&read())["current-context"], "minke");
        assert_eq!(fs::metadata(format!("{HOME}/.kube")).unwrap().uid(), 4321);

        fs::write(&path, "users: [").unwrap();
        as_guest("kubeconfig --merge").assert_code(1).assert_in_order(&[&path]);
        assert_eq!(read(), "users: [");

        fs::write(&path, THEIRS).unwrap();
        for _ in 0..2 {
            as_guest("kubeconfig --merge").assert_code(0).assert_in_order(&["kubectl config use-context minke"]);
        }
        assert_is_guests_way_in(&path);
        assert_eq!(parsed(&read())["contexts"].as_array().unwrap().len(), 2);
        as_guest("reset --yes").assert_code(0);
        assert_eq!(parsed(&read()), parsed(THEIRS));
    });
}
