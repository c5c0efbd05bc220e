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
    pub(crate) needs_tools: bool,
    pub(crate) needs_parts_apart: bool,
}

macro_rules! case {
    ($body:ident) => {
        $crate::harness::Case {
            path: concat!(module_path!(), "::", stringify!($body)),
            body: $body,
            alone: false,
            needs: (|_| true, ""),
            needs_tools: false,
            needs_parts_apart: false,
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

    pub(crate) const fn needs_tools(self) -> Self {
        Self { needs_tools: true, ..self }
    }

    /// It uses the API while the node is away, or handles the runtime's process, or a kubelet's own files.
    pub(crate) const fn needs_parts_apart(self) -> Self {
        Self { needs_parts_apart: true, ..self }
    }

    /// What it needs and the stack lacks.
    pub(crate) fn lack(&self, stack: Stack) -> Option<&'static str> {
        let needs = [
            (self.needs.0(stack), self.needs.1),
            (!(self.needs_parts_apart && stack.is_solo), "each part in a process of its own"),
            (!self.needs_tools || stack.has_tools, "kubectl or a recent crun, so scripts/test-cluster runs it"),
        ];
        needs.into_iter().find(|(is_met, _)| !is_met).map(|(_, what)| what)
    }
}

thread_local! {
    /// The message of the thread's last panic.
    static FAILURE: Cell<String> = const { Cell::new(String::new()) };
}

/// Ends the process with a failure unless every case passes.
pub(crate) fn run(stack: Stack, cases: &[&Case]) {
    let started = Instant::now();
    let skipped: Vec<_> = cases.iter().filter_map(|case| Some((case.name(), case.lack(stack)?))).collect();
    let cases: Vec<_> = cases.iter().copied().filter(|case| case.lack(stack).is_none()).collect();
    println!("\nrunning {} cases on the stack {}", cases.len(), stack.name);
    skipped.iter().for_each(|(name, lack)| println!("skipped      {name} (it needs {lack})"));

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
