//! What proves to a registry who is pulling.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

#[derive(Clone, PartialEq, Eq)]
pub enum Credentials {
    Basic {
        username: String,
        password: String,
    },
    /// An OAuth2 refresh token, which the registry's token service exchanges for a bearer token.
    IdentityToken(String),
    /// A bearer token, sent to the registry as it is.
    RegistryToken(String),
}

impl Credentials {
    /// Decodes the base64 of `username:password`, as in the `auth` field of Docker's configuration and of CRI.
    pub fn from_encoded(auth: &str) -> Option<Self> {
        let decoded = String::from_utf8(STANDARD_NO_PAD.decode(auth.trim().trim_end_matches('=')).ok()?).ok()?;
        let (username, password) = decoded.split_once(':')?;
        Some(Self::Basic { username: username.into(), password: password.trim_end_matches(['\0', '\n']).into() })
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}
