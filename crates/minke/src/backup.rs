//! `minke backup` and `minke restore`. A backup is a tar archive of the charter, the authority and the store.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use minke_pki::{CA_KEY, Names, Pki};
use minke_volumes::remove_tree;
use tempfile::TempDir;

use crate::control_plane::Charter;
use crate::layout::Layout;
use crate::machine::{Directories, make_private_directory, require_root_user};
use crate::terminal;
use crate::up::{control, tenancy};

const CHARTER: &str = "cluster.json";
const STORE: &str = "store.db";
/// Each has a format of its own. A later kind of backup has other members, and so is refused.
const MEMBERS: [&str; 3] = [CHARTER, CA_KEY, STORE];

/// Save the cluster's objects and keys in a file, whether or not it is up
#[derive(Args)]
#[command(after_help = "It holds every Secret, and no volume or image.\n\nExample:\n  sudo minke backup cluster.tar")]
pub(crate) struct BackupOptions {
    /// The file to write, which only root can then read
    file: PathBuf,
}

/// Replace the cluster's objects and keys with those of a backup
#[derive(Args)]
#[command(after_help = "Example:\n  sudo minke down && sudo minke restore cluster.tar && sudo minke up")]
pub(crate) struct RestoreOptions {
    /// What `minke backup` wrote
    file: PathBuf,
    /// Replace a cluster without asking first
    #[arg(short, long)]
    yes: bool,
}

pub(crate) fn back_up(BackupOptions { file }: &BackupOptions, directories: &Directories) -> Result<ExitCode> {
    require_root_user("read the cluster's keys")?;
    let (layout, path) = (directories.layout()?, std::path::absolute(file)?);
    layout.require_cluster()?;
    layout.refuse_own(&path)?;
    let is_replaceable = path.symlink_metadata().map_or(true, |found| found.is_file());
    ensure!(is_replaceable, "{} is there, and is not a plain file", path.display());
    write_archive(&layout, &path).with_context(|| format!("cannot write {}", path.display()))?;
    terminal::print(format_args!("The cluster in {} is saved in {}.", layout.root.display(), path.display()));
    Ok(ExitCode::SUCCESS)
}

/// An earlier backup at that path stays until the new one is whole and on the disk.
fn write_archive(layout: &Layout, path: &Path) -> Result<()> {
    let directory = path.parent().unwrap_or(path);
    // Not in the data directory, whose disk may be full.
    let scratch = scratch_in(directory)?;
    let (store, draft) = (scratch.path().join(STORE), scratch.path().join("archive"));
    minke_store::backup(&layout.store(), &store)?;
    let mut archive = tar::Builder::new(create(&draft)?);
    for (name, source) in MEMBERS.into_iter().zip([layout.charter(), layout.root.join(CA_KEY), store]) {
        let file = File::open(&source).with_context(|| format!("reading {}", source.display()))?;
        let mut header = tar::Header::new_ustar();
        header.set_metadata(&file.metadata()?);
        header.set_mode(0o600);
        archive.append_data(&mut header, name, file)?;
    }
    archive.into_inner()?.sync_all()?;
    fs::rename(draft, path)?;
    Ok(minke_files::flush(directory)?)
}

pub(crate) fn restore(RestoreOptions { file, yes }: &RestoreOptions, directories: &Directories) -> Result<ExitCode> {
    require_root_user("replace the cluster's keys")?;
    let layout = directories.layout()?;
    let archive = File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
    if control::status()?.is_some_and(|report| Layout::at(report.data).is_same_as(&layout)) {
        bail!("the cluster is up: run `{}` first", layout.command("down"));
    }
    let _lock = layout.lock()?;
    let scratch = scratch_in(&layout.root)?;
    let unusable = || format!("{} is not a whole backup of minke's, and nothing was changed", file.display());
    let charter = unpack(archive, scratch.path()).with_context(unusable)?;
    if layout.has_cluster() && !yes {
        let question = format!("Replace all objects and keys of the cluster in {}?", layout.root.display());
        ensure!(terminal::confirms(question), "nothing was changed; --yes answers for you");
    }

    layout.claim()?;
    // It checks the backup before it changes anything. If what follows is cut short, a second restore completes it.
    minke_store::restore(&scratch.path().join(STORE), &layout.store())?;
    make_private_directory(&layout.pki())?;
    fs::rename(scratch.path().join(CA_KEY), layout.root.join(CA_KEY))?;
    minke_files::flush(&layout.pki())?;
    charter.save(&layout.charter())?;
    // The next start makes these anew.
    let issued = [minke_pki::CA_CERTIFICATE, minke_pki::ADMIN_KUBECONFIG, minke_pki::NODE_KUBECONFIG];
    issued.iter().try_for_each(|name| remove_tree(&layout.root.join(name)))?;
    remove_tree(&layout.revival_mark())?;
    // The node would know better than the backup that a pod has ended. Those that still run need what it knows.
    if !tenancy::has_pods_of(&layout)? {
        minke_node::forget_all(&layout.node_root())?;
    }
    terminal::print(format_args!("The cluster is restored. `{}` starts it.", layout.command("up")));
    Ok(ExitCode::SUCCESS)
}

/// No name in the archive becomes a path: a member is one of the three, or an error.
fn unpack(archive: File, directory: &Path) -> Result<Charter> {
    let layout = Layout::at(directory.into());
    make_private_directory(&layout.pki())?;
    let mut missing = Vec::from(MEMBERS);
    for entry in tar::Archive::new(archive).entries()?.raw(true) {
        // Its own words would quote the file.
        let mut entry = entry.ok().context("it is no tar archive, or a damaged one")?;
        let place = missing.iter().position(|name| name.as_bytes() == &*entry.path_bytes());
        let name = missing.swap_remove(place.context("it has a member that this minke does not know")?);
        let mut file = create(&directory.join(name))?;
        ensure!(io::copy(&mut entry, &mut file)? == entry.size(), "it ends within {name}");
        file.sync_all()?;
    }
    ensure!(missing.is_empty(), "it lacks {}", missing.join(" and "));
    let charter = Charter::read(&directory.join(CHARTER))?.context("it has no charter")?;
    // To see that the key can be used.
    let names = Names { node_name: charter.node_name.clone(), hosts: vec!["localhost".into()], server: String::new() };
    Pki::open(directory, names)?;
    Ok(charter)
}

fn scratch_in(directory: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(".minke-").permissions(fs::Permissions::from_mode(0o700)).tempdir_in(directory)
}

fn create(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}
