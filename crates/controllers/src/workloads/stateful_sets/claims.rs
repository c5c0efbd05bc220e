//! A StatefulSet's claims. It deletes none: it gives them the owner with which they are to be collected.

use std::collections::BTreeMap;

use futures_util::FutureExt;
use minke_client::Error;
use minke_model::Json;
use serde_json::{Value, json};

use super::steps::{Roster, ordinal_in};
use crate::framework::{Object, together};
use crate::workloads::owner::{Owner, reference};

/// The name of each of a pod's claims, by the name of its volume.
pub(super) fn of(set: &Value, ordinal: i64) -> BTreeMap<&str, String> {
    templates(set).iter().map(|template| (template.name(), format!("{}-{ordinal}", stem(set, template)))).collect()
}

fn templates(set: &Value) -> &[Value] {
    set["spec"]["volumeClaimTemplates"].items()
}

fn stem(set: &Value, template: &Value) -> String {
    format!("{}-{}", template.name(), set.name())
}

fn deletes(set: &Value, when: &str) -> bool {
    set["spec"]["persistentVolumeClaimRetentionPolicy"][when] == "Delete"
}

pub(super) fn are_missing(set: &Owner, ordinal: i64) -> bool {
    of(&set.value, ordinal).values().any(|name| set.cluster.claims.get(&set.key_of(name)).is_none())
}

/// A claim of a pod that does not exist, if it is being deleted or is about to be with its owner. A new pod would never
/// start on it.
pub(super) fn going(set: &Owner, ordinal: i64) -> Option<String> {
    let pod = format!("{}-{ordinal}", set.value.name());
    let is_going = |claim: &Object| {
        let is_earlier_set = |name: &str, uid: &str| name == set.value.name() && uid != set.value.uid();
        claim.is_deleting()
            || claim.controller().is_some_and(|owner| match owner.kind {
                "Pod" => owner.name == pod,
                "StatefulSet" => is_earlier_set(owner.name, owner.uid),
                _ => false,
            })
    };
    let mut names = of(&set.value, ordinal).into_values();
    names.find(|name| set.cluster.claims.get(&set.key_of(name)).is_some_and(|claim| is_going(&claim)))
}

/// Makes those that these pods lack. `whole` is the set with its templates.
pub(super) async fn create(set: &Owner<'_>, whole: &Value, ordinals: &[i64]) -> Result<(), Error> {
    let (cache, mut writes) = (&set.cluster.claims, Vec::new());
    // Of two templates with one name, the last holds.
    let templates = BTreeMap::from_iter(templates(whole).iter().map(|template| (template.name(), template)));
    for ordinal in ordinals {
        for template in templates.values().copied() {
            let name = format!("{}-{ordinal}", stem(whole, template));
            if cache.get(&set.key_of(&name)).is_some() {
                continue;
            }
            let mut metadata = json!({"namespace": whole.namespace(), "name": name});
            for field in ["labels", "annotations", "finalizers"] {
                metadata.put(field, template["metadata"][field].clone());
            }
            for (label, text) in whole["spec"]["selector"]["matchLabels"].entries() {
                metadata.at("labels").put(label, text.clone());
            }
            metadata.put("ownerReferences", deletes(whole, "whenDeleted").then(|| json!([set.reference()])).into());
            let write = async move {
                cache.create(json!({"metadata": metadata, "spec": template["spec"]})).await?;
                set.tell("SuccessfulCreate", &format!("Created claim: {name}"));
                Ok(())
            };
            writes.push(write.boxed());
        }
    }
    together(writes).await
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Keeper {
    Nobody,
    Set,
    Pod,
}

/// With whom the claim of a pod that exists, or one that the set already owns, should go.
fn keeper(set: &Value, is_surplus_pod: bool) -> Keeper {
    match is_surplus_pod && deletes(set, "whenScaled") {
        true => Keeper::Pod,
        false if deletes(set, "whenDeleted") => Keeper::Set,
        false => Keeper::Nobody,
    }
}

pub(super) async fn assign_owners(set: &Owner<'_>, roster: &Roster<'_>) -> Result<(), Error> {
    let (cache, mut writes) = (&set.cluster.claims, Vec::new());
    for stem in templates(&set.value).iter().map(|template| stem(&set.value, template)) {
        for claim in cache.within(set.value.namespace(), |it| !it.is_deleting() && it.key.name().starts_with(&stem)) {
            let Some(ordinal) = ordinal_in(&stem, claim.key.name()) else { continue };
            let pod = roster.pods.get(&ordinal).map(|pod| &*pod.object);
            let is_ours = |uid: &str| uid == set.value.uid() || pod.is_some_and(|pod| *pod.uid == *uid);
            let present = Vec::from_iter(claim.owners.iter().map(|uid| &**uid).filter(|uid| is_ours(uid)));
            let wanted = match (keeper(&set.value, pod.is_some() && !roster.wanted.contains(&ordinal)), pod) {
                _ if claim.controller().is_some_and(|other| !is_ours(other.uid)) => None,
                (Keeper::Pod, Some(pod)) => Some(reference("v1", "Pod", pod)),
                (Keeper::Set, _) if pod.is_some() || !present.is_empty() => Some(set.reference()),
                _ => None,
            };
            let uid = wanted.as_ref().map(|owner| owner["uid"].text());
            if present != uid.as_slice() || uid.is_some_and(|uid| !claim.is_controlled_by(uid)) {
                let seen = claim.value();
                let others = seen["metadata"]["ownerReferences"].items().iter().filter(|it| !is_ours(it["uid"].text()));
                let patch = json!({"metadata": {"ownerReferences": Vec::from_iter(others.chain(&wanted))}});
                writes.push(async move { cache.merge(&seen, "", patch).await }.boxed());
            }
        }
    }
    together(writes).await
}

#[test]
fn a_claim_goes_with_its_pod_only_when_that_is_scaled_away() {
    for (deleted, scaled, expected) in [
        ("Retain", "Retain", [Keeper::Nobody, Keeper::Nobody]),
        ("Delete", "Retain", [Keeper::Set, Keeper::Set]),
        ("Retain", "Delete", [Keeper::Nobody, Keeper::Pod]),
        ("Delete", "Delete", [Keeper::Set, Keeper::Pod]),
    ] {
        let set =
            json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": deleted, "whenScaled": scaled}}});
        assert_eq!([false, true].map(|is_surplus| keeper(&set, is_surplus)), expected);
    }
}
