//! Users who show a client certificate from the cluster's CA.

use std::ops::RangeInclusive;

use minke_model::User;
use minke_tls::{CREDENTIAL_ID, Holder};
use rustls::pki_types::{CertificateDer, UnixTime};

use crate::Access;

#[derive(Clone)]
pub(crate) struct Certified {
    user: User,
    /// When all of its chain is valid, in seconds since 1970.
    validity: Option<RangeInclusive<u64>>,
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
            Some(Certified { user, validity: shared_validity(chain) })
        };
        // OpenSSL's clients send the authority's certificate too, so chains of several are common.
        let key = Vec::from_iter(chain.iter().map(|each| [&each.len().to_le_bytes()[..], each].concat())).concat();
        let known = self.good_certificates.get_or_check(&key, check)?;
        // The one that has expired may be one that the leaf does not need.
        let is_valid = known.validity.as_ref().is_some_and(|period| period.contains(&now.as_secs()));
        Some(if is_valid { known } else { check()? }.user).filter(|user| !user.name.is_empty())
    }
}

fn shared_validity(chain: &[CertificateDer]) -> Option<RangeInclusive<u64>> {
    chain.iter().try_fold(0..=u64::MAX, |shared, certificate| {
        let own = minke_tls::validity(certificate)?;
        Some(*shared.start().max(own.start())..=*shared.end().min(own.end()))
    })
}
