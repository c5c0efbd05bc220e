//! Users who show a client certificate from the cluster's CA.

use std::ops::RangeInclusive;

use minke_model::User;
use minke_tls::{CREDENTIAL_ID, Holder};
use rustls::pki_types::{CertificateDer, UnixTime};

use crate::Access;

#[derive(Clone)]
pub(crate) struct Certified {
    user: User,
    /// In seconds since 1970.
    validity: RangeInclusive<u64>,
}

impl Access {
    /// None if the chain is not good at this time. The handshake has shown that the client holds the leaf's key.
    pub(crate) fn user_of_chain(&self, chain: &[CertificateDer], now: UnixTime) -> Option<User> {
        let (leaf, intermediates) = chain.split_first()?;
        let check = || {
            let algorithms = minke_tls::provider().signature_verification_algorithms.all;
            let Holder { name, uid, groups } =
                Holder::verify(leaf, intermediates, self.pki.anchors(), algorithms, now).ok()?;
            let extra = [(CREDENTIAL_ID.into(), vec![minke_tls::credential_id(leaf)])].into();
            let user = User { name, uid: uid.unwrap_or_default(), groups, extra };
            Some(Certified { user, validity: minke_tls::validity(leaf)? })
        };
        // An intermediate may expire before its leaf.
        let certified =
            if intermediates.is_empty() { self.good_certificates.get_or_check(leaf, check) } else { check() };
        certified.filter(|it| it.validity.contains(&now.as_secs()) && !it.user.name.is_empty()).map(|it| it.user)
    }
}
