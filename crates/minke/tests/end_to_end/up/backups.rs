//! `minke backup` and `minke restore`.

use std::os::unix::fs::PermissionsExt;

use minke_testbed::shell;

use super::*;

const SECRETS: &str = "/api/v1/namespaces/default/secrets";

/// Returns its resource version.
fn create(cluster: &Cluster, name: &str) -> u64 {
    let made = cluster.api.call("POST", SECRETS, &json!({"metadata": {"name": name}}));
    made["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

fn has(cluster: &Cluster, name: &str) -> bool {
    !cluster.api.find(&format!("{SECRETS}/{name}")).is_null()
}

#[test]
fn a_backup_of_a_running_cluster_brings_it_back_after_a_reset() {
    with_image(|| {
        command("backup /tmp/backup").assert_code(1).assert_in_order(&["there is no cluster"]);
        let first = Cluster::up("--node-name first --service-cidr 10.9.0.0/24");
        first.start("a", json!({}));
        create(&first, "before");
        command("backup /tmp/backup").assert_code(0);
        assert_eq!(fs::metadata("/tmp/backup").unwrap().permissions().mode() & 0o777, 0o600);
        let last_version = create(&first, "after");
        command("restore --yes /tmp/backup").assert_code(1).assert_in_order(&["the cluster is up"]);
        command("reset --yes").assert_code(0);

        drop(Cluster::up(""));
        command("restore /tmp/backup").assert_code(1).assert_in_order(&["nothing was changed"]);
        command("restore --yes /tmp/backup").assert_code(0);
        import(BUSYBOX, &Image::busybox());
        // With the first one's kubeconfig.
        let restored = Cluster { api: first.api, ..Cluster::up("") };
        assert_eq!((has(&restored, "before"), has(&restored, "after")), (true, false));
        assert!(create(&restored, "new") > last_version);
        assert_eq!(restored.node()["metadata"]["name"], "first");
        wait_until("the pod to run again", || notes("a") == "start start");
    });
}

#[test]
fn pods_that_ran_at_the_backup_run_again_after_down_and_restore() {
    with_image(|| {
        let cluster = Cluster::up("");
        cluster.start("a", json!({}));
        for line in ["backup /tmp/backup", "down", "restore --yes /tmp/backup"] {
            command(line).assert_code(0);
        }
        let _restored = Cluster::up("");
        wait_until("the pod to run again", || notes("a") == "start stop start");
    });
}

#[test]
fn a_backup_under_writes_is_of_one_moment_and_makes_a_cluster_in_a_new_directory() {
    isolated(|| {
        let cluster = Cluster::up("");
        let mut written = 0;
        let mut write = || {
            create(&cluster, &format!("{written:06}"));
            written += 1;
        };
        write();
        std::thread::scope(|scope| {
            let backup = scope.spawn(|| command("backup /tmp/backup"));
            while !backup.is_finished() {
                write();
            }
            backup.join().unwrap().assert_code(0);
        });
        command("reset --yes").assert_code(0);

        command("restore /tmp/backup --data-dir /var/lib/new").assert_code(0);
        let secrets = Cluster::up("--data-dir=/var/lib/new").api.find(SECRETS);
        let names = secrets["items"].as_array().unwrap().iter().map(|secret| &secret["metadata"]["name"]);
        assert!(names.len() > 0 && names.enumerate().all(|(index, name)| *name == format!("{index:06}")), "{secrets}");
    });
}

#[test]
fn a_file_that_is_no_whole_backup_changes_nothing() {
    isolated(|| {
        create(&Cluster::up(""), "kept");
        command("backup /tmp/whole").assert_code(0);
        command("backup /dev/null").assert_code(1).assert_in_order(&["not a plain file"]);
        shell(
            "cd /tmp; : >empty; seq 1000 >text; head -c 9000 whole >cut; mkdir parts; cd parts; tar -xf ../whole
            tar -cf ../lacking cluster.json store.db; all='cluster.json pki/ca.key store.db'; tar -cf ../more $all -C .. text
            cp pki/ca.key key; echo >pki/ca.key; tar -cf ../keyless $all; cp key pki/ca.key; seq 9000 >store.db; tar -cf ../spoilt $all
            tar -xf ../whole; printf c | dd of=store.db bs=1 seek=63 conv=notrunc status=none; tar -cf ../newer $all",
        );
        let files = || shell(&format!("cd {DATA}; find . -type f | sort | xargs cksum"));
        let before = files();
        for file in ["absent", "empty", "text", "cut", "lacking", "more", "keyless", "spoilt", "newer"] {
            command(&format!("restore --yes /tmp/{file}")).assert_code(1);
            assert_eq!(files(), before, "{file}");
        }
        command("restore --yes /tmp/newer").assert_in_order(&["has format 99"]);
        assert!(has(&Cluster::up(""), "kept"));
    });
}
