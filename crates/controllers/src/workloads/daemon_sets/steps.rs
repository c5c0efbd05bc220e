//! Which nodes should have a DaemonSet's pod, which pods to make or delete next, and how they stand.

use std::collections::BTreeMap;

use minke_model::{Json, placement};
use serde_json::{Value, json};

use crate::pods::share;
use crate::workloads::availability::Availability;
use crate::workloads::making::Step;
use crate::workloads::pod::Pod;

/// A pod's own, and those that keep a daemon on a node that is in trouble or cordoned.
pub(super) fn tolerations(spec: &Value) -> Value {
    let mut all = spec["tolerations"].items().to_vec();
    let kept = ["not-ready", "unreachable"].map(|taint| (taint, "NoExecute"));
    let let_in = ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"].into_iter();
    let let_in = let_in.chain((spec["hostNetwork"] == true).then_some("network-unavailable"));
    for (taint, effect) in kept.into_iter().chain(let_in.map(|taint| (taint, "NoSchedule"))) {
        let new = json!({"key": format!("node.kubernetes.io/{taint}"), "operator": "Exists", "effect": effect});
        match all.iter_mut().find(|own| new.entries().all(|(field, text)| own[field] == *text)) {
            Some(own) => *own = new,
            None => all.push(new),
        }
    }
    all.into()
}

pub(super) struct Host {
    name: String,
    /// Whether a pod should be put there, and whether one that is there may stay.
    is_wanted: bool,
    is_allowed: bool,
}

impl Host {
    pub(super) fn all(set: &Value, nodes: impl Iterator<Item = Value>) -> Vec<Self> {
        let spec = &set["spec"]["template"]["spec"];
        let (tolerations, affinity) = (tolerations(spec), &spec["affinity"]["nodeAffinity"]);
        let host = |node: Value| {
            let is_selected = ["", node.name()].contains(&spec["nodeName"].text())
                && placement::selects(&spec["nodeSelector"], affinity, node.name(), &node["metadata"]["labels"]);
            let tolerates = |effect: &str| {
                let mut taints = node["spec"]["taints"].items().iter().filter(|taint| taint["effect"] == effect);
                taints.all(|taint| placement::toleration(&tolerations, taint).is_some())
            };
            let is_allowed = is_selected && tolerates("NoExecute");
            Self { name: node.name().into(), is_wanted: is_allowed && tolerates("NoSchedule"), is_allowed }
        };
        nodes.map(host).collect()
    }
}

pub(super) struct Roster<'a> {
    strategy: &'a Value,
    /// Each with its pods: those that are bound first, and then the oldest.
    hosts: Vec<(&'a Host, Vec<&'a Pod>)>,
    /// Those that wait for a node that does not exist.
    lost: Vec<&'a Pod>,
    availability: Availability,
    is_latest: &'a (dyn Fn(&Pod) -> bool + Sync),
}

impl<'a> Roster<'a> {
    pub(super) fn of(
        set: &'a Value,
        hosts: &'a [Host],
        pods: &'a [Pod],
        availability: Availability,
        is_latest: &'a (dyn Fn(&Pod) -> bool + Sync),
    ) -> Self {
        let mut by_node = BTreeMap::<&str, Vec<&Pod>>::new();
        for pod in pods.iter().filter(|pod| !(pod.is_finished() && pod.is_deleting())) {
            by_node.entry(&pod.node).or_default().push(pod);
        }
        by_node.values_mut().for_each(|pods| pods.sort_by_key(|pod| (!pod.is_bound, pod.created)));
        let hosts = hosts.iter().map(|host| (host, by_node.remove(&*host.name).unwrap_or_default())).collect();
        let lost = by_node.into_values().flatten().filter(|pod| !pod.is_bound).collect();
        Self { strategy: &set["spec"]["updateStrategy"], hosts, lost, availability, is_latest }
    }

    pub(super) fn step(&self) -> Step<'a, &'a str> {
        let mut step = Step::<&str> { delete: self.lost.clone(), ..Step::default() };
        let is_rolling = self.strategy["type"] == "RollingUpdate";
        let wanted = self.hosts.iter().filter(|(host, _)| host.is_wanted).count() as i64;
        let limit = |name| share(&self.strategy["rollingUpdate"][name], wanted.max(1));
        let surges = is_rolling && limit("maxSurge") > 0;
        // How many more nodes may be in the middle of their update, and those whose old pod is well.
        let (mut room, mut waiting) = (limit(if surges { "maxSurge" } else { "maxUnavailable" }), Vec::new());
        for (host, pods) in &self.hosts {
            if !host.is_allowed {
                step.delete.extend(pods);
                continue;
            }
            step.finished.extend(pods.iter().filter(|pod| pod.is_finished()));
            let (mut old, mut new) = (None, None);
            for pod in pods.iter().copied().filter(|pod| pod.is_active()) {
                let is_extra = !surges && old.or(new).is_some();
                match if (self.is_latest)(pod) { &mut new } else { &mut old } {
                    place @ None if !is_extra => *place = Some(pod),
                    _ => step.delete.push(pod),
                }
            }
            let is_well = |pod: &Pod| self.availability.has(pod);
            match (old, new) {
                (Some(old), Some(new)) if is_well(new) || !old.is_ready() => step.delete.push(old),
                (Some(_), Some(_)) => room -= 1,
                // A pod that could not be replaced is left as it is.
                _ if !host.is_wanted => {}
                (Some(_), None) if !is_rolling => {}
                (Some(old), None) if is_well(old) => waiting.push((&*host.name, old)),
                (Some(_), None) if surges => step.create.push(&host.name),
                (Some(old), None) => {
                    step.delete.push(old);
                    room -= 1;
                }
                (None, new) => {
                    step.create.extend(pods.is_empty().then_some(&*host.name));
                    room -= i64::from(!surges && !new.is_some_and(is_well));
                }
            }
        }
        for (node, old) in waiting.into_iter().take(crate::workloads::count(room)) {
            if surges { step.create.push(node) } else { step.delete.push(old) }
        }
        step.delete.retain(|pod| !pod.is_deleting());
        step
    }

