//! Finds the credentials that `docker login` and similar tools have saved.

use std::collections::BTreeMap;
use std::env;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tokio::fs;

use super::credential_helper;
use super::user::User;
use crate::Credentials;
use crate::reference::DOCKER_HUB;

/// What Docker calls its hub when it saves credentials.
const DOCKER_HUB_SERVER: &str = "https://index.docker.io/v1/";
const MAX_CONFIG_BYTES: u64 = 4 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    auths: Option<BTreeMap<String, Login>>,
    creds_store: Option<String>,
    cred_helpers: Option<BTreeMap<String, String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Login {
    auth: String,
    username: String,
    password: String,
    identitytoken: String,
    registrytoken: String,
}

/// A configuration or a helper that does not work gets a warning, since public images need neither.
pub(super) async fn credentials(registry: &str) -> Option<Credentials> {
    let invoker = User::behind_sudo().await;
    for (directory, user) in directories(invoker.as_ref()).await {
        let path = directory.join("config.json");
        match look_up(&path, registry, user).await {
            Ok(None) => {}
            Ok(found) => return found,
            Err(cause) => tracing::warn!("no credentials for {registry} from {}: {cause}", path.display()),
        }
    }
    None
}

/// Where to look, each with the user whose helpers it names, if that is not this process's.
async fn directories(invoker: Option<&User>) -> Vec<(PathBuf, Option<&User>)> {
    if let Some(directory) = env::var_os("DOCKER_CONFIG").filter(|value| !value.is_empty()).map(PathBuf::from) {
        let is_roots = fs::metadata(directory.join("config.json")).await.is_ok_and(|file| file.uid() == 0);
        return vec![(directory, invoker.filter(|_| !is_roots))];
    }
    let mut homes = Vec::from_iter(invoker.map(|user| (user.home.clone(), Some(user))));
    // Some forms of sudo keep the invoker's HOME.
    let own = env::home_dir().filter(|home| invoker.is_none_or(|user| user.home != *home));
    homes.push((own.unwrap_or_else(|| "/root".into()), None));
    homes.into_iter().map(|(home, user)| (home.join(".docker"), user)).collect()
}

async fn look_up(path: &Path, registry: &str, user: Option<&User>) -> Result<Option<Credentials>, String> {
    let bytes = match fs::metadata(path).await {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Ok(file) if !file.is_file() || file.len() > MAX_CONFIG_BYTES => return Err("it is not a small file".into()),
        _ => fs::read(path).await.map_err(|error| error.to_string())?,
    };
    if bytes.trim_ascii().is_empty() {
        return Ok(None);
    }
    // The parser's own message may quote a secret.
    let config: Config = serde_json::from_slice(&bytes).map_err(|error| format!("line {} is invalid", error.line()))?;
    let login = entry(config.auths.as_ref(), registry);
    let helper = entry(config.cred_helpers.as_ref(), registry).or(config.creds_store.as_ref());
    let mut failure = None;
    if let Some(helper) = helper.filter(|helper| !helper.is_empty()) {
        let server = if registry == DOCKER_HUB { DOCKER_HUB_SERVER } else { registry };
        match credential_helper::get(helper, server, user).await {
            Ok(None) => {}
            Ok(found) => return Ok(found),
            Err(cause) => failure = Some(cause),
        }
    }
    match (login.map(Login::credentials).transpose()?.flatten(), failure) {
        (None, Some(cause)) => Err(cause),
        (found, _) => Ok(found),
    }
}

/// Keys may be URLs, and Docker Hub goes by several names.
fn entry<'a, T>(entries: Option<&'a BTreeMap<String, T>>, registry: &str) -> Option<&'a T> {
    let names_registry = |key: &str| match key.split_once("://").map_or(key, |(_, rest)| rest).split('/').next() {
        Some("index.docker.io" | super::endpoint::DOCKER_HUB_API) => registry == DOCKER_HUB,
        host => host.is_some_and(|host| host.eq_ignore_ascii_case(registry)),
    };
    let entries = entries?;
    entries.get(registry).or_else(|| entries.iter().find(|(key, _)| names_registry(key)).map(|(_, entry)| entry))
}

impl Login {
    fn credentials(&self) -> Result<Option<Credentials>, &'static str> {
        Ok(Some(if !self.registrytoken.is_empty() {
            Credentials::RegistryToken(self.registrytoken.clone())
        } else if !self.identitytoken.is_empty() {
            Credentials::IdentityToken(self.identitytoken.clone())
        } else if !self.auth.is_empty() {
            Credentials::from_encoded(&self.auth).ok_or("its `auth` is not the base64 of `username:password`")?
        } else if !self.username.is_empty() {
            Credentials::Basic { username: self.username.clone(), password: self.password.clone() }
        } else {
            return Ok(None);
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_matches_its_own_registry_and_no_other() {
        for (key, registry, matches) in [
            ("https://index.docker.io/v1/", "docker.io", true),
            ("registry-1.docker.io", "docker.io", true),
            ("https://example.test:5000/v2/", "example.test:5000", true),
            ("example.test:5000", "example.test", false),
            ("example.test", "example.test.other.test", false),
            ("https://index.docker.io/v1/", "example.test", false),
        ] {
            let entries = BTreeMap::from([(key.to_owned(), ())]);
            assert_eq!(entry(Some(&entries), registry).is_some(), matches, "{key} for {registry}");
        }
    }
}
