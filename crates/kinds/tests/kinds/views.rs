//! Kinds that are another version of stored objects.

use serde_json::json;

#[test]
fn an_annotation_cannot_put_a_wrong_type_into_a_stored_autoscaler() {
    let rules = crate::kind("autoscaling/v1", "HorizontalPodAutoscaler").rules;
    for text in ["not JSON", "7", r#"[{"type": 7}]"#, r#"{"ScaleUp": {"Policies": "all"}}"#] {
        for key in ["metrics", "behavior", "current-metrics", "conditions"] {
            let mut scaler = json!({
                "metadata": {"annotations": {format!("autoscaling.alpha.kubernetes.io/{key}"): text}},
                "spec": {"maxReplicas": 2, "targetCPUUtilizationPercentage": 50},
            });
            rules.to_stored(&mut scaler);
            let form = minke_fields::Struct::of("autoscaling/v2", "HorizontalPodAutoscaler").unwrap();
            assert_eq!(minke_fields::normalize(form, &mut scaler), Ok(vec![]), "{key}: {text}");
            assert_eq!(scaler["spec"]["metrics"][0]["resource"]["target"]["averageUtilization"], 50, "{key}: {text}");
        }
    }
}
