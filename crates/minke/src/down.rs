//! `minke down`: stops the cluster's pods as the machine's shutdown would, and clears the machine of them.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Parser;
use minke_settings::{Invocation, Settings};

use crate::layout::Layout;
use crate::machine::{Directories, allow_many_open_files, require_root};
use crate::up::tenancy::{self, Claim, Tenancy};
use crate::up::{self, control};
use crate::{Cli, Command, daemon, terminal};

/// How long the stand-in's threads get to finish removing things.
const TIDYING_LIMIT: Duration = Duration::from_secs(10);

pub(crate) fn run(directories: &Directories) -> Result<ExitCode> {
    require_root("stop pods")?;
    let asked = directories.layout()?;
    let running = control::status()?.map(|report| Layout::at(report.data));
    let Some(layout) = running.or(Tenancy::read()?.map(|tenancy| tenancy.layout())) else {
        terminal::note("the cluster is down already");
        return Ok(ExitCode::SUCCESS);
    };
    // The machine has one, so it need not be named.
    if !asked.is_default() && !asked.is_same_as(&layout) {
        terminal::note(format_args!("that cluster is down already; the one in {} is not", layout.root.display()));
        return Ok(ExitCode::SUCCESS);
    }
    if tenancy::has_pods() {
        terminal::note("stopping the pods, each within its grace period");
    }
    let are_stopped = control::down()?;
    let claim = Claim::take()?;
    match Tenancy::read()? {
        Some(tenancy) => {
            if !are_stopped && tenancy::has_pods() {
                stand_in(&tenancy).context("cannot stop the pods gracefully (`minke reset` would kill them)")?;
            }
            claim.vacate(&tenancy)?;
        }
        None => claim.release()?,
    }
    terminal::print(format_args!("minke is down. `{}` brings the pods back.", layout.command("up")));
    Ok(ExitCode::SUCCESS)
}

fn stand_in(tenancy: &Tenancy) -> Result<()> {
    let layout = tenancy.layout();
    layout.require_cluster()?;
    let _lock = layout.lock()?;
    let (options, settings) = as_it_was_started(tenancy).or_else(|error| {
        terminal::warning(format_args!("going by the default settings, since those of `minke up` are gone: {error:#}"));
        settings_for(["minke", "up"], &layout)
    })?;
    allow_many_open_files();
    let threads = daemon::serving_runtime()?;
    let outcome = threads.block_on(up::stop_pods(&options, &layout, settings));
    threads.shutdown_timeout(TIDYING_LIMIT);
    outcome
}

pub(crate) fn as_it_was_started(tenancy: &Tenancy) -> Result<(Box<up::Options>, Settings)> {
    // Only a relative path needs it.
    let _ = std::env::set_current_dir(&tenancy.directory);
    settings_for(tenancy.arguments.iter().map(String::as_str), &tenancy.layout())
}

fn settings_for<'a>(
    arguments: impl IntoIterator<Item = &'a str>,
    layout: &Layout,
) -> Result<(Box<up::Options>, Settings)> {
    let Command::Up(options) = Cli::try_parse_from(arguments)?.command else { bail!("it was another command") };
    match up::load_settings(&options, layout) {
        Ok(Invocation::Run(settings)) => Ok((options, *settings)),
        Ok(_) => bail!("it started no node"),
        Err(problems) => bail!("{problems}"),
    }
}
