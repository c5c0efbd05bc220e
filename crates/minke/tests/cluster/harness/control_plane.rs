//! The control plane: minke's, or upstream's with the Node authorizer and NodeRestriction.

use std::process::Command;

use super::daemon::Daemon;
use super::stack::{minke, tool};
use super::{Authority, Identity, NODE_IP, Stack, api};

pub(crate) const ADMIN_KUBECONFIG: &str = "/etc/kubernetes/admin.conf";
const POD_CIDR: &str = "10.244.0.0/24";
const SERVICE_CIDR: &str = "10.96.0.0/16";
/// Others would only take time from the cases.
const CONTROLLERS: &str = "attachdetach,deployment,nodeipam,nodelifecycle,persistentvolume-binder,\
                           replicaset,root-ca-cert-publisher,serviceaccount";

/// Returns the cluster's authority and its administrator.
pub(crate) fn configure(stack: Stack) -> (Authority, Identity) {
    let authority = if stack.minke_api { Authority::of_minke("cluster") } else { Authority::new("cluster") };
    let admin = authority.issue("admin", "system:masters");
    authority.write_kubeconfig(ADMIN_KUBECONFIG, &admin);
    api::sign_in(&authority, &admin);
    (authority, admin)
}

pub(super) fn start(stack: Stack, authority: &Authority) -> Vec<Daemon> {
    let ready = |api: Daemon| api.until("the API server", api::is_ready);
    match stack {
        Stack { is_solo: true, .. } => Vec::new(),
        Stack { minke_api: true, .. } => vec![ready(Daemon::start("API server", &mut minke_command("api")))],
        _ => {
            // In memory, since a busy disk would stall it.
            let [etcd, api, scheduler, controllers] = upstream(authority, "/run/etcd");
            // Memory is cheaper here than the time that collecting it takes.
            let start = |(name, mut command): (_, Command)| Daemon::start(name, command.env("GOGC", "400"));
            vec![start(etcd), ready(start(api)), start(scheduler), start(controllers)]
        }
    }
}

/// `minke api`, or `minke up` without the flags of its other parts.
pub(super) fn minke_command(name: &str) -> Command {
    let mut command = minke(name);
    command.args(["--node-ip", &NODE_IP.to_string(), "--pod-cidr", POD_CIDR, "--service-cidr", SERVICE_CIDR]);
    command
}

/// The commands of etcd, the API server, the scheduler and the controller manager, with their names.
pub(crate) fn upstream(authority: &Authority, etcd_directory: &str) -> [(&'static str, Command); 4] {
    let Identity { certificate, key } = authority.issue("kube-apiserver", "system:masters");
    let ca = &authority.path;
    let store = "http://127.0.0.1:2379";
    let etcd = format!("etcd --data-dir={etcd_directory} --listen-client-urls={store} --advertise-client-urls={store}");
    let api_server = format!(
        "kube-apiserver --etcd-servers={store} --advertise-address={NODE_IP} --service-cluster-ip-range={SERVICE_CIDR} \
         --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction --allow-privileged \
         --client-ca-file={ca} --tls-cert-file={certificate} --tls-private-key-file={key} \
         --kubelet-client-certificate={certificate} --kubelet-client-key={key} \
         --kubelet-preferred-address-types=InternalIP --service-account-issuer=https://kubernetes.default.svc \
         --service-account-key-file={certificate} --service-account-signing-key-file={key}"
    );
    let client = format!(
        "--kubeconfig={ADMIN_KUBECONFIG} --leader-elect=false --secure-port=0 --kube-api-qps=500 --kube-api-burst=500"
    );
    let controllers = format!(
        "kube-controller-manager {client} --controllers={CONTROLLERS} --root-ca-file={ca} \
         --allocate-node-cidrs --cluster-cidr={POD_CIDR} --pvclaimbinder-sync-period=500ms"
    );
    let scheduler = format!("kube-scheduler {client}");
    let lines = [("etcd", etcd), ("API server", api_server), ("scheduler", scheduler), ("controllers", controllers)];
    lines.map(|(name, line)| {
        let (program, arguments) = line.split_once(' ').unwrap();
        let mut command = tool(program);
        command.args(arguments.split(' '));
        (name, command)
    })
}
