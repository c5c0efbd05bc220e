//! Shows that a crash is invisible, by the process that crashed: had it only been slow to hear the news, it would now
//! have the same status as its successor, and the same work in hand.

use std::fmt::Display;

use k8s_openapi::api::core::v1::PodStatus;
use minke_lifecycle::{Action, FoundState, HookKind, Input, Lifecycle, Now, Outcome, Plan, Reason, Stage};
use serde_json::{Value, json};

use super::oracle::Objection;
use super::world::Aftermath;
use crate::notation::{HOST, label};

/// `plan` and `status` are the successor's first.
pub(super) fn compare(
    mut twin: Lifecycle,
    Aftermath { remains, missed, dropped, .. }: &Aftermath,
    (plan, status): (&Plan, &PodStatus),
    now: Now,
) -> Result<(), Objection> {
    missed.iter().for_each(|input| twin.observe(input.clone(), now));
    let Plan { cancel, start, .. } = twin.decide(now);
    let is_awaited = |action: &Action| {
        matches!(action, Action::StartSandbox { .. } | Action::CreateContainer { .. } | Action::StartContainer(_))
    };
    let is_in_runtime = |name: &str| {
        remains.runs.iter().any(|run| *run.id.container == *name && !matches!(run.state, FoundState::Exited(_)))
    };
    // The twin may wait to undo what its successor can see to be nothing: a call that never went through, or a
    // container that has gone with its sandbox.
    let is_behind = dropped.iter().any(|(_, action)| is_awaited(action))
        || twin.waits().any(|(name, wait)| wait.is_some_and(|it| it.reason == Reason::Killed) && !is_in_runtime(name));
    if is_behind && twin.stage() != Stage::Active {
        return Ok(());
    }

    let has_begun = |action: &Action| plan.start.iter().any(|(_, begun)| begun == action);
    for (_, action) in dropped.iter().filter(|(ticket, _)| !cancel.contains(ticket)).chain(&start) {
        let is_owed = match action {
            Action::RunHook { run, kind: HookKind::PreStop, .. } => !has_begun(&Action::Signal(run.clone())),
            Action::RunHook { .. } | Action::Signal(_) | Action::Kill(_) | Action::ResizeContainer { .. } => true,
            Action::MountVolumes | Action::StartSandbox { .. } | Action::ReleaseVolumes => true,
            _ => false,
        };
        if is_owed && !has_begun(action) {
            return Err(format!("`{}` was not taken up after the crash", label(action)));
        }
    }

    let has_unheard_start = missed.iter().any(|input| matches!(input, Input::Finished(_, Outcome::Started { .. })));
    let [expected, actual] = [twin.status(HOST), status.clone()].map(|mut status| {
        for container in status.init_container_statuses.iter_mut().chain(&mut status.container_statuses).flatten() {
            let state = container.state.as_mut().unwrap();
            // Of a start that went unheard, the successor knows the true time.
            state.running.iter_mut().filter(|_| has_unheard_start).for_each(|running| running.started_at = None);
        }
        json!(status)
    });
    match difference(&expected, &actual) {
        Some(difference) => Err(format!("the crash changed the status{difference}")),
        None => Ok(()),
    }
}

/// The first, with its path.
fn difference(old: &Value, new: &Value) -> Option<String> {
    let inside = |key: &dyn Display, old, new| Some(format!(".{key}{}", difference(old, new)?));
    match (old, new) {
        (Value::Object(fields), Value::Object(more)) => {
            fields.keys().chain(more.keys()).find_map(|key| inside(key, &old[key], &new[key]))
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).enumerate().find_map(|(index, (old, new))| inside(&index, old, new))
        }
        _ => (old != new).then(|| format!(" from {old} to {new}")),
    }
}
