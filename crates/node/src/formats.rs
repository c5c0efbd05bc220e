//! Keeps a node from taking over the pods of a newer one, whose records it would misread and then overwrite.

use std::fs;
use std::path::Path;

use serde::Deserialize;

use crate::Error;
use crate::layout::{PODS, RECORD};
use crate::record::FORMAT;

#[derive(Deserialize)]
struct Heading {
    format: u32,
}

/// A record that is missing or damaged is no obstacle: its pod does without.
pub(crate) fn refuse_newer_records(root_dir: &Path) -> Result<(), Error> {
    for pod in fs::read_dir(root_dir.join(PODS)).into_iter().flatten().flatten() {
        let path = pod.path().join(RECORD);
        if let Ok(Heading { format }) = serde_json::from_slice(&fs::read(&path).unwrap_or_default())
            && format > FORMAT
        {
            return Err(Error::NewerRecord { path, format });
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_newer_record_is_refused_whatever_else_it_holds() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("pods/a")).unwrap();
        for (record, is_refused) in [(r#"{"format": 1}"#, false), ("", false), (r#"{"boot": 1, "format": 99}"#, true)] {
            fs::write(root.path().join("pods/a/minke.json"), record).unwrap();
            let error = refuse_newer_records(root.path()).err().map(|error| error.to_string());
            assert_eq!(error.is_some(), is_refused, "{record}");
            assert!(error.is_none_or(|error| error.contains("pods/a/minke.json has format 99")));
        }
    }
}
