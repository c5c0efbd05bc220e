//! Which is best, of the nodes that will do. With one there is nothing to compute.

use std::collections::BTreeMap;

use minke_model::Json;
use serde_json::Value;

use super::affinity::Term;
use super::filters::Census;
use super::node::Node;
use super::spread::{Constraint, Spread};

const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// Each measure gives a node 0 to 100 points, times its weight. Of equals, the one with the fewest pods wins.
pub(super) fn best<'a>(census: &Census, nodes: &[&'a Node]) -> Option<&'a Node> {
    if nodes.len() < 2 {
        return nodes.first().copied();
    }
    let (pod, spec) = (census.question.candidate.pod, census.question.candidate.spec());
    let each = |measure: &dyn Fn(&Node) -> i64| Vec::from_iter(nodes.iter().map(|node| measure(node)));
    let liking = |node: &Node| {
        let preferences = spec["affinity"]["nodeAffinity"][PREFERRED].items().iter();
        preferences.filter(|preference| node.meets(&preference["preference"])).map(weight).sum()
    };
    let constraints = Constraint::all(pod, "ScheduleAnyway");
    let spread = Spread::of(census.question, &constraints, census.others);
    let worst = each(&|node| spread.crowding(node).unwrap_or(0)).into_iter().max().unwrap_or(0) + 1;
    let measures = [
        (3, stretched(each(&|node| -(node.untolerated(spec).count() as i64)))),
        (2, stretched(each(&liking))),
        (2, stretched(company(census, nodes))),
        (2, stretched(each(&|node| -spread.crowding(node).unwrap_or(worst)))),
        (1, each(&|node| (free(census, node, "cpu") + free(census, node, "memory")) / 2)),
    ];
    let total = |index: usize| measures.iter().map(|(weight, points)| weight * points[index]).sum::<i64>();
    let best = (0..nodes.len()).min_by_key(|index| (-total(*index), census.tenants_of(nodes[*index]).len()));
    best.map(|index| nodes[index])
}

fn weight(preference: &Value) -> i64 {
    preference["weight"].as_i64().unwrap_or(0).clamp(0, 100)
}

/// So that the least is 0 and the most is 100.
fn stretched(values: Vec<i64>) -> Vec<i64> {
    let (least, most) = (values.iter().copied().min().unwrap_or(0), values.iter().copied().max().unwrap_or(0));
    values.into_iter().map(|value| (value - least) * 100 / (most - least).max(1)).collect()
}

/// How much of the resource would be left, in hundredths.
fn free(census: &Census, node: &Node, resource: &str) -> i64 {
    let used = census.used(node, resource).saturating_add(census.question.candidate.tenant.requests.get(resource));
    let all = node.allocatable.get(resource).max(1);
    (i128::from(all.saturating_sub(used).clamp(0, all)) * 100 / i128::from(all)) as i64
}

/// For each node, the weights of the preferred pods near it, less those of the shunned.
fn company(census: &Census, nodes: &[&Node]) -> Vec<i64> {
    let (question, mut sums) = (census.question, vec![0; nodes.len()]);
    for (side, sign) in [("podAffinity", 1), ("podAntiAffinity", -1)] {
        for preference in question.candidate.spec()["affinity"][side][PREFERRED].items() {
            let term = Term::of(&preference["podAffinityTerm"], question.candidate.pod);
            let mut counts = BTreeMap::<_, i64>::new();
            for other in census.others.iter().filter(|other| term.selects(&other.object, question.surroundings)) {
                if let Some(domain) = question.node_of(other).and_then(|node| term.domain(node)) {
                    *counts.entry(domain).or_default() += 1;
                }
            }
            for (sum, node) in sums.iter_mut().zip(nodes) {
                *sum += sign * weight(preference) * term.domain(node).and_then(|it| counts.get(&it)).unwrap_or(&0);
            }
        }
    }
    sums
}
