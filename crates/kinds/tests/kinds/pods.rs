//! Pods and workloads: their warnings, their limits, and damaged ones.

use minke_fields::{Struct, normalize};
use minke_model::{Findings, Json, Write};
use serde_json::{Value, json};

use crate::kind;

/// Takes an object through its rules as a write does. Returns the paths of its faults, and its warnings.
fn write(object: &mut Value, write: Write) -> (Vec<String>, Vec<String>) {
    let (api_version, name) = (object["apiVersion"].text(), object["kind"].text());
    let (rules, fields) = (kind(api_version, name).rules, Struct::of(api_version, name).unwrap());
    let findings = Findings::default();
    normalize(fields, object).unwrap();
    rules.default(object);
    rules.drop_gated(object, &findings);
    rules.prepare(object, write);
    normalize(fields, object).unwrap();
    rules.validate(&findings.at(object), write);
    assert_eq!(rules.cells(object).len(), rules.columns().len());
    (findings.take_faults().into_iter().map(|fault| fault.path).collect(), findings.take_warnings())
}

fn create(mut object: Value) -> (Vec<String>, Vec<String>) {
    write(&mut object, Write { old: None, subresource: "" })
}

fn pod(mut spec: Value) -> Value {
    spec.or_set("containers", json!([{"name": "c", "image": "i"}]));
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec})
}

fn cron_job(spec: Value) -> Value {
    let mut template = pod(spec);
    template.at("spec").put("restartPolicy", "Never".into());
    let spec = json!({"schedule": "@daily", "jobTemplate": {"spec": {"template": template}}});
    json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "c"}, "spec": spec})
}

#[test]
fn what_is_dropped_or_dubious_is_warned_of_at_its_path() {
    let container = |mut fields: Value| {
        fields.put("name", "c".into());
        fields.put("image", "i".into());
        json!({"containers": [fields]})
    };
    let files = json!([{"key": "k", "path": "a/b"}, {"key": "k", "path": "a.b"}, {"key": "k", "path": "a"}]);
    for (spec, wanted) in [
        (json!({"hostnameOverride": "a"}), "spec.hostnameOverride: dropped, since the feature gate HostnameOverride"),
        (json!({"nodeSelector": {"beta.kubernetes.io/os": "linux"}}), "spec.nodeSelector[beta.kubernetes.io/os]: "),
        (json!({"hostAliases": [{"ip": "01.1.1.1"}]}), "spec.hostAliases[0].ip: has leading zeros"),
        (json!({"volumes": [{"name": "v", "configMap": {"name": "m", "items": files}}]}), "spec.volumes[0]: the paths"),
        (container(json!({"restartPolicy": "Never"})), "spec.containers[0].restartPolicy: dropped"),
        (container(json!({"env": [{"name": "a"}, {"name": "a"}]})), "spec.containers[0].env[1]: hides"),
        (container(json!({"ports": [{"containerPort": 1}, {"containerPort": 1}]})), "spec.containers[0].ports[1]: "),
        (container(json!({"resources": {"requests": {"memory": "100m"}}})), "spec.containers[0].resources.requests"),
    ] {
        for (object, path) in [(pod(spec.clone()), ""), (cron_job(spec), "spec.jobTemplate.spec.template.")] {
            let (faults, warnings) = create(object);
            let is_warned = matches!(&warnings[..], [one] if one.starts_with(&[path, wanted].concat()));
            assert!(faults.is_empty() && is_warned, "{wanted}: {faults:?} {warnings:?}");
        }
    }
    assert_eq!(create(pod(json!({}))), (vec![], vec![]));
}

#[test]
fn a_time_zone_is_looked_up_or_else_warned_of() {
    let in_zone = |zone: &str| {
        let mut cron = cron_job(json!({}));
        cron.at("spec").put("timeZone", zone.into());
        let (faults, warnings) = create(cron);
        (faults.len(), warnings.len())
    };
    let has_zones = std::path::Path::new("/usr/share/zoneinfo").is_dir();
    let expected = if has_zones { [(0, 0), (1, 0), (1, 0)] } else { [(0, 1); 3] };
    assert_eq!(["Europe/Paris", "Europe", "zone.tab"].map(in_zone), expected);
    assert_eq!(["UTC", "../zoneinfo/UTC", "/etc/passwd"].map(in_zone), [(0, 0), (1, 0), (1, 0)]);
}

