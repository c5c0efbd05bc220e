//! A Deployment's ReplicaSets, and the annotations on them that are its history.

use std::sync::Arc;

use minke_model::Json;
use serde_json::{Value, json};

use super::sizes::Bounds;
use crate::framework::{Object, fingerprint};
use crate::workloads::{annotated, count, number};

pub(super) const REVISION: &str = "deployment.kubernetes.io/revision";
/// The revisions that a ReplicaSet was before it was rolled back to.
pub(super) const HISTORY: &str = "deployment.kubernetes.io/revision-history";
/// The Deployment's `replicas` when the ReplicaSet was last sized, without and with the surge.
pub(super) const DESIRED: &str = "deployment.kubernetes.io/desired-replicas";
pub(super) const MOST: &str = "deployment.kubernetes.io/max-replicas";
/// On a ReplicaSet whose template a webhook changed: the fingerprints of what was asked for and of what was stored.
/// Without it, each would seem to be of another template, and more would be made without end.
const ALTERED: &str = "minke/altered-template";
const NOT_COPIED: [&str; 6] = [REVISION, HISTORY, DESIRED, MOST, ALTERED, "deprecated.deployment.rollback.to"];
const LONGEST_HISTORY: usize = 2000;

pub(super) struct Set {
    pub object: Arc<Object>,
    pub value: Value,
    pub revision: i64,
    pub size: i64,
    /// Whether it has the Deployment's present template.
    pub is_new: bool,
}

impl Set {
    pub(super) fn counted(&self, field: &str) -> i64 {
        number(&self.value["status"][field])
    }

    /// The fewest that will be available, and the most that there can be, when it has caught up with its size.
    pub(super) fn available(&self) -> i64 {
        self.counted("availableReplicas").min(self.size)
    }

    pub(super) fn pods(&self) -> i64 {
        self.counted("replicas").max(self.size)
    }

    /// Whether its status is of its present spec.
    pub(super) fn has_caught_up(&self) -> bool {
        self.counted("observedGeneration") >= number(&self.value["metadata"]["generation"])
    }
}

pub(super) struct Sets {
    /// The oldest revision first, and the new one last.
    pub all: Vec<Set>,
}

impl Sets {
    pub(super) fn of(deployment: &Value, objects: Vec<Arc<Object>>) -> Self {
        let set = |object: Arc<Object>| {
            let value = object.value();
            let revision = annotated(&value, REVISION).unwrap_or(0);
            Set { object, revision, size: number(&value["spec"]["replicas"]), value, is_new: false }
        };
        let mut all = Vec::from_iter(objects.into_iter().map(set));
        all.sort_by_cached_key(|set| (set.revision, set.value["metadata"]["creationTimestamp"].text().to_owned()));
        let wanted = deployment[fingerprint::FIELD].text();
        let is_new = |set: &Set| {
            set.value[fingerprint::FIELD] == wanted
                || set.value["metadata"]["annotations"][ALTERED] == alteration(&set.value, wanted)
        };
        if let Some(index) = all.iter().rposition(is_new) {
            all[index].is_new = true;
            all[index..].rotate_left(1);
        }
        Self { all }
    }

    /// The one that has the Deployment's present template.
    pub(super) fn latest(&self) -> Option<&Set> {
        self.all.last().filter(|set| set.is_new)
    }

    pub(super) fn old(&self) -> impl Iterator<Item = &Set> {
        self.all.iter().filter(|set| !set.is_new)
    }

    pub(super) fn sum(&self, of: impl Fn(&Set) -> i64) -> i64 {
        self.all.iter().map(of).sum()
    }

    /// A patch that gives a ReplicaSet this size, and all else that it should have. None is one that is to be made.
    pub(super) fn wanted(&self, deployment: &Value, set: Option<&Set>, size: i64) -> Value {
        let (mut spec, mut annotations) = (json!({"replicas": size}), json!({}));
        if set.is_none_or(|set| set.is_new) {
            spec.put("minReadySeconds", number(&deployment["spec"]["minReadySeconds"]).into());
            let own = deployment["metadata"]["annotations"].entries().filter(|(name, _)| !NOT_COPIED.contains(name));
            own.for_each(|(name, text)| annotations.put(name, text.clone()));
            let revision = self.old().map(|old| old.revision).max().unwrap_or(0).saturating_add(1);
            if set.is_none_or(|set| set.revision < revision) {
                annotations.put(REVISION, revision.to_string().into());
                annotations.put(HISTORY, set.filter(|set| set.revision > 0).map(history).into());
            }
        }
        if size > 0 || set.is_none_or(|set| set.size != size) {
            let bounds = Bounds::of(deployment);
            annotations.put(DESIRED, bounds.replicas.to_string().into());
            annotations.put(MOST, bounds.most.to_string().into());
        }
        json!({"metadata": {"annotations": annotations}, "spec": spec})
    }

