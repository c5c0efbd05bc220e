//! The Container Device Interface: what a device's name, such as `vendor.example/gpu=0`, adds to a container.
//!
//! Vendors describe their devices in files, each a `spec`. They are read only when a container names a device.

mod spec;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use self::spec::Spec;
pub use self::spec::{DeviceNode, Edits, Hook, Mount};

/// A device in a later one takes the place of the same in an earlier one.
pub const DIRECTORIES: [&str; 2] = ["/etc/cdi", "/var/run/cdi"];
const ANNOTATION_PREFIX: &str = "cdi.k8s.io/";

/// The devices that a container's annotations ask for.
pub fn names_in(annotations: &BTreeMap<String, String>) -> impl Iterator<Item = &str> {
    annotations.iter().filter(|(key, _)| key.starts_with(ANNOTATION_PREFIX)).flat_map(|(_, names)| names.split(','))
}

/// What these devices add to a container, in the order in which it is to be applied. It blocks.
pub fn resolve(names: &[&str], directories: &[impl AsRef<Path>]) -> Result<Vec<Edits>> {
    let catalogue = Catalogue::read(directories);
    let (mut edits, mut seen_names, mut seen_files) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for name in names.iter().filter(|name| seen_names.insert(**name)) {
        let (file, own) = catalogue.find(name).with_context(|| format!("the CDI device {name:?} cannot be given"))?;
        if seen_files.insert(&file.path) {
            edits.extend(file.spec.container_edits.clone());
        }
        edits.push(own.clone());
    }
    Ok(edits)
}

#[derive(Default)]
struct Catalogue {
    files: Vec<File>,
    /// What is wrong with each of the others. That harms only the devices which they describe.
    faults: Vec<String>,
    searched: Vec<String>,
}

struct File {
    path: PathBuf,
    /// Its directory's place.
    rank: usize,
    spec: Spec,
}

impl Catalogue {
    fn read(directories: &[impl AsRef<Path>]) -> Self {
        let mut catalogue = Self::default();
        for (rank, directory) in directories.iter().enumerate() {
            catalogue.searched.push(directory.as_ref().display().to_string());
            let paths = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
            let is_spec = |path: &PathBuf| path.extension().is_some_and(|it| it == "json" || it == "yaml");
            for path in paths.filter(|path| is_spec(path) && path.is_file()).collect::<BTreeSet<_>>() {
                match Spec::read(&path) {
                    Ok(spec) => catalogue.files.push(File { path, rank, spec }),
                    Err(error) => catalogue.faults.push(format!("{error:#}")),
                }
            }
        }
        catalogue
    }

    fn find(&self, name: &str) -> Result<(&File, &Edits)> {
        let parts = name.split_once('=').filter(|(kind, device)| kind.contains('/') && !device.is_empty());
        let (kind, device) = parts.context("a name must be VENDOR/CLASS=DEVICE")?;
        let files = self.files.iter().filter(|file| file.spec.kind == kind);
        let found: Vec<_> = files.flat_map(|file| file.spec.edits_of(device).map(move |edits| (file, edits))).collect();
        match found[..] {
            [.., (one, _), (other, _)] if one.rank == other.rank => {
                bail!("both {} and {} describe it", one.path.display(), other.path.display())
            }
            [.., last] => Ok(last),
            [] => {
                let faults: String = self.faults.iter().take(3).map(|fault| format!("; passed over {fault}")).collect();
                bail!("no file in {} describes it{faults}", self.searched.join(" or "))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GPUS: &str = "cdiVersion: 0.6.0\nkind: a.test/gpu\ncontainerEdits: {env: [ALL=1]}\ndevices:\n\
                        - {name: 0, containerEdits: {env: [GPU=0]}}\n- {name: b, containerEdits: {env: [GPU=b]}}";
    const NEWER: &str = r#"{"cdiVersion": "1.0.0", "kind": "a.test/gpu",
                            "devices": [{"name": "b", "containerEdits": {"env": ["GPU=newer"], "mounts": null}}]}"#;

    fn variables(files: &[(&str, &str)], names: &[&str]) -> Result<String, String> {
        let root = tempfile::tempdir().unwrap();
        let directories = ["etc", "run"].map(|name| root.path().join(name));
        directories.iter().for_each(|directory| fs::create_dir(directory).unwrap());
        files.iter().for_each(|(path, text)| fs::write(root.path().join(path), text).unwrap());
        let edits = resolve(names, &directories).map_err(|error| format!("{error:#}"))?;
        Ok(edits.into_iter().flat_map(|edits| edits.env).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_files_common_part_comes_once_and_the_later_directory_wins() {
        let both = ["a.test/gpu=0", "a.test/gpu=b", "a.test/gpu=0"];
        assert_eq!(variables(&[("etc/a.yaml", GPUS), ("etc/bad.json", "{")], &both).unwrap(), "ALL=1 GPU=0 GPU=b");
        assert_eq!(variables(&[("etc/a.yaml", GPUS), ("run/a.json", NEWER)], &both).unwrap(), "ALL=1 GPU=0 GPU=newer");
    }

    #[test]
    fn a_device_that_cannot_be_given_is_named_with_the_cause() {
        let with = |from, to| GPUS.replace(from, to);
        for (second, name, cause) in [
            (NEWER.into(), "a.test/gpu=b", "both "),
            (NEWER.into(), "a.test/gpu=c", "no file in "),
            (NEWER.into(), "gpu", "VENDOR/CLASS=DEVICE"),
            (with("0.6.0", "9.0.0"), "a.test/gpu=c", "z.yaml: minke reads cdiVersion"),
            (with("env: [ALL=1]", "intelRdt: {}"), "a.test/gpu=c", "unknown field `intelRdt`"),
            (with("ALL=1", "ALL"), "a.test/gpu=c", "NAME=VALUE"),
        ] {
            let error = variables(&[("etc/a.yaml", GPUS), ("etc/z.yaml", &second)], &[name]).unwrap_err();
            assert!(error.contains(name) && error.contains(cause), "{error}");
        }
    }
}
