//! `minke image`: pull, import, list and remove.

mod cancellable;

use std::fs::File;
use std::io::{BufReader, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Subcommand;
use indicatif::DecimalBytes;
use minke_images::{Image, Store};
use minke_runtime::{HOST_IMAGE, is_host_image};

use self::cancellable::Cancellable;
use crate::interrupts::{self, Interrupts};
use crate::machine::{Directories, require_root};
use crate::terminal::{self, Transfers};

const SHORT_ID_DIGITS: usize = 12;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Download images from their registries
    #[command(after_help = "Example:\n  sudo minke image pull alpine:3")]
    Pull {
        /// Such as alpine:3, or registry.example/app@sha256:DIGEST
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
        /// As `minke image list` shows them
        #[arg(required = true, value_name = "NAME|ID")]
        names: Vec<String>,
    },
}

pub(crate) fn run(command: Command, directories: &Directories) -> Result<ExitCode> {
    require_root("use the image store")?;
    let store = directories.store()?;
    sweep(&store);
    match command {
        Command::Pull { names } => until_interrupted(async |transfers| {
            let mut code = ExitCode::SUCCESS;
            for name in &names {
                go_on(pull(&store, name, transfers).await, &mut code);
            }
            Ok(code)
        }),
        Command::Import { archive, name } => {
            let archive = open(&archive)?;
            until_interrupted(async |transfers| import(&store, archive, name, transfers).await)
        }
        Command::List => list(&store).map(|()| ExitCode::SUCCESS),
        Command::Remove { names } => {
            let mut code = ExitCode::SUCCESS;
            names.iter().for_each(|name| go_on(remove(&store, name), &mut code));
            Ok(code)
        }
    }
}

/// One name's failure fails the command, but only after the other names have had their turn.
fn go_on(outcome: Result<()>, code: &mut ExitCode) {
    if let Err(error) = outcome {
        *code = terminal::fail(error);
    }
}

/// At a signal `work` is dropped, and has until the next one to delete its files.
fn until_interrupted(work: impl AsyncFnOnce(&Transfers) -> Result<ExitCode>) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let (mut interrupts, transfers) = (Interrupts::catch()?, Transfers::default());
        let signal = tokio::select! {
            outcome = work(&transfers) => return outcome,
            signal = interrupts.next() => signal,
        };
        terminal::note("stopping; press Ctrl-C again to leave the tidying to the next command");
        tokio::select! {
            () = transfers.ended() => {}
            _ = interrupts.next() => {}
        }
        Ok(interrupts::exit_status(signal))
    });
    runtime.shutdown_background();
    outcome
}

/// Frees what a killed pull left, and removed images that no container uses any more.
pub(crate) fn sweep(store: &Store) {
    if let Err(error) = store.sweep() {
        terminal::warning(format_args!("cannot tidy the image store: {error}"));
    }
}

async fn pull(store: &Store, name: &str, transfers: &Transfers) -> Result<()> {
    if is_host_image(name) {
        return print(&format!("{HOST_IMAGE} is built in\n"));
    }
    let image = store.pull(name, None, transfers.bars(name)).await?;
    print(&format!("pulled {} {}\n", minke_images::Reference::parse(name)?, short_id(&image.id)))
}

fn open(archive: &Path) -> Result<File> {
    if archive != Path::new("-") {
        File::open(archive).with_context(|| format!("cannot open {}", archive.display()))
    } else if std::io::stdin().is_terminal() {
        bail!("name an archive, or pipe one in: docker save NAME | sudo minke image import -");
    } else {
        Ok(std::io::stdin().as_fd().try_clone_to_owned().context("reading standard input")?.into())
    }
}

async fn import(store: &Store, archive: File, name: Option<String>, transfers: &Transfers) -> Result<ExitCode> {
    let (archive, _cancel_when_dropped) = Cancellable::new(archive)?;
    let (store, bars) = (store.clone(), transfers.bars("import"));
    // An import that has read all its input goes on to the end, even after a signal, so it reports for itself.
    let importing = tokio::task::spawn_blocking(move || {
        let mut code = ExitCode::SUCCESS;
        for image in store.import(BufReader::new(archive), name.as_deref(), bars.clone())? {
            let id = short_id(&image.id);
            names(&image).into_iter().for_each(|name| go_on(print(&format!("imported {name} {id}\n")), &mut code));
        }
        Ok(code)
    });
    importing.await?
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

fn print(text: &str) -> Result<()> {
    terminal::output(text).map(drop)
}
