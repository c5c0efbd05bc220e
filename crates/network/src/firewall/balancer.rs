//! Keeps the table's sets as the frontends need them. A change is one netlink transaction of the elements that differ.
//!
//! `plan` works out the elements, `elements` says what they are, and `wire` carries them to and from the kernel.

mod elements;
mod plan;
mod wire;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddrV4;
use std::sync::{Mutex, OnceLock};

use rustix::io::Errno;

use self::elements::Difference;
pub(super) use self::elements::{Scope, Set};
use self::plan::Plan;
use super::conntrack;
use crate::error::{Result, Step};
use crate::netlink::Socket;
use crate::network::lock;
use crate::{Frontend, Protocol, Routing, host, links};

/// A client that times out between its listing and its deletion fails the transaction.
const TRIES_TO_FORGET_CLIENTS: usize = 4;

pub(super) struct Balancer {
    table: String,
    /// With its number. It stays open, since closing it after a deletion would wait for the kernel.
    socket: OnceLock<(Socket, u32)>,
    /// None until the first change. Until then the sets are as an earlier process left them.
    state: Mutex<Option<State>>,
    /// The UDP frontends whose flows may lead to the wrong place.
    stale: Mutex<BTreeSet<Frontend>>,
    turn_to_forget: Mutex<()>,
}

#[derive(Default)]
struct State {
    plan: Plan,
    /// Whether the kernel is known to have the plan's elements, and no others.
    is_in_step: bool,
}

impl Balancer {
    pub(super) fn new(table: &str) -> Self {
        let (socket, state, stale, turn_to_forget) = Default::default();
        Self { table: table.into(), socket, state, stale, turn_to_forget }
    }

    /// Whether a change that the kernel tells of was made here.
    pub(super) fn is_author(&self, socket_number: u32) -> bool {
        self.socket.get().is_some_and(|(_, own)| *own == socket_number)
    }

    /// `load_chains` makes those that the elements will name. Returns whether there are stale flows.
    pub(super) fn route(
        &self,
        changes: BTreeMap<Frontend, Option<Routing>>,
        load_chains: impl FnOnce() -> Result<()>,
    ) -> Result<bool> {
        let mut state = lock(&self.state);
        let state = state.get_or_insert_default();
        let difference = state.plan.change(changes);
        let was_in_step = std::mem::take(&mut state.is_in_step);
        load_chains()?;
        if !was_in_step || self.send(&state.plan, &difference, false).is_err() {
            self.compare_and_send(&state.plan)?;
        }
        state.is_in_step = true;
        Ok(!lock(&self.stale).is_empty())
    }

    /// For when another program may have changed the sets.
    pub(super) fn restore(&self) -> Result<()> {
        let Some(state) = &mut *lock(&self.state) else { return Ok(()) };
        let restored = self.compare_and_send(&state.plan);
        state.is_in_step = restored.is_ok();
        restored
    }

    pub(super) fn forget_stale_flows(&self) {
        let _turn = lock(&self.turn_to_forget);
        let stale = std::mem::take(&mut *lock(&self.stale));
        let Some(first) = stale.first() else { return };
        let is_stale = |asked: SocketAddrV4, reached| {
            let exact = Frontend { address: Some(*asked.ip()), protocol: Protocol::Udp, port: asked.port() };
            let anywhere = Frontend { address: None, ..exact };
            let is_affected = stale.contains(&exact) || stale.contains(&anywhere) && host::is_local(*asked.ip());
            is_affected
                && lock(&self.state).as_ref().is_some_and(|State { plan, .. }| {
                    plan.get(exact).or(plan.get(anywhere)).is_none_or(|it| !it.endpoints.contains(&reached))
                })
        };
        if let Err(error) = conntrack::forget(is_stale) {
            tracing::warn!("clients already sending to {first} may not see its change: connection tracking: {error}");
        }
    }

    fn compare_and_send(&self, plan: &Plan) -> Result<()> {
        let mut present = BTreeSet::new();
        for set in Set::planned() {
            present.extend(wire::list(self.socket()?, &self.table, set).step("read the Services' rules")?);
        }
        self.send(plan, &Difference::between(&present, &plan.elements()), true)
    }

    fn send(&self, plan: &Plan, difference: &Difference, may_have_stale_clients: bool) -> Result<()> {
        let Difference { removed, added } = difference;
        for element in added.iter().filter(|it| it.set == Set::Endpoints(Scope::Port)) {
            element.endpoint().map_or(Ok(()), |endpoint| links::allow_loopback_clients(*endpoint.ip()))?;
        }
        wire::send(self.socket()?, &self.table, difference).step("change the Services' rules")?;

        let lost = removed.iter().filter(|it| matches!(it.set, Set::Open(_) | Set::Endpoints(_)));
        let opened = added.iter().filter(|it| matches!(it.set, Set::Open(_)));
        let affected = lost.chain(opened).filter_map(|element| element.frontend());
        lock(&self.stale).extend(affected.filter(|frontend| frontend.protocol == Protocol::Udp));
        if may_have_stale_clients || removed.iter().any(|it| matches!(it.set, Set::Sticky(_))) {
            self.forget_clients(plan)?;
        }
        Ok(())
    }

    /// Frees the clients that are bound to an endpoint which has gone.
    fn forget_clients(&self, plan: &Plan) -> Result<()> {
        let socket = self.socket()?;
        let forget = |scope| {
            let mut removed = wire::list(socket, &self.table, Set::Clients(scope))?;
            removed.retain(|client| {
                let routing = client.frontend().and_then(|it| plan.get(it)).filter(|it| it.affinity.is_some());
                routing.zip(client.endpoint()).is_none_or(|(routing, endpoint)| !routing.endpoints.contains(&endpoint))
            });
            wire::send(socket, &self.table, &Difference { removed, added: Vec::new() })
        };
        let persist = |scope| {
            let mut tries = (0..TRIES_TO_FORGET_CLIENTS).map(|_| forget(scope));
            tries.find(|outcome| *outcome != Err(Errno::NOENT)).unwrap_or(Err(Errno::NOENT))
        };
        Scope::ALL.into_iter().try_for_each(persist).step("end clients' affinity")
    }

    /// Only under the lock of the state.
    fn socket(&self) -> Result<&Socket> {
        if let Some((socket, _)) = self.socket.get() {
            return Ok(socket);
        }
        let socket = Socket::netfilter().step("open a netlink socket")?;
        let number = socket.bind(0).step("open a netlink socket")?;
        Ok(&self.socket.get_or_init(|| (socket, number)).0)
    }
}
