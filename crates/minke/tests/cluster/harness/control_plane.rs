//! Upstream's control plane, with the Node authorizer and NodeRestriction.

use std::process::Command;

use super::daemon::Daemon;
use super::stack::tool;
use super::{Authority, Identity, NODE_IP, api};

pub(super) const ADMIN_KUBECONFIG: &str = "/etc/kubernetes/admin.conf";
const POD_CIDR: &str = "10.244.0.0/24";
/// Others would only take time from the cases.
const CONTROLLERS: &str = "nodeipam,nodelifecycle,root-ca-cert-publisher,serviceaccount";

pub(super) fn start(authority: &Authority, admin: &Identity) -> Vec<Daemon> {
    authority.write_kubeconfig(ADMIN_KUBECONFIG, admin);
    let Identity { certificate, key } = authority.issue("kube-apiserver", "system:masters");
    let ca = &authority.path;
    let store = "http://127.0.0.1:2379";
    // In memory, since a busy disk would stall it.
    let etcd = format!("etcd --data-dir=/run/etcd --listen-client-urls={store} --advertise-client-urls={store}");
    let api_server = format!(
        "kube-apiserver --etcd-servers={store} --advertise-address={NODE_IP} --service-cluster-ip-range=10.96.0.0/16 \
         --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction --allow-privileged \
         --client-ca-file={ca} --tls-cert-file={certificate} --tls-private-key-file={key} \
         --kubelet-client-certificate={certificate} --kubelet-client-key={key} \
         --kubelet-preferred-address-types=InternalIP --service-account-issuer=https://kubernetes.default.svc \
         --service-account-key-file={certificate} --service-account-signing-key-file={key}"
    );
    let proxy = format!("kubectl --kubeconfig={ADMIN_KUBECONFIG} proxy --port={}", api::PORT);
    let client = format!("--kubeconfig={ADMIN_KUBECONFIG} --leader-elect=false --secure-port=0 --kube-api-qps=500");
    let controllers = format!(
        "kube-controller-manager {client} --controllers={CONTROLLERS} --root-ca-file={ca} \
         --allocate-node-cidrs --cluster-cidr={POD_CIDR}"
    );
    vec![
        Daemon::start("etcd", &mut command(&etcd)),
        Daemon::start("proxy", &mut command(&proxy)),
        Daemon::start("API server", &mut command(&api_server)).until("the API server", api::is_ready),
        Daemon::start("scheduler", &mut command(&format!("kube-scheduler {client}"))),
        Daemon::start("controllers", &mut command(&controllers)),
    ]
}

fn command(line: &str) -> Command {
    let (program, arguments) = line.split_once(' ').unwrap();
    let mut command = tool(program);
    // Memory is cheaper here than the time that collecting it takes.
    command.args(arguments.split(' ')).env("GOGC", "400");
    command
}
