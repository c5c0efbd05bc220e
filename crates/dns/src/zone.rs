//! Answers a question about the cluster's names, or says that it is about another domain.

use std::collections::BTreeSet;
use std::net::IpAddr;

use hickory_proto::rr::rdata::{CNAME, NS, PTR, SOA, SRV, TXT};
use hickory_proto::rr::{Name, RData, Record, RecordType};
use ipnet::{IpNet, Ipv4Net};

use crate::catalogue::{Catalogue, Endpoint, Form, Key, Port, Service};
use crate::listing;

/// For an answer and for the lack of one, in seconds. Asking again is cheap, and pods come and go quickly.
const TTL: u16 = 5;
const SPECIFICATION: &str = "1.1.0";

pub(crate) struct Zone {
    pub domain: Name,
    /// No other server knows the names of these addresses.
    pub ranges: [Ipv4Net; 2],
    pub catalogue: Catalogue,
}

pub(crate) enum Finding {
    /// The name exists, though it may have no record of the type.
    Records(Records),
    /// The name stands for another.
    Alias(Name),
    NoSuchName,
    Elsewhere,
}

#[derive(Default)]
pub(crate) struct Records {
    pub answers: Vec<RData>,
    /// The addresses of the hosts that those name.
    pub hosts: Vec<(Name, IpAddr)>,
}

impl<T: IntoIterator<Item = RData>> From<T> for Finding {
    fn from(answers: T) -> Self {
        Self::Records(Records { answers: answers.into_iter().collect(), hosts: Vec::new() })
    }
}

/// None if a label, or the whole, is too long.
pub(crate) fn name_of(text: &str) -> Option<Name> {
    Name::from_labels(text.split('.').filter(|label| !label.is_empty()).map(str::as_bytes)).ok()
}

pub(crate) fn record(name: &Name, data: RData) -> Record {
    Record::from_rdata(name.clone(), TTL.into(), data)
}

pub(crate) fn alias(name: &Name, target: &Name) -> Record {
    record(name, RData::CNAME(CNAME(target.clone())))
}

/// One endpoint, or a Service's own address, as the target of SRV records.
struct Host<'a> {
    /// Before the Service's name.
    label: Option<String>,
    address: IpAddr,
    ports: &'a [Port],
}

impl Zone {
    pub(crate) fn find(&self, name: &Name, wanted: RecordType) -> Finding {
        let mut finding = if self.domain.zone_of(name) {
            let own = name.iter().take(name.iter().count().saturating_sub(self.domain.iter().count()));
            let labels = Vec::from_iter(own.map(|label| String::from_utf8_lossy(label).to_ascii_lowercase()));
            self.forward(&Vec::from_iter(labels.iter().map(String::as_str)), wanted)
        } else {
            self.reverse(name)
        };
        if let Finding::Records(records) = &mut finding {
            records.answers.retain(|data| wanted == RecordType::ANY || data.record_type() == wanted);
        }
        finding
    }

    /// It goes with an empty answer, and says how long that holds.
    pub(crate) fn authority(&self) -> Record {
        record(&self.domain, self.start_of_authority())
    }

    fn forward(&self, labels: &[&str], wanted: RecordType) -> Finding {
        match labels {
            [] => [self.start_of_authority(), RData::NS(NS(self.server()))].into(),
            ["dns-version"] => TXT::try_new([SPECIFICATION.as_bytes()].into_iter()).map(RData::TXT).into(),
            ["svc" | "pod"] => [].into(),
            [namespace, "svc" | "pod"] if self.catalogue.has_services_in(namespace) => [].into(),
            [dashed, _, "pod"] => {
                let address = [".", ":"].iter().find_map(|mark| dashed.replace('-', mark).parse::<IpAddr>().ok());
                address.map_or(Finding::NoSuchName, |address| [address.into()].into())
            }
            [within @ .., name, namespace, "svc"] => {
                let key = Key::new(namespace, name);
                let service = self.catalogue.services.get(&key);
                service
                    .and_then(|service| self.of_service(&key, service, within, wanted))
                    .unwrap_or(Finding::NoSuchName)
            }
            _ => Finding::NoSuchName,
        }
    }

