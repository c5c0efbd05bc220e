//! minke beside upstream. `scripts/bench` runs it, and docs/performance.md has the method.
//!
//! | Module | Job |
//! |---|---|
//! | `rig`, `pods`, `usage` | a cluster of any stack, timed operations on its pods, and what its daemons take |
//! | `starts`, `crowd`, `throughput`, `pull`, `scale` | the measures that run on a rig |
//! | `launch`, `replicas`, `writes`, `traffic`, `idle`, `run` | those that start what they measure themselves |
//! | `figures` | what was measured, and the file that keeps it |
//! | `tables`, `chart` | the same as Markdown and as SVG |

mod chart;
mod crowd;
mod figures;
mod idle;
mod launch;
mod pods;
mod pull;
mod replicas;
mod rig;
mod run;
mod scale;
mod starts;
mod tables;
mod throughput;
mod traffic;
mod usage;
mod writes;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{env, fs};

use minke_testbed::{Kube, try_isolated_program};

use self::figures::{Figures, Sheet};
use self::rig::Rig;
use crate::harness::{Daemon, Stack, minke_under_test, wait_until};

type OnRig = (&'static str, fn(&Rig, &Plan, &mut Sheet));
type Alone = (&'static str, fn(&Plan, &mut Sheet));

/// These share one cluster of each stack. Memory comes first, before the others have left anything in it, and probes
/// last, as their pods stay.
const BESIDE_UPSTREAM: [OnRig; 6] = [
    ("crowd", crowd::idle),
    ("starts", starts::measure),
    ("logs", throughput::logs),
    ("exec", throughput::exec),
    ("pull", pull::measure),
    ("probes", crowd::probed),
];
const ALONE: [Alone; 6] = [
    ("launch", launch::measure),
    ("replicas", replicas::measure),
    ("writes", writes::measure),
    ("traffic", traffic::measure),
    ("idle", idle::measure),
    ("run", run::measure),
];

/// How much is measured.
struct Plan {
    rounds: usize,
    is_quick: bool,
    /// A directory that every throwaway machine shares with the real one.
    scratch: PathBuf,
}

impl Plan {
    /// The rounds of something that takes so many times as long as a pod's start.
    fn share(&self, weight: usize) -> usize {
        self.rounds.div_ceil(weight)
    }

    fn size(&self, full: usize) -> usize {
        if self.is_quick { full / 10 } else { full }
    }

    fn seconds(&self, full: u64) -> Duration {
        Duration::from_secs(if self.is_quick { full.min(2) } else { full })
    }
}

/// Each throwaway machine starts this program again, and passes over every `machine` but its own.
pub(crate) fn run(measures: &str) -> ExitCode {
    let setting = |name: &str| env::var(format!("MINKE_TEST_BENCH_{name}")).expect("scripts/bench sets this");
    let (rounds, scratch) = (setting("ROUNDS").parse().unwrap(), setting("SCRATCH").into());
    let plan = Plan { rounds, is_quick: !setting("QUICK").is_empty(), scratch };
    let stacks = Vec::from_iter(setting("STACKS").leak().split_whitespace().map(Stack::named));
    let is_chosen = |name: &str| measures.split_whitespace().any(|chosen| chosen == name);
    let samples = plan.scratch.join("samples");

    let mut failed = Vec::new();
    let mut machine = |names: &[&'static str], body: &dyn Fn()| {
        let count = |name: &&str| Figures::read(&samples).of(&[name]).count();
        let before = Vec::from_iter(names.iter().map(count));
        if let Err(failure) = try_isolated_program(body) {
            eprintln!("{failure}");
            failed.extend(names.iter().zip(before).filter(|(name, before)| count(name) == *before).map(|it| *it.0));
        }
    };
    let on_rig = |stack: Stack, measures: &[OnRig]| {
        let rig = Rig::start(stack);
        for (name, measure) in measures {
            eprintln!("measuring {name} on {}", stack.name);
            Sheet::fill(name, &samples, |sheet| measure(&rig, &plan, sheet));
        }
    };

    if is_chosen("pull") {
        machine(&["pull"], &|| pull::make_layers(&plan));
    }
    let chosen = Vec::from_iter(BESIDE_UPSTREAM.into_iter().filter(|(name, _)| is_chosen(name)));
    for stack in stacks.iter().filter(|_| !chosen.is_empty()) {
        machine(&Vec::from_iter(chosen.iter().map(|(name, _)| *name)), &|| on_rig(*stack, &chosen));
    }
    for (name, measure) in ALONE.into_iter().filter(|(name, _)| is_chosen(name)) {
        // Upstream's parts leave too much behind to be launched twice on one machine.
        for _ in 0..if name == "launch" { plan.share(6) } else { 1 } {
            machine(&[name], &|| {
                eprintln!("measuring {name}");
                Sheet::fill(name, &samples, |sheet| measure(&plan, sheet));
            });
        }
    }
    // Last, and on one stack only, as the kernel takes a while to be done with so many pods.
    if let Some(stack) = stacks.iter().rfind(|stack| is_chosen("scale") && stack.minke_node) {
        machine(&["scale"], &|| on_rig(*stack, &[("scale", scale::measure)]));
    }

    let mut figures = Figures::read(&samples).medians();
    figures.measures().iter().for_each(|name| println!("\n{}", tables::aligned(&figures, name)));
    figures.remove(&failed);
    if let Some(docs) = Some(setting("DOCS")).filter(|docs| !docs.is_empty()) {
        publish(figures, docs.as_ref());
    }
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    eprintln!("These measures failed: {}", failed.join(", "));
    ExitCode::FAILURE
}

/// Each measure takes the place of its earlier figures as a whole, so that a ratio is always of one run.
fn publish(new: Figures, docs: &Path) {
    let [data, page, chart] = ["tsv", "md", "svg"].map(|kind| docs.join("performance").with_extension(kind));
    let figures = Figures::read(&data).updated(new);
    fs::write(&data, figures.to_string()).unwrap();
    fs::write(&chart, chart::draw(&figures)).unwrap();
    fs::write(&page, tables::fill_in(&fs::read_to_string(&page).unwrap(), &figures)).unwrap();
    eprintln!("wrote {}, its tables in {} and its chart in {}", data.display(), page.display(), chart.display());
}

/// With no flag but its data directory. It is removed when dropped.
struct Minke {
    data: &'static str,
    daemon: Daemon,
}

impl Minke {
    fn launch() -> Self {
        let data = "/var/lib/bench";
        Self { data, daemon: Daemon::start("node", Command::new(minke_under_test()).args(["--data-dir", data, "up"])) }
    }

    fn client(&self) -> Kube {
        let path = format!("{}/admin.conf", self.data);
        poll(|| fs::exists(&path).unwrap());
        Kube::from_kubeconfig(path)
    }

    fn ready() -> (Self, Kube) {
        let minke = Self::launch();
        let (client, mut status) = (minke.client(), Command::new(minke_under_test()));
        status.arg("status");
        wait_until("minke to be up", || status.output().unwrap().status.success());
        (minke, client)
    }
}

impl Drop for Minke {
    fn drop(&mut self) {
        let _ = Command::new(minke_under_test()).args(["--data-dir", self.data, "reset", "--yes"]).output();
    }
}

/// It looks again after a fiftieth of the time so far, so it is late by 2% at most, and takes little from what it waits for.
fn poll(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < 3 * minke_testbed::patience(), "gave up waiting");
        std::thread::sleep(Duration::from_millis(1).max(began.elapsed() / 50));
    }
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
