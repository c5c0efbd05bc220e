use std::fs;
use std::os::unix::fs::MetadataExt;

use minke_port::{Certificate, TlsVersion};
use rustls::version::TLS12;
use rustls::{CipherSuite, SupportedProtocolVersion};

use crate::client::Client;
use crate::pki::{Authority, for_server};
use crate::rig::Rig;

static ONLY_OLD: &[&SupportedProtocolVersion] = &[&TLS12];

fn with_files() -> Rig {
    let mut rig = Rig::new();
    let (certificate, key, identity) =
        (rig.path("tls.crt"), rig.path("tls.key"), rig.authority.issue("node", for_server));
    fs::write(&certificate, identity.certificate).unwrap();
    fs::write(&key, identity.key).unwrap();
    rig.config.https.as_mut().unwrap().certificate = Certificate::Files { certificate, key };
    rig
}

#[tokio::test]
async fn a_self_signed_certificate_names_the_node_and_is_made_once() {
    let mut rig = Rig::started();
    let first = rig.stranger();
    for (server_name, is_valid) in [("node", true), ("127.0.0.1", true), ("other", false)] {
        assert_eq!(Client { server_name, ..first.clone() }.handshake().await.is_ok(), is_valid, "{server_name}");
    }
    assert_eq!(fs::metadata(rig.path("pki/kubelet.key")).unwrap().mode() & 0o777, 0o600);

    rig.start().unwrap();
    Client { address: rig.addresses.https.unwrap(), ..first }.handshake().await.unwrap();
}

#[tokio::test]
async fn a_new_certificate_is_served_once_its_key_is_there_too() {
    let (mut rig, successor) = (with_files(), Authority::new());
    rig.start().unwrap();
    let (old, new) = (rig.stranger(), Client { trusted: Some(successor.pem()), ..rig.stranger() });
    let accepted = async || [old.handshake().await.is_ok(), new.handshake().await.is_ok()];
    let identity = successor.issue("node", for_server);
    fs::write(rig.path("tls.crt"), identity.certificate).unwrap();
    assert_eq!(accepted().await, [true, false]);
    fs::write(rig.path("tls.key"), identity.key).unwrap();
    assert_eq!(accepted().await, [false, true]);
}

#[tokio::test]
async fn an_awaited_certificate_is_served_as_soon_as_it_is_there() {
    for has_another in [false, true] {
        let (mut rig, cluster) = (with_files(), Authority::new());
        let meanwhile = has_another.then(|| [rig.path("tls.crt"), rig.path("tls.key")]);
        let awaited = Certificate::Awaited { file: rig.path("issued.pem"), meanwhile };
        rig.config.https.as_mut().unwrap().certificate = awaited;
        rig.start().unwrap();
        let (old, new) = (rig.stranger(), Client { trusted: Some(cluster.pem()), ..rig.stranger() });
        let accepted = async || [old.handshake().await.is_ok(), new.handshake().await.is_ok()];
        assert_eq!(accepted().await, [has_another, false]);
        let identity = cluster.issue("node", for_server);
        fs::write(rig.path("issued.pem"), identity.certificate + &identity.key).unwrap();
        assert_eq!(accepted().await, [false, true]);
    }
}

#[tokio::test]
async fn a_bad_file_is_named_with_its_fault_and_not_quoted() {
    let other_key = Authority::new().issue("other", for_server).key;
    for (name, contents, fault) in [
        ("tls.crt", "text", "it holds no PEM certificate"),
        ("ca.crt", "", "it holds no PEM certificate"),
        ("tls.key", "text", "it holds no unencrypted PEM private key"),
        ("tls.key", "-----BEGIN PRIVATE KEY secret\n", "its PEM is damaged"),
        ("tls.key", &other_key, "it is not the key of"),
    ] {
        let mut rig = with_files();
        fs::write(rig.path(name), contents).unwrap();
        let error = rig.start().unwrap_err().to_string();
        assert!(error.starts_with(&format!("cannot use {}: {fault}", rig.path(name).display())), "{error}");
    }
}

#[tokio::test]
async fn versions_and_suites_can_be_restricted() {
    let chacha = Some(CipherSuite::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256);
    for (min_version, suite, old_client_gets) in [
        (TlsVersion::V1_2, "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256", chacha),
        (TlsVersion::V1_2, "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305", chacha),
        (TlsVersion::V1_2, "TLS_RSA_WITH_AES_128_CBC_SHA", None),
        (TlsVersion::V1_3, "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305", None),
    ] {
        let rig = Rig::with(|https| (https.min_version, https.cipher_suites) = (min_version, vec![suite.into()]));
        let old = Client { versions: ONLY_OLD, ..rig.stranger() }.handshake().await.ok();
        assert_eq!(old.and_then(|it| it.get_ref().1.negotiated_cipher_suite()).map(|it| it.suite()), old_client_gets);
        rig.stranger().handshake().await.unwrap();
    }
}
