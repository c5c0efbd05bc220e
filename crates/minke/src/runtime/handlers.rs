//! The OCI runtimes that a RuntimeClass can name.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::str::FromStr;

/// Each is a handler of its own name, if it is installed.
const WELL_KNOWN: [&str; 3] = ["crun", "runc", "runsc"];
const MAX_NAME_LENGTH: usize = 63;

#[derive(Clone)]
pub(super) struct Handler {
    name: String,
    program: PathBuf,
}

impl FromStr for Handler {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, program) = text.split_once('=').ok_or("write it as NAME=PROGRAM")?;
        let is_label = (1..=MAX_NAME_LENGTH).contains(&name.len())
            && name.trim_matches('-') == name
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        if !is_label {
            return Err("a handler's name is 1 to 63 of a-z, 0-9 and -, with no - at either end".into());
        }
        let program = find(program).ok_or_else(|| format!("there is no program {program:?}"))?;
        Ok(Self { name: name.into(), program })
    }
}

/// Of two with one name, the later wins.
pub(super) fn with_those_on_path(given: &[Handler]) -> BTreeMap<String, PathBuf> {
    let installed = WELL_KNOWN.into_iter().filter_map(|name| Some((name.to_owned(), find(name)?)));
    installed.chain(given.iter().map(|handler| (handler.name.clone(), handler.program.clone()))).collect()
}

/// The result is absolute, since the keepers that run it have neither this `PATH` nor this working directory.
fn find(program: &str) -> Option<PathBuf> {
    let candidates = match std::env::var_os("PATH") {
        _ if program.contains('/') => vec![std::path::absolute(program).ok()?],
        path => std::env::split_paths(&path?).map(|directory| directory.join(program)).collect(),
    };
    let is_program = |file: std::fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
    candidates.into_iter().find(|path| path.is_absolute() && path.metadata().is_ok_and(is_program))
}
