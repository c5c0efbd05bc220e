//! Picks the logins for an image out of a pod's pull secrets, and the node's own file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use minke_cri::AuthConfig;
use serde::Deserialize;

use crate::scope::Repository;

#[derive(Default, Deserialize)]
#[serde(default)]
struct DockerConfig {
    auths: BTreeMap<String, Login>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Login {
    username: String,
    password: String,
    /// Base64 of `username:password`, which it overrides.
    auth: String,
    identitytoken: String,
}

/// The logins in one secret that apply to `image`, the most specific first.
pub fn logins_in_secret(secret: &BTreeMap<String, Vec<u8>>, image: &str) -> Result<Vec<AuthConfig>, String> {
    let parsed = match (secret.get(".dockerconfigjson"), secret.get(".dockercfg")) {
        (Some(json), _) => serde_json::from_slice(json).map(|config: DockerConfig| config.auths),
        (_, Some(json)) => serde_json::from_slice(json),
        (None, None) => return Err("it has no .dockerconfigjson key".into()),
    };
    // The parser's own message may quote a password.
    let all = parsed
        .map_err(|error| format!("it is not a Docker config (line {}, column {})", error.line(), error.column()))?;
    Repository::of(image).select(all).into_iter().map(Login::into_auth).collect()
}

/// The same for the first of these files that exists. It blocks.
pub fn logins_of_node(files: &[PathBuf], image: &str) -> Result<Vec<AuthConfig>, String> {
    let Some(file) = files.iter().find(|file| file.is_file()) else { return Ok(Vec::new()) };
    let key = if file.ends_with(".dockercfg") { ".dockercfg" } else { ".dockerconfigjson" };
    let read = std::fs::read(file).map_err(|error| error.to_string());
    let mut found = read.and_then(|json| logins_in_secret(&[(key.into(), json)].into(), image));
    // Docker leaves an empty entry for a login that a credential helper holds.
    found.iter_mut().for_each(|logins| logins.retain(|login| *login != AuthConfig::default()));
    found.map_err(|cause| format!("{}: {cause}", file.display()))
}

impl Login {
    fn into_auth(mut self) -> Result<AuthConfig, String> {
        if !self.auth.is_empty() {
            let pair = STANDARD_NO_PAD
                .decode(self.auth.trim().trim_end_matches('='))
                .ok()
                .and_then(|pair| String::from_utf8(pair).ok());
            let pair = pair.as_deref().and_then(|pair| pair.split_once(':'));
            let (username, password) = pair.ok_or("its auth field is not base64 of username:password")?;
            (self.username, self.password) = (username.into(), password.into());
        }
        Ok(AuthConfig {
            username: self.username,
            password: self.password,
            identity_token: self.identitytoken,
            ..AuthConfig::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_formats_are_read_and_the_narrowest_login_comes_first() {
        let auths = r#"{"reg.test": {"auth": "d2lkZTpwOnc="},
            "reg.test/team": {"username": "narrow", "password": "x"}, "other.test": {}}"#;
        for (key, json) in [(".dockercfg", auths.to_owned()), (".dockerconfigjson", format!(r#"{{"auths": {auths}}}"#))]
        {
            let found = logins_in_secret(&[(key.into(), json.into())].into(), "reg.test/team/app").unwrap();
            let pairs: Vec<_> = found.iter().map(|login| (&*login.username, &*login.password)).collect();
            assert_eq!(pairs, [("narrow", "x"), ("wide", "p:w")]);
        }
    }

    #[test]
    fn a_malformed_secret_is_reported_without_its_content() {
        let error =
            logins_in_secret(&[(".dockercfg".into(), r#"{"reg.test": "hunter2"}"#.into())].into(), "reg.test/a")
                .unwrap_err();
        assert!(error.contains("not a Docker config") && !error.contains("hunter2"), "{error}");
    }
}
