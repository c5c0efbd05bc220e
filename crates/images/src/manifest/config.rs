//! An image's configuration: how to run it, and which layers make it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::parse_json;
use super::platform::Platform;
use crate::digest::{Algorithm, Digest};
use crate::{Config, Error, Result};

/// As many as other runtimes take, and as fit in the options of one overlay mount.
const MAX_LAYERS: usize = 128;
/// Hex digits of a chain id in the name of a layer's directory: few enough for `MAX_LAYERS` of them to fit in a page.
const LAYER_NAME_LENGTH: usize = 24;

/// All that the store needs to know of an image, but for the content of its layers.
pub(crate) struct Blueprint {
    pub(crate) id: Digest,
    pub(crate) size: u64,
    pub(crate) config: Config,
    pub(crate) diff_ids: Vec<Digest>,
    /// The layers' names in the store. Each stands for its layer on top of exactly the ones before it.
    pub(crate) layers: Vec<String>,
}

#[derive(Deserialize)]
struct Fields {
    #[serde(flatten)]
    platform: Platform,
    config: Option<Settings>,
    rootfs: RootFs,
}

#[derive(Deserialize)]
struct RootFs {
    diff_ids: Option<Vec<Digest>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Settings {
    user: Option<String>,
    env: Option<Vec<String>>,
    entrypoint: Option<Vec<String>>,
    cmd: Option<Vec<String>>,
    working_dir: Option<String>,
    stop_signal: Option<String>,
    volumes: Option<BTreeMap<String, IgnoredAny>>,
}

impl Blueprint {
    /// `layer_sizes` are those of the layers that the manifest lists.
    pub(crate) fn parse(config: &[u8], layer_sizes: &[u64]) -> Result<Self> {
        let fields: Fields = parse_json("the image's configuration", config)?;
        let diff_ids = fields.rootfs.diff_ids.unwrap_or_default();
        let (listed, described) = (layer_sizes.len(), diff_ids.len());
        if listed != described {
            return Err(Error::Refused(format!("its manifest has {listed} layers and its configuration {described}")));
        }
        if listed > MAX_LAYERS {
            return Err(Error::Refused(format!("it has {listed} layers, and the limit is {MAX_LAYERS}")));
        }
        let id = Digest::of(Algorithm::Sha256, config);
        fields.platform.check_runs_here(&id)?;
        let settings = fields.config.unwrap_or_default();
        Ok(Self {
            id,
            size: layer_sizes.iter().fold(config.len() as u64, |sum, &size| sum.saturating_add(size)),
            config: Config {
                user: settings.user.unwrap_or_default(),
                env: settings.env.unwrap_or_default(),
                entrypoint: settings.entrypoint.unwrap_or_default(),
                cmd: settings.cmd.unwrap_or_default(),
                working_dir: settings.working_dir.unwrap_or_default(),
                stop_signal: settings.stop_signal.unwrap_or_default(),
                volumes: settings.volumes.unwrap_or_default().into_keys().collect(),
            },
            layers: layer_names(&diff_ids),
            diff_ids,
        })
    }

    pub(crate) fn check_diff_id(&self, layer: usize, actual: &Digest) -> Result<()> {
        self.diff_ids[layer].check(actual).map_err(|error| error.within("its content"))
    }
}

/// Like OCI's chain ids, each is a hash of the layer's diff id and of the hash before it.
fn layer_names(diff_ids: &[Digest]) -> Vec<String> {
    let mut chain = String::new();
    let name = |diff_id| {
        chain = Digest::of(Algorithm::Sha256, format!("{chain} {diff_id}").as_bytes()).hex().to_owned();
        chain[..LAYER_NAME_LENGTH].to_owned()
    };
    diff_ids.iter().map(name).collect()
}
