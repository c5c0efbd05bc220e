use minke_model::Json;
use serde_json::{Value, json};

use crate::rig::*;

const PRIORITIES: &str = "priorityclasses.scheduling.k8s.io";
const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

#[test]
fn a_pod_gets_the_default_account_and_its_token_even_before_the_account_is_made() {
    let own = json!([{"name": "own", "mountPath": TOKEN_PATH}]);
    let spec =
        Rig::new().pod(json!({"initContainers": [{"name": "i"}], "containers": [{"volumeMounts": own}]})).unwrap();
    assert_eq!(spec["serviceAccountName"], "default");
    let [volume] = spec["volumes"].items() else { panic!("{spec}") };
    assert_eq!(volume["projected"]["sources"][0]["serviceAccountToken"]["expirationSeconds"], 3607);
    assert_eq!(
        spec["initContainers"][0]["volumeMounts"],
        json!([{"name": volume["name"], "mountPath": TOKEN_PATH, "readOnly": true}])
    );
    assert_eq!(spec["containers"][0]["volumeMounts"], own);
}

#[test]
fn a_pods_own_choices_come_before_its_accounts() {
    let (rig, robot) = (Rig::new(), json!({"serviceAccountName": "robot"}));
    assert!(refusal(rig.pod(robot.clone())).ends_with(r#"serviceaccount "robot" not found"#));
    rig.put(
        "serviceaccounts",
        "a/robot",
        json!({"automountServiceAccountToken": false, "imagePullSecrets": [{"name": "its"}]}),
    );
    let spec = rig.pod(robot.clone()).unwrap();
    assert_eq!([&spec["volumes"], &spec["imagePullSecrets"]], [&Value::Null, &json!([{"name": "its"}])]);
    let own =
        with(&with(&robot, "automountServiceAccountToken", true.into()), "imagePullSecrets", json!([{"name": "own"}]));
    let spec = rig.pod(own).unwrap();
    assert_eq!((spec["volumes"].items().len(), &spec["imagePullSecrets"]), (1, &json!([{"name": "own"}])));
    assert_eq!(rig.pod(json!({"automountServiceAccountToken": false})).unwrap()["volumes"], Value::Null);
}

#[test]
fn an_account_can_confine_its_pods_to_the_secrets_that_it_lists() {
    let rig = Rig::new();
    let annotations = json!({"kubernetes.io/enforce-mountable-secrets": "true"});
    rig.put(
        "serviceaccounts",
        "a/default",
        json!({"metadata": {"annotations": annotations}, "secrets": [{"name": "listed"}]}),
    );
    let mounting = |name| json!({"volumes": [{"secret": {"secretName": name}}]});
    let old = json!({"spec": rig.pod(mounting("listed")).unwrap()});
    refusal(rig.pod(mounting("other")));
    refusal(rig.pod(json!({"imagePullSecrets": [{"name": "listed"}]})));
    let debugged = with(&old, "spec.ephemeralContainers", json!([{"envFrom": [{"secretRef": {"name": "other"}}]}]));
    refusal(rig.write("pods/ephemeralcontainers", "a/p", &old, debugged));
}

#[test]
fn a_mirror_pod_gets_no_credentials() {
    let rig = Rig::new();
    let mirror =
        json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "x"}}, "spec": {"containers": [{}]}});
    let spec = rig.create("pods", "a/p", mirror.clone()).unwrap().remove("spec");
    assert!(spec["serviceAccountName"].is_null() && spec["volumes"].is_null());
    refusal(rig.create("pods", "a/p", with(&mirror, "spec.serviceAccountName", "default".into())));
    refusal(rig.create("pods", "a/p", with(&mirror, "spec.volumes", json!([{"secret": {"secretName": "s"}}]))));
}

#[test]
fn a_priority_comes_only_from_a_class() {
    let rig = Rig::new();
    let priority =
        |spec| rig.pod(spec).map(|it| json!([it["priorityClassName"], it["priority"], it["preemptionPolicy"]]));
    assert_eq!(priority(json!({})), Ok(json!([null, 0, "PreemptLowerPriority"])));
    let usual = json!({"value": 5, "globalDefault": true, "preemptionPolicy": "Never"});
    rig.put(PRIORITIES, "usual", usual.clone());
    rig.put(PRIORITIES, "high", json!({"value": 9}));
    assert_eq!(priority(json!({})), Ok(json!(["usual", 5, "Never"])));
    assert_eq!(
        priority(json!({"priorityClassName": "high", "priority": 9})),
        Ok(json!(["high", 9, "PreemptLowerPriority"]))
    );
    for spec in [
        json!({"priority": 9}),
        json!({"preemptionPolicy": "PreemptLowerPriority"}),
        json!({"priorityClassName": "absent"}),
    ] {
        refusal(priority(spec));
    }
    let old = json!({"spec": rig.pod(json!({})).unwrap()});
    assert_eq!(rig.write("pods", "a/p", &old, json!({})).unwrap()["spec"]["priority"], 5);

    refusal(rig.create(PRIORITIES, "second", usual.clone()));
    rig.create(PRIORITIES, "second", json!({"value": 1})).unwrap();
    rig.write(PRIORITIES, "usual", &usual, usual.clone()).unwrap();
}

#[test]
fn a_pod_tolerates_five_minutes_of_outage_unless_it_says_otherwise() {
    let rig = Rig::new();
    let seconds = |own: Value| {
        let spec = rig.pod(json!({"tolerations": [own]})).unwrap();
        spec["tolerations"].items().iter().map(|toleration| toleration["tolerationSeconds"].clone()).collect::<Value>()
    };
    assert_eq!(seconds(json!({"operator": "Exists"})), json!([null]));
    assert_eq!(seconds(json!({"operator": "Exists", "effect": "NoSchedule"})), json!([null, 300, 300]));
    assert_eq!(seconds(json!({"key": "node.kubernetes.io/unreachable", "tolerationSeconds": 1})), json!([1, 300]));
}

#[test]
fn a_runtime_class_gives_overhead_and_placement() {
    let (rig, sandboxed) = (Rig::new(), json!({"runtimeClassName": "sandbox"}));
    assert!(refusal(rig.pod(sandboxed.clone())).ends_with(r#"RuntimeClass "sandbox" not found"#));
    let scheduling = json!({"nodeSelector": {"sandbox": "yes"}, "tolerations": [{"key": "sandbox"}]});
    rig.put(
        "runtimeclasses.node.k8s.io",
        "sandbox",
        json!({"overhead": {"podFixed": {"memory": "1Ki"}}, "scheduling": scheduling}),
    );
    let spec = rig.pod(with(&sandboxed, "nodeSelector.own", "x".into())).unwrap();
    assert_eq!(
        json!([spec["overhead"], spec["nodeSelector"], spec["tolerations"][2]]),
        json!([{"memory": "1Ki"}, {"own": "x", "sandbox": "yes"}, {"key": "sandbox"}])
    );
    rig.pod(with(&sandboxed, "overhead.memory", "1024".into())).unwrap();
    refusal(rig.pod(with(&sandboxed, "overhead.memory", "1".into())));
    refusal(rig.pod(with(&sandboxed, "nodeSelector.sandbox", "no".into())));
    refusal(rig.pod(json!({"overhead": {"memory": "1Ki"}})));
}
