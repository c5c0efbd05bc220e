//! An operator on the official Python client, with a CRD, leader election and a webhook, on its service account.

use super::*;

const INSTALL: &str = "
    minke image import $IMAGES/python.tar
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=scribe \
        -addext subjectAltName=DNS:scribe.default.svc -keyout /tmp/key -out /tmp/certificate
    kubectl create secret tls scribe --key /tmp/key --cert /tmp/certificate
    kubectl create configmap scribe --from-file operator/scribe.py
    sed s,CA_BUNDLE,$(base64 -w 0 /tmp/certificate), operator/manifests.yaml | kubectl apply -f -
    kubectl rollout status deployment/scribe --timeout 50s
";

fn create_note(name: &str, text: &str) -> String {
    let note =
        format!("apiVersion: example.test/v1\nkind: Note\nmetadata: {{name: {name}}}\nspec: {{text: \"{text}\"}}");
    format!("echo '{note}' | kubectl create -f -")
}

/// Returns the leader, once that has written this of the Note.
fn until_written(expected: &str) -> String {
    let mut leader = String::new();
    wait_until(&format!("the leader to write {expected:?}"), || {
        let page = attempt("kubectl get configmap first -o 'jsonpath={.data.text} by {.data.author}'").to_string();
        leader = attempt("kubectl get lease scribe -o jsonpath={.spec.holderIdentity}").to_string();
        page == expected && sh("kubectl get note first -o jsonpath={.status.writtenBy}") == leader
    });
    leader
}

#[test]
#[ignore = "it needs kubectl and images: scripts/test-cluster applications"]
fn it_admits_and_reconciles_its_objects_through_a_change_of_leader() {
    isolated(|| {
        let _cluster = start_cluster();
        sh(INSTALL);
        attempt(&create_note("empty", ""))
            .assert_code(1)
            .assert_in_order(&["denied the request: a note must say something"]);
        sh(&create_note("first", "hello"));
        let user = sh("kubectl auth whoami -o jsonpath={.status.userInfo.username}");
        let leader = until_written(&format!("hello by {user}"));

        sh(&format!("kubectl delete pod {leader}"));
        sh(r#"kubectl patch note first --type merge -p '{"spec": {"text": "again"}}'"#);
        assert_ne!(until_written(&format!("again by {user}")), leader);

        let read_secret = "from kubernetes import client, config; config.load_incluster_config(); \
            client.CoreV1Api().read_namespaced_secret('scribe', 'default')";
        let refused = attempt(&format!("kubectl exec deployment/scribe -- python3 -c \"{read_secret}\""));
        refused.assert_code(1).assert_in_order(&["(403)", "system:serviceaccount:default:scribe"]);

        sh("kubectl delete note first; kubectl wait --for delete configmap/first --timeout 50s");
        assert_eq!(sh("kubectl get pods -o jsonpath={..restartCount}"), "0 0");
    });
}
