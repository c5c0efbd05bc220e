//! Plays a script against one pod. Each line is `command => what must follow`; with no arrow, nothing may.
//!
//! | Command | Meaning |
//! |---|---|
//! | `go` | decide; so does every command down to `wait`, and each yields the actions that followed |
//! | `exit NAME CODE`, `sandbox-dies`, `references-change` | news from the runtime and the API |
//! | `image NAME IMAGE`, `update FIELD=VALUE...` | a new version of the pod |
//! | `set NAME FIELD=VALUE...`, `debug NAME`, `stamp TIME` | the same, with a container changed, an ephemeral one, or a `deletionTimestamp` |
//! | `hold`, `let-go`, `defer`, `allocate` | what the node allows: a sandbox, and a resize |
//! | `restart [older, unmarked or blind] [forgetting NAME]` | the node starts anew: with an older minke's marks, none, or no status either |
//! | `reboot [remembering]` | the machine does, and the runtime lists nothing, or all that it had as dead |
//! | `down` | until it starts anew, the node hears and decides nothing |
//! | `clock YEARS` | steps the wall clock |
//! | `delete [GRACE]`, `evict`, `preempt`, `shutdown GRACE`, `reject`, `give-up` | an ending; the last is a controller's |
//! | `ACTION: ANSWER` | how the world answers an action from now on, if it is in flight too |
//! | `repeat` | hands over again all that the runtime has ever said, and answers what was cancelled |
//! | `wait TIME` | lets time pass; each action is prefixed with when it came |
//! | `show VERB...` | also yields these actions |
//! | `phase`, `is NAME`, `was NAME`, `why NAME`, `condition TYPE`, `status PATH`, `stage`, `events [REASON]` | questions |
//! | `in-flight`, `kept`, `status`, `marks` | the same: the work in hand, what the runtime has, and all that is stored |
//!
//! Unless told otherwise the world does everything at once and well, but hooks hang, and a signal is ignored: the
//! answer `obeyed` makes it an exit.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use minke_lifecycle::{
    Action, Ending, Event, Input, Instant, Lifecycle, Now, Outcome, PendingResize, ProbeResult, Remains, Settings,
    Ticket,
};
use serde_json::{Value, json};

use crate::inventory::Inventory;
use crate::notation::{self, HOST, YEAR, at, duration, label};

const ALWAYS_SHOWN: [&str; 6] = ["pull", "start", "postStart", "preStop", "signal", "kill"];

#[track_caller]
pub(crate) fn check(pod: &str, script: &str) {
    let mut player = Player::new(pod);
    for (number, line) in script.lines().map(str::trim).enumerate().filter(|(_, line)| !line.is_empty()) {
        let (command, expected) = line.split_once("=>").unwrap_or((line, ""));
        let actual = player.play(command.trim());
        assert_eq!(actual, expected.trim(), "line {number} of the script, `{}`, for the pod `{pod}`", command.trim());
    }
}

pub(crate) struct Player {
    lifecycle: Lifecycle,
    /// As the API has it.
    pod: Pod,
    is_down: bool,
    /// What a node that starts is told anew: a delete, a hold and a pending resize.
    standing_news: Vec<Input>,
    now: Instant,
    clock_error: SignedDuration,
    deadline: Option<Instant>,
    answers: HashMap<String, String>,
    in_flight: BTreeMap<Ticket, Action>,
    /// By name, the id of each container's latest run and when it started.
    runs: HashMap<String, (Arc<str>, Timestamp)>,
    sandbox: Arc<str>,
    inventory: Inventory,
    /// One mark for each restart of the node, whose tickets then begin again.
    restarts: String,
    repeatable: Vec<Input>,
    shown: Vec<String>,
    journal: Vec<(Instant, String)>,
    events: Vec<Event>,
}

impl Player {
    pub(crate) fn new(pod: &str) -> Self {
        let pod = notation::pod(pod);
        Self {
            lifecycle: Lifecycle::new(Arc::new(pod.clone()), Settings::default(), at(Instant::default())),
            pod,
            is_down: false,
            standing_news: Vec::new(),
            now: Instant::default(),
            clock_error: SignedDuration::ZERO,
            deadline: None,
            answers: HashMap::new(),
            in_flight: BTreeMap::new(),
            runs: HashMap::new(),
            sandbox: "".into(),
            inventory: Inventory::default(),
            restarts: String::new(),
            repeatable: Vec::new(),
            shown: ALWAYS_SHOWN.map(String::from).into(),
            journal: Vec::new(),
            events: Vec::new(),
        }
    }

