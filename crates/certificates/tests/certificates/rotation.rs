//! Renewals, of both certificates.

use std::time::Duration;

use base64::prelude::*;
use minke_certificates::{keep_serving_certificate, serving_certificate_file};
use minke_client::Watch;
use rustls::pki_types::CertificateSigningRequestDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;

use crate::authority::{DUE, FRESH};
use crate::rig::{CURRENT, Node, Rig, USER, until};

/// Long enough for a request that is wrongly made at once.
async fn assert_requests_stay_at(rig: &Rig, count: usize) {
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert_eq!(rig.api.count_requests(), count);
}

#[tokio::test]
async fn a_new_certificate_takes_over_and_the_old_ones_connections_are_closed() {
    let rig = Rig::new().await;
    let old = minke_tls::certificates(rig.store(DUE).as_bytes()).unwrap().remove(0);
    let mut node = rig.start().await.unwrap();
    let mut watch = Watch::of_some(node.client.clone(), "/nodes".into(), "metadata.name", "a");
    node.tasks.spawn(async move {
        loop {
            watch.next().await;
        }
    });
    // One each for the request's call and its watch, and the node's.
    until("connections", || rig.api.state.borrow().connections == vec![old.clone(); 4]).await;
    // A signer that dates it back this far must not cause a flood.
    assert_eq!(rig.api.grant(1, &[], DUE).await["username"], USER);
    until("the new certificate", || !rig.path("pki/kubelet-client.key.tmp").exists()).await;
    node.until_user(USER).await;
    until("the old connections to close", || !rig.api.state.borrow().connections.contains(&old)).await;
    assert_eq!(node.user().await, USER);
    assert_requests_stay_at(&rig, 1).await;
}

#[tokio::test]
async fn an_embedded_certificate_is_stored_at_once_and_is_not_gone_back_to() {
    let rig = Rig::new().await;
    let embedded = rig.embed(FRESH);
    let node = rig.start().await.unwrap();
    rig.api.request(1).await;
    assert_eq!((rig.read(CURRENT), node.user().await), (embedded.clone(), USER.into()));
    rig.api.grant(1, &[], [-300, 10_000]).await;
    until("the new certificate", || !rig.path("pki/kubelet-client.key.tmp").exists()).await;
    drop(node);
    let _node = rig.start().await.unwrap();
    assert_requests_stay_at(&rig, 1).await;
    assert_ne!(rig.read(CURRENT), embedded);
}

#[tokio::test]
async fn nothing_is_asked_for_before_its_time_or_without_rotation() {
    for (rotates, life) in [(true, [-690, 310]), (false, DUE)] {
        let mut rig = Rig::new().await;
        rig.rotates = rotates;
        rig.store(life.map(|seconds| seconds * 100));
        let node = rig.start().await.unwrap();
        assert_eq!(node.user().await, USER);
        assert_requests_stay_at(&rig, 0).await;
    }
}

async fn serving(rig: &Rig) -> Node {
    let mut node = rig.start().await.unwrap();
    let (client, directory) = (node.client.clone(), rig.path("pki"));
    node.tasks.spawn(async move { keep_serving_certificate(client, "a", &directory).await });
    node
}

#[tokio::test]
async fn the_serving_certificate_follows_the_nodes_addresses() {
    let rig = Rig::new().await;
    rig.store(FRESH);
    let give = |hosts: &[&str]| {
        let addresses = Vec::from_iter(hosts.iter().map(|host| json!({"address": host})));
        rig.api.change("a", |node| *node = json!({"status": {"addresses": addresses}}));
    };
    let stored = || std::fs::read(serving_certificate_file(&rig.path("pki"))).unwrap_or_default();
    give(&["a"]);
    let mut node = serving(&rig).await;
    assert_requests_stay_at(&rig, 0).await;
    for (number, last) in [(1, 1), (2, 2)] {
        let (hosts, before) = (["a", &format!("192.0.2.{last}")], stored());
        give(&hosts);
        let spec = rig.api.grant(number, &hosts, FRESH).await;
        assert_eq!(spec["signerName"], "kubernetes.io/kubelet-serving");
        assert_eq!(spec["usages"], json!(["digital signature", "server auth"]));
        let request = BASE64_STANDARD.decode(spec["request"].as_str().unwrap()).unwrap();
        let names = [0x87, 4, 192, 0, 2, last, 0x82, 1, b'a'];
        assert!(CertificateSigningRequestDer::from_pem_slice(&request).unwrap().windows(9).any(|it| it == names));
        until("the certificate", || stored() != before && !rig.path("pki/kubelet-server.key.tmp").exists()).await;
        drop(node);
        node = serving(&rig).await;
    }
    assert_requests_stay_at(&rig, 2).await;
}
