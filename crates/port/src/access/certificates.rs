//! Users who show a client certificate.

use std::path::PathBuf;

use minke_tls::{CREDENTIAL_ID, Holder};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, TrustAnchor, UnixTime};

use super::{Finding, User};
use crate::Error;
use crate::tls::Reloaded;

pub(super) struct Issuers {
    anchors: Reloaded<Vec<TrustAnchor<'static>>, 1>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Issuers {
    pub(super) fn new(file: PathBuf) -> Result<Self, Error> {
        let anchors = Reloaded::new([file], |[path], [pem]| {
            let anchor = |it| webpki::anchor_from_trusted_cert(it).map(|anchor| anchor.to_owned());
            let certificates = minke_tls::certificates(pem).map_err(|cause| Error::file(path, cause))?;
            let anchors: Result<_, _> = certificates.iter().map(anchor).collect();
            anchors.map_err(|error| Error::file(path, format_args!("a certificate in it is malformed ({error})")))
        })?;
        Ok(Self { anchors, algorithms: minke_tls::provider().signature_verification_algorithms })
    }

    pub(super) fn identify(&self, chain: &[CertificateDer]) -> Finding {
        let Some((leaf, intermediates)) = chain.split_first() else { return Ok(None) };
        let holder = Holder::verify(leaf, intermediates, &self.anchors.current(), self.algorithms.all, UnixTime::now());
        let Holder { name, uid, groups } =
            holder.map_err(|cause| format!("the client's certificate is not accepted: {cause}"))?;
        let extra = Some([(CREDENTIAL_ID.into(), vec![minke_tls::credential_id(leaf)])].into());
        Ok((!name.is_empty()).then_some(User { name, uid, groups, extra }))
    }
}
