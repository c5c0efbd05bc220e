//! Variables, from every source.

use serde_json::{Value, from_value, json};

use super::*;
use crate::pod::{PodExt, example};
use crate::{Config, LocalObjects};

async fn variables(mut container: Value) -> Result<Vec<String>, String> {
    let objects = LocalObjects::default();
    let metadata = json!({"name": "it", "namespace": "shop"});
    let map = json!({"metadata": metadata, "data": {"K": "map"}, "binaryData": {"RAW": "/w=="}});
    objects.put_config_map(from_value(map).unwrap());
    objects.put_secret(from_value(json!({"metadata": metadata, "data": {"K": "c8OpY3JldA=="}})).unwrap());
    let binary = json!({"metadata": {"name": "binary", "namespace": "shop"}, "data": {"K": "/w=="}});
    objects.put_secret(from_value(binary).unwrap());
    container["name"] = "main".into();
    let pod = example(json!({"containers": [container]}));
    let downward = Downward { config: &Config::example(), pod: &pod, pod_ips: &["10.1.0.2".into(), "fd00::2".into()] };
    let environment = Environment::of(&pod.spec().containers[0], downward, &objects).await?;
    Ok(environment.into_variables().map(|(name, value)| format!("{name}={value}")).collect())
}

#[tokio::test]
async fn later_variables_see_and_override_earlier_ones() {
    let container = json!({
        "envFrom": [
            {"configMapRef": {"name": "it"}},
            {"prefix": "S_", "secretRef": {"name": "it"}},
            {"secretRef": {"name": "absent", "optional": true}},
        ],
        "env": [{"name": "A", "value": "$(K) $(LATER)"}, {"name": "K", "value": "own $(K)"}, {"name": "LATER"}],
    });
    assert_eq!(variables(container).await.unwrap(), ["A=map $(LATER)", "K=own map", "LATER=", "S_K=sécret"]);
}

#[tokio::test]
async fn each_source_gives_its_value_or_says_what_is_missing() {
    let field = |path| json!({"fieldRef": {"fieldPath": path}});
    let resource = |name, divisor| json!({"resourceFieldRef": {"resource": name, "divisor": divisor}});
    for (source, expected) in [
        (json!({"configMapKeyRef": {"name": "it", "key": "K"}}), Ok("V=map")),
        (json!({"configMapKeyRef": {"name": "it", "key": "RAW"}}), Err("couldn't find key RAW in ConfigMap shop/it")),
        (json!({"secretKeyRef": {"name": "it", "key": "no", "optional": true}}), Ok("")),
        (json!({"secretKeyRef": {"name": "absent", "key": "K"}}), Err("secret \"absent\" not found")),
        (
            json!({"secretKeyRef": {"name": "binary", "key": "K"}}),
            Err("the value of variable V is binary, not text: mount it as a file instead"),
        ),
        (field("metadata.uid"), Ok("V=u1")),
        (field("metadata.labels['app']"), Ok("V=web")),
        (field("metadata.annotations['none']"), Ok("V=")),
        (field("spec.nodeName"), Ok("V=node")),
        (field("spec.serviceAccountName"), Ok("V=default")),
        (field("status.hostIP"), Ok("V=10.0.0.1")),
        (field("status.podIP"), Ok("V=10.1.0.2")),
        (field("status.podIPs"), Ok("V=10.1.0.2,fd00::2")),
        (field("status.phase"), Err("unsupported fieldPath: status.phase")),
        (resource("requests.cpu", "0"), Ok("V=1")),
        (resource("requests.cpu", "1m"), Ok("V=250")),
        (resource("limits.cpu", "1"), Ok("V=2")),
        (resource("limits.memory", "1Mi"), Ok("V=128")),
        (resource("requests.memory", "1"), Ok("V=0")),
        (resource("limits.ephemeral-storage", "1Gi"), Ok("V=10")),
    ] {
        let resources = json!({"requests": {"cpu": "250m"}, "limits": {"memory": "0.125Gi"}});
        let found = variables(json!({"resources": resources, "env": [{"name": "V", "valueFrom": source}]})).await;
        assert_eq!(found.map(|all| all.concat()), expected.map(String::from).map_err(String::from));
    }
}

#[tokio::test]
async fn values_that_double_each_other_are_stopped() {
    let mut env = vec![json!({"name": "A", "value": "$(A)$(A)"}); 64];
    env[0]["value"] = "x".into();
    assert_eq!(variables(json!({"env": env})).await, Err(too_large()));
}

#[test]
fn a_whole_map_is_one_quoted_line_for_each_key() {
    let mut pod = example(json!({}));
    pod.metadata.annotations = from_value(json!({"b": "say \"é\"\n\u{1}\\", "a": "it's"})).unwrap();
    let downward = Downward { config: &Config::example(), pod: &pod, pod_ips: &[] };
    assert_eq!(downward.field("metadata.annotations").unwrap(), concat!("a=\"it's\"\n", r#"b="say \"é\"\n\x01\\""#));
}
