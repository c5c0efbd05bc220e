//! A sidecar runs beside the apps, so it cannot share what two apps could not.

use crate::{accepted, check_refusals, pod};

#[test]
fn a_host_port_cannot_lead_to_both_a_sidecar_and_another_container() {
    let port = |inside| format!("ports: [{{containerPort: {inside}, hostPort: 9}}]");
    let sidecar = |name, inside| format!("{{name: {name}, image: i, restartPolicy: Always, {}}}", port(inside));
    let with = |inits: &[String], app: &str| pod(&format!("initContainers: [{}]", inits.join(", ")), app);
    check_refusals([
        (with(&[sidecar("a", 1)], &port(2)), "initContainers[0].ports[0].hostPort: duplicate hostPort 9"),
        (with(&[sidecar("a", 1), sidecar("b", 2)], ""), "initContainers[1].ports[0].hostPort: duplicate hostPort 9"),
    ]);
    accepted(with(&[sidecar("a", 1)], &port(1)));
    accepted(with(&[sidecar("a", 1).replace("restartPolicy: Always, ", "")], &port(2)));
}
