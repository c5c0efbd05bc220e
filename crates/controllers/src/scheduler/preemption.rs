//! Which pods of lower priority must make way for one that fits nowhere.

use std::cmp::Reverse;

use minke_model::{Json, LabelSelector};
use serde_json::Value;

use super::decision::{Refusal, tally};
use super::filters::{Census, Objection};
use super::node::Node;
use super::tenant::Tenant;
use crate::budgets::selector_of;

pub(super) const UNHELPFUL: &str = "Preemption is not helpful for scheduling";
/// The search ends when this many nodes have been found, since each takes a census for each of its pods.
const ENOUGH_CHOICES: usize = 10;

struct Choice<'a> {
    node: &'a Node,
    victims: Vec<&'a Tenant>,
    /// How many of them a disruption budget cannot spare.
    violations: usize,
}

/// The refusal's message is only the part about preemption, and empty if it has found victims.
pub(super) fn attempt(census: &Census, objections: &[(&Node, Objection)]) -> Refusal {
    let own = &census.question.candidate.tenant;
    if census.question.candidate.spec()["preemptionPolicy"] == "Never" {
        return Refusal { message: "not eligible due to preemptionPolicy=Never.".into(), ..Refusal::default() };
    }
    let is_making_way = |other: &&Tenant| other.is_preempted && other.priority < own.priority;
    let mut hopeful = objections.iter().filter(|(node, objection)| objection.is_about_room && node.name == *own.node);
    if let Some((node, _)) = hopeful.find(|(node, _)| census.tenants_of(node).iter().any(is_making_way)) {
        let message = "not eligible due to a terminating pod on the nominated node.".into();
        return Refusal { message, nomination: Some(node.name.clone()), victims: Vec::new() };
    }
    let (mut choices, mut reasons) = (Vec::new(), Vec::new());
    for (node, objection) in objections {
        match if objection.is_about_room { choose(census, node) } else { Err(vec![UNHELPFUL.into()]) } {
            Ok(choice) => choices.push(choice),
            Err(why) => reasons.extend(why),
        }
        if choices.len() == ENOUGH_CHOICES {
            break;
        }
    }
    match choices.into_iter().min_by_key(Choice::harm) {
        Some(Choice { node, victims, .. }) => Refusal {
            message: String::new(),
            nomination: Some(node.name.clone()),
            victims: victims.iter().map(|victim| victim.object.clone()).collect(),
        },
        None => Refusal { message: tally(reasons.iter().map(String::as_str), objections.len()), ..Refusal::default() },
    }
}

/// Takes away all that are of lower priority, and then spares as many as it can, the most deserving first.
fn choose<'a>(census: &Census<'a>, node: &'a Node) -> Result<Choice<'a>, Vec<String>> {
    let question = census.question;
    let is_lower = |other: &&Tenant| other.priority < question.candidate.tenant.priority && *other.node == node.name;
    let (mut lower, mut staying): (Vec<_>, Vec<_>) = census.others.iter().copied().partition(is_lower);
    if lower.is_empty() {
        return Err(vec!["No preemption victims found for incoming pod".into()]);
    }
    Census::take(question, &staying).check(node).map_err(|objection| objection.reasons)?;
    lower.sort_by_key(|pod| (pod.object.is_deleting(), Reverse(pod.priority), pod.started));
    let mut budgets = Vec::from_iter(question.surroundings.budgets().into_iter().filter_map(Budget::of));
    let (protected, unprotected): (Vec<_>, Vec<_>) = lower
        .into_iter()
        .partition(|pod| budgets.iter_mut().map(|budget| budget.spares(pod)).filter(|spares| !spares).count() > 0);
    let mut choice = Choice { node, victims: Vec::new(), violations: 0 };
    for (index, pod) in protected.iter().chain(&unprotected).enumerate() {
        staying.push(pod);
        if Census::take(question, &staying).check(node).is_err() {
            choice.victims.extend(staying.pop());
            choice.violations += usize::from(index < protected.len());
        }
    }
    Ok(choice)
}

impl Choice<'_> {
    fn harm(&self) -> impl Ord + use<> {
        let priorities = || self.victims.iter().map(|victim| victim.priority);
        // Counted from the lowest possible, so that a further victim is never a gain.
        let sum: i128 = priorities().map(|priority| i128::from(priority) - i128::from(i32::MIN)).sum();
        let oldest = self.victims.iter().map(|victim| victim.started).min();
        (self.violations, priorities().max(), sum, self.victims.len(), Reverse(oldest))
    }
}

struct Budget {
    object: Value,
    selector: LabelSelector,
    left: i64,
}

impl Budget {
    fn of(object: Value) -> Option<Self> {
        let (selector, left) = (selector_of(&object)?, object["status"]["disruptionsAllowed"].as_i64().unwrap_or(0));
        Some(Self { object, selector, left })
    }

    /// Counts the pod against it, if it is one of its own that it has not counted already.
    fn spares(&mut self, Tenant { object: pod, .. }: &Tenant) -> bool {
        let is_counted = pod.is_deleting() || !self.object["status"]["disruptedPods"][pod.key.name()].is_null();
        if is_counted || pod.key.namespace() != self.object.namespace() || !pod.matches(&self.selector) {
            return true;
        }
        self.left -= 1;
        self.left >= 0
    }
}
