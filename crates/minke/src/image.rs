//! `minke image`: pull, import, list and remove.

use std::fs::File;
use std::io::{IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Subcommand;
use indicatif::DecimalBytes;
use minke_images::{Image, Store};
use minke_runtime::{HOST_IMAGE, is_host_image};

use crate::machine::{Directories, require_root};
use crate::terminal;

const SHORT_ID_DIGITS: usize = 12;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Download images from their registries
    #[command(after_help = "Example:\n  sudo minke image pull alpine:3")]
    Pull {
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },
    /// Add the images in a `docker save` or OCI archive
    #[command(after_help = "Example:\n  docker save app:dev | sudo minke image import -")]
    Import {
        /// The archive, or - for standard input
        #[arg(value_name = "FILE", default_value = "-")]
        archive: PathBuf,
        /// A name for the archive's image
        #[arg(long)]
        name: Option<String>,
    },
    /// Show the images that are here
    #[command(visible_alias = "ls", after_help = "Example:\n  sudo minke image list")]
    List,
    /// Remove images. Containers that use them keep running
    #[command(visible_alias = "rm", after_help = "Example:\n  sudo minke image remove alpine:3")]
    Remove {
        #[arg(required = true, value_name = "NAME|ID")]
        names: Vec<String>,
    },
}

pub(crate) fn run(command: Command, directories: &Directories) -> Result<()> {
    require_root("use the image store")?;
    let store = directories.store()?;
    sweep(&store);
    match command {
        Command::Pull { names } => pull(&store, &names),
        Command::Import { archive, name } => import(&store, &archive, name.as_deref()),
        Command::List => list(&store),
        Command::Remove { names } => names.iter().try_for_each(|name| remove(&store, name)),
    }
}

/// Frees what a killed pull left, and removed images that no container uses any more.
pub(crate) fn sweep(store: &Store) {
    if let Err(error) = store.sweep() {
        terminal::warning(format_args!("cannot tidy the image store: {error}"));
    }
}

fn pull(store: &Store, names: &[String]) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    for name in names {
        if is_host_image(name) {
            print(&format!("{HOST_IMAGE} is built in\n"))?;
            continue;
        }
        let image = runtime.block_on(store.pull(name, None, terminal::progress_bars(name)))?;
        print(&format!("pulled {} {}\n", minke_images::Reference::parse(name)?, short_id(&image.id)))?;
    }
    Ok(())
}

fn import(store: &Store, archive: &Path, name: Option<&str>) -> Result<()> {
    let input: Box<dyn Read> = if archive != Path::new("-") {
        Box::new(File::open(archive).with_context(|| format!("cannot open {}", archive.display()))?)
    } else if std::io::stdin().is_terminal() {
        bail!("name an archive, or pipe one in: docker save NAME | sudo minke image import -");
    } else {
        Box::new(std::io::stdin())
    };
    for image in store.import(input, name, terminal::progress_bars("import"))? {
        for name in names(&image) {
            print(&format!("imported {name} {}\n", short_id(&image.id)))?;
        }
    }
    Ok(())
}

fn list(store: &Store) -> Result<()> {
    let mut rows = vec![["NAME", "ID", "SIZE"].map(String::from)];
    for image in store.list()? {
        let row = |name: &str| [name.to_owned(), short_id(&image.id).to_owned(), DecimalBytes(image.size).to_string()];
        rows.extend(names(&image).into_iter().map(row));
    }
    rows.push([HOST_IMAGE, "built in", "-"].map(String::from));
    let width = rows.iter().map(|[name, ..]| name.len()).max().unwrap_or(0);
    print(
        &rows
            .iter()
            .map(|[name, id, size]| format!("{name:width$}   {id:SHORT_ID_DIGITS$}   {size}\n"))
            .collect::<String>(),
    )
}

fn remove(store: &Store, name: &str) -> Result<()> {
    if is_host_image(name) {
        bail!("{HOST_IMAGE} is built in, and cannot be removed");
    }
    let removed = store.remove(name)?;
    let names = removed.names.iter().map(|name| format!("removed {name}\n"));
    print(&names.chain(removed.deleted.then(|| format!("deleted {}\n", short_id(&removed.id)))).collect::<String>())
}

/// Its tags, or failing those its digests.
fn names(image: &Image) -> Vec<&str> {
    match [&image.tags, &image.digests].into_iter().find(|names| !names.is_empty()) {
        Some(names) => names.iter().map(String::as_str).collect(),
        None => vec!["<none>"],
    }
}

fn short_id(id: &str) -> &str {
    let digits = id.trim_start_matches("sha256:");
    digits.get(..SHORT_ID_DIGITS).unwrap_or(digits)
}

/// A reader that has had enough, as `head` has, is no error.
fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(error).context("writing to standard output")
        }
        _ => Ok(()),
    }
}
