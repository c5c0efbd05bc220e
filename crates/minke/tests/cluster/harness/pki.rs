//! Certificates and kubeconfigs.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;

use super::NODE_IP;
use super::machine::write;

const DIRECTORY: &str = "/etc/kubernetes/pki";

pub(crate) struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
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
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let path = format!("{DIRECTORY}/{name}.crt");
        write(&path, issuer.pem());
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
