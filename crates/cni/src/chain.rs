//! A network's configuration: its plugins in order, and what each is given to read.

use std::path::{Path, PathBuf};

use minke_files::{if_present, read_within};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::{Error, Result, Step};
use crate::is_name;

pub(crate) type Object = Map<String, Value>;

/// Oldest first. A configuration that names none means the first.
const VERSIONS: [&str; 7] = ["0.1.0", "0.2.0", "0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0"];
const MAX_FILE_MIB: u64 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Chain {
    pub(crate) name: String,
    version: String,
    pub(crate) plugins: Vec<Object>,
}

impl Chain {
    /// The first valid file in the order of names, and what is wrong with those before it.
    pub(crate) fn first_in(directory: &Path) -> Result<(Self, Vec<Error>)> {
        let mut skipped = Vec::new();
        for file in files(directory, &["conflist", "conf", "json"])? {
            match Self::read(&file) {
                Ok(chain) => return Ok((chain, skipped)),
                Err(cause) => skipped.push(Error::BadConfiguration { file, cause }),
            }
        }
        Err(skipped.into_iter().next().unwrap_or_else(|| Error::NoConfiguration(directory.to_owned())))
    }

    fn read(file: &Path) -> Result<Self, String> {
        let mut top = read_object(file)?;
        let name = top.get("name").and_then(Value::as_str).filter(|name| is_name(name));
        let name = name.ok_or("name: must be letters, digits, `_`, `.` and `-`")?.to_owned();
        let version = newest_common_version(&top)?.to_owned();
        let plugins = if file.extension().is_some_and(|extension| extension == "conflist") {
            let inlined = top.remove("plugins").map_or(Ok(Vec::new()), serde_json::from_value);
            let mut plugins: Vec<Object> = inlined.map_err(|_| "plugins: must be a list of objects")?;
            // More may be in a directory that is named after the network.
            let beside = file.with_file_name(&name);
            if top.get("loadOnlyInlinedPlugins") != Some(&Value::Bool(true)) && beside.is_dir() {
                for file in files(&beside, &["conf"]).map_err(|error| error.to_string())? {
                    plugins.push(read_object(&file).map_err(|cause| format!("{}: {cause}", file.display()))?);
                }
            }
            plugins
        } else {
            vec![top]
        };
        if plugins.is_empty() {
            return Err("plugins: there are none".to_owned());
        }
        match plugins.iter().position(|plugin| !is_name(kind(plugin))) {
            Some(place) => Err(format!("plugin {}: type: must be the name of a program", place + 1)),
            None => Ok(Self { name, version, plugins }),
        }
    }

    pub(crate) fn is_at_least(&self, version: &str) -> bool {
        VERSIONS.iter().skip_while(|known| **known != version).any(|known| *known == self.version)
    }

    pub(crate) fn has_capability(&self, name: &str) -> bool {
        self.plugins.iter().any(|plugin| is_capable(plugin, name))
    }

    /// What one of the plugins reads. Of the `offered` settings it gets those that it declares a capability for.
    pub(crate) fn input(&self, plugin: &Object, offered: &Object, previous: Option<&Value>) -> Value {
        let mut input = plugin.clone();
        input.insert("name".into(), self.name.clone().into());
        input.insert("cniVersion".into(), self.version.clone().into());
        let mut settings = offered.clone();
        settings.retain(|name, _| is_capable(plugin, name));
        if !settings.is_empty() {
            input.insert("runtimeConfig".into(), settings.into());
        }
        input.extend(previous.map(|result| ("prevResult".into(), result.clone())));
        input.into()
    }
}

/// The name of the plugin's program.
pub(crate) fn kind(plugin: &Object) -> &str {
    plugin.get("type").and_then(Value::as_str).unwrap_or_default()
}

fn is_capable(plugin: &Object, name: &str) -> bool {
    plugin.get("capabilities").is_some_and(|capabilities| capabilities[name] == true)
}

fn newest_common_version(top: &Object) -> Result<&'static str, String> {
    let several = top.get("cniVersions").and_then(Value::as_array).into_iter().flatten();
    let named: Vec<_> = several.chain(top.get("cniVersion")).filter(|version| *version != "").collect();
    let Some(last) = named.last() else { return Ok(VERSIONS[0]) };
    let newest = VERSIONS.into_iter().rfind(|known| named.iter().any(|version| *version == known));
    newest.ok_or_else(|| format!("cniVersion: {last} is not one of {}", VERSIONS.join(", ")))
}

/// Sorted. A directory that is not there has none.
fn files(directory: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let entries = if_present(std::fs::read_dir(directory)).step("list", directory)?.into_iter().flatten();
    let is_wanted = |file: &PathBuf| file.extension().is_some_and(|it| extensions.iter().any(|wanted| it == *wanted));
    let mut files: Vec<_> = entries.flatten().map(|it| it.path()).filter(|it| is_wanted(it) && it.is_file()).collect();
    files.sort();
    Ok(files)
}

fn read_object(file: &Path) -> Result<Object, String> {
    let bytes = read_within(file, MAX_FILE_MIB).map_err(|error| error.to_string())?;
    serde_json::from_slice(&bytes).map_err(|error| error.to_string())
}