    pub(crate) fn play(&mut self, command: &str) -> String {
        let words: Vec<_> = command.split_whitespace().collect();
        if let Some(answer) = self.ask(&words) {
            return answer;
        }
        let began = self.now;
        match words[..] {
            ["show", ref verbs @ ..] => self.shown.extend(verbs.iter().map(|verb| verb.to_string())),
            ["down"] => self.is_down = true,
            ["clock", years] => self.clock_error += YEAR * years.parse::<i32>().unwrap(),
            ["wait", time] => self.wait(duration(time)),
            [.., answer] if command.contains(": ") => {
                self.answers.insert(command.split_once(": ").unwrap().0.into(), answer.into());
                // Before `go`, a script only sets the scene.
                if !self.in_flight.is_empty() {
                    self.settle();
                }
            }
            _ => {
                self.act(&words);
                self.settle();
            }
        }
        let lines = self.journal.drain(..).map(|(moment, what)| match moment.since(began) {
            Duration::ZERO => what,
            offset => format!("{offset:?} {what}"),
        });
        lines.collect::<Vec<_>>().join(", ")
    }

    fn act(&mut self, words: &[&str]) {
        match *words {
            ["go"] => {}
            ["exit", name, code] => self.exit(name, code.parse().unwrap()),
            ["sandbox-dies"] => self.report(Input::SandboxDied { id: self.sandbox.clone() }),
            ["references-change"] => self.tell(Input::ReferencesChanged),
            ["repeat"] => self.repeatable.clone().into_iter().for_each(|input| self.tell(input)),
            ["image", name, image] => self.update(|pod| {
                notation::containers_mut(pod).find(|each| each.name == name).unwrap().image = Some(image.into());
            }),
            ["update", ref fields @ ..] => self.update(|pod| {
                let mut json = serde_json::to_value(&pod).unwrap();
                fields.iter().for_each(|field| notation::set(&mut json, field));
                *pod = serde_json::from_value(json).unwrap();
            }),
            ["set", name, ref fields @ ..] => self.update(|pod| {
                let container = notation::containers_mut(pod).find(|each| each.name == name).unwrap();
                let mut json = json!(container);
                fields.iter().for_each(|field| notation::set(&mut json, field));
                *container = serde_json::from_value(json).unwrap();
            }),
            ["debug", name] => self.update(|pod| {
                let added = serde_json::from_value(json!({"name": name, "image": "v1"})).unwrap();
                pod.spec.as_mut().unwrap().ephemeral_containers.get_or_insert_default().push(added);
            }),
            ["stamp", deadline] => self.update(|pod| {
                pod.metadata.deletion_timestamp = Some(Time(at(Instant(duration(deadline))).wall));
            }),
            ["give-up"] => {
                let mut status = self.lifecycle.status(HOST);
                (status.phase, status.reason) = (Some("Failed".into()), Some("NodeLost".into()));
                self.update(|pod| pod.status = Some(status));
            }
            ["hold"] => self.tell(Input::Hold(Some("no network".into()))),
            ["let-go"] => self.tell(Input::Hold(None)),
            ["defer"] => {
                self.tell(Input::ResizePending(Some(PendingResize { is_feasible: true, message: "full".into() })));
            }
            ["allocate"] => self.tell(Input::ResizePending(None)),
            ["restart", ref how @ ..] => self.restart(how),
            ["reboot", ref how @ ..] => {
                self.inventory.end_all(255, self.clock().wall);
                if how != ["remembering"] {
                    self.inventory = Inventory::default();
                }
                self.restart(&["unmarked"]);
            }
            _ => self.tell(Input::End(ending(words))),
        }
    }

