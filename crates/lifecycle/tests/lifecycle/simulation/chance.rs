//! The dice: all that is random in a history comes from its seed, through here.

use std::time::Duration;

use minke_lifecycle::Ending;

pub(super) struct Chance(fastrand::Rng);

impl Chance {
    pub(super) fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub(super) fn percent(&mut self, odds: u32) -> bool {
        self.0.u32(0..100) < odds
    }

    pub(super) fn below(&mut self, limit: usize) -> usize {
        self.0.u32(0..limit as u32) as usize
    }

    pub(super) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub(super) fn millis(&mut self, choices: &[u64]) -> Duration {
        Duration::from_millis(self.pick(choices))
    }

    pub(super) fn up_to(&mut self, limit: Duration) -> Duration {
        Duration::from_millis(self.0.u64(0..=limit.as_millis() as u64))
    }

    /// How long a call or a message takes. Round figures make things coincide, which is where the bugs are.
    pub(super) fn latency(&mut self) -> Duration {
        if self.percent(4) { self.millis(&[200, 1000, 3000]) } else { self.millis(&[0, 0, 0, 0, 1, 5]) }
    }

    /// A pod, written as in the scripts.
    pub(super) fn pod(&mut self) -> String {
        let mut pod =
            format!("{} grace={}", self.pick(&["Always", "OnFailure", "Never"]), self.pick(&[0, 1, 3, 8, 30]));
        if self.percent(10) {
            pod += &format!(" activeDeadlineSeconds={}", self.pick(&[1, 5, 20, 3600, i64::MAX]));
        }
        for index in 0..self.below(4) {
            let role = self.pick(&["init", "sidecar", "sidecar"]);
            pod += &self.container(role, index);
        }
        for index in 0..=self.below(2) {
            pod += &self.container("app", index);
        }
        pod
    }

    fn container(&mut self, role: &str, index: usize) -> String {
        let mut words = format!("; {role} {role}{index}");
        if self.percent(15) {
            words += self.pick(&[" imagePullPolicy=Always", " imagePullPolicy=Never"]);
        }
        if role == "init" {
            return words;
        }
        if self.percent(5) {
            words += r#" ports=[{"containerPort":80,"hostPort":80}]"#;
        }
        for (hook, odds) in [("postStart", 20), ("preStop", 40)] {
            if self.percent(odds) {
                words += &format!(" {hook}{}", self.pick(&["", "", "", ".sleep.seconds=0", ".sleep.seconds=2"]));
            }
        }
        for probe in ["startup", "liveness", "readiness"] {
            if self.percent(20) {
                words += &format!(" {probe}.initialDelaySeconds={}", self.pick(&[0, 0, 2]));
                words += &format!(" {probe}.periodSeconds={}", self.pick(&[1, 3, 10, i32::MAX]));
                words += &format!(" {probe}.failureThreshold={}", self.pick(&[1, 1, 3]));
                if probe != "readiness" && self.percent(30) {
                    words += &format!(" {probe}.grace={}", self.pick(&[1, 5]));
                }
            }
        }
        words
    }

    pub(super) fn delete(&mut self) -> Ending {
        Ending::Delete { grace: self.pick(&[None, None, Some(0), Some(2), Some(10)]).map(Duration::from_secs) }
    }

    pub(super) fn ending(&mut self) -> Ending {
        let max_grace = self.millis(&[1000, 5000]);
        match self.below(4) {
            0 => Ending::Evict { message: "Too big.".into(), max_grace: Some(max_grace), node_pressure: true },
            1 => Ending::Preempt,
            2 => Ending::Shutdown { max_grace },
            _ => self.delete(),
        }
    }
}
