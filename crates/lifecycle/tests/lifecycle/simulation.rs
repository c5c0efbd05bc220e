//! Random pods in a random world, in virtual time, with an oracle watching every step.
//!
//! `MINKE_HISTORIES` sets how many histories to run. `MINKE_SEED` replays one and prints it, with `MINKE_CRASH_AT` or
//! `MINKE_YEARS` if the failure named them.

mod chance;
mod clock;
mod history;
mod node;
mod oracle;
mod sabotage;
mod trace;
mod twin;
mod world;

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::str::FromStr;
use std::{env, thread};

use self::history::{Setup, Summary};
use self::oracle::{Objection, SITUATIONS};
use self::sabotage::Bug;
use self::trace::Trace;

const DEFAULT_HISTORIES: u64 = 10_000;

#[test]
fn random_histories_keep_every_rule() {
    if let Some(seed) = number_in("MINKE_SEED") {
        return replay(Setup {
            seed,
            crash_at: number_in("MINKE_CRASH_AT"),
            years: number_in("MINKE_YEARS"),
            bug: None,
        });
    }
    let histories = histories();
    let mut coverage = BTreeMap::from(SITUATIONS.map(|situation| (situation, 0)));
    for situations in for_each_seed(histories, |setup| must_pass(setup, &mut Trace::off()).situations) {
        situations.into_iter().for_each(|situation| *coverage.get_mut(situation).unwrap() += 1);
    }
    println!("{histories} histories, of which had: {coverage:#?}");
    for (situation, count) in coverage {
        assert!(count >= histories / 1000, "only {count} of {histories} histories had {situation}");
    }
}

#[test]
fn a_crash_after_any_step_of_a_history_is_invisible() {
    let crashes = for_each_seed(histories() / 50, |setup| {
        let crashing_at = |step| must_pass(Setup { crash_at: Some(step), ..setup }, &mut Trace::off());
        let steps = crashing_at(usize::MAX).steps;
        (1..steps).map(crashing_at).map(|_| 1).sum::<u64>()
    });
    println!("{} crashes in {} histories", crashes.iter().sum::<u64>(), crashes.len());
}

#[test]
fn a_wall_clock_stepped_by_a_year_either_way_changes_no_decision() {
    for_each_seed(histories() / 10, |setup| {
        let [steady, stepped @ ..] = [0, 1, -1].map(|years| {
            let (setup, mut trace) = (Setup { years: Some(years), ..setup }, Trace::on());
            must_pass(setup, &mut trace);
            (setup, trace)
        });
        for (setup, trace) in stepped {
            let difference = steady.1.steps().iter().zip(trace.steps()).find(|(steady, stepped)| steady != stepped);
            assert!(trace.steps() == steady.1.steps(), "the clock made {difference:?} differ{}", hint(setup));
        }
    });
}

#[test]
fn the_oracle_objects_to_planted_bugs() {
    for (bug, expected) in [
        (Bug::SecondDeleteIsIgnored, "was not killed in time"),
        (Bug::SidecarsStopWithTheApps, "was signalled before its turn"),
        (Bug::FailedInitPassesForFinished, "before the containers ahead of it"),
        (Bug::RestartRenewsTheDeadline, "was not killed in time"),
        (Bug::RestartRepeatsAFinishedHook, "had finished, and was done again"),
        (Bug::RestartDropsAHookInFlight, "was signalled while its preStop hook had time left"),
        (Bug::RestartForgetsAKill, "was not taken up after the crash"),
        (Bug::RestartForgetsReadiness, "the crash changed the status"),
        (Bug::RestartForgetsFailedProbes, "liveness was probed again within its period"),
        (Bug::RestartEndsABackOff, "was restarted before its back-off had passed"),
        (Bug::RestartMountsAgain, "`mount` had finished"),
        (Bug::RestartMissesAResize, "has the wrong resources"),
        (Bug::RestartTrustsTheWallClock, "for no reason"),
        (Bug::RebootGoesUnnoticed, "without its volumes or its sandbox"),
    ] {
        let setups = (0..DEFAULT_HISTORIES).map(|seed| Setup { seed, bug: Some(bug), ..Setup::default() });
        let mut objections =
            setups.filter_map(|setup| run(setup, &mut Trace::off()).err().map(|said| (setup.seed, said)));
        let found = objections.find(|(_, said)| said.contains(expected));
        let (seed, said) = found.unwrap_or_else(|| panic!("no objection to {bug:?} says `{expected}`"));
        println!("{bug:?}, seed {seed}: {said}");
    }
}

#[test]
fn a_seed_replays_the_same_history() {
    let traced = |seed| {
        let mut trace = Trace::on();
        must_pass(Setup { seed, ..Setup::default() }, &mut trace);
        trace.to_string()
    };
    assert_eq!(traced(7), traced(7));
    assert_ne!(traced(7), traced(8));
}

fn histories() -> u64 {
    number_in("MINKE_HISTORIES").unwrap_or(DEFAULT_HISTORIES)
}

/// On all cores.
fn for_each_seed<T: Send>(seeds: u64, task: impl Fn(Setup) -> T + Sync) -> Vec<T> {
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let share = |first| (first..seeds).step_by(threads).map(|seed| task(Setup { seed, ..Setup::default() })).collect();
    thread::scope(|scope| {
        let shares: Vec<_> = (0..threads as u64).map(|first| scope.spawn(move || -> Vec<T> { share(first) })).collect();
        shares.into_iter().flat_map(|share| share.join().unwrap_or_else(|cause| panic::resume_unwind(cause))).collect()
    })
}

fn must_pass(setup: Setup, trace: &mut Trace) -> Summary {
    run(setup, trace).unwrap_or_else(|objection| panic!("{objection}{}", hint(setup)))
}

fn hint(Setup { seed, crash_at, years, .. }: Setup) -> String {
    let crash_at = crash_at.map(|step| format!(" MINKE_CRASH_AT={step}")).unwrap_or_default();
    let years = years.map(|years| format!(" MINKE_YEARS={years}")).unwrap_or_default();
    format!(
        "\nTo see the whole history:\n    \
         MINKE_SEED={seed}{crash_at}{years} cargo test -p minke-lifecycle random_histories -- --nocapture"
    )
}

fn replay(setup: Setup) {
    let mut trace = Trace::on();
    let result = run(setup, &mut trace);
    println!("{trace}");
    result.unwrap_or_else(|objection| panic!("seed {}: {objection}", setup.seed));
}

/// A panic too must name its seed.
fn run(setup: Setup, trace: &mut Trace) -> Result<Summary, Objection> {
    panic::catch_unwind(AssertUnwindSafe(|| history::play(setup, trace))).unwrap_or_else(|_| Err("a panic".into()))
}

fn number_in<T: FromStr>(variable: &str) -> Option<T> {
    let text = env::var(variable).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable} must be a whole number, not {text:?}")))
}
