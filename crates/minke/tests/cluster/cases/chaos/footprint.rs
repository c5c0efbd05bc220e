//! What a daemon holds.

use std::time::Duration;
use std::{fmt, fs, thread};

use crate::harness::Scene;

/// The daemons give memory back 12 s after their last pod has gone.
const REST: Duration = Duration::from_secs(20);
const SAMPLES: usize = 10;

pub(super) struct Footprint {
    daemon: &'static str,
    /// Resident and anonymous. The program's own pages come and go with the machine's cache.
    memory_kib: usize,
    descriptors: usize,
}

impl Footprint {
    pub(super) fn of_minke_at_rest(scene: &Scene) -> Vec<Self> {
        thread::sleep(REST);
        let (stack, [node, runtime]) = (scene.cluster.stack, scene.cluster.pids());
        let daemons = [stack.minke_node.then_some(("node", node)), stack.minke_runtime.then_some(("runtime", runtime))];
        daemons.into_iter().flatten().map(|(daemon, pid)| Self::of(daemon, pid)).collect()
    }

    fn of(daemon: &'static str, pid: u32) -> Self {
        // The least of several, since even an idle daemon opens a file now and then.
        let count = |_| {
            thread::sleep(Duration::from_millis(50));
            fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
        };
        let descriptors = (0..SAMPLES).map(count).min().unwrap();
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let memory = status.split_whitespace().skip_while(|word| *word != "RssAnon:").nth(1);
        Self { daemon, memory_kib: memory.unwrap().parse().unwrap(), descriptors }
    }

    pub(super) fn is_within_a_tenth_of(&self, earlier: &Self) -> bool {
        self.memory_kib * 10 <= earlier.memory_kib * 11 && self.descriptors * 10 <= earlier.descriptors * 11
    }
}

impl fmt::Display for Footprint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "the {} holds {} KiB and {} descriptors", self.daemon, self.memory_kib, self.descriptors)
    }
}
