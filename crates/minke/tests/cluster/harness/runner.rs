//! Runs the cases on one cluster: side by side, and then one at a time those that need the node to themselves.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::time::Instant;
use std::{process, thread};

use super::cluster::Cluster;
use super::{Scene, Stack, daemon};

/// Cases spend most of their time waiting.
const SIDE_BY_SIDE: usize = 10;

pub(crate) struct Case {
    pub(crate) path: &'static str,
    pub(crate) body: fn(&Scene),
    pub(crate) alone: bool,
    /// Which stacks it is for, and why only those.
    pub(crate) needs: (fn(Stack) -> bool, &'static str),
}

macro_rules! case {
    ($body:ident) => {
        $crate::harness::Case {
            path: concat!(module_path!(), "::", stringify!($body)),
            body: $body,
            alone: false,
            needs: (|_| true, ""),
        }
    };
}
pub(crate) use case;

impl Case {
    pub(crate) fn name(&self) -> &str {
        self.path.trim_start_matches("cluster::cases::")
    }

    /// It runs on a node with no other pod, and may restart the node and the runtime.
    pub(crate) const fn alone(self) -> Self {
        Self { alone: true, ..self }
    }

    pub(crate) const fn needs(self, holds: fn(Stack) -> bool, what: &'static str) -> Self {
        Self { needs: (holds, what), ..self }
    }

    pub(crate) const fn needs_minke_node(self) -> Self {
        self.needs(|stack| stack.minke_node, "minke's node")
    }

    pub(crate) const fn needs_all_of_minke(self) -> Self {
        self.needs(|stack| stack.minke_node && stack.minke_runtime, "minke's node and runtime")
    }
}

thread_local! {
    /// The message of the thread's last panic.
    static FAILURE: Cell<String> = const { Cell::new(String::new()) };
}

/// Ends the process with a failure unless every case passes.
pub(crate) fn run(stack: Stack, cases: &[&Case]) {
    let started = Instant::now();
    let (cases, skipped): (Vec<&Case>, Vec<_>) = cases.iter().partition(|case| case.needs.0(stack));
    println!("\nrunning {} cases on the stack {}", cases.len(), stack.name);
    skipped.iter().for_each(|case| println!("skipped      {} (it needs {})", case.name(), case.needs.1));

    panic::set_hook(Box::new(|panic| FAILURE.set(panic.to_string())));
    let failed = attempt(|| run_all(&Cluster::start(stack), &cases)).unwrap_or_else(|failure| {
        let logs = ["API server", "runtime", "node"].map(|part| daemon::tail(part, "")).concat();
        println!("the cluster itself failed: {failure}\n{logs}");
        process::exit(1)
    });
    let (passed, seconds) = (cases.len() - failed.len(), started.elapsed().as_secs());
    println!("{}: {passed} passed, {} failed, {} skipped in {seconds} s", stack.name, failed.len(), skipped.len());
    if !failed.is_empty() {
        failed.iter().for_each(|name| println!("    {name}"));
        process::exit(1);
    }
}

/// Returns the names of the cases that failed.
fn run_all<'c>(cluster: &Cluster, cases: &[&'c Case]) -> Vec<&'c str> {
    let (alone, together): (Vec<_>, Vec<_>) = cases.iter().enumerate().partition(|(_, case)| case.alone);
    let (queue, failed) = (Mutex::new(together.into_iter()), Mutex::new(Vec::new()));
    let run = |(number, case): (usize, &&'c Case)| {
        if !passes(case, &Scene::new(cluster, number)) {
            failed.lock().unwrap().push(case.name());
        }
    };
    thread::scope(|scope| {
        for _ in 0..SIDE_BY_SIDE {
            scope.spawn(|| std::iter::from_fn(|| queue.lock().unwrap().next()).for_each(run));
        }
    });
    for case in alone {
        cluster.restore();
        run(case);
    }
    failed.into_inner().unwrap()
}

fn passes(case: &Case, scene: &Scene) -> bool {
    let started = Instant::now();
    let outcome = attempt(|| {
        scene.set_up();
        (case.body)(scene);
    });
    let outcome = outcome.map_err(|failure| format!("\n{failure}\n{}", scene.evidence()));
    let outcome = outcome.and(attempt(|| scene.tear_down()));
    let verdict = if outcome.is_ok() { "ok" } else { "FAILED" };
    let details = outcome.as_ref().err().map_or("", String::as_str);
    println!("{verdict:6} {:3} s {}{details}", started.elapsed().as_secs(), case.name());
    outcome.is_ok()
}

fn attempt<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|_| FAILURE.take())
}
