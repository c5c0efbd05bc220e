//! End-to-end tests of a one-node cluster, written against the Kubernetes API and run on any mix of minke's parts and
//! upstream's. By itself it runs them on `minke up`; `scripts/test-cluster` installs upstream's parts, and names stacks.
//!
//! `harness` starts each cluster on a throwaway machine, and runs the `cases` on it. `bench` uses the same parts.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a panic is how a case fails")]

mod bench;
mod cases;
mod harness;

use std::env;
use std::process::ExitCode;

use harness::{Case, Stack};

/// These cross every boundary between the parts, and none of them waits long.
const SAMPLE: [&str; 7] = [
    "lifecycle::",
    "streams::",
    "logs::logs_can",
    "credentials::a_token",
    "environment::",
    "isolation::",
    "node::the_",
];

fn main() -> ExitCode {
    if let Ok(measures) = env::var("MINKE_TEST_BENCH") {
        return bench::run(&measures);
    }
    let named = env::var("MINKE_TEST_STACKS").ok();
    // `cargo test` gives every test program the same arguments.
    let filters: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let is_chosen = |case: &&Case| filters.is_empty() || filters.iter().any(|filter| case.name().contains(filter));
    let cases: Vec<_> = cases::ALL.iter().copied().flatten().filter(is_chosen).collect();
    if named.is_none() && (cases.is_empty() || env::args().any(|it| ["--list", "--ignored"].contains(&&*it))) {
        return ExitCode::SUCCESS;
    }
    assert!(!cases.is_empty(), "no case has any of {filters:?} in its name");

    let fails = |word: &&'static str| {
        let (name, is_share) = word.strip_suffix(":share").map_or((*word, false), |name| (name, true));
        let stack = Stack::named(name);
        let cases: Vec<_> = cases.iter().copied().filter(|case| !is_share || is_in_share(case, stack)).collect();
        let outcome = minke_testbed::try_isolated_program(|| harness::run(stack, &cases));
        outcome.inspect_err(|failure| eprintln!("{name}: {failure}")).is_err()
    };
    let failed: Vec<_> = named.unwrap_or("solo".into()).leak().split_whitespace().filter(fails).collect();
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    eprintln!("These stacks failed: {}", failed.join(", "));
    ExitCode::FAILURE
}

/// With `scripts/test`, the shares run each case once on minke's own parts, and a sample on each mix with upstream's.
fn is_in_share(case: &Case, stack: Stack) -> bool {
    let is_sample = SAMPLE.iter().any(|start| case.name().starts_with(start));
    match stack.name {
        "solo" => case.needs_tools,
        "split" => is_sample || case.needs_parts_apart,
        "runtime" => is_sample || case.name().starts_with("restarts::"),
        _ => is_sample,
    }
}
