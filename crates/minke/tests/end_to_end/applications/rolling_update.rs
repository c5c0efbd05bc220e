//! A Deployment is replaced under steady requests.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use minke_testbed::{MACHINE_ADDRESS, Netns};

use super::*;

/// It looks the name up for each request, and prints each answer on a line.
const CLIENT: &str =
    "i=0; until [ -e /stop ] || [ $((i += 1)) = 20000 ]; do wget -qO- web || echo failed; echo; sleep .02; done";

/// All the different answers and failures, until it is told to stop.
fn ask_steadily(server: SocketAddr, stop: &AtomicBool) -> BTreeSet<String> {
    let (mut outcomes, began) = (BTreeSet::new(), Instant::now());
    while !stop.load(Ordering::Relaxed) && began.elapsed() < 2 * patience() {
        outcomes.insert(page(server).unwrap_or_else(|error| error.to_string()));
        thread::sleep(Duration::from_millis(3));
    }
    outcomes
}

#[test]
#[ignore = "it needs kubectl and images: scripts/test-cluster applications"]
fn no_request_fails_from_a_pod_from_the_machine_or_from_outside() {
    isolated(|| {
        let (outside, _cluster, stop) = (Netns::outside(), start_cluster(), AtomicBool::new(false));
        let settle = || {
            sh("kubectl rollout status deployment/web --timeout 50s");
            wait_until("the old pods to go", || sh("kubectl get pods -l app=web -o name").lines().count() == 3);
        };
        sh("minke image import $IMAGES/nginx.tar; kubectl apply -f web.yaml");
        settle();
        sh(&format!(
            "kubectl run client --image nginx:debian --restart Never --command -- sh -c '{}'",
            CLIENT.replace("$(", "$$(")
        ));
        wait_until("the client's first answer", || attempt("kubectl logs client").count("one") > 0);
        let cluster_ip = sh("kubectl get service web -o jsonpath={.spec.clusterIP}:80").parse().unwrap();

        let outcomes = thread::scope(|scope| {
            let from_machine = scope.spawn(|| ask_steadily(cluster_ip, &stop));
            let from_outside = scope.spawn(|| outside.enter(|| ask_steadily((MACHINE_ADDRESS, 30080).into(), &stop)));
            for change in ["set env deployment/web VERSION=two", "rollout undo deployment/web"] {
                sh(&format!("kubectl {change}"));
                settle();
            }
            stop.store(true, Ordering::Relaxed);
            [from_machine, from_outside].map(|client| Vec::from_iter(client.join().unwrap()).join(" "))
        });
        sh("kubectl exec client -- touch /stop");
        assert_eq!(outcomes, ["one two"; 2]);
        assert_eq!(sh("kubectl logs client | sort -u | xargs"), "one two");
        assert_eq!(page(cluster_ip).unwrap(), "one");
    });
}