    /// `within` is what comes before the Service's name.
    fn of_service(&self, key: &Key, service: &Service, within: &[&str], wanted: RecordType) -> Option<Finding> {
        let endpoints = self.catalogue.slices_of(key).iter().flat_map(|slice| {
            let host = |it: &Endpoint| Host { label: Some(it.label()), address: it.address, ports: &slice.ports };
            slice.endpoints.iter().map(host)
        });
        let hosts: Vec<Host> = match (&service.form, within) {
            (Form::Alias(target), []) => return name_of(target).map(Finding::Alias),
            (Form::Foreign(address), []) => return Some([(*address).into()].into()),
            (Form::Alias(_) | Form::Foreign(_), _) => return None,
            (_, [label]) if !label.starts_with('_') => {
                endpoints.filter(|host| host.label.as_deref() == Some(label)).collect()
            }
            (Form::Headless, _) => endpoints.collect(),
            (Form::Addresses(all), _) => {
                all.iter().map(|&address| Host { label: None, address, ports: &service.ports }).collect()
            }
        };
        let is = |label: &str, word: &str| label.strip_prefix('_') == Some(word);
        let records = match within {
            _ if hosts.is_empty() => return None,
            [port, protocol] => {
                let records = self.locations(key, &hosts, |it| is(port, &it.name) && is(protocol, &it.protocol));
                Some(records).filter(|records| !records.answers.is_empty())?
            }
            // It has no records of its own, but a resolver may take its absence for that of all beneath it.
            [protocol] if protocol.starts_with('_') => {
                service.ports.iter().any(|port| is(protocol, &port.protocol)).then(Records::default)?
            }
            [] | [_] if wanted == RecordType::SRV => self.locations(key, &hosts, |_| true),
            [] | [_] => {
                return Some(
                    BTreeSet::from_iter(hosts.iter().map(|it| it.address)).into_iter().map(RData::from).into(),
                );
            }
            _ => return None,
        };
        Some(Finding::Records(records))
    }

    fn locations(&self, key: &Key, hosts: &[Host], is_wanted: impl Fn(&Port) -> bool) -> Records {
        let (mut targets, mut addresses) = (BTreeSet::new(), BTreeSet::new());
        for host in hosts {
            for port in host.ports.iter().filter(|port| is_wanted(port)) {
                targets.insert((host.label.as_deref(), port.number));
                addresses.insert((host.label.as_deref(), host.address));
            }
        }
        let weight = u16::try_from(100 / targets.len().max(1)).unwrap_or_default().max(1);
        let location = |(label, port)| Some(RData::SRV(SRV::new(0, weight, port, self.name(label, key)?)));
        Records {
            answers: targets.into_iter().filter_map(location).collect(),
            hosts: addresses
                .into_iter()
                .filter_map(|(label, address)| Some((self.name(label, key)?, address)))
                .collect(),
        }
    }

    fn reverse(&self, name: &Name) -> Finding {
        let is_one_address = |range: &IpNet| range.prefix_len() == range.max_prefix_len();
        let Some(address) = name.parse_arpa_name().ok().filter(is_one_address).map(|range| range.addr()) else {
            return Finding::Elsewhere;
        };
        let names = self.names_of(address);
        match address {
            _ if !names.is_empty() => names.into_iter().map(|name| RData::PTR(PTR(name))).into(),
            IpAddr::V4(address) if self.ranges.iter().any(|range| range.contains(&address)) => Finding::NoSuchName,
            _ => Finding::Elsewhere,
        }
    }

    fn names_of(&self, address: IpAddr) -> BTreeSet<Name> {
        let Catalogue { services, slices, .. } = &self.catalogue;
        let has_it = |service: &Service| matches!(&service.form, Form::Addresses(all) if all.contains(&address));
        if let Some((key, _)) = services.iter().find(|(_, service)| has_it(service)) {
            return self.name(None, key).into_iter().collect();
        }
        let all = slices.iter().flat_map(|(key, slices)| slices.iter().map(move |slice| (key, &slice.endpoints)));
        let all = all.flat_map(|(key, endpoints)| endpoints.iter().map(move |endpoint| (key, endpoint)));
        let has_endpoints = |service: &Service| matches!(service.form, Form::Addresses(_) | Form::Headless);
        let found = all.filter(|(key, it)| it.address == address && services.get(key).is_some_and(has_endpoints));
        let found = Vec::from_iter(found);
        // Programs that check their peers take the first name, so a pod with one of its own gets no other.
        let is_named = found.iter().any(|(_, endpoint)| endpoint.hostname.is_some());
        let best = found.into_iter().filter(|(_, endpoint)| endpoint.hostname.is_some() == is_named);
        best.filter_map(|(key, endpoint)| self.name(Some(&endpoint.label()), key)).collect()
    }

    fn name(&self, host: Option<&str>, service: &Key) -> Option<Name> {
        let labels = host.into_iter().chain([&*service.name, &service.namespace, "svc"]).map(str::as_bytes);
        Name::from_labels(labels.chain(self.domain.iter())).ok()
    }

    fn server(&self) -> Name {
        self.name(None, &Key::new(listing::NAMESPACE, listing::NAME)).unwrap_or_else(|| self.domain.clone())
    }

    /// The zone cannot be transferred, so only the last of its times means anything.
    fn start_of_authority(&self) -> RData {
        let contact = self.domain.prepend_label(&b"hostmaster"[..]).unwrap_or_else(|_| self.domain.clone());
        RData::SOA(SOA::new(self.server(), contact, 1, 7200, 1800, 86400, TTL.into()))
    }
}

#[cfg(test)]
pub(crate) mod tests;
