//! The kinds of pod, and what each should come to.
//!
//! Each container keeps a journal, `/shared/POD/CONTAINER.runs`, so that no count rests on the word of the node. A run
//! writes `start`, and then `end` if it finishes, or gets its stop signal once its pod is `deleted` or `finished`.

use serde_json::{Value, json};

use crate::harness::{Draft, Scene, condition, merge};

pub(super) const CONFIG_MAP: &str = "settings";
pub(super) const RUNTIME_CLASS: &str = "chaos";
/// Longer than any run, so that no SIGKILL is ever due.
pub(super) const GRACE_SECONDS: u32 = 7200;
const JOBS_CODE: i32 = 7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Plain,
    /// With two init containers, a token, a tmpfs and a subPath.
    Volumes,
    /// With an init container too, all in one process namespace.
    Sidecar,
    /// It fails, and is never restarted.
    Job,
    JobWithSidecar,
    /// Its first run fails.
    Crasher,
    /// One failure of a hook or a probe would restart it.
    Hooked,
    HostPort,
    HostNetwork,
    /// Under a RuntimeClass.
    Handler,
}

impl Shape {
    pub(super) const ALL: [Self; 10] = [
        Self::Plain,
        Self::Volumes,
        Self::Sidecar,
        Self::Job,
        Self::JobWithSidecar,
        Self::Crasher,
        Self::Hooked,
        Self::HostPort,
        Self::HostNetwork,
        Self::Handler,
    ];

    /// The names of its sidecars and init containers, in order.
    pub(super) fn before_main(self) -> &'static [&'static str] {
        match self {
            Self::Volumes => &["init", "init-2"],
            Self::Sidecar => &["side", "init"],
            Self::JobWithSidecar => &["side"],
            Self::Job | Self::HostNetwork | Self::Handler => &["init"],
            Self::Plain | Self::Crasher | Self::Hooked | Self::HostPort => &[],
        }
    }

    pub(super) fn restarts(self) -> usize {
        usize::from(self == Self::Crasher)
    }

    pub(super) fn draft<'a>(self, scene: &'a Scene, name: &str, host_port: u16) -> Draft<'a> {
        let script = match self {
            Self::Job => task("main", &format!("usleep 100000; code={JOBS_CODE}")),
            Self::JobWithSidecar => {
                task("main", "until [ -s side.runs -o -e deleted ]; do usleep 20000; done; : >finished")
            }
            Self::Crasher => service("main", "[ -e crashed ] || { : >crashed; echo end >>main.runs; exit 3; }"),
            Self::HostPort => service("main", "httpd"),
            _ => service("main", ":"),
        };
        let draft = scene.pod(name, &script).container(json!({"workingDir": format!("/shared/{name}")})).bound();
        let other = |name: &&str| {
            let (script, policy) = match *name {
                "side" => (service(name, ":"), Some("Always")),
                _ => (task(name, "usleep 20000"), None),
            };
            let mut container = draft.manifest["spec"]["containers"][0].clone();
            container["command"] = json!(["sh", "-c", script]);
            merge(&mut container, json!({"name": name, "restartPolicy": policy}));
            container
        };
        let others: Vec<_> = self.before_main().iter().map(other).collect();
        let draft = draft.spec(json!({
            "initContainers": others,
            "terminationGracePeriodSeconds": GRACE_SECONDS,
            "tolerations": [{"operator": "Exists"}],
        }));
        match self {
            Self::Plain => draft,
            Self::Volumes => draft
                .spec(json!({"automountServiceAccountToken": true}))
                .volume("memory", json!({"emptyDir": {"medium": "Memory"}}))
                .volume("settings", json!({"configMap": {"name": CONFIG_MAP}}))
                .container(json!({"volumeMounts": [{"name": "settings", "mountPath": "/key", "subPath": "key"}]})),
            Self::Sidecar => draft.spec(json!({"shareProcessNamespace": true})),
            Self::Job => draft.never_restarted(),
            Self::JobWithSidecar => draft.spec(json!({"restartPolicy": "OnFailure"})),
            Self::Crasher => draft.container(json!({"resources": {"limits": {"memory": "64Mi"}}})),
            Self::Hooked => {
                let exec = json!({"command": ["usleep", "50000"]});
                draft.container(json!({
                    "lifecycle": {"postStart": {"exec": exec}, "preStop": {"exec": exec}},
                    "livenessProbe": {"exec": exec, "periodSeconds": 3, "timeoutSeconds": 600, "failureThreshold": 1},
                }))
            }
            Self::HostPort => draft.container(json!({
                "ports": [{"containerPort": 80, "hostPort": host_port}],
                "readinessProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 3},
            })),
            Self::HostNetwork => draft.spec(json!({"hostNetwork": true})),
            Self::Handler => draft.spec(json!({"runtimeClassName": RUNTIME_CLASS})),
        }
    }

    /// Whether a pod's status is the one that it should come to, and stay at.
    pub(super) fn has_settled(self, pod: &Value) -> bool {
        let (status, main) = (&pod["status"], &pod["status"]["containerStatuses"][0]);
        let code = &main["state"]["terminated"]["exitCode"];
        let has_arrived = match self {
            Self::Job => status["phase"] == "Failed" && code == JOBS_CODE,
            Self::JobWithSidecar => status["phase"] == "Succeeded" && code == 0,
            _ => condition(pod, "Ready")["status"] == "True",
        };
        let mut others = status["initContainerStatuses"].as_array().into_iter().flatten();
        has_arrived && main["restartCount"] == self.restarts() && others.all(|each| each["restartCount"] == 0)
    }
}

fn on_signal(name: &str) -> String {
    format!("trap '[ -e deleted -o -e finished ] && echo end >>{name}.runs; exit 0' TERM")
}

/// It ends by itself.
fn task(name: &str, work: &str) -> String {
    format!("{}; code=0; echo start >>{name}.runs; {work}; echo end >>{name}.runs; exit $code", on_signal(name))
}

/// It runs until its signal, or not at all if that may have come before it could be caught.
fn service(name: &str, set_up: &str) -> String {
    format!("{}; [ -e deleted ] && exit; echo start >>{name}.runs; {set_up}; sleep inf & wait", on_signal(name))
}
