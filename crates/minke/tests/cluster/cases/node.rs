//! The Node object and its lease.

use minke_schema::Quantity;
use minke_testbed::Image;
use serde_json::{Value, json};

use crate::harness::{Case, IDLE, NODE, NODE_IP, Network, Scene, Session, api, case, condition, wait_until};

pub(super) const CASES: &[Case] = &[
    case!(the_node_registers_with_its_labels_address_and_conditions),
    case!(allocatable_is_capacity_less_what_is_reserved),
    case!(the_lease_is_renewed),
    case!(pulled_images_are_listed),
    case!(a_node_runs_pods_with_the_files_that_kubeadm_makes).needs_tools().needs_parts_apart().alone(),
    case!(until_there_is_a_network_only_host_network_pods_run).needs_parts_apart().alone(),
];

fn the_node_registers_with_its_labels_address_and_conditions(scene: &Scene) {
    let node = scene.node();
    let (metadata, status) = (&node["metadata"], &node["status"]);
    for (label, value) in [("kubernetes.io/hostname", NODE), ("kubernetes.io/os", "linux"), ("example.test/rack", "7")]
    {
        assert_eq!(metadata["labels"][label], value);
    }
    assert_eq!(metadata["annotations"]["volumes.kubernetes.io/controller-managed-attach-detach"], "true");
    let addresses = json!([{"type": "InternalIP", "address": NODE_IP}, {"type": "Hostname", "address": NODE}]);
    assert_eq!(status["addresses"], addresses);
    assert_eq!(status["daemonEndpoints"]["kubeletEndpoint"]["Port"], 10250);
    let info = |field: &str| status["nodeInfo"][field].as_str().unwrap();
    assert!(info("kubeletVersion").starts_with("v1.34."), "{status}");
    let runtime = if scene.cluster.stack.minke_runtime { "minke://" } else { "containerd://" };
    assert!(info("containerRuntimeVersion").starts_with(runtime), "{status}");
    for (kind, state, reason) in [
        ("Ready", "True", "KubeletReady"),
        ("MemoryPressure", "False", "KubeletHasSufficientMemory"),
        ("DiskPressure", "False", "KubeletHasNoDiskPressure"),
        ("PIDPressure", "False", "KubeletHasSufficientPID"),
    ] {
        assert_eq!([&condition(&node, kind)["status"], &condition(&node, kind)["reason"]], [state, reason]);
    }
    let events = format!("/api/v1/events?fieldSelector=involvedObject.name={NODE},reason=Starting");
    wait_until("the node's Starting event", || !api::list(&events).is_empty());
}

fn allocatable_is_capacity_less_what_is_reserved(scene: &Scene) {
    let status = &scene.node()["status"];
    let amount = |value: &Value| value.as_str().unwrap().parse::<Quantity>().unwrap().milli_value();
    let kept = |resource: &str| amount(&status["capacity"][resource]) - amount(&status["allocatable"][resource]);
    // Memory's hard eviction threshold is kept back too.
    assert_eq!([kept("cpu"), kept("memory") / 1000, kept("ephemeral-storage")], [100, 201 << 20, 0], "{status}");
    assert_eq!(status["allocatable"]["pods"], "200");
    assert!(amount(&status["capacity"]["ephemeral-storage"]) > 0);
}

fn the_lease_is_renewed(scene: &Scene) {
    let lease = || api::get(&format!("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{NODE}"));
    let first = lease();
    assert_eq!((&first["spec"]["holderIdentity"], &first["spec"]["leaseDurationSeconds"]), (&json!(NODE), &json!(8)));
    wait_until("a renewal of a lease that the node owns", || {
        let lease = lease();
        lease["spec"]["renewTime"] != first["spec"]["renewTime"]
            && lease["metadata"]["ownerReferences"][0]["uid"] == scene.node()["metadata"]["uid"]
    });
}

fn pulled_images_are_listed(scene: &Scene) {
    scene.pod("a", "true").once().output();
    wait_until("the image in the node's status", || {
        let node = scene.node();
        node["status"]["images"].as_array().into_iter().flatten().any(|image| {
            image["names"].as_array().unwrap().contains(&json!(scene.cluster.image))
                && image["sizeBytes"].as_u64() > Some(100_000)
        })
    });
}

fn until_there_is_a_network_only_host_network_pods_run(scene: &Scene) {
    scene.cluster.restart_runtime(Network::AwaitingCni);
    scene.cluster.restart_node(json!({}));
    let ready = |field: &str| condition(&scene.node(), "Ready")[field].to_string();
    wait_until("the node to be not ready for want of a network", || ready("message").contains("NetworkReady=false"));
    assert_eq!([ready("status"), ready("reason")], [r#""False""#, r#""KubeletNotReady""#]);

    let waiting = scene.pod("waiting", IDLE).bound().create();
    let installer = scene.pod("installer", IDLE).spec(json!({"hostNetwork": true})).bound().start();
    assert_eq!(installer.get()["status"]["podIP"], NODE_IP.to_string());
    waiting.until_event("NetworkNotReady");
    assert_eq!(waiting.get()["status"]["phase"], "Pending");

    Network::install_cni();
    assert!(waiting.until_ready()["status"]["podIP"].as_str().unwrap().starts_with("10.245.0."));
    wait_until("the node to be ready", || ready("status") == r#""True""#);
}

/// Other cases have a kubeconfig in JSON that names the files of an ECDSA key, and a serving certificate.
fn a_node_runs_pods_with_the_files_that_kubeadm_makes(scene: &Scene) {
    let directory = scene.directory.display();
    scene.cluster.authority.copy_to(&scene.directory);
    let phase = format!(
        "init phase kubeconfig kubelet --cert-dir {directory} --kubeconfig-dir {directory} --node-name {NODE} \
         --apiserver-advertise-address {NODE_IP} --kubernetes-version 1.34.3"
    );
    let made = Session::start(&mut scene.command("kubeadm", &phase)).finish();
    assert_eq!(made.code, Some(0), "{made:?}");
    let flags = [format!("--kubeconfig={directory}/kubelet.conf"), format!("--cert-dir={directory}")];
    let changes = json!({"tlsCertFile": "", "tlsPrivateKeyFile": "", "podCIDR": "10.244.0.0/24", "flags": flags});
    scene.cluster.restart_node(changes);
    assert!(scene.directory.join("kubelet.crt").exists());

    let image = scene.cluster.registry.push("named:1", &Image::busybox()).replace("127.0.0.1", "localhost");
    let pod = scene.pod("a", "test -s /var/run/secrets/kubernetes.io/serviceaccount/token && echo here");
    let pod = pod.container(json!({"image": image})).spec(json!({"automountServiceAccountToken": true})).once();
    pod.until_phase("Succeeded");
    pod.delete(30);
    pod.until_gone();
}
