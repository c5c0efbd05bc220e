//! Files that hold an identity: kubeconfigs, and plain PEM.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use base64::prelude::*;
use minke_files::{Flush, PRIVATE, replace};

use crate::Error;
use crate::authority::Authority;
use crate::identity::{Identity, Profile};

pub(crate) struct KeptFile {
    pub path: PathBuf,
    pub profile: Profile,
    /// With the API's URL, it is a kubeconfig.
    pub server: Option<String>,
}

impl KeptFile {
    /// Writes only if something has changed. Returns when the certificate is due for renewal.
    pub(crate) fn refresh(&self, authority: &Authority, now: u64) -> Result<u64, Error> {
        let text = fs::read_to_string(&self.path).unwrap_or_default();
        let pem = if self.server.is_some() { pem_in_kubeconfig(&text) } else { text };
        let write = |identity: &Identity| {
            write_if_changed(&self.path, PRIVATE, &self.render(identity, authority)).map(|()| identity.due())
        };
        let renew = || write(&self.profile.issue(authority, now)?);
        match self.profile.recognize(&pem, authority, now) {
            Some(kept) if kept.is_fresh(now) => write(&kept),
            // A full disk must not stop what still works.
            Some(kept) => renew().or_else(|error| {
                tracing::warn!("{error}; its old certificate stays in use");
                write(&kept).map(|_| now)
            }),
            None => renew(),
        }
    }

    fn render(&self, identity: &Identity, authority: &Authority) -> String {
        let Identity { certificate_pem, key_pem, .. } = identity;
        let Some(server) = &self.server else { return format!("{certificate_pem}{key_pem}") };
        let [ca, certificate, key] = [&authority.pem, certificate_pem, key_pem].map(|pem| BASE64_STANDARD.encode(pem));
        let user = &self.profile.name;
        format!(
            "\
apiVersion: v1
kind: Config
current-context: minke
contexts:
- name: minke
  context:
    cluster: minke
    user: {user:?}
clusters:
- name: minke
  cluster:
    server: {server}
    certificate-authority-data: {ca}
users:
- name: {user:?}
  user:
    client-certificate-data: {certificate}
    client-key-data: {key}
"
        )
    }
}

pub(crate) fn pem_in_kubeconfig(text: &str) -> String {
    let field = |name| {
        let encoded = text.lines().find_map(|line| line.trim_start().strip_prefix(name))?;
        String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()
    };
    ["client-certificate-data:", "client-key-data:"].into_iter().filter_map(field).collect()
}

/// Readers see the old contents or the new. It does not sync: what a power cut spoils is written again at the next start.
pub(crate) fn write_if_changed(path: &Path, mode: u32, contents: &str) -> Result<(), Error> {
    let is_too_open = fs::metadata(path).is_ok_and(|found| found.permissions().mode() & 0o777 & !mode != 0);
    if !is_too_open && fs::read(path).is_ok_and(|found| found == contents.as_bytes()) {
        return Ok(());
    }
    replace(path, contents.as_bytes(), mode, Flush::Nothing).map_err(|error| Error::file(path, error))
}
