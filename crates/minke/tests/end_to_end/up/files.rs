//! The data directory: whose files are in it, who can read them, and a disk that is full.

use minke_testbed::shell;

use super::*;

const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";

fn checksums(directory: &str) -> String {
    shell(&format!("find {directory} -type f | sort | xargs cksum"))
}

fn fill_the_disk() {
    shell(&format!("cat /dev/zero >>{DATA}/filler 2>/dev/null || true"));
}

#[test]
fn files_that_only_have_the_names_of_a_clusters_are_left_alone() {
    isolated(|| {
        drop(Cluster::up(""));
        command("backup /tmp/backup").assert_code(0);
        for (index, name) in ["pki/ca.key", "store/stock", "up/notes", "admin.conf", "cluster.json"].iter().enumerate()
        {
            let data = format!("/var/lib/theirs-{index}");
            shell(&format!("mkdir -p $(dirname {data}/{name}); echo precious >{data}/{name}"));
            let before = checksums(&data);
            for line in ["up", "up --detach", "api", "restore --yes /tmp/backup"] {
                command(&format!("{line} --data-dir {data}")).assert_code(1).assert_in_order(&["is not minke's"]);
            }
            command(&format!("reset --yes --data-dir {data}")).assert_code(0).assert_in_order(&["there is no cluster"]);
            assert_eq!(checksums(&data), before);
        }
    });
}

#[test]
fn its_keys_are_private_and_no_command_writes_over_its_files() {
    isolated(|| {
        drop(Cluster::up(""));
        let secret = shell(&format!("cd {DATA}; grep -rlE 'PRIVATE KEY|key-data' . | sort | xargs stat -c '%a %n'"));
        assert_eq!(secret, "600 ./admin.conf\n600 ./node.conf\n600 ./pki/ca.key\n600 ./pki/node-serving.pem\n");

        shell(&format!("ln -s {DATA} /tmp/link"));
        let before = checksums(DATA);
        for line in ["backup", "kubeconfig --output", "kubeconfig --merge"] {
            for name in ["store/store.db", "pki/ca.key", "cluster.json", "up/new"] {
                command(&format!("{line} /tmp/link/{name}")).assert_code(1).assert_in_order(&["cluster's own files"]);
            }
        }
        assert_eq!(checksums(DATA), before);
        command(&format!("kubeconfig --merge {DATA}/.kube/config")).assert_code(0);
    });
}

#[test]
fn a_relative_data_directory_with_odd_characters_works_in_the_background() {
    isolated(|| {
        let (registry, data) = (minke_testbed::Registry::start(), "/var/lib/a b,c:d");
        let run = |line: &[&str]| {
            let mut command = minke(line);
            command.args(["--data-dir", "a b,c:d"]).current_dir("/var/lib");
            Run::of(command, b"").finish()
        };
        run(&["up", "--detach"]).assert_code(0).assert_in_order(&[&format!("minke --data-dir '{data}' down")]);
        let api = Kube::from_kubeconfig(format!("{data}/admin.conf"));
        let container = json!({"name": "main", "image": registry.push("a:1", &Image::busybox()), "command": ["true"]});
        let spec = json!({"containers": [container], "restartPolicy": "Never"});
        api.call("POST", PODS, &json!({"metadata": {"name": "a"}, "spec": spec}));
        wait_until("the pod to end", || api.find(&format!("{PODS}/a"))["status"]["phase"] == "Succeeded");
        command("status").assert_code(0).assert_in_order(&[data]);
        run(&["reset", "--yes"]).assert_code(0);
        assert!(!exists(data));
    });
}

#[test]
fn a_full_disk_fails_writes_and_keeps_no_command_from_working() {
    isolated(|| {
        shell(&format!("mount -t tmpfs -o size=20m none {DATA}"));
        fill_the_disk();
        for line in ["up", "up --detach"] {
            let said = command(line).assert_code(1).to_string();
            assert!(said.contains("disk is full") || said.contains("No space left"), "{said}");
        }
        command("reset --yes").assert_code(0);
        assert_eq!(shell(&format!("ls -A {DATA}; rm {DATA}/filler")), "filler\n");

        import(BUSYBOX, &Image::busybox());
        // Eviction would free some of the disk.
        let up = || Cluster::up("-- --eviction-hard=memory.available<1Mi");
        let cluster = up();
        cluster.start("a", json!({"spec": {"priorityClassName": "system-node-critical"}}));
        fill_the_disk();
        let large = json!({"metadata": {"generateName": "large-"}, "data": {"padding": "x".repeat(1_000_000)}});
        let is_refused = |cluster: &Cluster| {
            let (status, answer) = cluster.api.request("POST", CONFIG_MAPS, &large).unwrap();
            status == 500 && answer.contains("disk is full")
        };
        wait_until("a write to fail, and the status to say so", || {
            is_refused(&cluster) && command("status").count("the last write failed") == 1
        });
        drop(cluster);

        let cluster = up();
        assert_eq!(cluster.exec("a", "echo alive"), "alive");
        command("backup /tmp/backup").assert_code(0);
        shell(&format!("rm {DATA}/filler"));
        cluster.api.call("POST", CONFIG_MAPS, &large);
        assert_eq!(notes("a"), "start");
    });
}
