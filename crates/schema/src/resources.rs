//! What a whole pod requests and is limited to, and the QoS class that follows.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, PodSpec, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity as QuantityText;

use crate::Quantity;

/// Amounts by resource name: `cpu`, `memory`, `ephemeral-storage` and so on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resources(BTreeMap<String, Quantity>);

/// Selects the requests or the limits.
type Side = fn(Option<&ResourceRequirements>) -> Resources;

impl Resources {
    /// Parses a resource list. Validation refuses malformed amounts, so none is expected; one would be left out.
    pub fn parse(list: Option<&BTreeMap<String, QuantityText>>) -> Self {
        Self(
            list.into_iter().flatten().filter_map(|(name, text)| Some((name.clone(), text.try_into().ok()?))).collect(),
        )
    }

    /// The requests in a `resources` field.
    pub fn requests(resources: Option<&ResourceRequirements>) -> Self {
        Self::parse(resources.and_then(|resources| resources.requests.as_ref()))
    }

    /// The limits in a `resources` field.
    pub fn limits(resources: Option<&ResourceRequirements>) -> Self {
        Self::parse(resources.and_then(|resources| resources.limits.as_ref()))
    }

    /// The amount of one resource, if it is listed.
    pub fn get(&self, name: &str) -> Option<Quantity> {
        self.0.get(name).copied()
    }

    /// Every amount, in order of name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Quantity)> {
        self.0.iter().map(|(name, amount)| (name.as_str(), *amount))
    }

    /// The most that the containers need at any one time. Sidecars run beside later init containers and the apps.
    pub(crate) fn of_containers(spec: &PodSpec, side: Side) -> Self {
        let (mut running, mut peak) = (Self::default(), Self::default());
        for container in spec.init_containers.iter().flatten() {
            let mut own = side(container.resources.as_ref());
            if is_sidecar(container) {
                running = running.combine(&own, |a, b| a + b);
            } else {
                own.0.iter_mut().for_each(|(name, amount)| *amount += running.get(name).unwrap_or_default());
                peak = peak.combine(&own, Quantity::max);
            }
        }
        for container in &spec.containers {
            running = running.combine(&side(container.resources.as_ref()), |a, b| a + b);
        }
        running.combine(&peak, Quantity::max)
    }

    fn of_pod(spec: &PodSpec, side: Side) -> Self {
        let mut total = Self::of_containers(spec, side);
        total.0.extend(side(spec.resources.as_ref()).0.into_iter().filter(|(name, _)| is_pod_level(name)));
        total
    }

    fn combine(mut self, other: &Self, operation: fn(Quantity, Quantity) -> Quantity) -> Self {
        for (name, amount) in other.iter() {
            self.0.entry(name.into()).and_modify(|own| *own = operation(*own, amount)).or_insert(amount);
        }
        self
    }
}

/// What the pod requests: `spec.resources` where it is set, else the containers' peak; plus the overhead.
pub fn pod_requests(spec: &PodSpec) -> Resources {
    Resources::of_pod(spec, Resources::requests).combine(&Resources::parse(spec.overhead.as_ref()), |a, b| a + b)
}

/// The pod's limits, counted as [`pod_requests`] counts, except that overhead only raises a limit that exists.
///
/// A container without a limit adds nothing, so the sum bounds the pod only if `spec.resources` or every container has one.
pub fn pod_limits(spec: &PodSpec) -> Resources {
    let limits = Resources::of_pod(spec, Resources::limits);
    let mut overhead = Resources::parse(spec.overhead.as_ref());
    overhead.0.retain(|name, _| limits.get(name).is_some_and(|limit| !limit.is_zero()));
    limits.combine(&overhead, |a, b| a + b)
}

/// A pod's quality of service, from the first to be evicted to the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum QosClass {
    /// No CPU or memory request or limit.
    BestEffort,
    /// Anything between the other two.
    Burstable,
    /// CPU and memory limits throughout, equal to the requests.
    Guaranteed,
}

impl QosClass {
    /// The class of a defaulted pod. CPU or memory in `spec.resources` decides it in place of the containers'.
    pub fn of(spec: &PodSpec) -> Self {
        let class = |resources: Option<&ResourceRequirements>| {
            let [requests, limits] = [Resources::requests(resources), Resources::limits(resources)]
                .map(|list| ["cpu", "memory"].map(|name| list.get(name).filter(|amount| *amount > Quantity::ZERO)));
            match limits {
                [None, None] if requests == limits => Self::BestEffort,
                [Some(_), Some(_)] if requests == limits => Self::Guaranteed,
                _ => Self::Burstable,
            }
        };
        match class(spec.resources.as_ref()) {
            Self::BestEffort => (spec.init_containers.iter().flatten().chain(&spec.containers))
                .map(|container| class(container.resources.as_ref()))
                .reduce(|a, b| if a == b { a } else { Self::Burstable })
                .unwrap_or(Self::BestEffort),
            pod_level => pod_level,
        }
    }

    /// The name in `status.qosClass`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::BestEffort => "BestEffort",
            Self::Burstable => "Burstable",
            Self::Guaranteed => "Guaranteed",
        }
    }
}

/// Whether an init container keeps running beside the apps.
pub(crate) fn is_sidecar(container: &Container) -> bool {
    container.restart_policy.as_deref() == Some("Always")
}

/// Whether `spec.resources` may name this resource.
pub(crate) fn is_pod_level(name: &str) -> bool {
    matches!(name, "cpu" | "memory") || is_huge_pages(name)
}

pub(crate) fn is_huge_pages(name: &str) -> bool {
    name.starts_with("hugepages-")
}
