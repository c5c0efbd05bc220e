//! A ClusterRole with an `aggregationRule` has the rules of the roles that it selects.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures_util::FutureExt;
use minke_model::{Json, LabelSelector};
use serde_json::{Value, json};

use crate::framework::{Cluster, Controller, Key, Next, Object, Outcome, Queue, Write, lock, together};

struct Roles {
    cluster: Arc<Cluster>,
    queue: Queue,
    /// The names of those that aggregate.
    aggregates: Mutex<BTreeSet<Key>>,
}

pub(crate) async fn run(cluster: Arc<Cluster>) {
    let this = Arc::new(Roles { cluster, queue: Queue::new("aggregate ClusterRoles"), aggregates: Default::default() });
    this.cluster.cluster_roles.on_change(&this, |this, change| {
        let mut aggregates = lock(&this.aggregates);
        match change.new.is_some_and(|role| !role.value()["aggregationRule"].is_null()) {
            true => aggregates.insert(change.key().clone()),
            false => aggregates.remove(change.key()),
        };
        this.queue.add(&Key::all());
    });
    this.queue.work(&*this, &[&this.cluster.cluster_roles]).await;
}

#[async_trait]
impl Controller for Roles {
    async fn sync(&self, _: &Key) -> Outcome {
        let cache = &self.cluster.cluster_roles;
        let (all, aggregates) = (cache.all(), lock(&self.aggregates).clone());
        let mut writes: Vec<Write> = Vec::new();
        for role in aggregates.iter().filter_map(|key| cache.value(key)) {
            if let Some(rules) = new_rules(&role, &all) {
                writes.push(async move { cache.merge(&role, "", json!({"rules": rules})).await }.boxed());
            }
        }
        together(writes).await.map(|()| Next::Rest)
    }
}

/// None if it has the right ones, in whatever order: roles that select each other would else never settle.
fn new_rules(role: &Value, all: &[Arc<Object>]) -> Option<Vec<Value>> {
    role["aggregationRule"].as_object()?;
    let selectors =
        Vec::from_iter(role["aggregationRule"]["clusterRoleSelectors"].items().iter().map(LabelSelector::of));
    let is_selected = |other: &Object| other.key.name() != role.name() && selectors.iter().any(|it| other.matches(it));
    let (mut rules, mut seen) = (Vec::new(), BTreeSet::new());
    for other in all.iter().filter(|other| is_selected(other)) {
        rules.extend(other.value()["rules"].items().iter().filter(|rule| seen.insert(rule.to_string())).cloned());
    }
    (seen != role["rules"].items().iter().map(Value::to_string).collect()).then_some(rules)
}

#[test]
fn an_aggregate_has_each_selected_rule_once_and_none_of_its_own() {
    let rules = |verbs: &[&str]| Vec::from_iter(verbs.iter().map(|verb| json!({"verbs": [verb]})));
    let role = |name: &str, label: &str, verbs: &[&str]| {
        let rule = json!({"clusterRoleSelectors": [{"matchLabels": {"to": "x"}}, {"matchLabels": {"to": "y"}}]});
        json!({"metadata": {"name": name, "labels": {"to": label}}, "rules": rules(verbs), "aggregationRule": rule})
    };
    let all = [role("a", "x", &["get"]), role("b", "y", &["get", "list"]), role("c", "z", &["delete"])];
    let all = Vec::from_iter(all.iter().chain([&role("sum", "x", &["own"])]).map(Object::whole));
    assert_eq!(new_rules(&role("sum", "x", &["own"]), &all), Some(rules(&["get", "list"])));
    assert_eq!(new_rules(&role("sum", "x", &["list", "get"]), &all), None);
    assert_eq!(new_rules(&role("sum", "x", &["get"]), &[]), Some(Vec::new()));
}
