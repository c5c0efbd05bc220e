//! Pods with `hostUsers: false`.

use serde_json::json;

use super::pods::{WAIT, app, check, entries, manifest, start_waiting};
use crate::harness::on_machine;

const FIRST_ID: &str = "awk '{ print $2 }' /proc/self/uid_map";

#[test]
fn volumes_and_the_nodes_files_have_the_owners_that_they_have_in_any_pod() {
    on_machine(|| {
        let volumes = json!([{"name": "disk", "emptyDir": {}}]);
        let spec = json!({"hostUsers": false, "volumes": volumes, "securityContext": {"fsGroup": 7}});
        let script = "touch /disk/new; stat -c %u:%g /disk/new /etc/hosts /dev/termination-log
            try sh -c 'echo >>/etc/hosts; echo bye >/dev/termination-log'; grep -c ' /proc/' /proc/mounts || :";
        let mounts = json!([{"name": "disk", "mountPath": "/disk"}]);
        let own = json!({"volumeMounts": mounts, "securityContext": {"procMount": "Unmasked"}});
        check(&manifest(spec, &[app(script, own)]), &["0:7", "0:0", "0:0", "ok", "0"]);
    });
}

#[test]
fn runs_that_share_a_machine_share_no_ids_and_give_theirs_back() {
    on_machine(|| {
        let mapped = |script| manifest(json!({"hostUsers": false}), &[app(script, json!({}))]);
        let first = start_waiting(&[], &mapped(WAIT));
        check(&mapped(FIRST_ID), &["131072"]);
        first.interrupt();
        check(&mapped(FIRST_ID), &["65536"]);
        assert_eq!(entries("/run/minke/user-ranges"), [""; 0]);
    });
}
