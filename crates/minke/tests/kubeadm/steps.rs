//! A cluster's life, in order. Each step needs those before it.

use std::fs;

use serde_json::Value;

use crate::cluster::{API_ADDRESS, Cluster, FILES, REQUESTS, readiness};
use crate::host::Host;
use crate::until;

const PKI: &str = "/var/lib/kubelet/pki";
const CLIENT: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";
const BOTH: [&str; 2] = ["one", "two"];

pub(crate) fn init(cluster: &Cluster) {
    let (one, read) = (&cluster.one, |name| fs::read_to_string(format!("{FILES}/{name}")).unwrap());
    let config = read("init.yaml").replace("@VERSION@", &one.run("kubeadm version -o short"));
    one.write("/etc/kubeadm.yaml", &config.replace("@SOCKET@", one.runtime.socket));
    one.write("/etc/patches/etcd.yaml", &read("etcd.yaml"));
    one.run("kubeadm init --config /etc/kubeadm.yaml");
    cluster.sign_in();
    let kubeconfig = one.run("cat /etc/kubernetes/kubelet.conf");
    assert!(kubeconfig.contains(&format!("client-certificate: {CLIENT}")), "kubeadm found no certificate to rotate");
    let node = cluster.node(one);
    assert!(node["status"]["nodeInfo"]["kubeletVersion"].as_str().unwrap().contains("minke"), "{node}");
    assert_eq!(readiness(&node), "False", "there is no network yet");
}

pub(crate) fn join(cluster: &Cluster) {
    let command = cluster.one.run("kubeadm token create --print-join-command");
    assert!(command.contains(API_ADDRESS), "{command}");
    let ignored = "--ignore-preflight-errors Swap,SystemVerification";
    cluster.two.run(&format!("{command} --cri-socket {} {ignored}", cluster.two.runtime.socket));
    let is_by_token = |request: &Value| request["spec"]["username"].as_str().unwrap().starts_with("system:bootstrap:");
    assert!(cluster.list(REQUESTS).iter().any(is_by_token));
    cluster.two.run(&format!("test -L {CLIENT}; test ! -e /etc/kubernetes/bootstrap-kubelet.conf"));
}

pub(crate) fn install_the_network(cluster: &Cluster) {
    cluster.apply("cni.yaml");
    cluster.hosts().into_iter().for_each(|host| cluster.until_readiness(host, "True"));
    println!("{}", cluster.kubectl("get nodes -o wide"));
}

pub(crate) fn use_logs_and_exec(cluster: &Cluster) {
    cluster.apply("web.yaml");
    for host in cluster.hosts() {
        let (pod, name) = (cluster.ready_web_pod(host)["metadata"]["name"].take(), host.name);
        let logs = until("a serving certificate", || cluster.one.attempt(&format!("kubectl logs {pod}")).ok());
        assert_eq!(logs, format!("serving on {name}"));
        assert_eq!(cluster.kubectl(&format!("exec -i {pod} -- cat - /www/index.html <<<on")), format!("on\n{name}"));
    }
}

pub(crate) fn reach_a_service(cluster: &Cluster) {
    cluster.hosts().into_iter().for_each(|host| cluster.until_service_reaches(host, &BOTH));
}