    pub(super) fn status(&self) -> Value {
        let count = |is_wanted: bool, counts: &dyn Fn(&Pod) -> bool| {
            let hosts = self.hosts.iter().filter(|(host, _)| host.is_wanted == is_wanted);
            // Of a node's pods, the oldest that is not on its way out speaks for it.
            let first = |pods: &[&'a Pod]| {
                pods.iter().copied().filter(|pod| !pod.is_finished()).min_by_key(|pod| pod.is_deleting())
            };
            hosts.filter(|(_, pods)| first(pods).is_some_and(counts)).count()
        };
        let wanted = self.hosts.iter().filter(|(host, _)| host.is_wanted).count();
        let available = count(true, &|pod| !pod.is_deleting() && self.availability.has(pod));
        json!({
            "desiredNumberScheduled": wanted,
            "currentNumberScheduled": count(true, &|_| true),
            "updatedNumberScheduled": count(true, self.is_latest),
            "numberMisscheduled": count(false, &|_| true),
            "numberReady": count(true, &|pod| !pod.is_deleting() && self.availability.is_ready(pod)),
            "numberAvailable": available,
            "numberUnavailable": wanted - available,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workloads::samples::{at, pods};

    fn is_latest(pod: &Pod) -> bool {
        pod.name().starts_with("new")
    }

    /// On the nodes `a` and `b`, `shut`, which takes no new pod, and `off`, which may have none.
    fn check(strategy: Value, cases: &[(&str, &str)]) {
        let set = json!({"spec": {"updateStrategy": strategy}});
        let hosts = [("a", true, true), ("b", true, true), ("shut", false, true), ("off", false, false)]
            .map(|(name, is_wanted, is_allowed)| Host { name: name.into(), is_wanted, is_allowed });
        for (before, expected) in cases {
            let all = pods(&before.replace('@', " node="));
            let step = Roster::of(&set, &hosts, &all, Availability::of(&set, [], at(0)), &is_latest).step();
            let mut found = Vec::from_iter(step.create.iter().map(|node| format!("+{node}")));
            found.extend(step.delete.iter().map(|pod| format!("-{}@{}", pod.name(), pod.node)));
            found.extend(step.finished.iter().map(|pod| format!("!{}@{}", pod.name(), pod.node)));
            assert_eq!(found.join(" "), *expected, "{before}");
        }
    }

    #[test]
    fn each_node_that_suits_has_one_pod() {
        let cases = [
            ("", "+a +b"),
            ("old@a ready, old@b, old@shut, old@off", "-old@off"),
            ("new2@a created=2, new1@a created=1, new@b failed", "-new2@a !new@b"),
            ("new@a deleting, new@b failed deleting", "+b"),
        ];
        check(json!({"type": "OnDelete"}), &cases);
    }

    #[test]
    fn an_update_takes_down_only_so_many() {
        let cases = [
            ("old@a ready, old@b ready, old@shut ready", "-old@a"),
            ("old@a ready deleting, old@b ready", ""),
            ("new@a running, old@b ready", ""),
            ("new@a ready, old@b ready", "-old@b"),
            ("old@a ready, old@b running", "-old@b"),
        ];
        check(json!({"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "1%", "maxSurge": 0}}), &cases);
    }

    #[test]
    fn a_surge_keeps_the_old_pod_until_the_new_is_available() {
        let cases = [
            ("old@a ready, old@b ready", "+a"),
            ("old@a ready, new@a running, old@b ready", ""),
            ("old@a ready, new@a running, old@b running", "+b"),
            ("old@a ready, new@a ready, old@b ready", "+b -old@a"),
        ];
        check(json!({"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}}), &cases);
    }

    #[test]
    fn a_daemon_minds_labels_and_taints_but_not_a_cordon() {
        let set = json!({"spec": {"template": {"spec": {"nodeSelector": {"a": "b"}}}}});
        for (label, taint, effect, expected) in [
            ("b", "node.kubernetes.io/unschedulable", "NoSchedule", [true, true]),
            ("b", "own", "PreferNoSchedule", [true, true]),
            ("b", "own", "NoSchedule", [false, true]),
            ("b", "own", "NoExecute", [false, false]),
            ("c", "own", "PreferNoSchedule", [false, false]),
        ] {
            let node =
                json!({"metadata": {"labels": {"a": label}}, "spec": {"taints": [{"key": taint, "effect": effect}]}});
            let host = &Host::all(&set, [node].into_iter())[0];
            assert_eq!([host.is_wanted, host.is_allowed], expected, "{label} {taint} {effect}");
        }
    }
}
