//! Decides which containers and sandboxes are of no more use.

use std::collections::{BTreeMap, HashMap, HashSet};

use minke_cri::{Container, ContainerState, PodSandbox, PodSandboxState};

use crate::context::POD_UID_LABEL;

/// Whose dead containers may go.
pub(super) struct Owners {
    /// The uid of each known pod, and whether it gives them up.
    pub known: HashMap<String, bool>,
    /// Whether any other pod is certain to be gone.
    pub are_complete: bool,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Plan {
    pub containers: Vec<String>,
    pub sandboxes: Vec<String>,
    /// The uids of pods whose logs stay: the known ones, and those of which something still runs.
    pub kept: HashSet<String>,
}

/// What has no pod's label is not the node's, and is never touched.
pub(super) fn plan(containers: &[Container], sandboxes: &[PodSandbox], owners: &Owners) -> Plan {
    let is_gone = |uid: &String| owners.are_complete && !owners.known.contains_key(uid);
    let mut plan = Plan { kept: owners.known.keys().cloned().collect(), ..Plan::default() };
    let mut occupied = HashSet::new();
    for container in containers {
        let is_dead = matches!(container.state(), ContainerState::Exited | ContainerState::Created);
        let uid = owner(&container.labels);
        if is_dead && uid.is_some_and(|uid| is_gone(uid) || owners.known.get(uid) == Some(&true)) {
            plan.containers.push(container.id.clone());
        } else {
            occupied.insert(&container.pod_sandbox_id);
            plan.kept.extend(uid.cloned());
        }
    }
    for sandbox in sandboxes {
        let uid = owner(&sandbox.labels);
        if sandbox.state() == PodSandboxState::NotReady && !occupied.contains(&sandbox.id) && uid.is_some_and(is_gone) {
            plan.sandboxes.push(sandbox.id.clone());
        } else {
            plan.kept.extend(uid.cloned());
        }
    }
    plan
}

fn owner(labels: &BTreeMap<String, String>) -> Option<&String> {
    labels.get(POD_UID_LABEL).filter(|uid| !uid.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each pod has one sandbox with one container, and all three have one name. Returns the plan's three lists.
    fn decided(are_complete: bool) -> [String; 3] {
        use {ContainerState::*, PodSandboxState::*};
        let pods = [
            ("known", NotReady, Exited),
            ("finished", NotReady, Exited),
            ("gone", NotReady, Exited),
            ("unstarted", NotReady, Created),
            ("idle", Ready, Exited),
            ("running", NotReady, Running),
            ("unsure", NotReady, Unknown),
            ("foreign", NotReady, Exited),
        ];
        let labels = |name: &str| [(if name == "foreign" { "uid" } else { POD_UID_LABEL }.into(), name.into())].into();
        let sandboxes = pods.map(|(name, state, _)| PodSandbox {
            id: name.into(),
            state: state.into(),
            labels: labels(name),
            ..Default::default()
        });
        let containers = pods.map(|(name, _, state)| Container {
            id: name.into(),
            pod_sandbox_id: name.into(),
            state: state.into(),
            labels: labels(name),
            ..Default::default()
        });
        let known = [("known".into(), false), ("finished".into(), true)].into();
        let plan = plan(&containers, &sandboxes, &Owners { known, are_complete });
        let kept: Vec<_> = pods.iter().map(|pod| pod.0).filter(|name| plan.kept.contains(*name)).collect();
        [plan.containers.join(" "), plan.sandboxes.join(" "), kept.join(" ")]
    }

    #[test]
    fn only_what_is_dead_and_the_nodes_own_goes() {
        assert_eq!(
            decided(true),
            ["finished gone unstarted idle", "gone unstarted", "known finished idle running unsure"]
        );
    }

    #[test]
    fn no_pod_is_gone_until_all_are_known() {
        assert_eq!(decided(false), ["finished", "", "known finished gone unstarted idle running unsure"]);
    }
}
