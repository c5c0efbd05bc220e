//! Every way in which a container, named `it`, can be waiting.

use std::time::Duration;

use super::Case;

const ALL: &[&str] = &["init", "sidecar", "app", "ephemeral"];
const OF_THE_SPEC: &[&str] = &["init", "sidecar", "app"];
const SERVING: &[&str] = &["sidecar", "app"];

#[derive(Clone, Copy)]
pub(super) struct Waiting {
    roles: &'static [&'static str],
    /// The containers ahead of it. There are none where it is the pod that waits.
    pub(super) ahead: &'static str,
    words: &'static str,
    /// What brings the wait about.
    script: &'static str,
    /// How its reason begins.
    why: &'static str,
    pub(super) work: Work,
    /// If it runs, or will once its work is done: how long its preStop hook takes.
    pub(super) pre_stop: Option<Duration>,
    /// What lets it go on, and how long after that it is up.
    pub(super) relief: (&'static str, Duration),
}

/// What is in flight for it, by what the end of the pod does to that.
#[derive(Clone, Copy)]
pub(super) enum Work {
    None,
    Cancelled(&'static str),
    GoesOn(&'static str),
    LetFinish(&'static str),
}

const fn waiting(script: &'static str, why: &'static str, relief: &'static str) -> Waiting {
    let (ahead, relief) = ("sidecar first startup;", (relief, Duration::ZERO));
    Waiting { roles: ALL, ahead, words: "", script, why, work: Work::None, pre_stop: None, relief }
}

impl Waiting {
    const fn of_the_pod(self) -> Self {
        Self { ahead: "", ..self }
    }

    const fn of(self, roles: &'static [&'static str], words: &'static str) -> Self {
        Self { roles, words, ..self }
    }

    const fn with(self, work: Work) -> Self {
        Self { work, ..self }
    }

    const fn running(self, pre_stop_seconds: u64) -> Self {
        Self { pre_stop: Some(Duration::from_secs(pre_stop_seconds)), ..self }
    }

    const fn after(self, millis: u64) -> Self {
        Self { relief: (self.relief.0, Duration::from_millis(millis)), ..self }
    }

    /// A pod in which it waits so. The others obey their signals, and it does not.
    pub(super) fn begin(&self, role: &str) -> Case {
        let Self { ahead, words, .. } = self;
        let (it, go) = match role {
            "ephemeral" => (String::new(), "go; debug it"),
            _ => (format!("{role} it {words};"), "go"),
        };
        let mut case = Case::new(&format!("grace=10; {ahead} {it} app last"));
        case.play("signal first: obeyed; signal ahead: obeyed; signal last: obeyed");
        case.play(&self.script.replace("go", go));
        let why = case.play("why it");
        case.check(why.starts_with(self.why), self.why);
        if let Work::Cancelled(work) | Work::GoesOn(work) | Work::LetFinish(work) = self.work {
            case.expect_among("in-flight", work);
        }
        case
    }
}

/// Each with every kind of container that it can befall.
pub(super) fn all() -> impl Iterator<Item = (Waiting, &'static str)> {
    let all = [for_the_pod(), for_an_image(), for_the_runtime(), while_running(), while_being_restarted()].concat();
    all.into_iter().flat_map(|waiting| waiting.roles.iter().map(move |role| (waiting, *role)))
}

fn for_the_pod() -> Vec<Waiting> {
    let (volumes, sandbox) = ("waiting for the pod's volumes", "waiting for the pod's sandbox");
    vec![
        waiting("mount: hang; go", volumes, "mount: ok").of_the_pod().with(Work::Cancelled("mount")),
        waiting("mount: fail; go", volumes, "mount: ok").of_the_pod().after(500),
        waiting("mount: fail; go", volumes, "mount: ok; references-change").of_the_pod(),
        waiting("start-sandbox: hang; go", sandbox, "start-sandbox: ok")
            .of_the_pod()
            .with(Work::LetFinish("start-sandbox")),
        waiting("start-sandbox: fail; go", sandbox, "start-sandbox: ok").of_the_pod().after(500),
        waiting("hold; go", sandbox, "let-go").of_the_pod(),
        Waiting {
            ahead: "sidecar first startup; init ahead;",
            ..waiting("go", "waiting for ahead", "exit ahead 0").of(OF_THE_SPEC, "")
        },
    ]
}

fn for_an_image() -> Vec<Waiting> {
    let failed_pull = "find it: absent; pull it: fail; go; wait 2s";
    vec![
        waiting("find it: hang; go", "looking for image", "find it: ok").with(Work::Cancelled("find it")),
        waiting("find it: fail; go", "ImageInspectError", "find it: ok").after(500),
        waiting("find it: invalid; go", "InvalidImageName", "find it: ok; image it v2").of(OF_THE_SPEC, ""),
        waiting("find it: absent; go", "ErrImageNeverPull", "find it: ok")
            .of(OF_THE_SPEC, "imagePullPolicy=Never")
            .after(500),
        waiting("find it: absent; pull it: hang; go", "pulling image", "pull it: ok").with(Work::Cancelled("pull it")),
        waiting("find it: absent; pull it: fail; go", "ErrImagePull", "pull it: ok").after(10_000),
        waiting(failed_pull, "ImagePullBackOff", "pull it: ok").after(8000),
        waiting(failed_pull, "ImagePullBackOff", "pull it: ok; references-change"),
    ]
}

fn for_the_runtime() -> Vec<Waiting> {
    let discarding = "create it: hang; remove it#0: hang; go; image it v2; create it: ok";
    vec![
        waiting("create it: hang; go", "starting", "create it: ok").with(Work::LetFinish("create it")),
        waiting("create it: fail; go", "CreateContainerError", "create it: ok").after(500),
        waiting("create it: misconfigured; go", "CreateContainerConfigError", "create it: ok; references-change"),
        waiting(discarding, "being killed", "remove it#0: ok").of(OF_THE_SPEC, "").with(Work::LetFinish("remove it#0")),
        waiting("start it: hang; go", "starting", "start it: ok").with(Work::LetFinish("start it")).running(0),
        waiting("start it: fail; kill it: hang; go", "RunContainerError", "start it: ok; exit it 1")
            .of(OF_THE_SPEC, "")
            .with(Work::LetFinish("kill it")),
        waiting("go; exit it 1; exit it 1", "backing off", "").of(OF_THE_SPEC, "").after(10_000),
    ]
}

fn while_running() -> Vec<Waiting> {
    let (hook, startup, readiness) = ("running its postStart", "waiting for its startup", "waiting for its readiness");
    let resizing = "resize it: hang; go; set it resources.limits.cpu=2m";
    let serving = [
        waiting("go", hook, "postStart it: ok").of(SERVING, "postStart").with(Work::Cancelled("postStart it")),
        waiting("go", hook, "").of(SERVING, "postStart.sleep.seconds=5").after(5000),
        waiting("go", startup, "").of(SERVING, "startup.initialDelaySeconds=5").after(5000),
        waiting("startup it: hang; go", startup, "startup it: ok")
            .of(SERVING, "startup")
            .with(Work::Cancelled("startup it")),
        waiting("startup it: fail; go", startup, "startup it: ok").of(SERVING, "startup").after(25),
        waiting("go", readiness, "").of(SERVING, "readiness.initialDelaySeconds=5").after(5000),
        waiting("readiness it: hang; go", readiness, "readiness it: ok")
            .of(SERVING, "readiness")
            .with(Work::GoesOn("readiness it")),
        waiting("readiness it: fail; go", readiness, "readiness it: ok").of(SERVING, "readiness").after(25),
        waiting("liveness it: hang; go", "nothing", "").of(SERVING, "liveness").with(Work::Cancelled("liveness it")),
        waiting(resizing, "nothing", "").of(SERVING, "").with(Work::Cancelled("resize it")),
        waiting("go", "nothing", ""),
    ];
    serving.map(|waiting| waiting.running(0)).into()
}

fn while_being_restarted() -> Vec<Waiting> {
    let (hook, stop) = ("running its preStop", "go; image it v2");
    let killing = "kill it: hang; go; image it v2; wait 10s";
    let hung = u64::MAX;
    vec![
        waiting(stop, hook, "exit it 0").of(SERVING, "preStop").with(Work::GoesOn("preStop it")).running(hung),
        waiting(stop, hook, "signal it: obeyed").of(SERVING, "preStop.sleep.seconds=5").running(5).after(5000),
        waiting(stop, "signalled", "").of(SERVING, "").running(0).after(10_000),
        waiting(killing, "being killed", "kill it: ok").of(SERVING, "").with(Work::LetFinish("kill it")),
    ]
}
