//! A Helm chart with a database, through its whole life and a power cut.

use std::fs;

use minke_testbed::{MACHINE_ADDRESS, Netns};
use rustix::process::{Pid, Signal, getpid, kill_process};

use super::*;

const RELEASE: &str = "shop --wait --timeout 50s";

/// By way of the Service and nginx.
fn sql(statement: &str) -> String {
    format!("kubectl exec shop-db-0 -c postgres -- psql -Atc '{statement}'")
}

/// The data directory gets a filesystem of its own, so that what has not reached its disk can be lost.
fn add_disk() {
    sh("mkfs.ext4 -q /var/lib/disk 2G; mount -o loop,noinit_itable /var/lib/disk /var/lib/minke");
}

/// Stops the disk with nothing flushed, ends every other process of the throwaway machine, and clears what a boot would.
fn cut_the_power(cluster: Run) {
    sh("xfs_io -x -c shutdown /var/lib/minke");
    drop(cluster);
    wait_until("the pods to die", || {
        let ids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let others = ids.filter_map(Pid::from_raw).filter(|pid| !pid.is_init() && *pid != getpid());
        others.filter(|pid| kill_process(*pid, Signal::KILL).is_ok()).count() == 0
    });
    sh("
        cp /var/lib/disk /var/lib/disk-after
        findmnt -rno TARGET | grep -E '^/(run|var/lib)/minke' | sort -r | xargs -n 1 umount -l
        rm -rf /run/minke
        nft flush ruleset
        cat /proc/sys/kernel/random/uuid >/run/boot_id
        mount --bind /run/boot_id /proc/sys/kernel/random/boot_id
        mount -o loop,noinit_itable /var/lib/disk-after /var/lib/minke
    ");
}

#[test]
#[ignore = "it needs Helm and images: scripts/test-cluster applications"]
fn it_is_installed_upgraded_rolled_back_and_uninstalled_and_its_rows_survive_a_power_cut() {
    isolated(|| {
        let outside = Netns::outside();
        let until_greeted = |greeting: &str| {
            let greets = || outside.enter(|| page((MACHINE_ADDRESS, 80).into())).is_ok_and(|page| page == greeting);
            wait_until(&format!("{greeting:?} from the load balancer"), greets);
        };
        add_disk();
        let cluster = start_cluster();
        sh("for name in nginx postgres; do minke image import - <$IMAGES/$name.tar; done");
        sh("kubectl label namespace default pod-security.kubernetes.io/enforce=restricted");

        sh(&format!("helm install {RELEASE} ./shop"));
        until_greeted("hello");
        sh(&sql("insert into orders select generate_series(1, 500)"));

        let changes = "--set greeting=welcome --set 'migration=alter table orders add paid bool default true'";
        sh(&format!("helm upgrade {RELEASE} ./shop {changes}"));
        until_greeted("welcome");
        sh(&sql("insert into orders select generate_series(501, 1000)"));

        sh("echo never flushed >/var/lib/minke/witness");
        cut_the_power(cluster);
        assert!(fs::read("/var/lib/minke/witness").unwrap_or_default().is_empty(), "the cut lost nothing");
        let _cluster = start_cluster();
        wait_until("the database to be back", || attempt(&sql("select 1")).code == Some(0));
        assert_eq!(sh(&sql("select count(*) from orders where paid")), "1000");
        until_greeted("welcome");

        sh(&format!("helm rollback {RELEASE} 1"));
        until_greeted("hello");
        assert_eq!(
            sh("helm history shop -o yaml | sed -n 's/.*status: //p' | xargs"),
            "superseded superseded deployed"
        );

        sh(&format!("helm uninstall {RELEASE}"));
        let left = "kubectl get all,secrets,pvc -o name | xargs";
        wait_until("all but the claim to go", || sh(left) == "service/kubernetes persistentvolumeclaim/data-shop-db-0");
        let folder = sh("kubectl get pv -o jsonpath={..local.path}");
        assert!(fs::exists(format!("{folder}/sql/PG_VERSION")).unwrap());
        sh("kubectl delete pvc --all");
        wait_until("the volume to go", || sh("kubectl get pv -o name").is_empty() && !fs::exists(&folder).unwrap());
    });
}
