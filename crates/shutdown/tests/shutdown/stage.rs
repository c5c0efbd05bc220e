//! A steward between a scripted source and a pretended node, which notes at which second each thing happens.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use minke_shutdown::{Delay, News, Node, Plan, Pod, Source, Stage, Steward};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

/// Longer than any scene, in seconds.
pub(crate) const NEVER: u64 = 100_000;

#[derive(Clone, Copy)]
pub(crate) enum Cue {
    Running,
    ShuttingDown,
    /// Of so many seconds at most.
    Delay(u64),
    Trouble,
}

/// All times are in seconds.
#[derive(Default)]
pub(crate) struct Scene {
    /// Each one's priority and period.
    pub stages: &'static [(i32, u64)],
    /// Each one's name and priority, and how long it takes to stop. It takes that long whatever it is told.
    pub pods: &'static [(&'static str, i32, u64)],
    pub cues: &'static [(u64, Cue)],
    pub pods_known_at: u64,
    /// The API server takes nothing before this.
    pub api_back_at: u64,
}

#[derive(Clone, Debug)]
struct Journal {
    start: Instant,
    lines: Arc<Mutex<Vec<String>>>,
}

impl Journal {
    fn note(&self, what: &str) {
        self.lines.lock().unwrap().push(format!("{} {what}", self.start.elapsed().as_secs()));
    }

    fn at(&self, second: u64) -> Instant {
        self.start + Duration::from_secs(second)
    }
}

#[derive(Debug)]
struct Lock(Journal);

impl Drop for Lock {
    fn drop(&mut self) {
        self.0.note("release");
    }
}

struct Script(&'static [(u64, Cue)], Journal);

impl Source for Script {
    async fn follow(self, _: Duration, news: mpsc::Sender<News>) {
        for (second, cue) in self.0 {
            sleep_until(self.1.at(*second)).await;
            let delay = |longest| Delay { lock: Box::new(Lock(self.1.clone())), longest, obstacle: None };
            let told = match cue {
                Cue::Running => News::Running,
                Cue::ShuttingDown => News::ShuttingDown,
                Cue::Delay(seconds) => News::Delay(delay(Duration::from_secs(*seconds))),
                Cue::Trouble => News::Trouble("no bus".into()),
            };
            news.send(told).await.unwrap();
        }
    }
}

struct Pretender {
    scene: Scene,
    journal: Journal,
    /// When each pod that is being stopped will have stopped.
    ends: RefCell<Vec<(String, Instant)>>,
}

impl Pretender {
    fn end_of(&self, uid: &str) -> Instant {
        let ends = self.ends.borrow();
        ends.iter().find(|(each, _)| each == uid).map_or(self.journal.at(NEVER), |(_, end)| *end)
    }
}

impl Node for Pretender {
    fn set_shutting_down(&self, is_shutting_down: bool) {
        self.journal.note(if is_shutting_down { "close" } else { "open" });
    }

    async fn all_pods_are_known(&self) {
        sleep_until(self.journal.at(self.scene.pods_known_at)).await;
    }

    fn pods(&self) -> Vec<Pod> {
        let are_known = Instant::now() >= self.journal.at(self.scene.pods_known_at);
        let left = self.scene.pods.iter().filter(|(name, ..)| are_known && Instant::now() < self.end_of(name));
        left.map(|&(name, priority, _)| Pod { uid: name.into(), priority }).collect()
    }

    fn stop(&self, uid: &str, period: Duration) {
        self.journal.note(&format!("stop {uid} {period:.0?}"));
        let (.., takes) = self.scene.pods.iter().find(|(name, ..)| *name == uid).unwrap();
        self.ends.borrow_mut().push((uid.into(), Instant::now() + Duration::from_secs(*takes)));
    }

    async fn stopped(&self, uid: &str) {
        sleep_until(self.end_of(uid)).await;
    }

    async fn reported(&self) {
        sleep_until(self.journal.at(self.scene.api_back_at)).await;
    }

    fn warn(&self, message: String) {
        self.journal.note(&message);
    }
}

impl Scene {
    /// Returns all that happens in an hour. `started` is when the node would be given its pods.
    pub(crate) async fn play(self) -> String {
        let journal = Journal { start: Instant::now(), lines: Arc::default() };
        let stages =
            self.stages.iter().map(|&(priority, period)| Stage { priority, period: Duration::from_secs(period) });
        let (plan, script) = (Plan::new(stages).unwrap(), Script(self.cues, journal.clone()));
        let node = Pretender { scene: self, journal: journal.clone(), ends: RefCell::default() };
        let steward = Steward::start(plan, script, &node).await;
        journal.note("started");
        tokio::select! {
            () = steward.run() => panic!("the steward has given up"),
            lines = async {
                sleep(Duration::from_secs(3600)).await;
                journal.lines.lock().unwrap().join(", ")
            } => lines,
        }
    }
}
