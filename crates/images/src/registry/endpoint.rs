//! A place to ask for a registry's images: the registry itself, or a mirror.

use std::path::PathBuf;

use reqwest::Url;

use super::transport::{host_of, is_loopback};
use crate::reference::DOCKER_HUB;
use crate::{Error, Reference, Result};

pub(super) const DOCKER_HUB_API: &str = "registry-1.docker.io";

#[derive(Clone, Debug)]
pub(super) struct Endpoint {
    /// What a repository's name follows, which is usually `/v2/`.
    pub root: Url,
    /// In its place, if the server turns out to speak plain HTTP.
    pub plain_root: Option<Url>,
    /// Whether it is trusted to say what a tag points to. All else is checked against a digest.
    pub resolves: bool,
    /// Files of CAs to trust for it alone.
    pub authorities: Vec<PathBuf>,
}

impl Endpoint {
    pub(super) fn origin(reference: &Reference) -> Result<Self> {
        let root = |scheme| {
            let url = Url::parse(&format!("{scheme}://{}/v2/", api_host(reference)));
            url.map_err(|_| Error::InvalidName { name: reference.to_string(), reason: "the registry is not a host" })
        };
        Ok(Self { plain_root: Some(root("http")?).filter(is_loopback), ..Self::at(root("https")?) })
    }

    /// `/v2` is added to the path, unless `is_root` says of that path that it is complete.
    pub(super) fn parse(url: &str, is_root: impl FnOnce(&str) -> bool) -> Result<Self, &'static str> {
        let url = if url.contains("://") { Url::parse(url) } else { Url::parse(&format!("https://{url}")) };
        let url = url.ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or("a mirror's URL must be https://HOST[:PORT][/PATH], or the same with http")?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("a mirror's credentials belong in Docker's config.json, not in its URL");
        }
        if url.query().is_some() || url.fragment().is_some() {
            return Err("a mirror's URL has no query or fragment");
        }
        let path = url.path().trim_end_matches('/');
        url.set_path(&if is_root(path) { format!("{path}/") } else { format!("{path}/v2/") });
        Ok(Self::at(url))
    }

    fn at(root: Url) -> Self {
        Self { root, plain_root: None, resolves: true, authorities: Vec::new() }
    }

    pub(super) fn host(&self) -> String {
        host_of(&self.root)
    }

    pub(super) fn is_origin_of(&self, reference: &Reference) -> bool {
        let origin = Url::parse(&format!("{}://{}", self.root.scheme(), api_host(reference)));
        origin.is_ok_and(|origin| origin.origin() == self.root.origin())
    }
}

fn api_host(reference: &Reference) -> &str {
    if reference.registry() == DOCKER_HUB { DOCKER_HUB_API } else { reference.registry() }
}
