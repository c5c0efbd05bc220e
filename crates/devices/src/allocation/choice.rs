//! Which devices each of a pod's containers gets.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{Demand, Failure, Want, ask, serving};
use crate::inventory::Inventory;
use crate::plugin::Plugin;
use crate::protocol::{Choice, ChoiceRequest, GET_PREFERRED_ALLOCATION};
use crate::{Devices, excerpt};

const PREFERENCE_LIMIT: Duration = Duration::from_secs(10);

/// The next container that has no devices yet, and what it can be given.
struct Opening<'a> {
    want: &'a Want,
    /// From init containers that will have ended.
    inherited: Vec<String>,
    free: BTreeSet<String>,
}

impl Devices {
    /// Waits until there are enough devices for all of `wants`, so that no pod sits on half of what it needs.
    pub(super) async fn set_aside(&self, demand: &Demand<'_>, resource: &str, wants: &[&Want]) {
        let look = |inventory: &Inventory| opening(inventory, demand.pod, resource, wants);
        while self.until(demand, look).await.is_some() {
            let turn = self.inventory().resources.get(resource).map(|it| it.turn.clone()).unwrap_or_default();
            let _turn = turn.lock().await;
            loop {
                let (next, plugin) = {
                    let inventory = self.inventory();
                    (look(&inventory), serving(&inventory, resource))
                };
                let (Ok(Some(next)), Ok(plugin)) = (next, plugin) else { break };
                let ids = next.choose(demand, &plugin).await;
                self.change(|inventory| {
                    // One may have failed while the plugin was asked.
                    let free = inventory.free(resource);
                    if ids[next.inherited.len()..].iter().all(|id| free.contains(id)) {
                        inventory.add_grant(demand.pod, &next.want.container, resource, ids);
                    }
                });
            }
        }
    }
}

/// None if every container has its devices. The error says what they must wait for.
fn opening<'a>(
    inventory: &Inventory,
    pod: &str,
    resource: &str,
    wants: &[&'a Want],
) -> Result<Option<Opening<'a>>, String> {
    let held = |want: &Want| inventory.grant(pod, &want.container, resource).map(|grant| &grant.devices);
    let Some(want) = wants.iter().copied().find(|want| held(want).is_none()) else { return Ok(None) };
    serving(inventory, resource)?;
    let held_by = |is_passing| {
        let wants = wants.iter().filter(|want| want.is_passing == is_passing);
        wants.filter_map(|want| held(want)).flat_map(|devices| devices.keys()).collect::<BTreeSet<_>>()
    };
    let (passed_on, free) = (&held_by(true) - &held_by(false), inventory.free(resource));
    let needed = peak(wants.iter().copied().filter(|want| held(want).is_none())).saturating_sub(passed_on.len());
    if needed > free.len() {
        return Err(format!("waiting for {needed} of {resource} to be free and healthy"));
    }
    Ok(Some(Opening { want, inherited: passed_on.into_iter().take(want.count).cloned().collect(), free }))
}

/// The most that these containers use at any one time.
fn peak<'a>(wants: impl Iterator<Item = &'a Want>) -> usize {
    let step = |(lasting, peak): (usize, usize), want: &Want| {
        let now = lasting.saturating_add(want.count);
        (if want.is_passing { lasting } else { now }, peak.max(now))
    };
    wants.fold((0, 0), step).1
}

impl Opening<'_> {
    /// The inherited devices, then those that the plugin prefers, then any.
    async fn choose(&self, demand: &Demand<'_>, plugin: &Plugin) -> Vec<String> {
        let (mut chosen, mut left) = (self.inherited.clone(), self.free.clone());
        if plugin.options.has_preferences && chosen.len() < self.want.count {
            match self.preferred(demand, plugin).await {
                Ok(preferred) => chosen.extend(preferred.into_iter().filter(|id| left.remove(id))),
                Err(fault) => (demand.remark)(format!("{fault}; the node chooses by itself")),
            }
        }
        chosen.into_iter().chain(left).take(self.want.count).collect()
    }

    async fn preferred(&self, demand: &Demand<'_>, plugin: &Plugin) -> Result<Vec<String>, String> {
        let available: BTreeSet<_> = self.free.iter().chain(&self.inherited).collect();
        let choice = Choice {
            available: available.iter().copied().cloned().collect(),
            must_include: self.inherited.clone(),
            size: self.want.count.try_into().unwrap_or(i32::MAX),
        };
        let request = ChoiceRequest { containers: vec![choice] };
        let answer = ask(demand, plugin, GET_PREFERRED_ALLOCATION, &request, PREFERENCE_LIMIT).await;
        let answer = answer.map_err(|(Failure::Refused(fault) | Failure::Passing(fault))| fault)?;
        let ids = answer.containers.into_iter().next().unwrap_or_default().ids;
        match ids.iter().find(|id| !available.contains(id)) {
            Some(id) => {
                Err(format!("the device plugin of {} prefers {:?}, which is not free", plugin.resource, excerpt(id)))
            }
            None => Ok(ids),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_init_container_needs_its_own_beside_those_of_earlier_sidecars() {
        let of = |counts: &[(usize, bool)]| {
            let want =
                |&(count, is_passing)| Want { container: String::new(), resource: String::new(), count, is_passing };
            peak(counts.iter().map(want).collect::<Vec<_>>().iter())
        };
        assert_eq!(of(&[(3, true), (1, false), (1, false)]), 3);
        assert_eq!(of(&[(1, false), (3, true), (1, false)]), 4);
        assert_eq!(of(&[(1, true), (2, false), (2, false)]), 4);
    }
}
