//! Finds and loads the files that a command line names.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// The most input in one run. An API server takes 3 MiB for one object.
const MAX_INPUT_MIB: u64 = 16;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// Calls `take` with the name of each file, and its bytes or why there are none.
pub(super) fn for_each(paths: &[PathBuf], mut take: impl FnMut(&str, Result<Vec<u8>, String>)) {
    let mut allowance = MAX_INPUT_MIB << 20;
    for path in paths {
        if path.as_os_str() == "-" {
            take("<stdin>", load(&mut io::stdin().lock(), &mut allowance));
            continue;
        }
        match files_at(path) {
            Ok(files) => files.iter().for_each(|file| {
                let bytes = File::open(file).map_err(unreadable).and_then(|mut file| load(&mut file, &mut allowance));
                take(&file.to_string_lossy(), bytes);
            }),
            Err(cause) => take(&path.to_string_lossy(), Err(cause)),
        }
    }
}

fn files_at(path: &Path) -> Result<Vec<PathBuf>, String> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(unreadable)?;
    files.retain(|file| is_manifest(file));
    files.sort();
    if files.is_empty() {
        return Err("this directory has no .yaml, .yml or .json file (subdirectories are not searched)".into());
    }
    Ok(files)
}

fn is_manifest(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    // macOS archives and Emacs leave these beside real files.
    let is_litter = name.starts_with("._") || name.starts_with(".#");
    // Opening a stray pipe would hang. A broken link is kept, so that it is reported.
    let is_special = || file.metadata().is_ok_and(|metadata| !metadata.is_file());
    file.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
        && !is_litter
        && !is_special()
}

fn load(source: &mut dyn Read, allowance: &mut u64) -> Result<Vec<u8>, String> {
    // Room for a typical manifest, so that it takes one read.
    let mut bytes = Vec::with_capacity(8 << 10);
    let length = source.take(*allowance + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    *allowance = (allowance.checked_sub(length as u64))
        .ok_or_else(|| format!("too large: the input is over the limit of {MAX_INPUT_MIB} MiB in all"))?;
    Ok(bytes)
}

fn unreadable(error: io::Error) -> String {
    format!("cannot read it: {error}")
}
