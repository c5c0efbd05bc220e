//! The elements that the frontends need, and the fewest that a change of them touches. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddrV4};

use ipnet::Ipv4Net;

use super::elements::{Difference, Element, Scope, Set, Value, endpoint_bytes, frontend_bytes};
use crate::{Frontend, MAX_ENDPOINTS, Routing};

#[derive(Default)]
pub(super) struct Plan {
    /// An endpoint's place in its list is its number.
    frontends: BTreeMap<Frontend, Routing>,
    /// How many endpoints have each address.
    uses: BTreeMap<Ipv4Addr, usize>,
}

impl Plan {
    pub(super) fn get(&self, frontend: Frontend) -> Option<&Routing> {
        self.frontends.get(&frontend)
    }

    pub(super) fn elements(&self) -> BTreeSet<Element> {
        let of_frontends = self.frontends.iter().flat_map(|(frontend, routing)| elements_of(*frontend, routing));
        of_frontends.chain(self.uses.keys().map(hairpin)).collect()
    }

    /// Its cost does not depend on the frontends that it is not given.
    pub(super) fn change(&mut self, changes: BTreeMap<Frontend, Option<Routing>>) -> Difference {
        let (mut before, mut after, mut gains) = (BTreeSet::new(), BTreeSet::new(), BTreeMap::<_, isize>::new());
        for (frontend, new) in changes {
            let old = self.frontends.remove(&frontend);
            let numbered = old.as_ref().map_or(&[][..], |old| &old.endpoints);
            let new = new.map(|new| Routing { endpoints: renumber(numbered, new.endpoints), ..new });
            if old != new {
                for (routing, elements, gain) in [(&old, &mut before, -1), (&new, &mut after, 1)] {
                    let Some(routing) = routing else { continue };
                    elements.extend(elements_of(frontend, routing));
                    routing.endpoints.iter().for_each(|endpoint| *gains.entry(*endpoint.ip()).or_default() += gain);
                }
            }
            self.frontends.extend(new.map(|new| (frontend, new)));
        }
        for (address, gain) in gains {
            let old = self.uses.remove(&address);
            let new = Some(old.unwrap_or(0).saturating_add_signed(gain)).filter(|count| *count > 0);
            before.extend(old.map(|_| hairpin(&address)));
            after.extend(new.map(|_| hairpin(&address)));
            self.uses.extend(new.map(|count| (address, count)));
        }
        Difference::between(&before, &after)
    }
}

/// Numbers have no gaps, so the place of an endpoint that goes is taken by a new one, or else by the last.
fn renumber(old: &[SocketAddrV4], new: Vec<SocketAddrV4>) -> Vec<SocketAddrV4> {
    let mut new: BTreeSet<_> = new.into_iter().take(MAX_ENDPOINTS).collect();
    let count = new.len();
    let places = Vec::from_iter((0..count).map(|place| old.get(place).and_then(|endpoint| new.take(endpoint))));
    places.into_iter().filter_map(|kept| kept.or_else(|| new.pop_first())).collect()
}

fn elements_of(frontend: Frontend, routing: &Routing) -> Vec<Element> {
    let (scope, key) = (Scope::of(frontend), frontend_bytes(frontend));
    let key_with = |rest: &[u8]| [&key, rest].concat();
    let element = |set: fn(Scope) -> Set, rest: &[u8], value| Element { set: set(scope), key: key_with(rest), value };
    let mut all = vec![element(Set::Open, &[], Value::None)];
    all.extend(routing.hides_clients.then(|| element(Set::Hiding, &[], Value::None)));
    if let Some(sources) = &routing.sources {
        all.push(element(Set::Restricted, &[], Value::None));
        // The kernel refuses ranges that overlap.
        let ranges =
            BTreeSet::from_iter(sources.iter().map(Ipv4Net::trunc).map(|it| (it.network(), it.prefix_len(), it)));
        let mut covered = None;
        for (first, _, range) in ranges {
            if covered < Some(first) {
                covered = Some(range.broadcast());
                all.push(element(Set::Sources, &first.octets(), Value::Until(key_with(&range.broadcast().octets()))));
            }
        }
    }
    for (number, endpoint) in (0u32..).zip(routing.endpoints.iter().copied().map(endpoint_bytes)) {
        let chain = routing.affinity.map(|seconds| Value::Jump(scope.affinity_chain(seconds)));
        all.extend(chain.map(|chain| element(Set::Sticky, &endpoint, chain)));
        all.push(element(Set::Endpoints, &number.to_ne_bytes(), Value::Data(endpoint)));
    }
    all
}

