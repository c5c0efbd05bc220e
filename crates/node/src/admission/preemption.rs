//! Which pods make way for a critical one.

use minke_schema::QosClass;

use super::ledger::{CPU, Claim, MEMORY, Shortage};

/// As few Guaranteed pods as possible, then as few Burstable ones, then as few of the rest. None if all would not do.
pub(super) fn victims<'a>(
    newcomer: &Claim,
    others: impl Iterator<Item = (&'a String, &'a Claim)>,
    shortages: &[Shortage],
) -> Option<Vec<String>> {
    let mut lacking: Lacking = shortages.iter().map(|shortage| (shortage.resource, shortage.lacking())).collect();
    let mut candidates: Vec<_> = others
        .filter(|(_, other)| !other.is_critical || other.priority.is_some() && other.priority < newcomer.priority)
        .collect();
    if !without(&lacking, &candidates).is_empty() {
        return None;
    }
    let mut chosen = Vec::new();
    for class in [QosClass::Guaranteed, QosClass::Burstable, QosClass::BestEffort] {
        let mut of_class: Vec<_> = candidates.extract_if(.., |(_, claim)| claim.class == class).collect();
        // What would still be lacking if every pod of a lower class went.
        let mut needed = without(&lacking, &candidates);
        while !needed.is_empty() {
            let rank = |(uid, claim): (&'a String, &Claim)| {
                (distance(&needed, claim), claim.amount(MEMORY), claim.amount(CPU), uid)
            };
            let best = (0..of_class.len()).min_by_key(|&index| rank(of_class[index]))?;
            let victim = [of_class.swap_remove(best)];
            (needed, lacking) = (without(&needed, &victim), without(&lacking, &victim));
            chosen.push(victim[0].0.clone());
        }
    }
    Some(chosen)
}

/// By resource. Each amount is over 0.
type Lacking<'a> = Vec<(&'a str, i64)>;

fn without<'a>(lacking: &Lacking<'a>, pods: &[(&String, &Claim)]) -> Lacking<'a> {
    let left = |&(resource, amount): &(&'a str, i64)| {
        (resource, pods.iter().fold(amount, |left, (_, pod)| left.saturating_sub(pod.counted(resource))))
    };
    lacking.iter().map(left).filter(|(_, amount)| *amount > 0).collect()
}

/// How far one pod falls short of all that is needed: the sum of the squares of the millionths left of each resource.
fn distance(needed: &Lacking, pod: &Claim) -> i128 {
    let share = |&(resource, needed): &(&str, i64)| {
        i128::from(needed.saturating_sub(pod.counted(resource)).max(0)) * 1_000_000 / i128::from(needed)
    };
    needed.iter().map(share).map(|share| share.pow(2)).sum()
}
