//! Image names, with the meaning that containerd gives them.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

use crate::digest::{Digest, is_hex};
use crate::{Error, Result};

pub(crate) const DOCKER_HUB: &str = "docker.io";
const MAX_REPOSITORY_LENGTH: usize = 255;
const MAX_TAG_LENGTH: usize = 128;

/// A full image name. It prints as `registry/repository:tag` or `registry/repository@digest`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    registry: String,
    repository: String,
    version: Version,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Version {
    Tag(String),
    Digest(Digest),
}

impl Reference {
    /// Completes a short name: `alpine` is `docker.io/library/alpine:latest`. Beside a digest, a tag is dropped.
    pub fn parse(name: &str) -> Result<Self> {
        Self::split(name).map_err(|reason| Error::InvalidName { name: name.into(), reason })
    }

    fn split(name: &str) -> Result<Self, &'static str> {
        if name.len() == 64 && is_hex(name) {
            return Err("64 hex digits are an image's id, not a name");
        }
        let (name, digest) = match name.split_once('@') {
            Some((name, digest)) => (name, Some(Digest::try_from(digest.to_owned())?)),
            None => (name, None),
        };
        let (registry, rest) = match name.split_once('/') {
            Some(("index.docker.io", rest)) => (DOCKER_HUB, rest),
            Some((first, rest)) if names_a_registry(first) => (first, rest),
            _ => (DOCKER_HUB, name),
        };
        let (repository, tag) = rest.split_once(':').unwrap_or((rest, "latest"));
        if !is_registry(registry) {
            return Err("the registry must be a host name or address, with an optional port and no scheme");
        }
        if repository.bytes().any(|byte| byte.is_ascii_uppercase()) {
            return Err("the repository must be in lower case");
        }
        if !repository.split('/').all(is_path_component) {
            return Err("the repository must be letters and digits, joined by `.`, `_`, `-` or `/`");
        }
        if !is_tag(tag) {
            return Err("a tag is 1 to 128 letters, digits, `_`, `.` and `-`, and does not start with `.` or `-`");
        }
        let official = registry == DOCKER_HUB && !repository.contains('/');
        let repository = if official { format!("library/{repository}") } else { repository.into() };
        if repository.len() > MAX_REPOSITORY_LENGTH {
            return Err("the repository is longer than 255 characters");
        }
        let version = digest.map_or_else(|| Version::Tag(tag.into()), Version::Digest);
        Ok(Self { registry: registry.into(), repository, version })
    }

    /// The host, with its port if it has one.
    pub fn registry(&self) -> &str {
        &self.registry
    }

    pub fn repository(&self) -> &str {
        &self.repository
    }

    /// The tag, unless the name has a digest.
    pub fn tag(&self) -> Option<&str> {
        self.digest().is_none().then(|| self.version())
    }

    /// The tag or the digest.
    pub(crate) fn version(&self) -> &str {
        match &self.version {
            Version::Tag(tag) => tag,
            Version::Digest(digest) => digest.as_str(),
        }
    }

    pub(crate) fn digest(&self) -> Option<&Digest> {
        match &self.version {
            Version::Tag(_) => None,
            Version::Digest(digest) => Some(digest),
        }
    }

    pub(crate) fn at(&self, digest: &Digest) -> Self {
        Self { version: Version::Digest(digest.clone()), ..self.clone() }
    }
}

fn names_a_registry(first: &str) -> bool {
    first == "localhost" || first.bytes().any(|byte| matches!(byte, b'.' | b':' | b'A'..=b'Z'))
}

pub(crate) fn is_registry(text: &str) -> bool {
    let (host, port) = text.rsplit_once(':').filter(|_| !text.ends_with(']')).unwrap_or((text, "443"));
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let is_host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => host.len() <= 253 && host.split('.').all(is_label),
    };
    is_host && !port.starts_with('+') && port.parse::<u16>().is_ok()
}

fn is_path_component(text: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.split(alphanumeric).all(|joint| matches!(joint, "." | "_" | "__") || joint.bytes().all(|b| b == b'-'))
}

fn is_tag(text: &str) -> bool {
    (1..=MAX_TAG_LENGTH).contains(&text.len())
        && !text.starts_with(['.', '-'])
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-'))
}

impl FromStr for Reference {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::parse(name)
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.digest().is_some() { '@' } else { ':' };
        write!(f, "{}/{}{separator}{}", self.registry, self.repository, self.version())
    }
}
