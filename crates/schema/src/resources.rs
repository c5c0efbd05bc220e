//! What a whole pod requests and is limited to, and the QoS class that follows.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, PodSpec, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity as QuantityText;
use minke_model::Json;
use serde_json::Value;

use crate::Quantity;

/// Amounts by resource name: `cpu`, `memory`, `ephemeral-storage` and so on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resources(BTreeMap<String, Quantity>);

#[derive(Clone, Copy)]
pub(crate) enum Side {
    Requests,
    Limits,
}

/// All that a pod's totals depend on. It is made from a spec, typed or as JSON.
pub struct Demands {
    /// This and the containers' are by [`Side`].
    own: [Resources; 2],
    /// With whether each is a sidecar.
    init: Vec<([Resources; 2], bool)>,
    apps: Vec<[Resources; 2]>,
    overhead: Resources,
}

impl From<&PodSpec> for Demands {
    fn from(spec: &PodSpec) -> Self {
        let sides = |own: &Option<_>| [Resources::requests(own.as_ref()), Resources::limits(own.as_ref())];
        let init = |init: &Container| (sides(&init.resources), init.restart_policy.as_deref() == Some("Always"));
        Self {
            own: sides(&spec.resources),
            init: spec.init_containers.iter().flatten().map(init).collect(),
            apps: spec.containers.iter().map(|app| sides(&app.resources)).collect(),
            overhead: Resources::parse(spec.overhead.as_ref()),
        }
    }
}

impl From<&Value> for Demands {
    fn from(spec: &Value) -> Self {
        let sides = |owner: &Value| ["requests", "limits"].map(|side| Resources::of(&owner["resources"][side]));
        Self {
            own: sides(spec),
            init: spec["initContainers"].items().iter().map(|init| (sides(init), is_sidecar(init))).collect(),
            apps: spec["containers"].items().iter().map(sides).collect(),
            overhead: Resources::of(&spec["overhead"]),
        }
    }
}

impl Resources {
    /// Parses a resource list. Validation refuses malformed amounts, so none is expected; one would be left out.
    pub fn parse(list: Option<&BTreeMap<String, QuantityText>>) -> Self {
        Self(
            list.into_iter().flatten().filter_map(|(name, text)| Some((name.clone(), text.try_into().ok()?))).collect(),
        )
    }

    /// The same, from JSON.
    pub fn of(list: &Value) -> Self {
        Self(list.entries().filter_map(|(name, text)| Some((name.into(), text.as_str()?.parse().ok()?))).collect())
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

    fn combine(mut self, other: &Self, operation: fn(Quantity, Quantity) -> Quantity) -> Self {
        for (name, amount) in other.iter() {
            self.0.entry(name.into()).and_modify(|own| *own = operation(*own, amount)).or_insert(amount);
        }
        self
    }
}

impl Demands {
    /// The most that the containers need at any one time. Sidecars run beside later init containers and the apps.
    pub(crate) fn of_containers(&self, side: Side) -> Resources {
        let (mut running, mut peak) = (Resources::default(), Resources::default());
        for (own, is_sidecar) in &self.init {
            let mut own = own[side as usize].clone();
            if *is_sidecar {
                running = running.combine(&own, |a, b| a + b);
            } else {
                own.0.iter_mut().for_each(|(name, amount)| *amount += running.get(name).unwrap_or_default());
                peak = peak.combine(&own, Quantity::max);
            }
        }
        for own in &self.apps {
            running = running.combine(&own[side as usize], |a, b| a + b);
        }
        running.combine(&peak, Quantity::max)
    }

    fn of_pod(&self, side: Side) -> Resources {
        let mut total = self.of_containers(side);
        total.0.extend(self.own[side as usize].0.clone().into_iter().filter(|(name, _)| is_pod_level(name)));
        total
    }
}

/// What the pod requests: `spec.resources` where it is set, else the containers' peak; plus the overhead.
pub fn pod_requests(spec: impl Into<Demands>) -> Resources {
    let demands = spec.into();
    demands.of_pod(Side::Requests).combine(&demands.overhead, |a, b| a + b)
}

/// The pod's limits, counted as [`pod_requests`] counts, except that overhead only raises a limit that exists.
///
/// A container without a limit adds nothing, so the sum bounds the pod only if `spec.resources` or every container has one.
pub fn pod_limits(spec: impl Into<Demands>) -> Resources {
    let demands = spec.into();
    let (limits, mut overhead) = (demands.of_pod(Side::Limits), demands.overhead);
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
    pub fn of(spec: impl Into<Demands>) -> Self {
        let demands = spec.into();
        let class = |sides: &[Resources; 2]| {
            let [requests, limits] = sides
                .each_ref()
                .map(|list| ["cpu", "memory"].map(|name| list.get(name).filter(|amount| *amount > Quantity::ZERO)));
            match limits {
                [None, None] if requests == limits => Self::BestEffort,
                [Some(_), Some(_)] if requests == limits => Self::Guaranteed,
                _ => Self::Burstable,
            }
        };
        match class(&demands.own) {
            Self::BestEffort => (demands.init.iter().map(|(own, _)| own).chain(&demands.apps))
                .map(class)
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
pub fn is_sidecar(container: &Value) -> bool {
    container["restartPolicy"] == "Always"
}

/// Whether `spec.resources` may name this resource.
pub(crate) fn is_pod_level(name: &str) -> bool {
    matches!(name, "cpu" | "memory") || is_huge_pages(name)
}

pub(crate) fn is_huge_pages(name: &str) -> bool {
    name.starts_with("hugepages-")
}
