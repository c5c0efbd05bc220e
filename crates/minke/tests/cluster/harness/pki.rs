//! Certificates and kubeconfigs.

use std::path::Path;

use minke_pki::{Names, Pki};
use rcgen::{BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, Issuer, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;

use super::machine::write;
use super::{NODE, NODE_IP};

const DIRECTORY: &str = "/etc/kubernetes/pki";

pub(crate) struct Authority {
    issuer: Issuer<'static, KeyPair>,
    /// Its certificate's file.
    pub(crate) path: String,
}

/// The files of a certificate and of its key.
pub(crate) struct Identity {
    pub(crate) certificate: String,
    pub(crate) key: String,
}

impl Authority {
    pub(crate) fn new(name: &str) -> Self {
        let (params, key) = (named(name), KeyPair::generate().unwrap());
        let pem = params.self_signed(&key).unwrap().pem();
        Self::of(name, &pem, Issuer::new(params, key))
    }

    /// The one that minke's API will find in its data directory.
    pub(super) fn of_minke(name: &str) -> Self {
        let data = Path::new("/var/lib/minke");
        let names = Names { node_name: NODE.into(), hosts: vec![NODE.into()], server: String::new() };
        let pki = Pki::open(data, names).unwrap();
        write("/var/lib/minke/.minke-cluster", "");
        let key = PrivatePkcs8KeyDer::from_pem_file(data.join(minke_pki::CA_KEY)).unwrap();
        Self::of(name, pki.ca_pem(), Issuer::new(named("minke-ca"), KeyPair::try_from(&key).unwrap()))
    }

    fn of(name: &str, pem: &str, issuer: Issuer<'static, KeyPair>) -> Self {
        let path = format!("{DIRECTORY}/{name}.crt");
        write(&path, pem);
        Self { issuer, path }
    }

    /// A certificate that is good for a client, and for a server on this machine.
    pub(crate) fn issue(&self, user: &str, group: &str) -> Identity {
        let mut params = CertificateParams::new([NODE_IP.to_string()]).unwrap();
        params.distinguished_name.push(DnType::CommonName, user);
        params.distinguished_name.push(DnType::OrganizationName, group);
        let key = KeyPair::generate().unwrap();
        let stem = format!("{}/{}", self.path.trim_end_matches(".crt"), user.replace(':', "-"));
        let identity = Identity { certificate: format!("{stem}.crt"), key: format!("{stem}.key") };
        write(&identity.certificate, params.signed_by(&key, &self.issuer).unwrap().pem());
        write(&identity.key, key.serialize_pem());
        identity
    }

    /// Under the names that kubeadm looks for.
    pub(crate) fn copy_to(&self, directory: &Path) {
        std::fs::copy(&self.path, directory.join("ca.crt")).unwrap();
        std::fs::write(directory.join("ca.key"), self.issuer.key().serialize_pem()).unwrap();
    }

    pub(super) fn write_kubeconfig(&self, path: &str, user: &Identity) {
        let cluster = json!({"server": format!("https://{NODE_IP}:6443"), "certificate-authority": self.path});
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"client-certificate": user.certificate, "client-key": user.key}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        write(path, format!("{kubeconfig:#}"));
    }
}

fn named(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}