#[test]
fn a_secret_holds_one_mebibyte_and_no_more() {
    let faults = |bytes: usize| {
        let entries = json!({"a": "x", "b": "x".repeat(bytes - 1)});
        create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": entries})).0
    };
    assert_eq!((faults(1 << 20), faults((1 << 20) + 1)), (vec![], vec!["data".into()]));
}

#[test]
fn no_long_text_is_copied_for_each_item_of_a_list() {
    let (long, many) = ("x".repeat(100_000), |item: Value| Value::from(vec![item; 500]));
    let term = json!({"topologyKey": "a", "labelSelector": {}, "matchLabelKeys": many("a".into())});
    let mut pod = pod(json!({"containers": many(json!({"name": "c"})), "topologySpreadConstraints": [term]}));
    let annotations = json!({"container.apparmor.security.beta.kubernetes.io/c": format!("localhost/{long}")});
    pod.put("metadata", json!({"labels": {"a": long}, "annotations": annotations}));
    write(&mut pod, Write { old: None, subresource: "" });
    assert!(pod.to_string().len() < 1 << 20);
}

/// Replaces or removes one value somewhere in it, and keeps its type.
fn damage(value: &mut Value, random: &mut fastrand::Rng) {
    let children: Vec<_> = match value {
        Value::Object(entries) => entries.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        Value::Number(_) => return *value = [0, -1, i32::MAX, i32::MIN][random.usize(..4)].into(),
        Value::String(text) => return *text = ["", "0", "9E", "-9E"][random.usize(..4)].into(),
        _ => Vec::new(),
    };
    match random.choice(children).filter(|_| random.u8(..8) > 0) {
        Some(child) => damage(child, random),
        None => *value = Value::Null,
    }
}

#[test]
fn damaged_objects_never_panic_in_any_write() {
    let resources = json!({"limits": {"cpu": "1", "hugepages-2Mi": "2Mi"}});
    let container = json!({"name": "c", "image": "i", "resources": resources, "ports": [{"containerPort": 1}]});
    let template = json!({
        "metadata": {"labels": {"a": "b"}},
        "spec": {"containers": [container], "volumes": [{"name": "v", "projected": {"sources": [{}]}}]},
    });
    let share = json!({"rollingUpdate": {"maxSurge": "10%", "maxUnavailable": 1, "partition": 1}});
    let mut spec = json!({
        "template": template, "selector": {"matchLabels": {"a": "b"}}, "strategy": share, "updateStrategy": share,
        "completionMode": "Indexed", "completions": 3, "successPolicy": {"rules": [{"succeededIndexes": "0-1"}]},
        "containers": [container], "resources": resources,
    });
    spec.put("jobTemplate", json!({"spec": spec}));
    let status = json!({"completedIndexes": "1", "replicas": 1, "containerStatuses": [{"restartCount": 1}]});
    let kinds = [
        "v1 Pod",
        "apps/v1 Deployment",
        "apps/v1 StatefulSet",
        "apps/v1 DaemonSet",
        "batch/v1 Job",
        "batch/v1 CronJob",
    ];
    let (mut random, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..600 {
        let (api_version, name) = random.choice(kinds).and_then(|kind| kind.split_once(' ')).unwrap();
        let mut old =
            json!({"apiVersion": api_version, "kind": name, "metadata": {"name": "a"}, "spec": spec, "status": status});
        write(&mut old, Write { old: None, subresource: "" });
        let mut new = old.clone();
        for part in ["spec", "spec", "spec", "status"] {
            damage(new.at(part), &mut random);
        }
        let subresource = random.choice(["", "", "status", "resize", "ephemeralcontainers"]).unwrap();
        if normalize(Struct::of(api_version, name).unwrap(), &mut new).is_ok() {
            let old = Some(&old).filter(|_| !subresource.is_empty() || random.bool());
            refused += usize::from(!write(&mut new, Write { old, subresource }).0.is_empty());
        }
    }
    assert!((100..550).contains(&refused), "{refused} were refused");
}
