//! A node, as far as the scheduler cares.

use minke_model::{Json, placement};
use minke_schema::Resources;
use serde_json::Value;

/// By resource name, in order. CPU is in thousandths.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Amounts(Box<[(Box<str>, i64)]>);

impl Amounts {
    pub(super) fn of(resources: &Resources) -> Self {
        let all = resources.iter().filter(|(_, amount)| !amount.is_zero());
        Self(all.map(|(name, it)| (name.into(), if name == "cpu" { it.milli_value() } else { it.value() })).collect())
    }

    pub(super) fn get(&self, name: &str) -> i64 {
        self.0.binary_search_by(|(each, _)| (**each).cmp(name)).map_or(0, |index| self.0[index].1)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, i64)> {
        self.0.iter().map(|(name, amount)| (&**name, *amount))
    }
}

#[derive(PartialEq)]
pub(super) struct Node {
    pub name: String,
    pub labels: Value,
    pub taints: Vec<Value>,
    pub is_cordoned: bool,
    pub allocatable: Amounts,
}

impl Node {
    pub(super) fn of(node: &Value) -> Self {
        Self {
            name: node.name().into(),
            labels: node["metadata"]["labels"].clone(),
            taints: node["spec"]["taints"].items().to_vec(),
            is_cordoned: node["spec"]["unschedulable"] == true,
            allocatable: Amounts::of(&Resources::of(&node["status"]["allocatable"])),
        }
    }

    pub(super) fn label(&self, key: &str) -> Option<&str> {
        self.labels[key].as_str()
    }

    pub(super) fn is_selected_by(&self, spec: &Value) -> bool {
        placement::selects(&spec["nodeSelector"], &spec["affinity"]["nodeAffinity"], &self.name, &self.labels)
    }

    pub(super) fn meets(&self, term: &Value) -> bool {
        placement::meets(term, &self.name, &self.labels)
    }

    pub(super) fn untolerated<'a>(&'a self, spec: &'a Value) -> impl Iterator<Item = &'a Value> {
        self.taints.iter().filter(|taint| placement::toleration(&spec["tolerations"], taint).is_none())
    }

    pub(super) fn is_tolerated_by(&self, spec: &Value) -> bool {
        self.untolerated(spec).all(|taint| taint["effect"] == "PreferNoSchedule")
    }
}
