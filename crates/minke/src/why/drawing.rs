//! An explanation as text: how the pod and each container stand, then the `chart` of its timeline.

mod chart;
mod page;
#[cfg(test)]
mod tests;
mod wording;

use minke_node::explanation::{ContainerSummary, Explanation, LastExit, Moment, PodSummary, Stage, Waiting};

pub(super) use self::page::Look;
use self::page::{Page, Tone, width_of};
use self::wording::{length, time_of_day};

/// A longer name gets a line to itself.
const MAX_NAME_COLUMN: usize = 24;
const MAX_NAMESAKES: usize = 3;

pub(super) fn draw(explanation: &Explanation, look: Look) -> String {
    let Explanation { now, pod, containers, namesakes, .. } = explanation;
    let mut page = Page::new(look);
    page.paragraph("", Tone::Strong, &format!("{}/{} {}", pod.namespace, pod.name, state_of_pod(pod)));
    page.paragraph("", Tone::Faint, &format!("uid {}", pod.uid));
    for uid in namesakes.iter().take(MAX_NAMESAKES) {
        page.paragraph("", Tone::Faint, &format!("for another pod of this name: minke why {uid}"));
    }
    if let Some(message) = &pod.message {
        page.paragraph("", Tone::Bad, message);
    }
    for (tone, line) in pod.waiting.iter().flat_map(|waiting| lines_of_wait(waiting, *now)) {
        page.paragraph("", tone, &line);
    }

    let column = containers.iter().map(|each| width_of(&each.name)).filter(|width| *width <= MAX_NAME_COLUMN).max();
    let column = column.unwrap_or(0);
    let indent = " ".repeat(column + 4);
    if !containers.is_empty() {
        page.blank_line();
    }
    for container in containers {
        let mut lead = format!("  {}  ", page.painted(Tone::Strong, &page::padded(&container.name, column)));
        if width_of(&container.name) > column {
            page.paragraph("  ", Tone::Strong, &container.name);
            lead.clone_from(&indent);
        }
        for (tone, line) in lines_of_container(container, pod.stage, *now) {
            page.hanging(&std::mem::replace(&mut lead, indent.clone()), &indent, tone, &line);
        }
    }
    if !explanation.timeline.is_empty() {
        page.blank_line();
        chart::draw(explanation, &mut page);
    }
    page.into_text()
}

fn state_of_pod(pod: &PodSummary) -> String {
    let phase = pod.phase.as_deref().unwrap_or("Pending");
    let reason = pod.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    match pod.stage {
        Stage::Unclaimed | Stage::Arriving => "has not been taken up yet".into(),
        Stage::Stopping => "is being stopped".into(),
        Stage::Removed => format!("has been removed; it had {phase}{reason}"),
        Stage::Releasing | Stage::Finished | Stage::Removing => format!("has {phase}{reason}"),
        _ if phase == "Running" => format!("is Running, and {}", if pod.ready { "ready" } else { "not ready" }),
        _ => format!("is {phase}"),
    }
}

/// What it waits for comes first, since that is the question.
fn lines_of_container(container: &ContainerSummary, stage: Stage, now: Moment) -> Vec<(Tone, String)> {
    let mut lines = Vec::from_iter(container.waiting.iter().flat_map(|waiting| lines_of_wait(waiting, now)));
    if let Some(since) = container.running_since {
        let (tone, readiness) = if container.ready { (Tone::Good, ", and ready") } else { (Tone::Plain, "") };
        lines.push((tone, format!("running for {}{readiness}", length(now.since(since)))));
    }
    if let Some(LastExit { code, reason, at }) = &container.last_exit {
        let which = if lines.is_empty() { "" } else { "last " };
        let when = at.map(|at| format!(", {} ago", length(now.since(at)))).unwrap_or_default();
        let restarts = match container.restarts {
            0 => String::new(),
            1 => "; 1 restart".into(),
            restarts => format!("; {restarts} restarts"),
        };
        let tone = if *code == 0 { Tone::Plain } else { Tone::Bad };
        lines.push((tone, format!("{which}{}{when}{restarts}", wording::exit(*code, reason.as_deref()))));
    }
    if lines.is_empty() {
        lines.push((Tone::Plain, if stage == Stage::Arriving { "not known yet" } else { "never started" }.into()));
    }
    lines
}

fn lines_of_wait(waiting: &Waiting, now: Moment) -> impl Iterator<Item = (Tone, String)> {
    let until = waiting.until.map(|until| {
        let then = match waiting.reason.as_str() {
            "backoff" => "restarts",
            "signalled" => "gets SIGKILL",
            "probe" | "sandbox" | "setback" | "volumes" => "next try",
            "stop" => "the grace period ends",
            _ => "the wait ends at the latest",
        };
        format!("{then} in {}, at {}", length(until.since(now)), time_of_day(until))
    });
    let failure = waiting.last_failure.as_ref().map(|failure| format!("last try: {failure}"));
    let details = failure.into_iter().chain(until).map(|line| (Tone::Plain, line));
    [(Tone::Notable, waiting.message.clone())].into_iter().chain(details)
}
