//! The file in which a sandbox or a container is described to a later process.
//!
//! It is replaced in one step and never synced: a killed process leaves a whole one, and none has to outlive a boot.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use minke_files::{Flush, PUBLIC, if_present};
use minke_keeper::protocol;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

const FILE: &str = "record.json";
/// Of the record, and of the layout of the directory that holds it.
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    /// What the keeper speaks.
    keeper_version: u8,
    content: T,
}

pub(crate) fn write(directory: &Path, content: &impl Serialize) -> Result<()> {
    let record = Versioned { version: VERSION, keeper_version: protocol::VERSION, content };
    replace(&directory.join(FILE), &serde_json::to_vec(&record)?)
}

/// What to take over, if anything. A damaged record is as good as none, so that it costs no more than what it
/// describes. One that another build wrote, and this one cannot read, is an error whatever its version says: all the
/// others may be like it, and their pods may be running.
pub(crate) fn recover<T: DeserializeOwned>(directory: &Path, is_whole: impl Fn(&T) -> bool) -> Result<Option<T>> {
    let damage = match read(directory) {
        Ok(Some(content)) if !is_whole(&content) => format!("the record in {} makes no sense", directory.display()),
        Err(error) if error.downcast_ref::<serde_json::Error>().is_some_and(|it| !it.is_data()) => format!("{error:#}"),
        found => return found,
    };
    tracing::error!("removing what a damaged record describes: {damage}");
    Ok(None)
}

/// `None` if there is none.
fn read<T: DeserializeOwned>(directory: &Path) -> Result<Option<T>> {
    let path = directory.join(FILE);
    let parse = |bytes: Vec<u8>| -> Result<T> {
        let Versioned::<IgnoredAny> { version, keeper_version, .. } = serde_json::from_slice(&bytes)?;
        ensure!(
            (version, keeper_version) == (VERSION, protocol::VERSION),
            "it has version {version}.{keeper_version}, and this minke reads {VERSION}.{}: \
             remove its pod with the minke that made it, or reboot",
            protocol::VERSION
        );
        Ok(serde_json::from_slice::<Versioned<T>>(&bytes)?.content)
    };
    match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => {
            bytes.map_err(Into::into).and_then(parse).map(Some).with_context(|| format!("reading {}", path.display()))
        }
    }
}

pub(crate) fn amend<T: Serialize + DeserializeOwned>(directory: &Path, change: impl FnOnce(&mut T)) -> Result<()> {
    let mut content = read(directory)?.with_context(|| format!("{} has lost its record", directory.display()))?;
    change(&mut content);
    write(directory, &content)
}

pub(crate) fn remove(directory: &Path) -> Result<()> {
    let removed = if_present(fs::remove_file(directory.join(FILE)));
    removed.map(drop).with_context(|| format!("removing the record in {}", directory.display()))
}

pub(crate) fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let written = minke_files::replace(path, bytes, PUBLIC, Flush::Nothing);
    written.with_context(|| format!("writing {}", path.display()))
}

/// For `#[serde(with)]`: a CRI message in its wire format, which stays readable as fields are added.
pub(crate) mod message {
    use prost::Message;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub(crate) fn serialize<S: Serializer>(message: &impl Message, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&hex::encode(message.encode_to_vec()))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>, T: Message + Default>(deserializer: D) -> Result<T, D::Error> {
        let bytes = hex::decode(String::deserialize(deserializer)?).map_err(Error::custom)?;
        T::decode(bytes.as_slice()).map_err(Error::custom)
    }
}

/// Checks that what an earlier build recorded is read whole. A sample is never edited: its pods still run.
#[cfg(test)]
#[track_caller]
pub(crate) fn read_sample<T: Serialize + DeserializeOwned>(content: serde_json::Value) -> T {
    let directory = tempfile::tempdir().unwrap();
    let sample = serde_json::json!({"version": 1, "keeper_version": 2, "content": content});
    fs::write(directory.path().join("record.json"), sample.to_string()).unwrap();
    let record = read(directory.path()).unwrap().unwrap();
    minke_testbed::assert_sample_survives(&content, &serde_json::json!(record));
    record
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_version_is_refused_before_its_content_is_looked_at() {
        let directory = tempfile::tempdir().unwrap();
        assert_eq!(read::<u32>(directory.path()).unwrap(), None);
        write(directory.path(), &7).unwrap();
        assert_eq!(read::<u32>(directory.path()).unwrap(), Some(7));

        fs::write(directory.path().join(FILE), r#"{"version": 99, "keeper_version": 3, "content": {}}"#).unwrap();
        let error = format!("{:#}", read::<u32>(directory.path()).unwrap_err());
        assert!(error.contains("record.json: it has version 99.3"), "{error}");
    }

    #[test]
    fn a_torn_record_is_given_up_and_one_of_an_unknown_shape_is_not() {
        let directory = tempfile::tempdir().unwrap();
        let recovered = || recover::<u32>(directory.path(), |_| true);
        for torn in ["", "\0\0", r#"{"version": 1, "keep"#] {
            fs::write(directory.path().join(FILE), torn).unwrap();
            assert_eq!(recovered().unwrap(), None);
        }
        write(directory.path(), &"not a number").unwrap();
        assert!(recovered().is_err());
        fs::write(directory.path().join(FILE), r#"{"version": 99}"#).unwrap();
        assert!(recovered().is_err());
    }
}
