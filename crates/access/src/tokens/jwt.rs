//! JSON Web Tokens, signed with ES256, and the documents that let others check them.

use base64::prelude::*;
use minke_model::Status;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::ISSUER;
use crate::Access;

const ALGORITHM: &str = "ES256";
const KEYS_PATH: &str = "/openid/v1/jwks";

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

impl Access {
    pub(super) fn sign(&self, claims: &Value) -> Result<String, Status> {
        let header = json!({"alg": ALGORITHM, "kid": self.key_id()});
        let signed = format!("{}.{}", encode(header.to_string()), encode(claims.to_string()));
        let signature = self.pki.token_key().sign(signed.as_bytes());
        Ok(format!("{signed}.{}", encode(signature.ok_or_else(|| Status::internal("no random bytes to sign with"))?)))
    }

    /// None unless this cluster signed it. There is one key and one algorithm, so its header has no say.
    pub(super) fn claims(&self, token: &str) -> Option<Value> {
        let (signed, signature) = token.rsplit_once('.')?;
        self.good_tokens.get_or_check(token.as_bytes(), || {
            let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?;
            self.pki.token_key().has_signed(signed.as_bytes(), &signature).then_some(())
        })?;
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(signed.split_once('.')?.1).ok()?).ok()
    }

    fn key_id(&self) -> String {
        encode(Sha256::digest(self.pki.token_key().info()))
    }

    /// OpenID's configuration or keys, with the content type, if `path` is one of theirs.
    pub fn document(&self, path: &str) -> Option<(&'static str, Value)> {
        match path.strip_suffix('/').unwrap_or(path) {
            "/.well-known/openid-configuration" => {
                let configuration = json!({
                    "issuer": ISSUER,
                    "jwks_uri": format!("{ISSUER}{KEYS_PATH}"),
                    "response_types_supported": ["id_token"],
                    "subject_types_supported": ["public"],
                    "id_token_signing_alg_values_supported": [ALGORITHM],
                });
                Some(("application/json", configuration))
            }
            KEYS_PATH => {
                let (x, y) = self.pki.token_key().coordinates();
                let key = json!({
                    "use": "sig", "kty": "EC", "kid": self.key_id(), "crv": "P-256", "alg": ALGORITHM,
                    "x": encode(x), "y": encode(y),
                });
                Some(("application/jwk-set+json", json!({"keys": [key]})))
            }
            _ => None,
        }
    }
}
