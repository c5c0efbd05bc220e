//! The normal form, and what is refused.

use minke_fields::{Struct, normalize};
use serde_json::{Value, json};

use crate::samples::{Filling, kinds, normalized, sample};

fn refusal(of: Struct, mut object: Value) -> String {
    normalize(of, &mut object).unwrap_err()
}

#[test]
fn a_zero_stays_only_where_it_means_something_or_is_always_written() {
    let given = json!({
        "metadata": {"labels": {}, "annotations": {"a": null}, "creationTimestamp": null, "generation": 0},
        "spec": {
            "containers": [null, {"name": "a", "args": [], "tty": false, "securityContext": {"privileged": false}}],
            "priority": 0,
            "hostname": "",
            "affinity": null,
        },
        "status": {"conditions": [{"type": "Ready"}]},
    });
    let expected = json!({
        "metadata": {"annotations": {"a": ""}},
        "spec": {
            "containers": [
                {"name": "", "resources": {}},
                {"name": "a", "resources": {}, "securityContext": {"privileged": false}},
            ],
            "priority": 0,
        },
        "status": {"conditions": [{"type": "Ready", "status": "", "lastProbeTime": null, "lastTransitionTime": null}]},
    });
    assert_eq!(normalized(Struct::Pod, given), expected);
    assert_eq!(normalized(Struct::ClusterRole, json!({"rules": []})), json!({"metadata": {}, "rules": null}));
    assert_eq!(normalized(Struct::ServicePort, json!({})), json!({"port": 0, "targetPort": 0}));
    assert_eq!(normalized(Struct::ResourceFieldSelector, json!({})), json!({"resource": "", "divisor": "0"}));
}

#[test]
fn doing_it_again_changes_nothing() {
    for of in kinds() {
        for given in [json!({}), sample(of, Filling::Zeros), sample(of, Filling::Distinct)] {
            let once = normalized(of, given);
            assert!(normalized(of, once.clone()) == once, "{of:?}");
        }
    }
}

#[test]
fn unknown_fields_are_dropped_and_reported() {
    let mut pod = json!({"Spec": 1, "spec": {"containers": [{"name": "a"}, {"name": "b", "imag": null}]}});
    assert_eq!(normalize(Struct::Pod, &mut pod).unwrap(), ["Spec", "spec.containers[1].imag"]);
    assert_eq!(pod["spec"]["containers"][1], json!({"name": "b", "resources": {}}));

    let mut schema = json!({"properties": {"a": {"x": 1, "items": {"unreported": 1, "maximum": 2.0}}}});
    assert_eq!(normalize(Struct::JSONSchemaProps, &mut schema).unwrap(), ["properties.a.x"]);
    assert_eq!(schema, json!({"properties": {"a": {"items": {"maximum": 2}}}}));
}

#[test]
fn quantities_are_canonical_unless_upstream_keeps_their_spelling() {
    let given = json!([0.5, 2, " 1024Mi ", "1.5Gi", "1.0", "0.100", "12.000", "1000", "1.125", "+1", "1E3", null]);
    let expected = ["500m", "2", "1Gi", "1536Mi", "1", "100m", "12", "1k", "1.125", "+1", "1E3", "0"];
    for (given, expected) in given.as_array().unwrap().iter().zip(expected) {
        assert_eq!(normalized(Struct::ResourceQuotaSpec, json!({"hard": {"cpu": given}}))["hard"]["cpu"], expected);
    }
}

#[test]
fn times_are_rfc_3339_and_come_out_in_utc() {
    let time = |text: &str| json!({"creationTimestamp": text});
    for (given, expected) in
        [("2024-03-01T00:30:00.999+01:00", "2024-02-29T23:30:00Z"), ("9999-12-31T23:59:59Z", "9999-12-31T23:59:59Z")]
    {
        assert_eq!(normalized(Struct::ObjectMeta, time(given)), time(expected));
    }
    assert_eq!(normalized(Struct::ObjectMeta, time("0001-01-01T00:00:00Z")), json!({}));
    for day in ["", "2025-02-30T00:00:00Z", "2025-01-01 00:00:00Z", "2025-01-01T00:00:00", "2025-01-01T00:00:00.Zé"] {
        assert!(refusal(Struct::ObjectMeta, time(day)).starts_with("creationTimestamp: expected a time"), "{day}");
    }
    let lease = normalized(Struct::LeaseSpec, json!({"renewTime": "2025-01-01T00:00:00.000120-00:30"}));
    assert_eq!(lease["renewTime"], "2025-01-01T00:30:00.000120Z");
    assert!(refusal(Struct::LeaseSpec, json!({"renewTime": "2025-01-01T00:00:00Z"})).contains("six decimals"));
}

#[test]
fn base64_loses_its_line_breaks_and_is_never_quoted() {
    assert_eq!(normalized(Struct::Secret, json!({"data": {"a": "YW\r\nJ=\n"}}))["data"]["a"], "YWI=");
    let error = refusal(Struct::Secret, json!({"data": {"a": "hunter2"}}));
    assert!(error.starts_with("data.a: is not valid base64") && !error.contains("hunter2"), "{error}");
}

#[test]
fn a_wrong_type_names_its_field() {
    for (spec, expected) in [
        (json!({"priority": 2_147_483_648_i64}), "spec.priority: expected a whole number that fits in 32 bits"),
        (json!({"priority": 1.5}), "spec.priority: expected a whole number that fits in 32 bits"),
        (json!({"containers": {}}), "spec.containers: expected a list, found a mapping"),
        (json!({"containers": [{"args": ["a", 1]}]}), "spec.containers[0].args[1]: expected a string, found a number"),
        (json!({"overhead": {"cpu": "lots"}}), "spec.overhead.cpu: \"lots\" is not valid"),
        (json!([]), "spec: expected a mapping, found a list"),
    ] {
        let error = refusal(Struct::Pod, json!({"spec": spec}));
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn a_small_body_cannot_grow_without_bound() {
    let statuses = vec![json!({}); 30_000];
    assert!(refusal(Struct::PodStatus, json!({"containerStatuses": statuses})).ends_with("too many entries"));

    let unknown: Value = (0..1000).map(|index| (format!("x{index}"), 1)).collect();
    let mut schema = json!({"properties": {"k".repeat(100_000): unknown}});
    let reported = normalize(Struct::JSONSchemaProps, &mut schema).unwrap();
    assert!(reported.len() == 100 && reported.concat().len() < 50_000);
}
