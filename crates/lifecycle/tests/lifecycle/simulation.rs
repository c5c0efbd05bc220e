//! Random pods in a random world, in virtual time, with an oracle watching every step.
//!
//! `MINKE_HISTORIES` sets how many histories to run, and `MINKE_SEED` replays one and prints it.

mod chance;
mod oracle;
mod sabotage;
mod trace;
mod world;

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::{env, thread};

use minke_lifecycle::{Instant, Lifecycle, Settings, Stage};

use self::chance::Chance;
use self::oracle::{Objection, Oracle, SITUATIONS};
use self::sabotage::{Bug, Saboteur};
use self::trace::Trace;
use self::world::World;
use crate::notation::{self, HOST, at};

const DEFAULT_HISTORIES: u64 = 10_000;
/// Far more than any history needs.
const MAX_STEPS: usize = 20_000;

/// In how many histories each situation came up.
type Coverage = BTreeMap<&'static str, u64>;

#[test]
fn random_histories_keep_every_rule() {
    if let Some(seed) = number_in("MINKE_SEED") {
        return replay(seed);
    }
    let histories = number_in("MINKE_HISTORIES").unwrap_or(DEFAULT_HISTORIES);
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let mut coverage = Coverage::from(SITUATIONS.map(|situation| (situation, 0)));
    thread::scope(|scope| {
        let shares = (0..threads).map(|first| scope.spawn(move || run_all((first as u64..histories).step_by(threads))));
        for share in shares.collect::<Vec<_>>() {
            for (situation, count) in share.join().unwrap_or_else(|cause| panic::resume_unwind(cause)) {
                *coverage.get_mut(situation).unwrap() += count;
            }
        }
    });
    println!("{histories} histories, of which had: {coverage:#?}");
    for (situation, count) in coverage {
        assert!(count >= histories / 1000, "only {count} of {histories} histories had {situation}");
    }
}

#[test]
fn the_oracle_objects_to_planted_bugs() {
    for (bug, expected) in [
        (Bug::SecondDeleteIsIgnored, "was not killed in time"),
        (Bug::SidecarsStopWithTheApps, "was signalled before its turn"),
        (Bug::FailedInitPassesForFinished, "before the containers ahead of it"),
    ] {
        let mut objections = (0..DEFAULT_HISTORIES).filter_map(|seed| run(seed, Some(bug), &mut Trace::off()).err());
        assert!(objections.any(|said| said.contains(expected)), "no objection to {bug:?} says `{expected}`");
    }
}

#[test]
fn a_seed_replays_the_same_history() {
    let traced = |seed| {
        let mut trace = Trace::on();
        run(seed, None, &mut trace).unwrap();
        trace.to_string()
    };
    assert_eq!(traced(7), traced(7));
    assert_ne!(traced(7), traced(8));
}

fn run_all(seeds: impl Iterator<Item = u64>) -> Coverage {
    let mut coverage = Coverage::new();
    for seed in seeds {
        match run(seed, None, &mut Trace::off()) {
            Ok(situations) => situations.into_iter().for_each(|each| *coverage.entry(each).or_default() += 1),
            Err(objection) => panic!(
                "seed {seed}: {objection}\nTo see the whole history:\n    \
                 MINKE_SEED={seed} cargo test -p minke-lifecycle random_histories -- --nocapture"
            ),
        }
    }
    coverage
}

fn replay(seed: u64) {
    let mut trace = Trace::on();
    let result = run(seed, None, &mut trace);
    println!("{trace}");
    result.unwrap_or_else(|objection| panic!("seed {seed}: {objection}"));
}

/// Plays one history, and returns the situations that it had. A panic too must name its seed.
fn run(seed: u64, bug: Option<Bug>, trace: &mut Trace) -> Result<Vec<&'static str>, Objection> {
    panic::catch_unwind(AssertUnwindSafe(|| play(seed, bug, trace))).unwrap_or_else(|_| Err("a panic".into()))
}

fn play(seed: u64, bug: Option<Bug>, trace: &mut Trace) -> Result<Vec<&'static str>, Objection> {
    let mut chance = Chance::new(seed);
    let description = chance.pod();
    trace.pod(&description);
    let pod = Arc::new(notation::pod(&description));
    let mut lifecycle = Lifecycle::new(pod.clone(), Settings::default(), at(Instant::default()));
    let mut saboteur = Saboteur::new(bug);
    let mut oracle = Oracle::new(&pod);
    let mut world = World::new(pod, chance);

    let mut deadline = Some(Instant::default());
    for _ in 0..MAX_STEPS {
        let (now, news) = world.next(deadline).ok_or("the pod is stuck: nothing is in flight and no timer is set")?;
        oracle.time_passes(now)?;
        for input in news {
            trace.input(now, &input);
            oracle.told(&input);
            if let Some(input) = saboteur.input(input) {
                lifecycle.observe(input, at(now));
            }
        }
        let plan = saboteur.plan(lifecycle.decide(at(now)));
        let status = lifecycle.status(HOST);
        trace.decision(now, &plan, &status);
        oracle.decided(&plan, status)?;
        deadline = plan.deadline;
        world.carry_out(plan);
        if lifecycle.stage() == Stage::Gone {
            return oracle.gone(world.leftovers(), deadline);
        }
    }
    Err(format!("the history has not settled after {MAX_STEPS} steps"))
}

fn number_in(variable: &str) -> Option<u64> {
    let text = env::var(variable).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable} must be a whole number, not {text:?}")))
}
