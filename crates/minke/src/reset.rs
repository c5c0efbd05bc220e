//! `minke reset`: removes a cluster, by name and piece by piece, since it shares the machine and its data directory.

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use minke_volumes::remove_tree;

use crate::layout::Layout;
use crate::machine::{Directories, STATE_DIRECTORY, require_root};
use crate::up::tenancy::{Claim, Tenancy};
use crate::up::{control, storage};
use crate::{kubeconfig, run, runtime, terminal};

/// Kill the cluster's pods, and remove its objects, keys, logs, images and volumes for good, but for volumes to Retain
#[derive(Args)]
#[command(after_help = "Example:\n  sudo minke reset --yes")]
pub(crate) struct Options {
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

pub(crate) fn run(options: &Options, directories: &Directories) -> Result<ExitCode> {
    require_root("remove a cluster")?;
    let layout = directories.layout()?;
    let root = layout.root.display();
    let tenant = Tenancy::read()?.map(|tenancy| tenancy.layout());
    let is_tenant = tenant.as_ref().is_some_and(|tenant| tenant.is_same_as(&layout));
    if !is_tenant && !layout.is_claimed() {
        let other = tenant.map(|it| format!("; `{}` removes the one that there is", it.command("reset")));
        terminal::note(format_args!("there is no cluster in {root}{}", other.unwrap_or_default()));
        return Ok(ExitCode::SUCCESS);
    }
    let question = format!("Kill the pods of the cluster in {root}, and remove all its data?");
    ensure!(options.yes || terminal::confirms(question), "nothing was removed; --yes answers for you");

    if is_tenant {
        control::exit()?;
    }
    // A start that failed may have made the state directory, and no tenancy.
    let claim = (is_tenant || tenant.is_none()).then(Claim::take).transpose()?;
    let _lock = layout.lock()?;
    match (claim, Tenancy::read()?) {
        (Some(claim), Some(tenancy)) if tenancy.layout().is_same_as(&layout) => claim.vacate(&tenancy)?,
        (Some(claim), None) => claim.release()?,
        _ => {}
    }
    if let Err(error) = kubeconfig::unmerge(&layout) {
        terminal::warning(format_args!("the context minke may still be in your kubeconfig: {error:#}"));
    }
    remove_files(&layout)?;
    terminal::print(format_args!("The cluster in {root} has been removed."));
    Ok(ExitCode::SUCCESS)
}

fn remove_files(layout: &Layout) -> Result<()> {
    minke_node::sweep_volumes(&layout.node_root())?;
    storage::reclaim_all(layout);
    let [logs, links] = layout.pod_logs();
    minke_node::sweep_logs(&layout.node_root(), &logs, &links)?;
    let images = minke_images::Store::open(layout.images())?;
    if [run::RUNS, runtime::INSTANCE].iter().any(|name| layout.root.join(name).exists()) {
        let place = images.directory().display();
        terminal::note(format_args!("the images in {place} stay, since `minke run` or `minke runtime` uses them too"));
    } else {
        images.destroy()?;
    }
    layout.own_paths().try_for_each(|path| remove_tree(&path))?;
    let state = Path::new(STATE_DIRECTORY);
    let has_no_run = state.join(run::RUNS).read_dir().map_or(true, |mut runs| runs.next().is_none());
    let is_alone = has_no_run && !state.join(runtime::INSTANCE).exists();
    let shared = [state.join("network"), state.into()].into_iter().filter(|_| is_alone);
    for directory in [logs, links, layout.root.clone()].into_iter().chain(shared) {
        // It fails unless it is empty.
        let _ = fs::remove_dir(directory);
    }
    Ok(())
}
