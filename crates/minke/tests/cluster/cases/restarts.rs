//! Pods outlive the node's and the runtime's processes.

use serde_json::json;

use crate::harness::{Case, IDLE, Network, Pod, Scene, case, output_of, wait_until};

pub(super) const CASES: &[Case] = &[
    case!(pods_run_on_while_the_node_restarts).needs_parts_apart().alone(),
    case!(pods_run_on_while_the_runtime_restarts).needs_parts_apart().alone(),
];

/// One pod runs throughout, one ends during the outage, and one is deleted during it.
fn check_outage(scene: &Scene, stop: impl Fn(), start: impl Fn()) {
    scene.write("page", "still here");
    let steady = scene.pod("steady", &format!("httpd -h /shared; echo before; {IDLE}")).create();
    let ending = scene.pod("ending", "until [ -e /shared/end ]; do sleep .1; done; exit 4").once();
    let deleted = scene.pod("deleted", IDLE).start();
    ending.until_ready();
    let address = steady.until_ready()["status"]["podIP"].as_str().unwrap().to_owned();
    let identity = |pod: &Pod| (pod.until_process(), pod.container()["containerID"].take());
    let before = identity(&steady);
    steady.until_logged("before");
    let page = || output_of(&mut scene.command("curl", &format!("-sS http://{address}/page")));

    stop();
    scene.write("end", "");
    deleted.delete(30);
    wait_until("a container to end unwatched", || ending.process().is_none());
    assert_eq!(page(), "still here");
    start();

    let new = scene.pod("new", IDLE).spec(json!({"tolerations": [{"operator": "Exists"}]})).start();
    assert_ne!(new.get()["status"]["podIP"], address);
    assert_eq!(ending.until_phase("Failed")["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"], 4);
    deleted.until_gone();
    assert_eq!(steady.until_ready()["status"]["podIP"], address);
    assert_eq!((identity(&steady), page().as_str()), (before, "still here"));
    steady.exec("echo after >/proc/1/fd/1");
    assert_eq!(steady.until_logged("after"), "before\nafter\n");
}

fn pods_run_on_while_the_node_restarts(scene: &Scene) {
    check_outage(scene, || scene.cluster.kill_node(), || scene.cluster.restart_node(json!({})));
}

fn pods_run_on_while_the_runtime_restarts(scene: &Scene) {
    check_outage(scene, || scene.cluster.kill_runtime(), || scene.cluster.restart_runtime(Network::Usual));
}
