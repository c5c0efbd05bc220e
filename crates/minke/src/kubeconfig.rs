//! `minke kubeconfig`: hands the administrator's kubeconfig to the user.
//!
//! Root only reads it. The user's files are read and written as the `caller`, and `merge` changes one of them.

mod caller;
mod merge;

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use minke_model::Json;
use serde_json::Value;

use self::caller::{as_caller, usual_kubeconfig};
use self::merge::CONTEXT;
use crate::layout::Layout;
use crate::machine::{Directories, require_root_user};
use crate::terminal;

const AFTER_HELP: &str = "\
Under sudo, a file is written with the rights of the user who ran that, and belongs to them.

Examples:
  sudo minke kubeconfig --merge
  sudo minke kubeconfig --output minke.yaml
  sudo minke kubeconfig --server https://box.example:6443";

/// Print a kubeconfig for the cluster's administrator, write it, or merge it into yours
#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Options {
    /// Write it to this file, in place of what that holds
    #[arg(short, long, value_name = "FILE", conflicts_with = "merge")]
    output: Option<PathBuf>,
    /// Add it to a kubeconfig, as the context `minke` [default: the first of $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    merge: Option<Option<PathBuf>>,
    /// The API's URL, for use on another machine
    #[arg(long, value_name = "URL", value_parser = url)]
    server: Option<String>,
}

fn url(text: &str) -> Result<String, &'static str> {
    let uri = text.parse::<http::Uri>().ok().filter(|uri| uri.scheme_str() == Some("https"));
    uri.map(|_| text.into()).ok_or("it must be like https://box.example:6443")
}

pub(crate) fn run(options: &Options, directories: &Directories) -> Result<ExitCode> {
    require_root_user("read the cluster's keys")?;
    let layout = directories.layout()?;
    layout.require_cluster()?;
    let mut own =
        read(&layout.root.join(minke_pki::ADMIN_KUBECONFIG))?.context("run `minke up` first, which issues it")?;
    for (entry, server) in own.items_mut("clusters").iter_mut().zip(&options.server) {
        entry.at("cluster").put("server", server.as_str().into());
    }
    if let Some(path) = &options.merge {
        let path = path.clone().map_or_else(usual_kubeconfig, Ok)?;
        layout.refuse_own(&path)?;
        let mut current = String::new();
        as_caller(|| {
            rewrite(&path, |path| {
                let merged = merge::add(read(path)?.unwrap_or_default(), &own)?;
                current = merged["current-context"].text().into();
                Ok(merged)
            })
        })?;
        terminal::print(format_args!("The context {CONTEXT} is in {}.", path.display()));
        if current != CONTEXT {
            terminal::print(format_args!("To make it the current one: kubectl config use-context {CONTEXT}"));
        }
    } else if let Some(path) = &options.output {
        layout.refuse_own(path)?;
        as_caller(|| rewrite(path, |_| Ok(own)))?;
    } else {
        terminal::output(minke_schema::write_yaml(&own))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Takes this cluster out of the caller's usual kubeconfig, if it is there.
pub(crate) fn unmerge(layout: &Layout) -> Result<()> {
    let (Ok(Some(own)), Ok(path)) = (read(&layout.root.join(minke_pki::ADMIN_KUBECONFIG)), usual_kubeconfig()) else {
        return Ok(());
    };
    if layout.refuse_own(&path).is_err() {
        return Ok(());
    }
    as_caller(|| match read(&path) {
        Ok(Some(theirs)) if merge::has(&theirs, &own) => {
            rewrite(&path, |path| Ok(merge::remove(read(path)?.unwrap_or_default(), &own)))
        }
        _ => Ok(()),
    })
}

/// `None` if there is no such file, or it is empty.
fn read(path: &Path) -> Result<Option<Value>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let document = minke_schema::parse_document(&path.to_string_lossy(), &bytes);
    Ok(document.map_err(|problems| anyhow!("{problems}"))?.map(|manifest| manifest.object))
}

/// The draft is the lock file that kubectl takes, so neither undoes the other's change.
fn rewrite(path: &Path, make: impl FnOnce(&Path) -> Result<Value>) -> Result<()> {
    let failed = || format!("cannot write {}", path.display());
    // A link stays one.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    ensure!(path.metadata().map_or(true, |found| found.is_file()), "{} is not a plain file", path.display());
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(&path)).with_context(failed)?;
    let lock = path.with_added_extension("lock");
    let mut draft = match File::options().write(true).create_new(true).mode(0o600).open(&lock) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("another program is changing {}; if none is, remove {}", path.display(), lock.display())
        }
        draft => draft.with_context(failed)?,
    };
    let written = make(&path).and_then(|config| {
        draft.write_all(minke_schema::write_yaml(&config).as_bytes())?;
        draft.sync_all()?;
        Ok(fs::rename(&lock, &path)?)
    });
    written.inspect_err(|_| drop(fs::remove_file(&lock))).with_context(failed)
}
