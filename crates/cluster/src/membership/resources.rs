//! The Node's resources beyond the usual four: huge pages, plugins' devices, and whatever others write into its capacity.

use std::collections::BTreeMap;

use minke_model::formats::is_extended_resource;
use minke_node::{Node, Offers};
use minke_schema::Quantity;
use serde_json::{Map, Value};
use tokio::sync::watch;

pub(super) struct FurtherResources {
    huge_pages: BTreeMap<String, i64>,
    pub offers: watch::Receiver<Offers>,
    /// Whether what the Node lists may be the devices of a machine that is no more. Until the first write.
    pub is_list_stale: bool,
}

impl FurtherResources {
    pub(super) fn of(node: &Node) -> Self {
        Self {
            huge_pages: node.huge_pages().offered().collect(),
            offers: node.devices().map_or_else(|| watch::channel(Offers::new()).1, |devices| devices.offers()),
            is_list_stale: node.devices().is_some_and(|devices| devices.is_first_start()),
        }
    }

    /// Adds to a patch of the capacity and of what is allocatable. It sets no capacity that is another's to set.
    pub(super) fn add_to(&self, [capacity, allocatable]: [&mut Map<String, Value>; 2], stored: &Value) {
        let listed = |side: &str| stored[side].as_object().into_iter().flatten();
        let mut own = |name: &str, all: Value, usable: Value| {
            capacity.insert(name.into(), all);
            allocatable.insert(name.into(), usable);
        };
        for (name, _) in listed("capacity") {
            if name.starts_with("hugepages-") {
                own(name, Value::Null, Value::Null);
            } else if self.is_list_stale && is_extended_resource(name) {
                own(name, "0".into(), "0".into());
            }
        }
        for (name, bytes) in &self.huge_pages {
            let amount = Value::from(Quantity::of_bytes(*bytes).to_string());
            own(name, amount.clone(), amount);
        }
        for (name, offer) in self.offers.borrow().iter() {
            own(name, offer.all.to_string().into(), offer.healthy.to_string().into());
        }
        for (name, _) in listed("capacity").chain(listed("allocatable")).filter(|(name, _)| name.contains('/')) {
            allocatable.entry(name).or_insert_with(|| stored["capacity"][name].clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use minke_node::DeviceOffer;
    use serde_json::json;

    use super::*;

    #[test]
    fn what_others_list_is_made_allocatable_and_is_otherwise_left_alone() {
        let offers = watch::channel([("a.test/gpu".into(), DeviceOffer { all: 2, healthy: 1 })].into()).1;
        let huge_pages = [("hugepages-2Mi".into(), 6 << 20)].into();
        let mut further = FurtherResources { huge_pages, offers, is_list_stale: false };
        let stored = json!({"capacity": {"a.test/gpu": "9", "a.test/seat": "4", "hugepages-1Gi": "0"},
                            "allocatable": {"a.test/gone": "1"}});
        let patch = |further: &FurtherResources| {
            let mut sides = [Map::new(), Map::new()];
            further.add_to(sides.each_mut(), &stored);
            sides.map(Value::Object)
        };
        let [capacity, allocatable] = patch(&further);
        assert_eq!(capacity, json!({"a.test/gpu": "2", "hugepages-2Mi": "6Mi", "hugepages-1Gi": null}));
        assert_eq!(
            allocatable,
            json!({"a.test/gpu": "1", "a.test/seat": "4", "a.test/gone": null, "hugepages-2Mi": "6Mi", "hugepages-1Gi": null})
        );
        further.is_list_stale = true;
        assert_eq!(patch(&further).map(|side| side["a.test/seat"].clone()), ["0", "0"]);
    }
}
