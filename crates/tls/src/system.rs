//! The authorities that this machine trusts.

use std::env;

use rustls::pki_types::CertificateDer;

const USUAL_DIRECTORY: &str = "/etc/ssl/certs";

/// There may be none, which is no obstacle to plain HTTP or to a private CA.
pub fn system_certificates() -> Vec<CertificateDer<'static>> {
    let mut found = rustls_native_certs::load_native_certs();
    for error in found.errors {
        tracing::debug!("reading the system's certificates: {error}");
    }
    // As in OpenSSL and Go, naming a file does not turn the usual directory off.
    if env::var_os("SSL_CERT_FILE").is_some() && env::var_os("SSL_CERT_DIR").is_none() {
        found.certs.extend(rustls_native_certs::load_certs_from_paths(None, Some(USUAL_DIRECTORY.as_ref())).certs);
    }
    found.certs
}
