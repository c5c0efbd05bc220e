//! The certificate of a node that was given none.

use std::fs::DirBuilder;
use std::net::IpAddr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use minke_files::{Flush, PRIVATE, PUBLIC, replace};
use rcgen::{CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, KeyPair};

use crate::Error;

/// Returns the paths of the certificate and of its key.
pub(super) fn ensure(directory: &Path, node_name: &str, addresses: &[IpAddr]) -> Result<[PathBuf; 2], Error> {
    let paths = ["kubelet.crt", "kubelet.key"].map(|name| directory.join(name));
    let [certificate_path, key_path] = &paths;
    if !certificate_path.exists() {
        let (certificate, key) =
            generate(node_name, addresses).map_err(|error| Error::file(certificate_path, error))?;
        DirBuilder::new().recursive(true).mode(0o755).create(directory).map_err(|it| Error::file(directory, it))?;
        // In this order, so that no crash leaves a certificate without its key.
        for (path, mode, contents) in [(key_path, PRIVATE, key), (certificate_path, PUBLIC, certificate)] {
            replace(path, contents.as_bytes(), mode, Flush::Contents).map_err(|error| Error::file(path, error))?;
        }
    }
    Ok(paths)
}

/// It does not expire, since nothing would renew it.
fn generate(node_name: &str, addresses: &[IpAddr]) -> Result<(String, String), rcgen::Error> {
    let names: Vec<_> = [node_name.to_owned()].into_iter().chain(addresses.iter().map(IpAddr::to_string)).collect();
    let mut parameters = CertificateParams::new(names)?;
    parameters.distinguished_name = DistinguishedName::new();
    parameters.distinguished_name.push(DnType::CommonName, node_name);
    parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let key = KeyPair::generate()?;
    Ok((parameters.self_signed(&key)?.pem(), key.serialize_pem()))
}
