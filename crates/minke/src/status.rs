//! `minke status`: whether the cluster is up, and how it is.

use std::process::ExitCode;

use anyhow::Result;

use crate::layout::Layout;
use crate::machine::{Directories, require_root_user};
use crate::terminal;
use crate::up::control::{self, Report};
use crate::up::tenancy::{self, Tenancy};

/// As an init script has it, for a service that is not running.
const NOT_READY: u8 = 3;

pub(crate) fn run(directories: &Directories) -> Result<ExitCode> {
    require_root_user("ask the cluster how it is")?;
    let asked = directories.layout()?;
    // The machine has one that is not down, so that one need not be named.
    let is_meant = |layout: &Layout| asked.is_default() || asked.is_same_as(layout);
    if let Some(report) = control::status()?.filter(|report| is_meant(&Layout::at(report.data.clone()))) {
        terminal::print(terminal::printable(&draw(&report)));
        return Ok(report.obstacle.map_or(ExitCode::SUCCESS, |_| NOT_READY.into()));
    }
    let with_pods = Tenancy::read()?.map(|tenancy| tenancy.layout()).filter(|it| is_meant(it) && tenancy::has_pods());
    let root = asked.root.display();
    terminal::print(match with_pods {
        Some(layout) if tenancy::is_ending() => format!(
            "minke is not running, and `minke down` has not finished. `{}` finishes it, and `{}` also starts again.",
            layout.command("down"),
            layout.command("up"),
        ),
        Some(layout) => format!(
            "minke is not running, but its pods are. `{}` takes them over, and `{}` stops them.",
            layout.command("up"),
            layout.command("down"),
        ),
        None if asked.has_cluster() => {
            format!("minke is down. `{}` starts the cluster in {root}.", asked.command("up"))
        }
        None => format!("There is no cluster in {root}. `{}` makes one.", asked.command("up")),
    });
    Ok(NOT_READY.into())
}

fn draw(Report { version, pid, data, obstacle, parts }: &Report) -> String {
    let state = obstacle.as_ref().map_or("is up".into(), |obstacle| format!("is not ready: {obstacle}"));
    let own = [("Process".into(), format!("{pid}, version {version}")), ("Data".into(), data.display().to_string())];
    parts
        .iter()
        .chain(&own)
        .fold(format!("minke {state}."), |text, (name, value)| format!("{text}\n  {name:8} {value}"))
}
