//! kubectl's commands that work by reading what the workload controllers write.

use minke_testbed::Image;

use super::*;
use crate::harness::{BUSYBOX, import};

fn create(kind: &str, name: &str) {
    let container = format!(r#"{{"name": "main", "image": "{BUSYBOX}", "command": ["sleep", "inf"]}}"#);
    let labels = format!(r#"{{"app": "{name}"}}"#);
    let pod = format!(r#"{{"terminationGracePeriodSeconds": 0, "containers": [{container}]}}"#);
    let template = format!(r#"{{"metadata": {{"labels": {labels}}}, "spec": {pod}}}"#);
    let spec = format!(r#"{{"selector": {{"matchLabels": {labels}}}, "template": {template}}}"#);
    let object =
        format!(r#"{{"apiVersion": "apps/v1", "kind": "{kind}", "metadata": {{"name": "{name}"}}, "spec": {spec}}}"#);
    sh(&format!("echo '{object}' | kubectl create -f -; kubectl rollout status {kind}/{name} --timeout 50s"));
}

#[test]
#[ignore = "it needs kubectl: scripts/test-cluster applications"]
fn kubectl_undoes_rollouts_and_drains_within_a_budget() {
    isolated(|| {
        import(BUSYBOX, &Image::busybox());
        let _cluster = start_cluster();
        for (kind, name) in [("Deployment", "web"), ("StatefulSet", "base"), ("DaemonSet", "agent")] {
            create(kind, name);
            let (it, wait) = (format!("{kind}/{name}"), format!("kubectl rollout status {kind}/{name} --timeout 50s"));
            sh(&format!("kubectl set env {it} MOOD=new; {wait}"));
            assert!(sh(&format!("kubectl rollout history {it} --revision 2")).contains("MOOD"));
            sh(&format!("kubectl rollout undo {it}; {wait}"));
            let history = sh(&format!("kubectl rollout history {it}"));
            let revisions = history.lines().filter_map(|line| line.split_whitespace().next()?.parse::<u8>().ok());
            assert_eq!(Vec::from_iter(revisions), [2, 3], "{history}");
            assert!(!sh(&format!("kubectl exec {it} -- env")).contains("MOOD"));
        }

        sh("kubectl create pdb web --selector app=web --min-available 1");
        let held = attempt("kubectl drain testbed --ignore-daemonsets --timeout 2s");
        assert!(held.code == Some(1) && held.to_string().contains("disruption budget"), "{held}");
        sh(r#"kubectl patch pdb web -p '{"spec": {"minAvailable": 0}}'
            kubectl wait pdb/web --for condition=DisruptionAllowed
            kubectl drain testbed --ignore-daemonsets --timeout 50s"#);
        let bound = sh("kubectl get pods --field-selector spec.nodeName=testbed -o 'jsonpath={..labels.app}'");
        assert_eq!(bound, "agent");
        sh("kubectl uncordon testbed; kubectl rollout status deployment/web statefulset/base --timeout 50s");
    });
}
