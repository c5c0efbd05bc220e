//! `minke why`: what a pod waits for, and what has happened to it.

mod drawing;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use minke_why::{Question, SOCKET, SOCKET_VARIABLE};

use self::drawing::Look;
use crate::machine::require_root_user;
use crate::{BAD_INPUT, terminal};

const EXAMPLES: &str = "Examples:
  sudo minke why web
  sudo minke why -n shop web --json";

/// Tell what a pod of this node is waiting for, and draw all that has happened to it
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Options {
    /// The pod's name, NAMESPACE/NAME or uid
    pod: String,
    /// The pod's namespace [default: whichever has a pod of that name]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Where the node answers
    #[arg(long, value_name = "PATH", env = SOCKET_VARIABLE, default_value = SOCKET)]
    socket: PathBuf,
}

pub(crate) fn run(options: &Options) -> Result<ExitCode> {
    let question = match Question::parse(&options.pod, options.namespace.as_deref()) {
        Ok(question) => question,
        Err(error) => {
            terminal::error(error);
            return Ok(BAD_INPUT.into());
        }
    };
    require_root_user("ask the node about its pods")?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let explanation = runtime.block_on(minke_why::ask(&options.socket, &question))?;
    let text = match options.json {
        true => serde_json::to_string_pretty(&explanation)? + "\n",
        false => drawing::draw(&explanation, Look::of_stdout()),
    };
    terminal::output(text)
}
