//! The driver as a program, for a privileged pod or for beside the node.
//!
//! It is an example because `cargo install --git` takes a repository with no package named only if one has binaries.

use std::process::ExitCode;

use clap::Parser;
use minke_folder_driver::{Options, run};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let why = run(Options::parse()).await.err().unwrap_or_else(|| "it was told to crash".into());
    eprintln!("the driver has stopped: {why}");
    ExitCode::FAILURE
}
