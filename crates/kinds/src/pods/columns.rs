//! A pod's row in `kubectl get pods`.

use std::collections::BTreeSet;

use minke_model::pod::is_finished;
use minke_model::{Json, time};
use minke_schema::is_sidecar;
use serde_json::Value;

use crate::cells::{self, NONE};
use crate::declared::{AGE, NAME, Shown, column};

pub(super) const COLUMNS: &[Shown] = &[
    NAME,
    column("Ready", |pod| Progress::of(pod).ready().into()),
    column("Status", |pod| Progress::of(pod).status().into()),
    column("Restarts", |pod| Progress::of(pod).restarts().into()),
    AGE,
    column("IP", |pod| cells::or(&pod["status"]["podIP"], NONE)).wide(),
    column("Node", |pod| cells::or(&pod["spec"]["nodeName"], NONE)).wide(),
    column("Nominated Node", |pod| cells::or(&pod["status"]["nominatedNodeName"], NONE)).wide(),
    column("Readiness Gates", readiness_gates).wide(),
];

/// How far a pod has come through its init containers.
struct Progress<'a> {
    pod: &'a Value,
    sidecars: BTreeSet<&'a str>,
    /// The statuses of the init containers that no longer hold it up.
    passed: &'a [Value],
    /// The status of the one that does.
    blocker: Option<&'a Value>,
}

impl<'a> Progress<'a> {
    fn of(pod: &'a Value) -> Self {
        let inits = pod["spec"]["initContainers"].items().iter();
        let sidecars: BTreeSet<_> = inits.filter(|init| is_sidecar(init)).map(|init| init["name"].text()).collect();
        let has_passed =
            |init: &&Value| has_succeeded(init) || sidecars.contains(init["name"].text()) && init["started"] == true;
        let statuses = pod["status"]["initContainerStatuses"].items();
        let (passed, rest) = statuses.split_at(statuses.iter().take_while(has_passed).count());
        Self { pod, sidecars, passed, blocker: rest.first() }
    }

    /// The statuses of the apps, once they count. A sidecar that fails after that does not hide them.
    fn apps(&self) -> Option<&'a [Value]> {
        let is_initialized = self.blocker.is_none() || self.pod.condition("Initialized")["status"] == "True";
        is_initialized.then(|| self.pod["status"]["containerStatuses"].items())
    }

    fn ready(&self) -> String {
        let sidecars = self.passed.iter().filter(|init| !has_succeeded(init) && init["ready"] == true);
        let ready = sidecars.count() + self.apps().unwrap_or_default().iter().filter(|app| is_serving(app)).count();
        format!("{ready}/{}", self.pod["spec"]["containers"].items().len() + self.sidecars.len())
    }

    fn restarts(&self) -> String {
        let apps = self.apps();
        let inits = self.passed.iter().chain(self.blocker);
        let inits = inits.filter(|init| apps.is_none() || self.sidecars.contains(init["name"].text()));
        let counted = inits.chain(apps.unwrap_or_default());
        let count: i64 = counted.clone().filter_map(|each| each["restartCount"].as_i64()).sum();
        let ends = counted.map(|each| &each["lastState"]["terminated"]["finishedAt"]);
        match ends.filter(|end| end.is_string()).max_by_key(|end| end.text()) {
            Some(last) if count != 0 => format!("{count} ({} ago)", time::age(last)),
            _ => count.to_string(),
        }
    }

    fn status(&self) -> String {
        let (pod, status) = (self.pod, &self.pod["status"]);
        if pod.is_deleting() && status["reason"] == "NodeLost" {
            return "Unknown".into();
        }
        if pod.is_deleting() && !is_finished(pod) {
            return "Terminating".into();
        }
        let apps = self.apps().unwrap_or_default();
        let shown = apps.iter().find_map(trouble).or_else(|| self.initializing()).unwrap_or_else(|| {
            let is_gated = pod.condition("PodScheduled")["reason"] == "SchedulingGated";
            if is_gated { "SchedulingGated" } else { status.get("reason").unwrap_or(&status["phase"]).text() }.into()
        });
        if shown != "Completed" {
            return shown;
        }
        // One container has completed, which says little of the others.
        match apps.iter().any(is_serving) {
            true if pod.condition("Ready")["status"] == "True" => "Running".into(),
            true => "NotReady".into(),
            false => shown,
        }
    }

    fn initializing(&self) -> Option<String> {
        Some(match trouble(self.blocker?).filter(|reason| reason != "PodInitializing") {
            Some(reason) => format!("Init:{reason}"),
            None => format!("Init:{}/{}", self.passed.len(), self.pod["spec"]["initContainers"].items().len()),
        })
    }
}

/// Why a container is not running.
fn trouble(container: &Value) -> Option<String> {
    let (waiting, end) = (&container["state"]["waiting"], &container["state"]["terminated"]);
    match (waiting["reason"].as_str().or(end["reason"].as_str()), end.get("signal")) {
        (Some(reason), _) => Some(reason.into()),
        (None, Some(signal)) => Some(format!("Signal:{signal}")),
        (None, None) => end.get("exitCode").map(|code| format!("ExitCode:{code}")),
    }
}

fn has_succeeded(container: &Value) -> bool {
    container["state"]["terminated"]["exitCode"] == 0
}

fn is_serving(app: &Value) -> bool {
    app["ready"] == true && !app["state"]["running"].is_null() && trouble(app).is_none()
}

fn readiness_gates(pod: &Value) -> Value {
    let gates = pod["spec"]["readinessGates"].items();
    let holding = pod["status"]["conditions"].items().iter().filter(|condition| condition["status"] == "True");
    let holding: BTreeSet<_> = holding.map(|condition| condition["type"].text()).collect();
    let open = gates.iter().filter(|gate| holding.contains(gate["conditionType"].text())).count();
    if gates.is_empty() { NONE.into() } else { format!("{open}/{}", gates.len()).into() }
}
