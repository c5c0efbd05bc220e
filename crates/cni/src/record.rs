//! What a pod's plugins were given, kept on disk: its deletion must use the same, whatever the configuration is by then.

use std::fs;
use std::io;
use std::path::PathBuf;

use minke_files::{Flush, PUBLIC, if_present, make_private_directory, replace_by_way_of};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::chain::{Chain, Object};
use crate::error::{Result, Step};
use crate::is_name;

const SUFFIX: &str = ".json";
const FORMAT: u64 = 1;

#[derive(Serialize)]
struct Versioned<'a> {
    format: u64,
    #[serde(flatten)]
    record: &'a Record,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) chain: Chain,
    pub(crate) arguments: String,
    pub(crate) settings: Object,
    /// Of the last plugin that succeeded.
    pub(crate) result: Option<Value>,
}

/// A directory with a file for each sandbox. It is root's alone, since a configuration can hold a token.
pub(crate) struct Records(pub(crate) PathBuf);

impl Records {
    pub(crate) fn write(&self, id: &str, record: &Record) -> Result<()> {
        let (file, draft) = (self.file(id), self.draft(id));
        let write = || {
            make_private_directory(&self.0)?;
            let bytes = serde_json::to_vec(&Versioned { format: FORMAT, record })?;
            replace_by_way_of(&draft, &file, &bytes, PUBLIC, Flush::Nothing)
        };
        write().step("write", &file)
    }

    /// A record that a power cut has damaged counts as none, or its pod could never be removed. One of a newer
    /// format is an error, so that it stays for the minke that can undo it.
    pub(crate) fn read(&self, id: &str) -> Result<Option<Record>> {
        let file = self.file(id);
        let warn = |error: &serde_json::Error| {
            tracing::warn!("{} is damaged, so its pod's address may stay in use: {error}", file.display());
        };
        let bytes = if_present(fs::read(&file)).step("read", &file)?;
        let stored: Option<Value> = bytes.and_then(|bytes| serde_json::from_slice(&bytes).inspect_err(warn).ok());
        if let Some(other) = stored.as_ref().and_then(|it| it.get("format")).filter(|format| **format != FORMAT) {
            let cause = format!("it has format {other}, and this minke reads {FORMAT}");
            return Err(io::Error::other(cause)).step("read", &file);
        }
        Ok(stored.and_then(|stored| serde_json::from_value(stored).inspect_err(warn).ok()))
    }

    pub(crate) fn remove(&self, id: &str) -> Result<()> {
        let remove = |file: PathBuf| if_present(fs::remove_file(&file)).map(drop).step("remove", &file);
        [self.draft(id), self.file(id)].into_iter().try_for_each(remove)
    }

    pub(crate) fn ids(&self) -> Result<Vec<String>> {
        let entries = if_present(fs::read_dir(&self.0)).step("list", &self.0)?.into_iter().flatten().flatten();
        let id = |entry: fs::DirEntry| Some(entry.file_name().to_str()?.strip_suffix(SUFFIX)?.to_owned());
        Ok(entries.filter_map(id).filter(|id| is_name(id)).collect())
    }

    fn file(&self, id: &str) -> PathBuf {
        self.0.join(format!("{id}{SUFFIX}"))
    }

    fn draft(&self, id: &str) -> PathBuf {
        self.0.join(format!("{id}.new"))
    }
}
