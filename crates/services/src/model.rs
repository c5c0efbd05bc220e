//! Which Service has which frontend, and what a change to an object changes. Its only I/O is through [`Machine`].
//!
//! The work of a round depends on the Services that have changed, and not on how many there are.

#[cfg(test)]
mod tests;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::net::Ipv4Addr;

use minke_client::Change;
use minke_network::{Frontend, Routing};

use crate::Config;
use crate::objects::{Key, Service, Slice};
use crate::reports::{Report, Standing};
use crate::wishes::{Wish, Wishes};

/// What has the machine's ports.
pub(crate) trait Machine {
    fn is_local(&self, address: Ipv4Addr) -> bool;

    /// Keeps others off the port, or says who has it. For a port that is held already it only renews the wish.
    fn hold(&mut self, frontend: Frontend, service: &Service, wish: &Wish) -> Result<(), String>;

    fn release(&mut self, frontend: Frontend);
}

#[derive(Default)]
pub(crate) struct Round {
    pub changes: BTreeMap<Frontend, Option<Routing>>,
    pub reports: Vec<Report>,
}

pub(crate) struct Model {
    config: Config,
    services: BTreeMap<Key, Service>,
    /// By their Services.
    slices: BTreeMap<Key, Vec<Slice>>,
    service_of_slice: BTreeMap<Key, Key>,
    changed: BTreeSet<Key>,
    holders: BTreeMap<Frontend, Key>,
    held: BTreeMap<Key, Vec<Frontend>>,
    /// What Services want, and cannot have for now.
    awaited: BTreeMap<Key, Vec<Frontend>>,
}

impl Model {
    pub(crate) fn new(config: Config) -> Self {
        let (services, slices, service_of_slice, changed, holders, held, awaited) = Default::default();
        Self { config, services, slices, service_of_slice, changed, holders, held, awaited }
    }

    pub(crate) fn see_service(&mut self, change: Change<Service>) {
        match change {
            Change::Listed(all) => {
                self.changed.extend(mem::take(&mut self.services).into_keys());
                all.into_iter().for_each(|service| self.see_service(Change::Put(service)));
            }
            Change::Put(service) => {
                self.changed.insert(service.key.clone());
                self.services.insert(service.key.clone(), service);
            }
            Change::Deleted(service) => {
                self.services.remove(&service.key);
                self.changed.insert(service.key);
            }
            Change::Failing(_) => {}
        }
    }

    pub(crate) fn see_slice(&mut self, change: Change<Slice>) {
        match change {
            Change::Listed(all) => {
                self.service_of_slice.clear();
                self.changed.extend(mem::take(&mut self.slices).into_keys());
                all.into_iter().for_each(|slice| self.see_slice(Change::Put(slice)));
            }
            Change::Put(slice) => {
                self.forget_slice(&slice.key);
                self.changed.insert(slice.service.clone());
                self.service_of_slice.insert(slice.key.clone(), slice.service.clone());
                // Most have just one.
                self.slices.entry(slice.service.clone()).or_insert_with(|| Vec::with_capacity(1)).push(slice);
            }
            Change::Deleted(slice) => self.forget_slice(&slice.key),
            Change::Failing(_) => {}
        }
    }

    fn forget_slice(&mut self, key: &Key) {
        let Some(service) = self.service_of_slice.remove(key) else { return };
        if let Entry::Occupied(mut slices) = self.slices.entry(service.clone()) {
            slices.get_mut().retain(|slice| slice.key != *key);
            if slices.get().is_empty() {
                slices.remove();
            }
        }
        self.changed.insert(service);
    }

    pub(crate) fn is_waiting_for_ports(&self) -> bool {
        !self.awaited.is_empty()
    }

    /// Has the next round try again for each Service that waits for a port which seems to be free.
    pub(crate) fn look_again(&mut self, seems_free: impl Fn(Frontend) -> bool) {
        let is_worth_a_try = |frontend: &Frontend| !self.holders.contains_key(frontend) && seems_free(*frontend);
        let hopeful = self.awaited.iter().filter(|(_, frontends)| frontends.iter().any(is_worth_a_try));
        self.changed.extend(hopeful.map(|(key, _)| key.clone()));
    }

    /// Whether the next round will try for a port that has been refused before.
    pub(crate) fn will_try_again(&self) -> bool {
        self.changed.iter().filter_map(|key| self.services.get(key)).any(|service| service.was_refused)
    }

    pub(crate) fn settle(&mut self, machine: &mut impl Machine) -> Round {
        let (mut round, mut wishful) = (Round::default(), Vec::new());
        // All give up what they no longer want before any takes more.
        for key in mem::take(&mut self.changed) {
            let slices = self.slices.get(&key).map_or(&[][..], Vec::as_slice);
            let wishes = |service| Wishes::of(service, slices, &self.config, |address| machine.is_local(address));
            let wishes = self.services.get(&key).map(wishes);
            self.awaited.remove(&key);
            for frontend in self.held.remove(&key).unwrap_or_default() {
                if wishes.as_ref().is_none_or(|wishes| !wishes.frontends.contains_key(&frontend)) {
                    self.holders.remove(&frontend);
                    machine.release(frontend);
                    round.changes.insert(frontend, None);
                }
            }
            wishful.extend(self.services.get(&key).zip(wishes));
        }
        // So after a restart each port goes to the Service that had it, and otherwise to the oldest.
        wishful.sort_by_key(|(service, _)| (service.was_refused, &service.created));

        for (service, Wishes { frontends, complaints, .. }) in wishful {
            let (mut held, mut awaited) = (Vec::with_capacity(frontends.len()), Vec::new());
            let mut standing = Standing { complaints, ..Standing::default() };
            for (frontend, wish) in frontends {
                let taken = match self.holders.get(&frontend).filter(|holder| **holder != service.key) {
                    Some(holder) => Err(format!("port {frontend} belongs to the Service {holder}")),
                    None if frontend.address == service.cluster_ip => Ok(()),
                    None => machine.hold(frontend, service, &wish),
                };
                if let Err(refusal) = taken {
                    standing.refusals.push(refusal);
                    standing.lacks_balancer_port |= matches!(wish, Wish::Traffic { is_balancer: true, .. });
                    awaited.push(frontend);
                    // It may have had the port for another purpose.
                    if self.holders.get(&frontend) == Some(&service.key) {
                        self.holders.remove(&frontend);
                        round.changes.insert(frontend, None);
                    }
                    continue;
                }
                self.holders.insert(frontend, service.key.clone());
                held.push(frontend);
                let routing = if let Wish::Traffic { routing, .. } = wish { Some(routing) } else { None };
                round.changes.insert(frontend, routing);
            }
            self.held.extend((!held.is_empty()).then(|| (service.key.clone(), held)));
            self.awaited.extend((!awaited.is_empty()).then(|| (service.key.clone(), awaited)));
            round.reports.extend(Report::of(service, standing, self.config.node_address));
        }
        round
    }
}