    /// The empty ones beyond `revisionHistoryLimit`.
    pub(super) fn expired(&self, deployment: &Value) -> Vec<&Set> {
        let mut old = Vec::from_iter(self.old().filter(|set| !set.object.is_deleting()));
        old.truncate(old.len().saturating_sub(count(number(&deployment["spec"]["revisionHistoryLimit"]))));
        old.retain(|set| set.pods() == 0 && set.has_caught_up());
        old
    }
}

/// With its present revision added.
fn history(set: &Set) -> String {
    let mut all = set.value["metadata"]["annotations"][HISTORY].text();
    while all.len() > LONGEST_HISTORY {
        all = all.split_once(',').unwrap_or_default().1;
    }
    format!("{all},{}", set.revision).trim_start_matches(',').into()
}

fn alteration(set: &Value, wanted: &str) -> String {
    format!("{wanted} {}", set[fingerprint::FIELD].text())
}

/// A patch that has a ReplicaSet pass for one of the template whose fingerprint is `wanted`.
pub(super) fn vouching_for(set: &Value, wanted: &str) -> Value {
    json!({"metadata": {"annotations": {ALTERED: alteration(set, wanted)}}})
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// As in `a 3/2, new 1/0`: each one's template, size and available pods, in order of revision.
    pub(in super::super) fn sets(text: &str, sized_for: [i64; 2]) -> Sets {
        let set = |(text, revision): (&str, i64)| {
            let (name, counts) = text.trim().split_once(' ').unwrap();
            let counts = Vec::from_iter(counts.split('/').map(|count| count.parse::<i64>().unwrap()));
            let [desired, most] = sized_for.map(|count| count.to_string());
            let annotations = json!({REVISION: revision.to_string(), DESIRED: desired, MOST: most});
            Object::whole(&json!({
                "metadata": {"name": name, "annotations": annotations},
                "fingerprint": name, "spec": {"replicas": counts[0]},
                "status": {"replicas": counts.get(2).unwrap_or(&counts[0]), "availableReplicas": counts[1]},
            }))
        };
        Sets::of(&json!({"fingerprint": "new"}), text.split_terminator(',').zip(1..).map(set).collect())
    }

    #[test]
    fn a_set_that_is_returned_to_becomes_the_latest_revision_and_remembers_what_it_was() {
        let sets = sets("new 0/0, b 0/0, c 1/1", [1, 1]);
        let annotations = json!({"kubernetes.io/change-cause": "why", REVISION: "3"});
        let deployment = json!({"metadata": {"annotations": annotations}, "spec": {"replicas": 2}});
        let expected =
            json!({"kubernetes.io/change-cause": "why", REVISION: "4", HISTORY: "1", DESIRED: "2", MOST: "2"});
        assert_eq!(sets.wanted(&deployment, sets.latest(), 1)["metadata"]["annotations"], expected);
        assert_eq!(sets.wanted(&deployment, sets.all.first(), 0)["metadata"]["annotations"], json!({}));
    }

    #[test]
    fn only_empty_sets_beyond_the_limit_expire() {
        let sets = sets("a 0/0, b 0/0/1, c 0/0, new 0/0, d 0/0", [1, 1]);
        let expired = sets.expired(&json!({"spec": {"revisionHistoryLimit": 1}}));
        assert_eq!(Vec::from_iter(expired.iter().map(|set| set.value.name())), ["a", "c"]);
    }

    #[test]
    fn a_set_that_a_webhook_altered_is_the_new_one_until_it_is_changed_again() {
        let mut set = json!({"fingerprint": "altered"});
        set["metadata"] = vouching_for(&set, "new")["metadata"].clone();
        let is_new =
            |set: &Value| Sets::of(&json!({"fingerprint": "new"}), vec![Object::whole(set)]).latest().is_some();
        assert!(is_new(&set));
        set["fingerprint"] = "edited".into();
        assert!(!is_new(&set));
    }
}
