//! The first certificate, and the one after an expiry.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::json;

use crate::authority::{EXPIRED, FRESH};
use crate::log;
use crate::rig::{CURRENT, Rig, USER, until, until_logged};

async fn with_token() -> Rig {
    let rig = Rig::new().await;
    rig.api.accept_tokens(&["good"]);
    rig.give_token("good");
    rig
}

#[tokio::test]
async fn a_token_becomes_the_kubelets_files_by_one_request_however_often_the_node_is_killed() {
    for rotates in [true, false] {
        let mut rig = with_token().await;
        rig.rotates = rotates;
        let killed = rig.start().await.unwrap();
        rig.api.request(1).await;
        drop(killed);
        let node = rig.start().await.unwrap();
        let ((), spec) = tokio::join!(node.until_user(USER), rig.api.grant(1, &[], FRESH));
        assert_eq!(spec["signerName"], "kubernetes.io/kube-apiserver-client-kubelet");
        assert_eq!(spec["usages"], json!(["digital signature", "client auth"]));

        let file = fs::read_link(rig.path(CURRENT)).unwrap();
        assert_eq!(file.file_name().unwrap().len(), "kubelet-client-2025-01-01-00-00-00.pem".len());
        assert_eq!([file, rig.path("kubelet.conf")].map(|it| it.metadata().unwrap().mode() & 0o777), [0o600; 2]);
        assert_eq!(fs::read_dir(rig.path("pki")).unwrap().count(), 2);
        assert!(rig.read("kubelet.conf").contains(&format!("client-key: {}\n", rig.path(CURRENT).display())));

        drop(node);
        fs::remove_file(rig.path("bootstrap.conf")).unwrap();
        assert_eq!(rig.start().await.unwrap().user().await, USER);
        assert_eq!(rig.api.count_requests(), 1);
    }
}

#[tokio::test]
async fn an_expired_token_is_explained_and_a_new_one_is_taken_up() {
    let rig = with_token().await;
    rig.give_token("stale.secret");
    let node = rig.start().await.unwrap();
    until_logged("the bootstrap token has expired or was deleted. To recover, run `kubeadm token create`").await;
    rig.give_token("good");
    rig.api.grant(1, &[], FRESH).await;
    node.until_user(USER).await;
    assert!(!log::text().contains("stale.secret"));
}

#[tokio::test]
async fn an_expired_certificate_is_explained_and_either_remedy_works_with_no_restart() {
    let rigs = [with_token().await, with_token().await];
    let mut nodes = Vec::new();
    for rig in &rigs {
        fs::remove_file(rig.path("bootstrap.conf")).unwrap();
        rig.store(EXPIRED);
        nodes.push(rig.start().await.unwrap());
        until_logged(&format!("certificate, of {}, expired at", rig.path(CURRENT).display())).await;
    }
    assert!(log::text().contains("`kubeadm kubeconfig user --org system:nodes --client-name system:node:a`"));
    assert!(log::text().contains("bootstrap.conf: cannot read it"));
    rigs[0].embed(FRESH);
    rigs[1].give_token("good");
    assert_eq!(rigs[1].api.grant(1, &[], FRESH).await["username"], "good");
    for node in nodes {
        node.until_user(USER).await;
    }
}

#[tokio::test]
async fn a_certificate_that_expires_while_its_successor_is_awaited_falls_back_on_the_token() {
    let rig = with_token().await;
    let old = rig.store([-1000, 2]);
    let node = rig.start().await.unwrap();
    node.until_user("waiting for its client certificate").await;
    rig.api.grant(1, &[], FRESH).await;
    node.until_user(USER).await;
    assert_ne!(rig.read(CURRENT), old);
    assert_eq!(rig.api.count_requests(), 1);
}

#[tokio::test]
async fn a_request_that_comes_to_nothing_is_named_and_followed_by_one_with_another_key() {
    let attempt = async |fate: &str| {
        let rig = with_token().await;
        let node = rig.start().await.unwrap();
        let (name, _) = rig.api.request(1).await;
        let condition = |kind| json!({"conditions": [{"type": kind, "reason": "Policy", "message": "no"}]});
        match fate {
            "was denied (Policy): no" => rig.api.change(&name, |it| it["status"] = condition("Denied")),
            "failed (Policy): no" => rig.api.change(&name, |it| it["status"] = condition("Failed")),
            "was deleted" => rig.api.change(&name, |it| drop(it.take())),
            "got a certificate that expired" => drop(rig.api.grant(1, &[], EXPIRED).await),
            _ => rig.api.approve(&name, &rig.api.authority.pem()),
        }
        until_logged(&format!("{name} {fate}")).await;
        assert!(!rig.path(CURRENT).exists());
        assert_ne!(rig.api.request(2).await.0, name);
        rig.api.grant(2, &[], FRESH).await;
        node.until_user(USER).await;
    };
    tokio::join!(
        attempt("was denied (Policy): no"),
        attempt("failed (Policy): no"),
        attempt("was deleted"),
        attempt("got a certificate that expired"),
        attempt("got an answer that is of no use: the key is not the certificate's"),
    );
}

#[tokio::test]
async fn damaged_files_are_replaced() {
    let rig = with_token().await;
    for file in ["kubelet.conf", CURRENT, "pki/kubelet-client.key.tmp", "pki/kubelet-client-updated.pem"] {
        rig.write(file, "-----BEGIN \0");
    }
    let node = rig.start().await.unwrap();
    rig.api.grant(1, &[], FRESH).await;
    node.until_user(USER).await;
    until("the kubeconfig", || rig.read("kubelet.conf").contains("default-auth")).await;
}

#[tokio::test]
async fn a_certificate_that_cannot_be_stored_is_kept_in_its_request_until_it_can() {
    let rig = with_token().await;
    fs::create_dir_all(rig.path(CURRENT)).unwrap();
    let node = rig.start().await.unwrap();
    rig.api.grant(1, &[], FRESH).await;
    until_logged(&format!("cannot write {}", rig.path(CURRENT).display())).await;
    fs::remove_dir(rig.path(CURRENT)).unwrap();
    node.until_user(USER).await;
    assert_eq!((rig.api.count_requests(), fs::read_dir(rig.path("pki")).unwrap().count()), (1, 2));
}

#[tokio::test]
async fn with_neither_kubeconfig_the_node_does_not_start() {
    let error = Rig::new().await.start().await.err().unwrap();
    assert!(
        ["kubelet.conf: cannot read", "bootstrap.conf: cannot read", "kubeadm join"]
            .iter()
            .all(|it| error.contains(it))
    );
}
