//! `minke doctor`: works out the cluster that `minke up` would run, has the machine examined for it, and prints that.

mod cluster;
mod sheet;

use std::ops::ControlFlow;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{Arg, Args};
use minke_doctor::{Finding, Step};
use tokio::sync::mpsc;
use tokio::time::timeout;

use self::cluster::Cluster;
use self::sheet::Sheet;
use crate::interrupts::{self, Interrupts};
use crate::machine::Directories;
use crate::up;

const AFTER_HELP: &str = "\
It takes the flags of `minke up`. With none, it goes by those of a cluster that is running. What it has to try, it tries \
in namespaces of its own, and leaves nothing. Without root it checks what it can.

Exit status: 1 if something would keep minke from working; else 0, even with warnings; 2 for bad flags.

Examples:
  sudo minke doctor
  sudo minke doctor --data-dir /srv/minke --port 7443 --pod-cidr 172.20.0.0/16";

/// The flags of `minke up` that change what is checked. The rest are taken too, so that one line does for both.
const TELLING: [&str; 8] =
    ["node_name", "node_ip", "bind_address", "port", "pod_cidr", "service_cidr", "config", "node_flags"];
/// For one check. It is longer than the limits on the programs that checks run.
const TIME_LIMIT: Duration = Duration::from_secs(45);

/// Check that this machine can run minke, and say how to mend what is wrong
#[derive(Args)]
#[command(after_help = AFTER_HELP, mut_args = hide_unless_telling)]
#[group(skip)]
pub(crate) struct Options {
    #[command(flatten)]
    up: Box<up::Options>,
}

fn hide_unless_telling(argument: Arg) -> Arg {
    let is_telling = TELLING.contains(&argument.get_id().as_str());
    argument.hide(!is_telling)
}

pub(crate) fn run(options: Options, directories: &Directories) -> Result<ExitCode> {
    let layout = directories.layout()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let mut interrupts = Interrupts::catch()?;
        let (sender, mut steps) = mpsc::channel(1);
        // On a thread of its own, since a call to a network filesystem may never return.
        let mut examination = tokio::task::spawn_blocking(move || {
            let tell = |step| sender.blocking_send(step).map_or(ControlFlow::Break(()), ControlFlow::Continue);
            Cluster::find(options.up, layout).map(|cluster| cluster.examine(tell)).err()
        });
        let mut sheet = Sheet::default();
        loop {
            tokio::select! {
                step = timeout(TIME_LIMIT, steps.recv()) => match step {
                    Ok(Some(Step::Begun(subject))) => sheet.begin(subject),
                    Ok(Some(Step::Found(finding))) => sheet.add(&finding)?,
                    Ok(None) => return examination.await?.map_or_else(|| sheet.close(), Ok),
                    Err(_) => return sheet.add(&stuck()).and_then(|()| sheet.close()),
                },
                signal = interrupts.next() => {
                    // The check in progress gets to remove what it has made, unless there is another signal.
                    steps.close();
                    tokio::select! {
                        _ = timeout(TIME_LIMIT, &mut examination) => {}
                        _ = interrupts.next() => {}
                    }
                    return Ok(interrupts::exit_status(signal));
                }
            }
        }
    });
    runtime.shutdown_background();
    outcome
}

fn stuck() -> Finding {
    Finding::failure(
        format!("this check did not finish in {TIME_LIMIT:?}, and the rest were not made"),
        "look in `dmesg` for a disk or a network filesystem that does not answer",
    )
}
