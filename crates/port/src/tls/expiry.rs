//! Says so when the port's certificate has expired, since only its clients would notice.

use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use rustls::pki_types::CertificateDer;

use crate::Certificate;

pub(super) struct Expiry {
    remedy: String,
    is_told: AtomicBool,
}

impl Expiry {
    pub(super) fn of(certificate: &Certificate) -> Self {
        let remedy = match certificate {
            Certificate::Files { certificate, key } => {
                format!("put a new one in {}, and its key in {}", certificate.display(), key.display())
            }
            Certificate::SelfSigned { directory, .. } => {
                format!("remove {}, and restart the node", directory.join("kubelet.crt").display())
            }
            Certificate::Awaited { .. } => {
                "find the node's request with `kubectl get csr`, and run `kubectl certificate approve` on it".into()
            }
        };
        Self { remedy, is_told: AtomicBool::new(false) }
    }

    /// The warning, unless that was given for the last one that it was shown.
    pub(super) fn news_of(&self, leaf: &CertificateDer) -> Option<String> {
        let end = Timestamp::from_second((*minke_tls::validity(leaf)?.end()).try_into().ok()?).ok()?;
        let has_expired = end < Timestamp::now();
        let was_told = self.is_told.swap(has_expired, Ordering::Relaxed);
        (has_expired && !was_told).then(|| {
            format!(
                "the node's serving certificate expired at {end}, so clients that check it cannot connect. \
                 To recover, {}",
                self.remedy
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, KeyPair, date_time_ymd};

    use super::*;

    #[test]
    fn each_lapse_is_told_of_once_with_its_remedy() {
        let expiry = Expiry::of(&Certificate::Files { certificate: "/tls.crt".into(), key: "/tls.key".into() });
        let news = [2999, 2001, 2001, 2999, 2002].map(|year| {
            let mut parameters = CertificateParams::default();
            parameters.not_after = date_time_ymd(year, 1, 1);
            expiry.news_of(parameters.self_signed(&KeyPair::generate().unwrap()).unwrap().der())
        });
        assert_eq!(news.each_ref().map(Option::is_some), [false, true, false, false, true]);
        assert!(news[1].as_ref().is_some_and(|text| text.contains("2001-01-01") && text.contains("/tls.crt")));
    }
}
