//! Each guarantee, in every case that a few tables multiply out to. A case is a script that is put together here.

mod deadline;
mod restarts;
mod sandbox_loss;
mod terminating;
mod unblocked;
mod waiting;

use std::time::Duration;

use crate::script::Player;

const SECOND: Duration = Duration::from_secs(1);
const POLICIES: [&str; 3] = ["Always", "OnFailure", "Never"];

/// A way to end a pod whose own grace period is 10 s, and which is at least a second old.
struct Ending {
    command: &'static str,
    grace: Duration,
    /// Of a pod whose apps fail.
    phase: &'static str,
}

const fn ending(command: &'static str, seconds: u64, phase: &'static str) -> Ending {
    Ending { command, grace: Duration::from_secs(seconds), phase }
}

const ENDINGS: [Ending; 11] = [
    ending("delete", 10, "Failed"),
    ending("delete 4s", 4, "Failed"),
    ending("delete 0s", 1, "Failed"),
    ending("update metadata.deletionTimestamp=2030-01-01T00:00:00Z metadata.deletionGracePeriodSeconds=6", 6, "Failed"),
    ending("evict", 10, "Failed Evicted"),
    ending("evict 3s", 3, "Failed Evicted"),
    ending("preempt", 10, "Failed Preempting"),
    ending("shutdown 5s", 5, "Failed Terminated"),
    ending("update spec.activeDeadlineSeconds=1", 10, "Failed DeadlineExceeded"),
    ending("reject", 10, "Failed OutOfcpu"),
    ending("give-up", 10, "Failed NodeLost"),
];

/// What may befall the node at any point of a case, and must make no difference.
const UPSETS: [&str; 4] = ["", "restart", "clock 1; restart", "clock -1; restart"];

/// A pod and all that has been played on it, which a failure prints.
struct Case {
    player: Player,
    told: String,
}

impl Case {
    fn new(pod: &str) -> Self {
        let mut case = Self { player: Player::new(pod), told: pod.into() };
        case.play("wait 1s");
        case
    }

    /// Plays commands that are parted by semicolons, and returns what followed them.
    fn play(&mut self, commands: &str) -> String {
        let mut answers = Vec::new();
        for command in commands.split(';').map(str::trim).filter(|command| !command.is_empty()) {
            let answer = self.player.play(command);
            self.told += &format!("\n    {command} => {answer}");
            answers.extend(Some(answer).filter(|answer| !answer.is_empty()));
        }
        answers.join(", ")
    }

    #[track_caller]
    fn expect(&mut self, commands: &str, expected: &str) {
        let actual = self.play(commands);
        self.check(actual == expected, &format!("`{expected}`"));
    }

    /// Expects this among the things that follow.
    #[track_caller]
    fn expect_among(&mut self, commands: &str, expected: &str) {
        let actual = self.play(commands);
        self.check(has(&actual, expected), &format!("`{expected}` among the rest"));
    }

    #[track_caller]
    fn check(&self, holds: bool, expected: &str) {
        assert!(holds, "expected {expected} at the end of: {}", self.told);
    }
}

fn has(list: &str, item: &str) -> bool {
    list.split(", ").any(|each| each == item)
}

fn wait(time: Duration) -> String {
    format!("wait {}ms", time.as_millis())
}
