//! What Services and EndpointSlices say of names and addresses, and nothing else of them.

use std::collections::BTreeMap;
use std::net::IpAddr;

use minke_client::Change;
use minke_model::Json;
use serde_json::Value;

pub(crate) const SERVICE_LABEL: &str = "kubernetes.io/service-name";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub namespace: Box<str>,
    pub name: Box<str>,
}

impl Key {
    pub(crate) fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

/// An object of either kind.
pub(crate) trait Entry: Sized {
    fn key(&self) -> &Key;
    fn clear(catalogue: &mut Catalogue);
    fn remove(&self, catalogue: &mut Catalogue);
    fn insert(self, catalogue: &mut Catalogue);
}

#[derive(Default)]
pub(crate) struct Catalogue {
    pub services: BTreeMap<Key, Service>,
    /// By the Service that they belong to.
    pub slices: BTreeMap<Key, Vec<Slice>>,
    /// Each slice's Service, since its label can change.
    owners: BTreeMap<Key, Key>,
}

impl Catalogue {
    pub(crate) fn take<T: Entry>(&mut self, change: Change<T>) {
        match change {
            Change::Listed(all) => {
                T::clear(self);
                all.into_iter().for_each(|entry| entry.insert(self));
            }
            Change::Put(entry) => {
                entry.remove(self);
                entry.insert(self);
            }
            Change::Deleted(entry) => entry.remove(self),
            Change::Failing(_) => {}
        }
    }

    pub(crate) fn slices_of(&self, service: &Key) -> &[Slice] {
        self.slices.get(service).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn has_services_in(&self, namespace: &str) -> bool {
        self.services.range(Key::new(namespace, "")..).next().is_some_and(|(key, _)| *key.namespace == *namespace)
    }
}

pub(crate) struct Port {
    pub name: Box<str>,
    /// In lower case.
    pub protocol: Box<str>,
    pub number: u16,
}

fn ports(list: &Value) -> Box<[Port]> {
    let port = |port: &Value| {
        let (number, protocol) = (port["port"].as_u64()?.try_into().ok()?, port["protocol"].text().to_lowercase());
        Some(Port { name: port["name"].text().into(), protocol: protocol.into(), number })
    };
    list.items().iter().filter_map(port).collect()
}

pub(crate) struct Service {
    key: Key,
    pub form: Form,
    pub ports: Box<[Port]>,
}

pub(crate) enum Form {
    Addresses(Box<[IpAddr]>),
    Headless,
    /// An `externalName` that is an address. That is another's, so it has no reverse record here.
    Foreign(IpAddr),
    Alias(Box<str>),
}

impl Service {
    pub(crate) fn read(service: &Value) -> Self {
        let spec = &service["spec"];
        let form = match (spec["type"].text(), spec["externalName"].text()) {
            // It is meant to be a name, but upstream's name server takes an address too.
            ("ExternalName", name) => name.parse().map_or(Form::Alias(name.into()), Form::Foreign),
            _ if spec["clusterIP"] == "None" => Form::Headless,
            _ => Form::Addresses(spec["clusterIPs"].texts().filter_map(|text| text.parse().ok()).collect()),
        };
        Self { key: Key::new(service.namespace(), service.name()), form, ports: ports(&spec["ports"]) }
    }
}

impl Entry for Service {
    fn key(&self) -> &Key {
        &self.key
    }

    fn clear(catalogue: &mut Catalogue) {
        catalogue.services.clear();
    }

    fn remove(&self, catalogue: &mut Catalogue) {
        catalogue.services.remove(&self.key);
    }

    fn insert(self, catalogue: &mut Catalogue) {
        catalogue.services.insert(self.key.clone(), self);
    }
}

pub(crate) struct Slice {
    key: Key,
    service: Box<str>,
    /// Those that are ready.
    pub endpoints: Box<[Endpoint]>,
    pub ports: Box<[Port]>,
}

pub(crate) struct Endpoint {
    pub address: IpAddr,
    pub hostname: Option<Box<str>>,
}

impl Endpoint {
    /// What comes before the Service's name in its own.
    pub(crate) fn label(&self) -> String {
        self.hostname.as_deref().map_or_else(|| self.address.to_string().replace(['.', ':'], "-"), String::from)
    }
}

impl Slice {
    pub(crate) fn read(slice: &Value) -> Self {
        let ready = slice["endpoints"].items().iter().filter(|endpoint| endpoint["conditions"]["ready"] != false);
        let endpoints = ready.flat_map(|endpoint| {
            let addresses = endpoint["addresses"].texts().filter_map(|text| text.parse().ok());
            addresses.map(|address| Endpoint { address, hostname: endpoint["hostname"].as_str().map(Box::from) })
        });
        Self {
            key: Key::new(slice.namespace(), slice.name()),
            service: slice["metadata"]["labels"][SERVICE_LABEL].text().into(),
            endpoints: endpoints.collect(),
            ports: ports(&slice["ports"]),
        }
    }
}

impl Entry for Slice {
    fn key(&self) -> &Key {
        &self.key
    }

    fn clear(catalogue: &mut Catalogue) {
        (catalogue.slices, catalogue.owners) = Default::default();
    }

    fn remove(&self, catalogue: &mut Catalogue) {
        let Some(service) = catalogue.owners.remove(&self.key) else { return };
        let mut others = catalogue.slices.remove(&service).unwrap_or_default();
        others.retain(|slice| slice.key != self.key);
        catalogue.slices.extend((!others.is_empty()).then_some((service, others)));
    }

    fn insert(self, catalogue: &mut Catalogue) {
        if !self.endpoints.is_empty() {
            let service = Key::new(&self.key.namespace, &self.service);
            catalogue.owners.insert(self.key.clone(), service.clone());
            catalogue.slices.entry(service).or_insert_with(|| Vec::with_capacity(1)).push(self);
        }
    }
}
