//! Which pods make way for a critical one.

use minke_schema::QosClass;

use super::ledger::{Amounts, CPU, Claim, MEMORY};

/// As few Guaranteed pods as possible, then as few Burstable ones, then as few of the rest. None if all would not do.
pub(super) fn victims<'a>(
    newcomer: &Claim,
    others: impl Iterator<Item = (&'a String, &'a Claim)>,
    mut lacking: Amounts,
) -> Option<Vec<String>> {
    let mut candidates: Vec<_> = others
        .filter(|(_, other)| !other.is_critical || other.priority.is_some() && other.priority < newcomer.priority)
        .collect();
    if is_short(without(lacking, &candidates)) {
        return None;
    }
    let mut chosen = Vec::new();
    for class in [QosClass::Guaranteed, QosClass::Burstable, QosClass::BestEffort] {
        let mut of_class: Vec<_> = candidates.extract_if(.., |(_, claim)| claim.class == class).collect();
        // What would still be lacking if every pod of a lower class went.
        let mut needed = without(lacking, &candidates);
        while is_short(needed) {
            let rank = |(uid, claim): (&'a String, &Claim)| {
                (distance(needed, claim), claim.amounts[MEMORY], claim.amounts[CPU], uid)
            };
            let best = (0..of_class.len()).min_by_key(|&index| rank(of_class[index]))?;
            let victim = [of_class.swap_remove(best)];
            (needed, lacking) = (without(needed, &victim), without(lacking, &victim));
            chosen.push(victim[0].0.clone());
        }
    }
    Some(chosen)
}

fn is_short(lacking: Amounts) -> bool {
    lacking.iter().any(|amount| *amount > 0)
}

fn without(lacking: Amounts, pods: &[(&String, &Claim)]) -> Amounts {
    std::array::from_fn(|index| {
        pods.iter().fold(lacking[index], |left, (_, pod)| left.saturating_sub(pod.amounts[index]))
    })
}

/// How far one pod falls short of all that is needed: the sum of the squares of the millionths left of each resource.
fn distance(needed: Amounts, pod: &Claim) -> i128 {
    let wanted = needed.into_iter().zip(pod.amounts).filter(|(needed, _)| *needed > 0);
    wanted
        .map(|(needed, freed)| {
            (i128::from(needed.saturating_sub(freed).max(0)) * 1_000_000 / i128::from(needed)).pow(2)
        })
        .sum()
}
