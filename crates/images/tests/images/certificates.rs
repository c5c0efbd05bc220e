//! TLS with private certificate authorities, directly and through a proxy.

use std::fs;

use minke_testbed::{Registry, RegistryOptions, isolated, shell};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::fixture::{assert_fails, image_with, pull, pull_with};
use crate::mock::{Ending, Mock, Reply};

/// The certificate to trust.
pub(crate) const AUTHORITY: &str = "/tmp/authority.crt";

fn authority(host: &str) -> CertificateParams {
    let mut parameters = CertificateParams::new([host.to_owned()]).unwrap();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters.distinguished_name.push(DnType::CommonName, "authority");
    parameters
}

fn serve(certificate: &str, key: &KeyPair) -> (Registry, String) {
    fs::write("/tmp/server.crt", certificate).unwrap();
    fs::write("/tmp/server.key", key.serialize_pem()).unwrap();
    let tls = Some(("/tmp/server.crt".into(), "/tmp/server.key".into()));
    let registry = Registry::start_with(RegistryOptions { tls, ..Default::default() });
    let name = registry.push("app", &image_with(&["a"]));
    (registry, name)
}

pub(crate) fn registry_with_private_ca(host: &str) -> (Registry, String) {
    let issuer = CertifiedIssuer::self_signed(authority("ca.test"), KeyPair::generate().unwrap()).unwrap();
    fs::write(AUTHORITY, issuer.pem()).unwrap();
    let key = KeyPair::generate().unwrap();
    serve(&CertificateParams::new([host.to_owned()]).unwrap().signed_by(&key, &issuer).unwrap().pem(), &key)
}

fn trust_in(directory: &str) {
    shell(&format!("mkdir -p {directory}; cp {AUTHORITY} {directory}/ca.crt"));
}

#[test]
fn a_private_ca_is_trusted_from_each_of_its_places_and_only_there() {
    isolated(|| {
        let (registry, name) = registry_with_private_ca("127.0.0.1");
        let address = registry.address();
        trust_in("/etc/docker/certs.d/other.test");
        assert_fails(pull(&name), &format!("belongs in /etc/docker/certs.d/{address}/ca.crt"));
        pull_with(&name, &[("SSL_CERT_FILE", AUTHORITY)]).unwrap();
        pull_with(&name, &[("SSL_CERT_DIR", "/etc/docker/certs.d/other.test")]).unwrap();

        let no_system_roots = [("SSL_CERT_FILE", "/tmp/absent"), ("SSL_CERT_DIR", "/tmp/absent")];
        let underscored = format!("containerd/certs.d/{}_", address.replace(':', "_"));
        for place in [format!("docker/certs.d/{address}"), format!("containerd/certs.d/{address}"), underscored] {
            trust_in(&format!("/etc/{place}"));
            pull_with(&name, &no_system_roots).unwrap();
            fs::remove_dir_all(format!("/etc/{place}")).unwrap();
        }
        let plain = Registry::start();
        pull_with(&plain.push("app", &image_with(&["a"])), &no_system_roots).unwrap();
    });
}

#[test]
fn a_self_signed_ca_may_be_the_servers_own_certificate_if_its_name_and_dates_fit() {
    isolated(|| {
        for (host, expires, refusal) in [
            ("127.0.0.1", 4000, None),
            ("other.test", 4000, Some("not valid for name")),
            ("127.0.0.1", 2001, Some("expired")),
        ] {
            let (mut parameters, key) = (authority(host), KeyPair::generate().unwrap());
            parameters.not_after = rcgen::date_time_ymd(expires, 1, 1);
            let certificate = parameters.self_signed(&key).unwrap().pem();
            let (registry, name) = serve(&certificate, &key);
            assert_fails(pull(&name), if expires < 2020 { "expired" } else { "UnknownIssuer" });
            fs::write(AUTHORITY, certificate).unwrap();
            trust_in(&format!("/etc/docker/certs.d/{}", registry.address()));
            match refusal {
                None => drop(pull(&name).unwrap()),
                Some(cause) => assert_fails(pull(&name), cause),
            }
        }
    });
}

#[test]
fn a_proxy_carries_all_but_loopback_and_what_is_excepted() {
    isolated(|| {
        let (registry, _) = registry_with_private_ca("registry.test");
        shell("echo 127.0.0.1 registry.test >> /etc/hosts");
        trust_in("/etc/containerd/certs.d/_default");
        let (address, host) = (registry.address().to_owned(), registry.address().replace("127.0.0.1", "registry.test"));
        let proxy = Mock::start(move |_| Reply::new(200, "").ending(Ending::Tunnel(address.clone())));
        let url = format!("http://user:secret@{}", proxy.address);
        let through = [("HTTPS_PROXY", url.as_str()), ("HTTP_PROXY", &url)];

        let local = Registry::start();
        pull_with(&local.push("app", &image_with(&["b"])), &through).unwrap();
        pull_with(&format!("{host}/app"), &[through[0], ("NO_PROXY", "other.test,.test")]).unwrap();
        assert!(proxy.requests().is_empty());

        pull_with(&format!("{host}/app"), &through).unwrap();
        let request = &proxy.requests()[0];
        assert_eq!((request.method.as_str(), &request.target), ("CONNECT", &host));
        assert_eq!(request.header("proxy-authorization"), Some("Basic dXNlcjpzZWNyZXQ="));
    });
}

#[test]
fn a_registry_that_is_not_named_as_loopback_must_speak_tls() {
    isolated(|| {
        shell("echo 127.0.0.1 registry.test >> /etc/hosts");
        let registry = Registry::start();
        let name = registry.push("app", &image_with(&["a"]));
        assert_fails(pull(&name.replace("127.0.0.1", "registry.test")), "does not speak TLS");
    });
}
