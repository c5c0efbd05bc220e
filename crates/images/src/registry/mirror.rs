//! A mirror, as a flag gives it.

use std::str::FromStr;

use super::endpoint::Endpoint;
use crate::reference::{DOCKER_HUB, is_registry};

const EVERY_REGISTRY: &str = "*";

/// Written `REGISTRY=URL`, `*=URL` for every registry, or just `URL` for Docker Hub.
#[derive(Clone, Debug)]
pub struct Mirror {
    registry: String,
    endpoint: Endpoint,
}

impl Mirror {
    pub(super) fn endpoint_for(&self, registry: &str) -> Option<Endpoint> {
        (self.registry == EVERY_REGISTRY || self.registry.eq_ignore_ascii_case(registry)).then(|| self.endpoint.clone())
    }
}

impl FromStr for Mirror {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (registry, url) = match text.split_once('=') {
            Some(("index.docker.io", url)) => (DOCKER_HUB, url),
            Some((registry, url)) if registry == EVERY_REGISTRY || is_registry(registry) => (registry, url),
            Some(_) => return Err("what is before `=` must be `*`, or a registry as image names have it"),
            None => (DOCKER_HUB, text),
        };
        let endpoint = Endpoint::parse(url, |path| path.split('/').any(|part| part == "v2"))?;
        Ok(Self { registry: registry.into(), endpoint })
    }
}