    fn restart(&mut self, how: &[&str]) {
        if let [.., "forgetting", name] = how {
            self.inventory.0.runs.retain(|run| *run.id.container != **name);
        }
        let status = Some(notation::stored(&self.lifecycle.status(HOST))).filter(|_| how.first() != Some(&"blind"));
        let marks = match how {
            [] | ["forgetting", _] => serde_json::from_value(json!(self.lifecycle.marks())).unwrap(),
            ["older"] => serde_json::from_value(notation::older(&self.lifecycle.marks())).unwrap(),
            _ => Default::default(),
        };
        let (pod, remains) = (Pod { status, ..self.pod.clone() }, Remains { marks, ..self.inventory.0.clone() });
        self.lifecycle = Lifecycle::resume(Arc::new(pod), &remains, Settings::default(), self.clock());
        self.is_down = false;
        mem::take(&mut self.standing_news).into_iter().for_each(|input| self.tell(input));
        self.restarts.push('+');
        self.in_flight.clear();
        self.repeatable.clear();
    }

    fn ask(&mut self, words: &[&str]) -> Option<String> {
        let status = self.lifecycle.status(HOST);
        let container = |name: &str| notation::statuses(&status).find(|each| each.name == name).unwrap();
        Some(match *words {
            ["phase"] => spaced([&status.phase, &status.reason]),
            ["is", name] => notation::summary(container(name)),
            ["was", name] => notation::state(container(name).last_state.as_ref()),
            ["stage"] => format!("{:?}", self.lifecycle.stage()).split(' ').next()?.into(),
            ["condition", kind] => notation::condition(&status, kind)
                .map_or("none".into(), |found| spaced([&Some(found.status.clone()), &found.reason, &found.message])),
            ["status", path] => match serde_json::to_value(&status).unwrap().pointer(&format!("/{path}")) {
                Some(Value::String(text)) => text.clone(),
                other => other.map_or("none".into(), Value::to_string),
            },
            ["status"] => json!(status).to_string(),
            ["marks"] => json!(self.lifecycle.marks()).to_string(),
            ["in-flight"] => {
                self.in_flight.values().map(label).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(", ")
            }
            ["kept"] => format!("{} sandboxes, {} runs", self.inventory.0.sandboxes.len(), self.inventory.0.runs.len()),
            ["why", name] => match self.lifecycle.waits().find(|(each, _)| *each == name).unwrap().1 {
                None => "nothing".into(),
                Some(wait) => {
                    let left = wait.until.map(|until| format!("({:?})", until.since(self.now)));
                    spaced([&Some(wait.reason.to_string()), &left])
                }
            },
            ["events"] => self.events.drain(..).map(|event| event.reason).collect::<Vec<_>>().join(" "),
            ["events", reason] => {
                let events = self.events.iter().filter(|event| event.reason == reason);
                events.map(|event| format!("{:?} {}", event.severity, event.message)).collect::<Vec<_>>().join(", ")
            }
            _ => return None,
        })
    }

    fn wait(&mut self, time: Duration) {
        let end = self.now + time;
        while let Some(deadline) = self.deadline.filter(|deadline| *deadline <= end && !self.is_down) {
            assert!(deadline > self.now, "a deadline that has already passed");
            self.now = deadline;
            self.settle();
        }
        self.now = end;
    }

    /// Decides and answers until all that is left in flight hangs.
    fn settle(&mut self) {
        while !self.is_down {
            let plan = self.lifecycle.decide(self.clock());
            self.deadline = plan.deadline;
            self.events.extend(plan.events);
            for ticket in plan.cancel {
                let action = self.in_flight.remove(&ticket).unwrap();
                self.note("cancel ", &action);
                self.repeatable.push(Input::Finished(ticket, Outcome::Failed("too late".into())));
            }
            for (ticket, action) in plan.start {
                self.note("", &action);
                self.in_flight.insert(ticket, action);
            }
            let before = self.in_flight.len();
            for (ticket, action) in mem::take(&mut self.in_flight) {
                match self.perform(ticket, &action) {
                    Some(outcome) => {
                        self.inventory.note(&action, &outcome, self.clock().wall);
                        self.report(Input::Finished(ticket, outcome));
                    }
                    None => drop(self.in_flight.insert(ticket, action)),
                }
            }
            if self.in_flight.len() == before {
                return;
            }
        }
    }

