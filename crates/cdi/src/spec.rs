//! One file. A field that is not known here makes it unusable, since a device might not work without it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

const MAX_MIB: u64 = 16;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Spec {
    cdi_version: String,
    /// As in `vendor.example/gpu`.
    pub kind: String,
    devices: Vec<Device>,
    /// What any of its devices needs.
    pub container_edits: Option<Edits>,
    #[serde(rename = "annotations")]
    _annotations: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Device {
    #[serde(deserialize_with = "text_or_number")]
    name: String,
    container_edits: Edits,
    #[serde(rename = "annotations")]
    _annotations: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Edits {
    /// Each is `NAME=VALUE`.
    #[serde(deserialize_with = "or_empty")]
    pub env: Vec<String>,
    #[serde(deserialize_with = "or_empty")]
    pub device_nodes: Vec<DeviceNode>,
    #[serde(deserialize_with = "or_empty")]
    pub mounts: Vec<Mount>,
    #[serde(deserialize_with = "or_empty")]
    pub hooks: Vec<Hook>,
    #[serde(deserialize_with = "or_empty")]
    pub additional_gids: Vec<u32>,
}

/// What it leaves out is that of the node at `host_path`, or else at `path`, on the host.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DeviceNode {
    pub path: String,
    pub host_path: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub major: Option<i64>,
    pub minor: Option<i64>,
    pub file_mode: Option<u32>,
    pub permissions: Option<String>,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Mount {
    pub host_path: PathBuf,
    pub container_path: String,
    pub options: Option<Vec<String>>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Hook {
    /// The moment at which it runs, by OCI's name.
    pub hook_name: String,
    pub path: PathBuf,
    pub args: Option<Vec<String>>,
    pub env: Option<Vec<String>>,
    /// In seconds.
    pub timeout: Option<i64>,
}

impl Spec {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let bytes = minke_files::read_within(path, MAX_MIB).context(name.clone())?;
        let document = minke_schema::parse_document(&name, &bytes).map_err(|problems| anyhow!("{problems}"))?;
        let spec = Self::deserialize(document.map(|it| it.object).unwrap_or_default()).context(name.clone())?;
        spec.check().context(name)?;
        Ok(spec)
    }

    pub(crate) fn edits_of<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Edits> {
        self.devices.iter().filter(move |device| device.name == name).map(|device| &device.container_edits)
    }

    fn check(&self) -> Result<()> {
        let version = self.cdi_version.trim_start_matches('v');
        let is_known = version.starts_with("0.") || version.starts_with("1.");
        ensure!(is_known, "minke reads cdiVersion 0.x and 1.x, and not {version:?}");
        self.devices
            .iter()
            .map(|device| &device.container_edits)
            .chain(&self.container_edits)
            .try_for_each(Edits::check)
    }
}

impl Edits {
    fn check(&self) -> Result<()> {
        for variable in self.env.iter().chain(self.hooks.iter().flat_map(|hook| hook.env.iter().flatten())) {
            ensure!(variable.find('=').is_some_and(|at| at > 0), "the variable {variable:?} is not NAME=VALUE");
        }
        for node in &self.device_nodes {
            ensure!(!node.path.is_empty(), "a device node has no path");
            let access = node.permissions.as_deref().unwrap_or_default();
            let is_sound = access == "none" || access.chars().all(|letter| "rwm".contains(letter));
            ensure!(is_sound, "the permissions of {} are any of r, w and m, and not {access:?}", node.path);
        }
        let has_paths = |mount: &Mount| !(mount.container_path.is_empty() || mount.host_path.as_os_str().is_empty());
        ensure!(self.mounts.iter().all(has_paths), "a mount lacks its hostPath or its containerPath");
        ensure!(self.hooks.iter().all(|hook| hook.path.is_absolute()), "a hook's path is not absolute");
        Ok(())
    }
}

/// Devices are often called 0, 1 and so on, which YAML takes for numbers.
fn text_or_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(text) => Ok(text),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(serde::de::Error::custom("a device's name must be a string")),
    }
}

fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
