//! What the TLS servers and clients ask of their peers' certificates.
//!
//! A server's handshake checks only that a client is the `key_holder`. Each request then asks who the `holder` is.
//! `version_1` and `encoding` read what webpki does not. `trusting` is for a client that cannot know its server,
//! and `bundle` for one that is given certificates to know it by. `identity` reads a certificate of one's own, with its key.
//! `system` finds those that the machine trusts.

mod bundle;
mod encoding;
mod holder;
mod identity;
mod key_holder;
mod system;
mod trusting;
mod version_1;

pub use bundle::{bundle_client, registry_client};
pub use encoding::validity;
pub use holder::{CREDENTIAL_ID, Holder, credential_id};
pub use identity::{Unusable, certificates, certified_key};
pub use key_holder::server_config;
use rustls::crypto::{self, CryptoProvider};
pub use system::system_certificates;
pub use trusting::trusting_client;
pub use version_1::Version1;

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is small and needs only a C compiler")]
pub fn provider() -> CryptoProvider {
    crypto::ring::default_provider()
}