/// The cluster signs for three minutes. Once the first certificates have expired, only new ones can be at work.
pub(crate) fn outlive_certificates(cluster: &Cluster) {
    let (before, kubelets) = (cluster.containers(), cluster.hosts().map(kubelet_pid));
    for role in ["client", "server"] {
        let first = cluster.two.run(&format!("ls {PKI}/kubelet-{role}-2*.pem | sed -n 1p"));
        let has_expired = format!("test -s {first}; ! openssl x509 -checkend 0 -in {first}");
        until("a first certificate to expire", || cluster.two.attempt(&has_expired).ok());
    }
    for host in cluster.hosts() {
        let lease = format!("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{}", host.name);
        let renewal = || cluster.api().call("GET", &lease, &Value::Null)["spec"]["renewTime"].take();
        let last = renewal();
        until("a lease to be renewed", || (renewal() != last).then_some(()));
        cluster.kubectl(&format!("logs {}", cluster.ready_web_pod(host)["metadata"]["name"]));
        let metrics = cluster.kubectl(&format!("get --raw /api/v1/nodes/{}/proxy/metrics", host.name));
        let left =
            metrics.lines().filter_map(|line| line.strip_prefix("kubelet_certificate_manager_")?.split_once(' '));
        assert_eq!(left.filter(|(_, seconds)| seconds.parse().is_ok_and(|it: u32| it <= 180)).count(), 2, "{metrics}");
        println!("{}: {}", host.name, host.run(&format!("cd {PKI}; echo *")));
    }
    assert_eq!((cluster.containers(), cluster.hosts().map(kubelet_pid)), (before, kubelets));
    // Two hosts with two certificates each, and none is asked for within 90 s of the last.
    let requests = cluster.list(REQUESTS);
    let times =
        requests.iter().map(|it| it["metadata"]["creationTimestamp"].as_str().unwrap().parse::<jiff::Timestamp>());
    let age = jiff::Timestamp::now().duration_since(times.flatten().min().unwrap()).as_secs();
    assert!(requests.len() as i64 <= 4 * (age / 85 + 1), "{} requests in {age} s", requests.len());
}

fn kubelet_pid(host: &Host) -> String {
    host.run("cat /run/units/kubelet.main")
}

/// kubeadm swaps a manifest, and waits for the mirror pod's hash to change. This one makes certificates last, since
/// a host that is cut off cannot renew its own.
pub(crate) fn upgrade_a_static_pod(cluster: &Cluster) {
    let patch = "[{op: add, path: /spec/containers/0/command/-, value: --cluster-signing-duration=24h}]";
    cluster.one.write("/etc/patches/kube-controller-manager+json.yaml", patch);
    let flags = "--patches /etc/patches --certificate-renewal=false --etcd-upgrade=false";
    let output = cluster.one.run(&format!("kubeadm upgrade node phase control-plane {flags}"));
    assert!(output.contains(r#"Component "kube-controller-manager" upgraded successfully"#), "{output}");
    let last = format!("for file in {PKI}/*-current.pem; do openssl x509 -checkend 3600 -in $file; done");
    for host in cluster.hosts() {
        until("certificates that last", || host.attempt(&last).ok());
    }
}

pub(crate) fn cut_a_host_off(cluster: &Cluster) {
    let Cluster { one, two, .. } = cluster;
    let (before, address) = (cluster.containers(), cluster.ready_web_pod(two)["status"]["podIP"].take());
    two.cut_off();
    cluster.until_readiness(two, "Unknown");
    cluster.until_service_reaches(one, &["one"]);
    // Not even a kubelet that starts while it is alone disturbs them.
    let killed = kubelet_pid(two);
    two.run("systemctl kill kubelet");
    let is_back = || two.attempt("curl -fsS -m 5 localhost:10248/healthz").ok().filter(|_| kubelet_pid(two) != killed);
    until("the kubelet to be back", is_back);
    assert_eq!(two.run(&format!("curl -fsS -m 30 {address}")), "two");

    two.reconnect();
    cluster.until_readiness(two, "True");
    reach_a_service(cluster);
    assert_eq!(cluster.containers(), before);
}

pub(crate) fn reset_and_join_again(cluster: &Cluster) {
    reset(&cluster.two);
    cluster.kubectl("delete node two");
    cluster.kubectl("delete pods --all-namespaces --field-selector spec.nodeName=two --force");
    join(cluster);
    cluster.until_readiness(&cluster.two, "True");
    use_logs_and_exec(cluster);
    reach_a_service(cluster);
}

pub(crate) fn reset_both(cluster: &Cluster) {
    println!("{}", cluster.kubectl("get pods --all-namespaces -o wide"));
    reset(&cluster.two);
    reset(&cluster.one);
}

fn reset(host: &Host) {
    host.run(&format!("kubeadm reset --force --cri-socket {}", host.runtime.socket));
    let left = "ls -A /var/lib/kubelet; grep /var/lib/kubelet/ /proc/mounts || :; ps -eo comm | grep -E 'kube-|kubelet|etcd|httpd' || :";
    assert_eq!(host.run(left), "", "kubeadm reset left this on {}", host.name);
}
