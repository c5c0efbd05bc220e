//! Decisions, as data.

use minke_model::Json;
use serde_json::{Value, json};

use super::claims::{self, Step, Stock};
use super::reclaim::{Disposal, FINALIZER, disposal};
use super::*;

/// As a merge patch does.
fn with(mut object: Value, patch: Value) -> Value {
    for (name, value) in patch.entries() {
        let merged = if value.is_object() { with(object.remove(name), value.clone()) } else { value.clone() };
        object.put(name, merged);
    }
    if object.is_null() { json!({}) } else { object }
}

fn claim(spec: Value) -> Value {
    let usual = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "2Gi"}}});
    let metadata = json!({"namespace": "n", "name": "c", "uid": "u"});
    json!({"metadata": metadata, "spec": with(usual, spec), "status": {"phase": "Pending"}})
}

fn volume(name: &str, size: &str, spec: Value) -> Value {
    let usual = json!({"accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}});
    json!({"metadata": {"name": name, "labels": {"name": name}}, "spec": with(usual, spec)})
}

fn class(name: &str, provisioner: &str, mode: &str) -> Value {
    json!({"metadata": {"name": name}, "provisioner": provisioner, "volumeBindingMode": mode})
}

fn step(claim: &Value, volumes: &[Value], classes: &[Value]) -> Step {
    claims::next_step(claim, &Stock { volumes: &Vec::from_iter(volumes), classes, has_folders: true })
}

/// The volume that it takes, or the reason of its event.
fn outcome(claim: &Value, volumes: &[Value], classes: &[Value]) -> String {
    match step(claim, volumes, classes) {
        Step::EditVolume(volume, _) => volume.name().into(),
        Step::Wait(reason, _) | Step::Warn(reason, _) | Step::Lose(reason, _) => reason.into(),
        Step::Provision(_) => "provision".into(),
        Step::Edit(patch) => patch.to_string(),
        other => format!("{other:?}"),
    }
}

/// Takes every step of the two, and returns how many there were.
fn settle(claim: &mut Value, volume: &mut Value) -> usize {
    let mut take = || {
        let (object, patch) = match (step(claim, std::slice::from_ref(volume), &[]), volumes::next_step(volume, claim))
        {
            (Step::EditVolume(_, patch), _) | (_, volumes::Step::Edit(patch)) => (&mut *volume, patch),
            (Step::Edit(patch), _) => (&mut *claim, patch),
            (Step::SetStatus(status), _) => (&mut *claim, json!({"status": status})),
            (_, volumes::Step::SetPhase(phase)) => (&mut *volume, json!({"status": {"phase": phase}})),
            _ => return false,
        };
        *object = with(object.take(), patch);
        true
    };
    (0..20).take_while(|_| take()).count()
}

#[test]
fn a_claim_takes_the_closest_volume_that_suits() {
    let volumes = [
        volume("small", "1Gi", json!({})),
        volume("large", "9Gi", json!({})),
        volume("close", "3000Mi", json!({})),
        volume("shared", "2Gi", json!({"accessModes": ["ReadWriteOnce", "ReadWriteMany"]})),
        volume("block", "2Gi", json!({"volumeMode": "Block"})),
        volume("classy", "2Gi", json!({"storageClassName": "gold"})),
        volume("taken", "2Gi", json!({"claimRef": {"namespace": "n", "name": "c", "uid": "older"}})),
    ];
    for (spec, expected) in [
        (json!({}), "close"),
        (json!({"accessModes": ["ReadWriteMany"]}), "shared"),
        (json!({"volumeMode": "Block"}), "block"),
        (json!({"storageClassName": "gold"}), "classy"),
        (json!({"storageClassName": "tin"}), "ProvisioningFailed"),
        (json!({"selector": {"matchLabels": {"name": "large"}}}), "large"),
        (json!({"accessModes": ["ReadOnlyMany"]}), "FailedBinding"),
        (json!({"volumeName": "large"}), "large"),
        (json!({"volumeName": "small"}), "VolumeMismatch"),
        (json!({"volumeName": "classy"}), "VolumeMismatch"),
        (json!({"volumeName": "taken"}), "FailedBinding"),
    ] {
        assert_eq!(outcome(&claim(spec.clone()), &volumes, &[]), expected, "{spec}");
    }
    let promised =
        volume("promised", "8Gi", json!({"storageClassName": "gold", "claimRef": {"namespace": "n", "name": "c"}}));
    assert_eq!(outcome(&claim(json!({})), &[volumes[2].clone(), promised], &[]), "promised");
}

#[test]
fn a_class_decides_who_makes_the_volume_and_when() {
    let default = |name: &str, created: &str| {
        let annotations = json!({"storageclass.kubernetes.io/is-default-class": "true"});
        with(
            class(name, "a.io/b", "Immediate"),
            json!({"metadata": {"annotations": annotations, "creationTimestamp": created}}),
        )
    };
    let classes = [
        default("old", "2030-01-01T00:00:00Z"),
        default("recent", "2030-01-02T00:00:00Z"),
        class("now", LOCAL_PROVISIONER, "Immediate"),
        class("later", LOCAL_PROVISIONER, "WaitForFirstConsumer"),
        class("by-hand", matching::NO_PROVISIONER, "Immediate"),
    ];
    let free = [volume("v", "2Gi", json!({"storageClassName": "later"}))];
    for (name, annotations, expected) in [
        (None, json!({}), r#"{"spec":{"storageClassName":"recent"}}"#),
        (Some(""), json!({}), "FailedBinding"),
        (Some("now"), json!({}), "provision"),
        (Some("later"), json!({}), "WaitForFirstConsumer"),
        (Some("later"), json!({SELECTED_NODE: "a"}), "provision"),
        (Some("by-hand"), json!({}), "ProvisioningFailed"),
        (Some("old"), json!({}), r#""volume.kubernetes.io/storage-provisioner":"a.io/b""#),
        (Some("old"), json!({"volume.kubernetes.io/storage-provisioner": "a.io/b"}), "ExternalProvisioning"),
    ] {
        let claim = with(claim(json!({"storageClassName": name})), json!({"metadata": {"annotations": annotations}}));
        let outcome = outcome(&claim, &free, &classes);
        assert!(outcome.contains(expected), "{claim}: {outcome}");
    }
}

#[test]
fn a_binding_is_made_one_write_at_a_time_and_can_be_lost_and_released() {
    let (mut claim, mut volume) = (claim(json!({})), volume("v", "3Gi", json!({})));
    assert_eq!(settle(&mut claim, &mut volume), 4);
    assert_eq!(
        claim["status"],
        json!({"phase": "Bound", "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "3Gi"}})
    );
    assert_eq!(claim["metadata"]["annotations"], json!({BIND_COMPLETED: "yes", BOUND_BY_CONTROLLER: "yes"}));
    assert_eq!([&volume["status"]["phase"], &volume["spec"]["claimRef"]["uid"]], ["Bound", "u"]);

    let stolen = with(volume.clone(), json!({"spec": {"claimRef": {"uid": "other"}}}));
    assert_eq!([outcome(&claim, &[], &[]), outcome(&claim, &[stolen], &[])], ["ClaimLost", "ClaimMisbound"]);
    assert_eq!(volumes::next_step(&volume, &Value::Null), volumes::Step::SetPhase("Released"));

    let mut spare = with(volume.clone(), json!({"metadata": {"name": "spare"}}));
    settle(&mut claim, &mut spare);
    assert_eq!((&spare["spec"]["claimRef"], spare["status"]["phase"].text()), (&Value::Null, "Available"));

    claim["spec"]["resources"]["requests"]["storage"] = "5Gi".into();
    assert_eq!(outcome(&claim, &[volume.clone()], &[]), "ExternalExpanding");
    volume["metadata"]["annotations"][PROVISIONED_BY] = LOCAL_PROVISIONER.into();
    settle(&mut claim, &mut volume);
    assert_eq!([&claim["status"]["capacity"]["storage"], &volume["spec"]["capacity"]["storage"]], ["5Gi", "5Gi"]);
}

#[test]
fn a_folder_is_not_passed_off_as_more_than_it_is() {
    let plain = json!({"parameters": {"folder": "/a"}});
    assert_eq!(local::refusal(&claim(json!({"selector": {}})), &plain), None);
    for (spec, class, word) in [
        (json!({"volumeMode": "Block"}), &plain, "Block"),
        (json!({"dataSourceRef": {"name": "a"}}), &plain, "dataSource"),
        (json!({"selector": {"matchLabels": {"a": "b"}}}), &plain, "selector"),
        (json!({}), &json!({"parameters": {"fsType": "xfs"}}), "fsType"),
    ] {
        assert!(local::refusal(&claim(spec), class).is_some_and(|why| why.contains(word)), "{word}");
    }
}

#[test]
fn only_a_released_volume_of_our_own_with_the_policy_delete_is_removed() {
    for (provisioner, policy, phase, is_held, expected) in [
        (LOCAL_PROVISIONER, "Delete", "Released", true, "Remove"),
        (LOCAL_PROVISIONER, "Delete", "Bound", true, "Leave"),
        (LOCAL_PROVISIONER, "Delete", "Bound", false, "Hold"),
        (LOCAL_PROVISIONER, "Retain", "Bound", true, "LetGo"),
        (LOCAL_PROVISIONER, "Retain", "Released", false, "Leave"),
        (LOCAL_PROVISIONER, "Recycle", "Released", false, "VolumeFailedRecycle"),
        ("a.io/b", "Delete", "Released", false, "Leave"),
        ("", "Delete", "Released", false, "VolumeFailedDelete"),
    ] {
        let volume = json!({
            "metadata": {"annotations": {PROVISIONED_BY: provisioner}, "finalizers": [is_held.then_some(FINALIZER)]},
            "spec": {"persistentVolumeReclaimPolicy": policy}, "status": {"phase": phase},
        });
        assert!(format!("{:?}", disposal(&volume, true)).contains(expected), "{volume}");
        assert_ne!(disposal(&volume, false), Disposal::Remove);
    }
}

#[test]
fn a_claim_is_held_by_a_pod_that_has_a_node() {
    let claim = json!({"metadata": {"name": "p-v", "ownerReferences": [{"uid": "u", "controller": true}]}});
    let (named, own) = (json!({"persistentVolumeClaim": {"claimName": "p-v"}}), json!({"name": "v", "ephemeral": {}}));
    let ended = json!({"deletionTimestamp": "2030-01-01T00:00:00Z", "deletionGracePeriodSeconds": 0});
    for (node, volume, metadata, expected) in [
        ("a", &named, json!({}), true),
        ("", &named, json!({}), false),
        ("a", &own, json!({}), true),
        ("a", &own, json!({"uid": "other"}), false),
        ("a", &own, ended, false),
    ] {
        let metadata = with(json!({"name": "p", "uid": "u"}), metadata);
        let pod = json!({"metadata": metadata, "spec": {"nodeName": node, "volumes": [volume]}});
        assert_eq!(protection::uses(&pod, &claim), expected, "{pod}");
    }
}
