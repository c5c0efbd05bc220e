//! A certificate that the node has the key of.

use minke_tls::Holder;
use rustls::client::verify_server_name;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;

use crate::now;
use crate::request::{GROUP, Subject};

#[derive(Clone)]
pub(crate) struct Held {
    /// With its key.
    pub pem: Vec<u8>,
    pub leaf: CertificateDer<'static>,
    pub start: u64,
    pub end: u64,
}

impl Held {
    pub(crate) fn parse(pem: Vec<u8>) -> Result<Self, String> {
        let chain = minke_tls::certified_key(&pem, &pem).map_err(|cause| cause.to_string())?.cert;
        let leaf = chain.into_iter().next().ok_or("it holds no PEM certificate")?;
        let (start, end) = minke_tls::validity(&leaf).ok_or("its certificate is malformed")?.into_inner();
        Ok(Self { pem, leaf, start, end })
    }

    /// One that has not begun yet counts, since it is this machine's clock that is more likely wrong.
    pub(crate) fn is_current(&self) -> bool {
        now() < self.end
    }

    /// From 70% to 90% of its life, so that a cluster's nodes do not all ask at once. Its signature is the dice.
    pub(crate) fn due(&self) -> u64 {
        let dice = u64::from(self.leaf.last().copied().unwrap_or(0));
        self.start + self.end.saturating_sub(self.start) * (700 + dice * 200 / 255) / 1000
    }

    pub(crate) fn names(&self, subject: &Subject) -> bool {
        let is_holder = |it: Holder| it.name == subject.user && it.groups.iter().any(|group| group == GROUP);
        let serves = |host: &String| {
            let parts = ParsedCertificate::try_from(&self.leaf).ok().zip(ServerName::try_from(host.as_str()).ok());
            parts.is_some_and(|(certificate, name)| verify_server_name(&certificate, &name).is_ok())
        };
        Holder::of_certificate(&self.leaf).is_some_and(is_holder) && subject.hosts.iter().all(serves)
    }
}