    fn perform(&mut self, ticket: Ticket, action: &Action) -> Option<Outcome> {
        let id = Arc::<str>::from(format!("{ticket:?}{}", self.restarts));
        match action {
            Action::StartSandbox { .. } => self.sandbox = id.clone(),
            Action::StartContainer(run) => {
                drop(self.runs.insert(run.container.to_string(), (run.id.clone(), self.clock().wall)))
            }
            _ => {}
        }
        Some(match (self.answers.get(&label(action)).map(String::as_str), action) {
            (Some("hang"), _) | (None, Action::RunHook { .. }) => return None,
            (Some("fail"), Action::Probe { .. }) => Outcome::Probed(ProbeResult::Failure("oops".into())),
            (Some("warn"), _) => Outcome::Probed(ProbeResult::Warning("hmm".into())),
            (Some("fail" | "unanswered"), _) => Outcome::Failed("oops".into()),
            (Some("obeyed"), Action::Signal(run)) => {
                self.exit(&run.container, 143);
                Outcome::Done
            }
            (Some("absent"), _) => Outcome::ImageAbsent,
            (Some("invalid"), _) => Outcome::InvalidImageName("oops".into()),
            (Some("misconfigured"), _) => Outcome::ConfigError("oops".into()),
            (Some(other), _) if other != "ok" => panic!("`{other}` is not an answer"),
            (_, Action::StartSandbox { attempt }) => {
                Outcome::SandboxStarted { id, ips: vec![[10, 0, 0, *attempt as u8 + 1].into()] }
            }
            (_, Action::FindImage { image, .. } | Action::PullImage { image, .. }) => notation::image(image),
            (_, Action::CreateContainer { container, attempt, .. }) => {
                Outcome::Created { id: format!("{container}-{attempt}-{id}").into() }
            }
            (_, Action::StartContainer(_)) => Outcome::Started { user: None },
            (_, Action::Probe { .. }) => Outcome::Probed(ProbeResult::Success),
            (_, Action::Kill(run)) => {
                if self.answers.get(&format!("start {}", run.container)).is_none_or(|answer| answer != "fail") {
                    self.exit(&run.container, 137);
                }
                Outcome::Done
            }
            _ => Outcome::Done,
        })
    }

    fn note(&mut self, prefix: &str, action: &Action) {
        let label = label(action);
        if self.shown.iter().any(|verb| label.split(' ').next() == Some(verb)) {
            self.journal.push((self.now, format!("{prefix}{label}")));
        }
    }

    fn exit(&mut self, name: &str, code: i32) {
        let (id, started) = self.runs[name].clone();
        self.report(Input::Exited { id, exit: notation::exit(code, started, self.clock().wall) });
    }

    fn update(&mut self, change: impl FnOnce(&mut Pod)) {
        change(&mut self.pod);
        self.tell(Input::Updated(Arc::new(self.pod.clone())));
    }

    fn report(&mut self, input: Input) {
        self.inventory.hear(&input);
        self.repeatable.push(input.clone());
        self.tell(input);
    }

    fn tell(&mut self, input: Input) {
        if matches!(input, Input::End(Ending::Delete { .. }) | Input::Hold(_) | Input::ResizePending(_)) {
            self.standing_news.retain(|older| mem::discriminant(older) != mem::discriminant(&input));
            self.standing_news.push(input.clone());
        }
        if !self.is_down {
            self.lifecycle.observe(input, self.clock());
        }
    }

    fn clock(&self) -> Now {
        Now { boot: self.now, wall: at(self.now).wall + self.clock_error }
    }
}

fn ending(words: &[&str]) -> Ending {
    let evict = |max_grace, node_pressure| Ending::Evict { message: "Too big.".into(), max_grace, node_pressure };
    match *words {
        ["delete"] => Ending::Delete { grace: None },
        ["delete", grace] => Ending::Delete { grace: Some(duration(grace)) },
        ["evict"] => evict(None, false),
        ["evict", grace] => evict(Some(duration(grace)), true),
        ["preempt"] => Ending::Preempt,
        ["shutdown", grace] => Ending::Shutdown { max_grace: duration(grace) },
        ["reject"] => Ending::Reject { reason: "OutOfcpu".into(), message: "Pod was rejected: no room".into() },
        _ => panic!("{words:?} is not a command"),
    }
}

fn spaced<const N: usize>(parts: [&Option<String>; N]) -> String {
    parts.into_iter().flatten().cloned().collect::<Vec<_>>().join(" ")
}
