//! The CA and the key that signs tokens. They share one file, which is there whole or not at all.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    PKCS_ECDSA_P256_SHA256, PublicKeyData,
};
use ring::rand::SystemRandom;
use ring::signature::{
    ECDSA_P256_SHA256_FIXED, ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair as _, UnparsedPublicKey,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, TrustAnchor};

use crate::{Error, identity};

/// The first line ends in the version. The CA's key, its certificate and the token key follow, in PEM.
const HEADER: &str = "minke authority, format ";
const VERSION: u32 = 1;

pub(crate) struct Authority {
    pub pem: String,
    pub anchors: [TrustAnchor<'static>; 1],
    pub issuer: Issuer<'static, KeyPair>,
    pub token_key: TokenKey,
}

impl Authority {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let fault = |error: io::Error| Error::file(path, error);
        let directory = path.parent().unwrap_or(path);
        DirBuilder::new().recursive(true).mode(0o755).create(directory).map_err(fault)?;
        // Of two that start at once, only one makes it.
        let lock = File::open(directory).map_err(fault)?;
        lock.lock().map_err(fault)?;
        let text = match fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let text = generate()?;
                minke_files::write_secret(path, text.as_bytes()).map_err(fault)?;
                text
            }
            other => other.map_err(fault)?,
        };
        let version = text.lines().next().and_then(|line| line.strip_prefix(HEADER)?.parse::<u32>().ok());
        if let Some(version) = version.filter(|version| *version > VERSION) {
            return Err(Error::file(
                path,
                format_args!("it has format {version}, and this minke reads only {VERSION}"),
            ));
        }
        let damaged =
            "it is damaged; restore it, or remove it to start a new CA, which ends every certificate and token";
        version.and_then(|_| Self::parse(&text)).ok_or_else(|| Error::file(path, damaged))
    }

    fn parse(text: &str) -> Option<Self> {
        let keys: Vec<_> = PrivatePkcs8KeyDer::pem_slice_iter(text.as_bytes()).collect::<Result<_, _>>().ok()?;
        let [own_key, token_key] = &keys[..] else { return None };
        let own_key = KeyPair::from_pkcs8_der_and_sign_algo(own_key, &PKCS_ECDSA_P256_SHA256).ok()?;
        let pem = identity::pem_block(text, "CERTIFICATE")?;
        let certificate = CertificateDer::from_pem_slice(pem.as_bytes()).ok()?;
        let anchor = webpki::anchor_from_trusted_cert(&certificate).ok()?.to_owned();
        anchor.subject_public_key_info.ends_with(own_key.public_key_raw()).then_some(())?;
        let (issuer, token_key) = (Issuer::new(parameters(), own_key), TokenKey::parse(token_key)?);
        Some(Self { pem: pem.into(), anchors: [anchor], issuer, token_key })
    }
}

/// On P-256, which is many times quicker than the default curve.
pub(crate) fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)
}

fn generate() -> Result<String, Error> {
    let (own_key, token_key) = (new_key()?, new_key()?);
    let certificate = parameters().self_signed(&own_key)?;
    Ok(format!("{HEADER}{VERSION}\n{}{}{}", own_key.serialize_pem(), certificate.pem(), token_key.serialize_pem()))
}

/// It is valid at all times, so the clock at its making does not matter. Its name is part of the format.
fn parameters() -> CertificateParams {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name = DistinguishedName::new();
    parameters.distinguished_name.push(DnType::CommonName, "minke-ca");
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyCertSign];
    parameters.not_before = rcgen::date_time_ymd(1970, 1, 1);
    parameters.not_after = rcgen::date_time_ymd(9999, 1, 1);
    parameters
}

/// Signs as JOSE's ES256 does.
pub struct TokenKey {
    pair: EcdsaKeyPair,
    info: Vec<u8>,
}

impl TokenKey {
    fn parse(key: &PrivatePkcs8KeyDer) -> Option<Self> {
        let info = KeyPair::from_pkcs8_der_and_sign_algo(key, &PKCS_ECDSA_P256_SHA256).ok()?.subject_public_key_info();
        let pair =
            EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, key.secret_pkcs8_der(), &SystemRandom::new());
        Some(Self { pair: pair.ok()?, info })
    }

    /// None if the kernel gives no random bytes.
    pub fn sign(&self, message: &[u8]) -> Option<Vec<u8>> {
        self.pair.sign(&SystemRandom::new(), message).ok().map(|signature| signature.as_ref().into())
    }

    pub fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, self.pair.public_key()).verify(message, signature).is_ok()
    }

    /// The public key, as X.509's SubjectPublicKeyInfo.
    pub fn info(&self) -> &[u8] {
        &self.info
    }

    /// The public key's x and y.
    pub fn coordinates(&self) -> (&[u8], &[u8]) {
        self.pair.public_key().as_ref()[1..].split_at(32)
    }
}
