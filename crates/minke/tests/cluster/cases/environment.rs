//! What a pod learns of its cluster.

use minke_testbed::RESOLV_CONF;
use serde_json::json;

use crate::harness::{CLUSTER_DNS, Case, NODE, Scene, api, case};

pub(super) const CASES: &[Case] = &[
    case!(an_edited_config_map_and_label_reach_their_volumes),
    case!(services_become_variables),
    case!(the_dns_policy_chooses_the_resolver),
];

fn an_edited_config_map_and_label_reach_their_volumes(scene: &Scene) {
    api::create(&scene.path("configmaps"), json!({"metadata": {"name": "c"}, "data": {"colour": "red"}}));
    let labels = json!({"downwardAPI": {"items": [{"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}]}});
    let script = "trap exit TERM; while :; do echo $NODE $(cat /c/colour /me/labels); sleep .3; done";
    let env = json!({"env": [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}]});
    let draft = scene.pod("a", script).container(env);
    let pod = draft.volume("c", json!({"configMap": {"name": "c"}})).volume("me", labels).start();
    pod.until_logged(&format!("{NODE} red\n"));
    api::patch(&scene.path("configmaps/c"), json!({"data": {"colour": "blue"}}));
    pod.until_logged("blue\n");
    api::patch(&pod.path(""), json!({"metadata": {"labels": {"tier": "web"}}}));
    pod.until_logged("bluetier=\"web\"\n");
}

fn services_become_variables(scene: &Scene) {
    let service = json!({"metadata": {"name": "my-db"}, "spec": {"ports": [{"name": "sql", "port": 5432}]}});
    let service = api::create(&scene.path("services"), service);
    let address = service["spec"]["clusterIP"].as_str().unwrap();
    let unlinked = scene.pod("unlinked", "env").spec(json!({"enableServiceLinks": false})).once().output();
    assert!(unlinked.contains("KUBERNETES_SERVICE_HOST=10.96.0.1\n") && !unlinked.contains("MY_DB"), "{unlinked}");
    // By now the node has heard of the service.
    let linked = scene.pod("linked", "env").once().output();
    for line in [
        format!("MY_DB_SERVICE_HOST={address}"),
        "MY_DB_SERVICE_PORT_SQL=5432".into(),
        format!("MY_DB_PORT_5432_TCP=tcp://{address}:5432"),
        "KUBERNETES_SERVICE_PORT=443".into(),
    ] {
        assert!(linked.lines().any(|found| found == line), "no {line} in:\n{linked}");
    }
}

fn the_dns_policy_chooses_the_resolver(scene: &Scene) {
    let search = format!("{}.svc.cluster.test svc.cluster.test cluster.test testbed.example", scene.namespace);
    let cluster = format!("nameserver {CLUSTER_DNS}\noptions ndots:5\nsearch {search}\n");
    let own = json!({"nameservers": ["192.0.2.9"], "options": [{"name": "rotate"}]});
    let cases = [
        ("cluster", json!({}), cluster.as_str()),
        ("default", json!({"dnsPolicy": "Default"}), RESOLV_CONF),
        ("host", json!({"hostNetwork": true}), RESOLV_CONF),
        ("host-cluster", json!({"hostNetwork": true, "dnsPolicy": "ClusterFirstWithHostNet"}), &cluster),
        ("none", json!({"dnsPolicy": "None", "dnsConfig": own}), "nameserver 192.0.2.9\noptions rotate\n"),
    ];
    let pods = cases.map(|(name, spec, wanted)| (scene.pod(name, "sort /etc/resolv.conf").spec(spec).once(), wanted));
    pods.iter().for_each(|(pod, wanted)| assert_eq!(pod.output(), *wanted, "{}", pod.name));
}
