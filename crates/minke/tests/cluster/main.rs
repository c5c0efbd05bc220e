//! End-to-end tests of a one-node cluster, written against the Kubernetes API and run on any mix of minke's parts and
//! upstream's. `scripts/test-cluster` installs upstream's and runs this.
//!
//! `harness` starts each cluster on a throwaway machine, and runs the `cases` on it.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a panic is how a case fails")]

mod cases;
mod harness;

use std::env;
use std::process::ExitCode;

use harness::{Case, Stack};

fn main() -> ExitCode {
    let Ok(stacks) = env::var("MINKE_TEST_STACKS") else {
        println!("The cluster tests were NOT run: they need upstream's programs. Run scripts/test-cluster.");
        return ExitCode::SUCCESS;
    };
    let filters: Vec<_> = env::args().skip(1).collect();
    let is_chosen = |case: &&Case| filters.is_empty() || filters.iter().any(|filter| case.name().contains(filter));
    let cases: Vec<_> = cases::ALL.iter().copied().flatten().filter(is_chosen).collect();
    assert!(!cases.is_empty(), "no case has any of {filters:?} in its name");

    let fails = |stack: &Stack| {
        let outcome = minke_testbed::try_isolated_program(|| harness::run(*stack, &cases));
        outcome.inspect_err(|failure| eprintln!("{}: {failure}", stack.name)).is_err()
    };
    let failed: Vec<_> = stacks.split_whitespace().map(Stack::named).filter(fails).map(|stack| stack.name).collect();
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    eprintln!("These stacks failed: {}", failed.join(", "));
    ExitCode::FAILURE
}
