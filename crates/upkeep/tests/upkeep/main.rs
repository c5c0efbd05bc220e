//! Eviction and collection on a small disk and a small pods' cgroup, which really fill up.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod collection;
mod eviction;
mod faults;
mod missing_facts;
#[path = "../../../usage/tests/pages/stage.rs"]
mod stage;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use minke_cri::{Container, ContainerState, Image};
use minke_testbed::{isolated, wait_until};
use minke_upkeep::{Config, EvictionPolicy, ImagePolicy, Upkeep, Warning};
use minke_usage::Usage;

use crate::stage::{Stage, fill, on_disk};

const PERIOD: Duration = Duration::from_millis(5);

/// Its configuration starts with no thresholds, and no collection of images.
struct Node {
    stage: Arc<Stage>,
    usage: Arc<Usage>,
    config: Config,
    warnings: Arc<Mutex<Vec<Warning>>>,
    tokio: tokio::runtime::Runtime,
}

fn with_node(test: impl FnOnce(Node)) {
    isolated(|| {
        let (stage, usage) = Stage::new();
        let (thresholds, transition_period) = (Vec::new(), Duration::ZERO);
        let config = Config {
            pod_log_dir: on_disk("logs"),
            log_link_dir: on_disk("links"),
            eviction: EvictionPolicy { thresholds, transition_period, period: PERIOD, ..Default::default() },
            images: ImagePolicy { high_percent: 100, period: PERIOD, ..Default::default() },
            leftovers_period: PERIOD,
            faults_period: PERIOD,
        };
        test(Node { stage, usage, config, warnings: Arc::default(), tokio: tokio::runtime::Runtime::new().unwrap() });
    });
}

impl Node {
    fn start(&self) -> Upkeep {
        let (_inside, warnings) = (self.tokio.enter(), self.warnings.clone());
        Upkeep::start(self.config.clone(), self.usage.clone(), move |warning| warnings.lock().unwrap().push(warning))
    }

    fn add_image(&self, id: &str, mib: usize) {
        fill(&format!("images/{id}"), mib);
        let image = Image { id: id.into(), size: (mib as u64) << 20, pinned: id == "pinned", ..Default::default() };
        self.stage.state().images.push(image);
    }

    fn add_container(&self, uid: &str, image: &str, state: ContainerState) {
        self.stage.state().containers.push(Container {
            id: format!("{uid}-app"),
            pod_sandbox_id: format!("{uid}-sandbox"),
            image_ref: image.into(),
            state: state.into(),
            labels: [("io.kubernetes.pod.uid".into(), uid.into())].into(),
            ..Default::default()
        });
    }

    fn images(&self) -> Vec<String> {
        self.stage.state().images.iter().map(|image| image.id.clone()).collect()
    }

    fn evicted(&self) -> Vec<String> {
        self.stage.state().evictions.iter().map(|(uid, _)| uid.clone()).collect()
    }

    /// The message of the first one.
    #[track_caller]
    fn await_warning(&self, reason: &str) -> String {
        let find = || self.warnings.lock().unwrap().iter().find(|it| it.reason == reason).map(|it| it.message.clone());
        wait_until(reason, || find().is_some());
        find().unwrap()
    }

    /// Lets several periods pass, by the count of a task that has the same one.
    fn await_rounds(&self) {
        let start = self.stage.state().image_listings;
        wait_until("more rounds", || self.stage.state().image_listings > start + 10);
    }
}