fn hairpin(address: &Ipv4Addr) -> Element {
    Element { set: Set::Hairpins, key: address.octets().repeat(2), value: Value::None }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Protocol;

    fn frontend(port: u16) -> Frontend {
        Frontend { address: port.is_multiple_of(2).then_some([10, 96, 0, 9].into()), protocol: Protocol::Udp, port }
    }

    fn to(hosts: impl IntoIterator<Item = u8>) -> Routing {
        let endpoints = hosts.into_iter().map(|host| SocketAddrV4::new([10, 73, 0, host].into(), 80)).collect();
        Routing { endpoints, ..Routing::default() }
    }

    #[test]
    fn one_endpoint_costs_a_few_elements_however_many_there_are() {
        let mut plan = Plan::default();
        plan.change((1..1000).map(|port| (frontend(port), Some(to(200..203)))).collect());
        let mut cost = |routing| {
            let Difference { removed, added } = plan.change([(frontend(0), Some(routing))].into());
            (removed.len(), added.len())
        };
        assert_eq!(cost(to(1..100)), (0, 199));
        assert_eq!(cost(to((1..100).rev())), (0, 0));
        assert_eq!(cost(to(0..100)), (0, 2));
        assert_eq!(cost(to((0..100).filter(|host| *host != 7))), (3, 1));
        assert_eq!(cost(to((0..100).filter(|host| *host != 8))), (2, 2));
    }

    #[test]
    fn ranges_of_sources_never_overlap() {
        let ranges = ["10.1.0.0/16", "10.0.0.7/8", "10.0.0.0/24", "255.255.255.255/32", "10.0.0.0/8"];
        let routing = Routing { sources: Some(ranges.map(|it| it.parse().unwrap()).into()), ..to([]) };
        let sources = elements_of(frontend(1), &routing).into_iter().filter(|it| it.set == Set::Sources(Scope::Port));
        assert_eq!(Vec::from_iter(sources.map(|it| it.key[8..].to_vec())), [[10, 0, 0, 0], [255; 4]]);
    }

    #[test]
    fn the_differences_add_up_to_the_whole() {
        let (mut random, mut plan, mut kernel) = (fastrand::Rng::with_seed(1), Plan::default(), BTreeSet::new());
        for _ in 0..500 {
            let mut change = |_| {
                let (affinity, hides_clients) = (random.bool().then(|| random.u32(1..3)), random.bool());
                let routing = Routing { affinity, hides_clients, ..to((0..random.u8(..5)).map(|_| random.u8(..9))) };
                (frontend(random.u16(..5)), (random.u8(..4) > 0).then_some(routing))
            };
            let changes: BTreeMap<_, _> = (0..3).map(&mut change).collect();
            let Difference { removed, added } = plan.change(changes.clone());
            assert!(removed.iter().all(|element| kernel.remove(element)));
            assert!(added.into_iter().all(|element| kernel.insert(element)));
            assert_eq!(kernel, plan.elements());
            for (frontend, routing) in changes {
                let own = kernel.iter().filter(|element| element.frontend() == Some(frontend));
                let wanted = routing.into_iter().flat_map(|routing| routing.endpoints);
                assert_eq!(BTreeSet::from_iter(own.filter_map(Element::endpoint)), wanted.collect());
            }
        }
    }
}
