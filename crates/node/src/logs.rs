//! A pod's log files, and the links by which collectors find them. All of this blocks.

use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use minke_lifecycle::RunId;
use minke_volumes::remove_tree;

use crate::context::PodContext;
use crate::layout::MAX_FILE_NAME_BYTES;
use crate::pod::PodExt;

/// Returns the path of the run's log.
pub(crate) fn create(context: &PodContext, run: &RunId) -> Result<PathBuf, String> {
    let log = context.paths.log(&run.container, run.attempt);
    let cannot = |path: &Path, error| format!("cannot create {}: {error}", path.display());
    OpenOptions::new().append(true).create(true).mode(0o640).open(&log).map_err(|error| cannot(&log, error))?;
    if let Some(link) = link(context, run)
        && let Err(error) = link.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| symlink(&log, &link))
        && error.kind() != io::ErrorKind::AlreadyExists
    {
        tracing::warn!("{}", cannot(&link, error));
    }
    Ok(log)
}

/// With the files that rotation has made of it.
pub(crate) fn remove_run(context: &PodContext, run: &RunId) -> io::Result<()> {
    let prefix = format!("{}.log", run.attempt);
    let files = entries(&context.paths.logs.join(&*run.container), &prefix);
    files.chain(link(context, run)).try_for_each(|file| remove_tree(&file))
}

pub(crate) fn remove_all(context: &PodContext) -> io::Result<()> {
    let prefix = format!("{}_{}_", context.pod.name(), context.pod.namespace());
    let prefix = &prefix[..prefix.floor_char_boundary(MAX_STEM_BYTES)];
    let links = context.node.config.log_link_dir.iter().flat_map(|directory| entries(directory, prefix));
    let mut own = links.filter(|link| link.read_link().is_ok_and(|log| log.starts_with(&context.paths.logs)));
    own.try_for_each(|link| remove_tree(&link))?;
    remove_tree(&context.paths.logs)
}

const MAX_STEM_BYTES: usize = MAX_FILE_NAME_BYTES - ".log".len();

fn link(context: &PodContext, RunId { container, id, .. }: &RunId) -> Option<PathBuf> {
    let directory = context.node.config.log_link_dir.as_ref().filter(|_| !id.contains('/'))?;
    let stem = format!("{}_{}_{container}-{id}", context.pod.name(), context.pod.namespace());
    Some(directory.join(format!("{}.log", &stem[..stem.floor_char_boundary(MAX_STEM_BYTES)])))
}

fn entries<'a>(directory: &Path, prefix: &'a str) -> impl Iterator<Item = PathBuf> + use<'a> {
    let all = fs::read_dir(directory).into_iter().flatten().flatten();
    all.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())).map(|entry| entry.path())
}
