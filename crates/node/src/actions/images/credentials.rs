//! Picks the logins for an image out of a pod's pull secrets, and the node's own file.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use minke_cri::AuthConfig;
use serde::Deserialize;

use crate::references::Data;

const DOCKER_HUB: &str = "docker.io";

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
pub(super) fn logins(secret: &Data, image: &str) -> Result<Vec<AuthConfig>, String> {
    let parsed = match (secret.get(".dockerconfigjson"), secret.get(".dockercfg")) {
        (Some(json), _) => serde_json::from_slice(json).map(|config: DockerConfig| config.auths),
        (_, Some(json)) => serde_json::from_slice(json),
        (None, None) => return Err("it has no .dockerconfigjson key".into()),
    };
    // The parser's own message may quote a password.
    let all = parsed
        .map_err(|error| format!("it is not a Docker config (line {}, column {})", error.line(), error.column()))?;
    let mut matching: Vec<_> = all.into_iter().filter(|(scope, _)| covers(scope, image)).collect();
    matching.sort_by_key(|(scope, _)| Reverse((split_scope(scope).1.len(), !scope.contains('*'))));
    matching.into_iter().map(|(_, login)| login.into_auth()).collect()
}

/// The same for the first of these files that exists. It blocks.
pub(super) fn logins_of_node(files: &[PathBuf], image: &str) -> Result<Vec<AuthConfig>, String> {
    let Some(file) = files.iter().find(|file| file.is_file()) else { return Ok(Vec::new()) };
    let key = if file.ends_with(".dockercfg") { ".dockercfg" } else { ".dockerconfigjson" };
    let read = std::fs::read(file).map_err(|error| error.to_string());
    let mut found = read.and_then(|json| logins(&[(key.into(), json)].into(), image));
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

fn canonical(host: &str) -> &str {
    if matches!(host, "index.docker.io" | "registry-1.docker.io") { DOCKER_HUB } else { host }
}

/// The registry, and a prefix of repositories in it.
fn split_scope(scope: &str) -> (&str, &str) {
    let scope = scope.split_once("://").map_or(scope, |(_, rest)| rest);
    let (host, path) = scope.split_once('/').unwrap_or((scope, ""));
    (canonical(host), path.strip_prefix("v1/").or(path.strip_prefix("v2/")).unwrap_or(path).trim_end_matches('/'))
}

/// A `*` in a scope stands for part of one label of a host name, never for a dot or a port.
fn covers(scope: &str, image: &str) -> bool {
    let (host, repository) = match image.split_once('/') {
        Some((host, rest)) if host.contains(['.', ':']) || host == "localhost" => (canonical(host), rest.to_owned()),
        Some(_) => (DOCKER_HUB, image.to_owned()),
        None => (DOCKER_HUB, format!("library/{image}")),
    };
    let (pattern, prefix) = split_scope(scope);
    let [(pattern, wanted_port), (host, port)] =
        [pattern, host].map(|host| host.rsplit_once(':').unwrap_or((host, "")));
    let label_matches = |(pattern, label): (&str, &str)| match pattern.split_once('*') {
        Some((start, end)) => label.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == label,
    };
    wanted_port == port
        && pattern.split('.').count() == host.split('.').count()
        && pattern.split('.').zip(host.split('.')).all(label_matches)
        && repository.starts_with(prefix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_only_to_the_registry_that_it_names() {
        for (scope, image, expected) in [
            ("https://index.docker.io/v1/", "busybox", true),
            ("docker.io/library", "busybox:1", true),
            ("docker.io", "team/app", true),
            ("docker.io", "reg.test/app", false),
            ("reg.test", "reg.test/app@sha256:00", true),
            ("reg.test", "reg.test.evil.test/app", false),
            ("reg.test", "reg.test:5000/app", false),
            ("http://localhost:5000", "localhost:5000/app", true),
            ("*.reg.test", "eu.reg.test/app", true),
            ("*.reg.test", "a.eu.reg.test/app", false),
            ("*.reg.test", "reg.test/app", false),
            ("reg.test/team", "reg.test/team/app", true),
            ("reg.test/team", "reg.test/other/app", false),
        ] {
            assert_eq!(covers(scope, image), expected, "{scope} and {image}");
        }
    }

    #[test]
    fn both_formats_are_read_and_the_narrowest_login_comes_first() {
        let auths = r#"{"reg.test": {"auth": "d2lkZTpwOnc="},
            "reg.test/team": {"username": "narrow", "password": "x"}, "other.test": {}}"#;
        for (key, json) in [(".dockercfg", auths.to_owned()), (".dockerconfigjson", format!(r#"{{"auths": {auths}}}"#))]
        {
            let found = logins(&[(key.into(), json.into())].into(), "reg.test/team/app").unwrap();
            let pairs: Vec<_> = found.iter().map(|login| (&*login.username, &*login.password)).collect();
            assert_eq!(pairs, [("narrow", "x"), ("wide", "p:w")]);
        }
    }

    #[test]
    fn a_malformed_secret_is_reported_without_its_content() {
        let error =
            logins(&[(".dockercfg".into(), r#"{"reg.test": "hunter2"}"#.into())].into(), "reg.test/a").unwrap_err();
        assert!(error.contains("not a Docker config") && !error.contains("hunter2"), "{error}");
    }
}
