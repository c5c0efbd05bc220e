use serde_json::{Value, json};

use super::{Scene, cpu, node, pod};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

#[test]
fn a_pod_fits_by_the_most_that_it_needs_at_once() {
    let mut scene = Scene::new(&[node("a", "")]);
    scene.run("a", pod("old", json!({"containers": [cpu("1")]})));
    let sidecar = json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": "500m"}}});
    let asks = |requests: Value| json!({"containers": [{"resources": {"requests": requests}}]});
    for (spec, expected) in [
        (json!({"containers": [cpu("1")], "initContainers": [cpu("1"), cpu("1")]}), "a"),
        (json!({"containers": [cpu("500m"), cpu("501m")]}), "1 Insufficient cpu"),
        (json!({"containers": [cpu("600m")], "initContainers": [sidecar]}), "1 Insufficient cpu"),
        (json!({"initContainers": [cpu("600m"), sidecar]}), "a"),
        (json!({"initContainers": [sidecar, cpu("600m")]}), "1 Insufficient cpu"),
        (json!({"containers": [cpu("1")], "overhead": {"cpu": "1m"}}), "1 Insufficient cpu"),
        (json!({"resources": {"requests": {"cpu": "2"}}}), "1 Insufficient cpu"),
        (asks(json!({"a.io/gpu": "1", "b.io/none": "0"})), "a"),
        (asks(json!({"a.io/gpu": "2", "memory": "8Ei"})), "1 Insufficient a.io/gpu, 1 Insufficient memory"),
    ] {
        assert_eq!(scene.ask(spec.clone()), expected, "{spec}");
    }
    (1..10).for_each(|index| assert_eq!(scene.place(&pod(&format!("p{index}"), Value::Null)), "a"));
    assert_eq!(scene.ask(Value::Null), "1 Too many pods");
    assert_eq!(Scene::default().ask(Value::Null), "no nodes available to schedule pods");
}

#[test]
fn a_pod_that_is_being_resized_holds_the_most_that_it_may_have() {
    let fits = |asked: &str, actual: &str, reason: &str| {
        let (mut scene, mut old) = (Scene::new(&[node("a", "")]), pod("old", json!({"containers": [cpu(asked)]})));
        old["status"] =
            json!({"containerStatuses": [cpu(actual)], "conditions": [{"type": "PodResizePending", "reason": reason}]});
        scene.run("a", old);
        scene.ask(json!({"containers": [cpu("1")]})) == "a"
    };
    assert_eq!([fits("1", "2", ""), fits("2", "1", "Deferred"), fits("9", "1", "Infeasible")], [false, false, true]);
}

#[test]
fn a_host_port_is_held_by_protocol_and_address() {
    let mut scene = Scene::new(&[node("a", "")]);
    let ports = json!([{"hostPort": 90}, {"hostPort": 80, "hostIP": "10.0.0.1"}, {"containerPort": 70}]);
    scene.run("a", pod("old", json!({"containers": [{"ports": ports}]})));
    for (port, is_free) in [
        (json!({"hostPort": 80, "hostIP": "0.0.0.0"}), false),
        (json!({"hostPort": 80, "hostIP": "10.0.0.2"}), true),
        (json!({"hostPort": 90, "hostIP": "10.0.0.2"}), false),
        (json!({"hostPort": 90, "protocol": "UDP"}), true),
        (json!({"containerPort": 70}), true),
    ] {
        let expected = if is_free { "a" } else { "1 node(s) didn't have free ports for the requested pod ports" };
        assert_eq!(scene.ask(json!({"containers": [{"ports": [port]}]})), expected, "{port}");
    }
}

#[test]
fn each_node_gives_its_first_reason() {
    let (mut cordoned, mut tainted) = (node("a", "x"), node("b", "y"));
    cordoned["spec"] = json!({"unschedulable": true});
    tainted["spec"] = json!({"taints": [{"key": "k", "value": "v", "effect": "NoSchedule"}]});
    let mut scene = Scene::new(&[cordoned, tainted, node("c", ""), node("d", "")]);
    assert_eq!(
        scene.place(&pod("p", json!({"nodeSelector": {"zone": "x"}}))),
        "0/4 nodes are available: 1 node(s) had untolerated taint(s), 1 node(s) were unschedulable, 2 node(s) didn't \
         match Pod's node affinity/selector. preemption: 0/4 nodes are available: 4 Preemption is not helpful for \
         scheduling."
    );
    let tolerating =
        |zone: &str, toleration: Value| json!({"nodeSelector": {"zone": zone}, "tolerations": [toleration]});
    assert_eq!(scene.ask(tolerating("x", json!({"operator": "Exists"}))), "a");
    assert_eq!(scene.ask(tolerating("y", json!({"key": "k", "value": "v"}))), "b");
    assert!(scene.ask(tolerating("y", json!({"key": "k", "value": "other"}))).contains("untolerated"));
    let named = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["d"]}]});
    assert_eq!(scene.ask(json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{}, named]}}}})), "d");
}

fn term(app: &str, key: &str) -> Value {
    json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key})
}

#[test]
fn pods_go_near_and_far_from_others_as_they_must() {
    let mut scene = Scene::new(&[node("a", "x"), node("b", "x"), node("c", "y")]);
    let near = |term| json!({"affinity": {"podAffinity": {REQUIRED: [term]}}});
    let far = |term| json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}});
    assert_eq!(scene.ask(near(term("db", "zone"))), "3 node(s) didn't match pod affinity rules");
    assert_eq!(scene.ask(near(term("new", "zone"))), "a", "the first of its kind");
    assert_eq!(["db1", "db2"].map(|name| scene.place(&pod(name, far(term("db", "zone"))))), ["a", "c"]);
    assert_eq!(scene.ask(far(term("db", "zone"))), "3 node(s) didn't match pod anti-affinity rules");
    assert_eq!(scene.ask(far(term("db", "host"))), "b");
    assert!(
        scene.place(&pod("db3", Value::Null)).contains("3 node(s) didn't satisfy existing pods anti-affinity rules")
    );

    let mut foreign = pod("cache", Value::Null);
    foreign["metadata"]["namespace"] = "other".into();
    scene.run("c", foreign);
    scene.others.push(json!({"kind": "Namespace", "metadata": {"name": "other", "labels": {"team": "t"}}}));
    for (field, value, is_found) in [
        ("namespaces", json!([]), false),
        ("namespaces", json!(["other"]), true),
        ("namespaceSelector", json!({}), true),
        ("namespaceSelector", json!({"matchLabels": {"team": "t"}}), true),
        ("namespaceSelector", json!({"matchLabels": {"team": "u"}}), false),
    ] {
        let mut term = term("cache", "host");
        term[field] = value;
        assert_eq!(scene.ask(near(term.clone())) == "c", is_found, "{term}");
    }
}

#[test]
fn pods_spread_within_their_skew() {
    let spread = |more: &[(&str, Value)]| {
        let mut constraint = term("new", "zone");
        (constraint["maxSkew"], constraint["whenUnsatisfiable"]) = (1.into(), "DoNotSchedule".into());
        more.iter().for_each(|(field, value)| constraint[field] = value.clone());
        json!({"topologySpreadConstraints": [constraint], "nodeSelector": {"host": "a"}})
    };
    let mut scene = Scene::new(&[node("a", "x"), node("b", "y")]);
    scene.run("a", pod("new1", Value::Null));
    assert_eq!(scene.ask(spread(&[])), "a", "the other zone is not one that it may go to");
    let ignoring = ("nodeAffinityPolicy", json!("Ignore"));
    for more in [ignoring.clone(), ("minDomains", json!(2))] {
        assert!(scene.ask(spread(&[more])).ends_with("1 node(s) didn't match pod topology spread constraints"));
    }
    assert_eq!(scene.ask(spread(&[ignoring.clone(), ("maxSkew", json!(2))])), "a");
    assert!(scene.ask(spread(&[("topologyKey", json!("rack"))])).ends_with("(missing required label)"));
    scene.run("b", pod("new2", Value::Null));
    assert_eq!(scene.ask(spread(&[ignoring])), "a");
}

#[test]
fn preferences_choose_among_the_nodes_that_will_do() {
    let mut shy = node("a", "x");
    shy["spec"] = json!({"taints": [{"key": "k", "effect": "PreferNoSchedule"}]});
    let mut scene = Scene::new(&[shy, node("b", "y"), node("c", "z")]);
    scene.run("b", pod("db", json!({"containers": [cpu("1")]})));
    scene.run("c", pod("web", Value::Null));
    assert_eq!(scene.ask(Value::Null), "c");
    assert_eq!(scene.ask(json!({"nodeSelector": {"zone": "x"}})), "a");
    let zone = json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": ["y"]}]});
    let mut loosely = term("web", "zone");
    loosely["whenUnsatisfiable"] = "ScheduleAnyway".into();
    for spec in [
        json!({"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": zone}]}}}),
        json!({"affinity": {"podAffinity": {PREFERRED: [{"weight": 1, "podAffinityTerm": term("db", "zone")}]}}}),
        json!({"affinity": {"podAntiAffinity": {PREFERRED: [{"weight": 1, "podAffinityTerm": term("web", "zone")}]}}}),
        json!({"topologySpreadConstraints": [loosely]}),
    ] {
        assert_eq!(scene.ask(spec.clone()), "b", "{spec}");
    }
}

#[test]
fn a_pod_waits_for_its_claims_and_follows_their_volumes() {
    let mut scene = Scene::new(&[node("a", "x"), node("b", "y")]);
    let claim = |name: &str, phase: &str, volume: &str| {
        let spec = json!({"volumeName": volume, "accessModes": ["ReadWriteOncePod"]});
        json!({"kind": "Claim", "metadata": {"name": name}, "spec": spec, "status": {"phase": phase}})
    };
    let terms = json!([{"matchExpressions": [{"key": "zone", "operator": "In", "values": ["y"]}]}]);
    let spec = json!({"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}});
    let volume = json!({"kind": "Volume", "metadata": {"name": "v"}, "spec": spec});
    scene.others = vec![claim("new", "Pending", ""), claim("lost", "Bound", "w"), claim("good", "Bound", "v"), volume];
    let using = |name: &str| json!({"volumes": [{"persistentVolumeClaim": {"claimName": name}}]});
    assert_eq!(scene.ask(using("none")), r#"persistentvolumeclaim "none" not found"#);
    assert_eq!(scene.ask(using("new")), "pod has unbound immediate PersistentVolumeClaims");
    assert_eq!(scene.ask(using("lost")), r#"persistentvolumeclaim "lost" bound to non-existent persistentvolume "w""#);
    assert!(scene.ask(json!({"volumes": [{"name": "v", "ephemeral": {}}]})).ends_with(r#"claim "new-v""#));
    assert_eq!(scene.place(&pod("first", using("good"))), "b");
    assert!(scene.ask(using("good")).contains("ReadWriteOncePod"));
}

#[test]
fn a_claim_that_waits_for_its_pod_gets_a_volume_where_the_pod_can_run() {
    let mut scene = Scene::new(&[node("a", "x"), node("b", "y")]);
    let class = |name: &str, provisioner: &str, zones: &[&str]| {
        let topologies = json!([{"matchLabelExpressions": [{"key": "zone", "values": zones}]}]);
        json!({
            "kind": "Class", "metadata": {"name": name}, "provisioner": provisioner,
            "volumeBindingMode": "WaitForFirstConsumer", "allowedTopologies": topologies,
        })
    };
    let claim = |name: &str, class: &str, selected: Option<&str>| {
        let metadata = json!({"name": name, "annotations": {"volume.kubernetes.io/selected-node": selected}});
        json!({"kind": "Claim", "metadata": metadata, "spec": {"storageClassName": class}})
    };
    let terms = json!([{"matchExpressions": [{"key": "zone", "operator": "In", "values": ["y"]}]}]);
    let spec = json!({"storageClassName": "static", "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}});
    scene.others = vec![
        class("static", "kubernetes.io/no-provisioner", &["x", "y"]),
        class("dynamic", "a.io/disks", &["y"]),
        claim("s1", "static", None),
        claim("s2", "static", None),
        claim("d1", "dynamic", None),
        claim("d2", "dynamic", Some("a")),
        json!({"kind": "Volume", "metadata": {"name": "v"}, "spec": spec}),
    ];
    let mut using = |names: &[&str]| {
        let volumes = Value::from_iter(names.iter().map(|name| json!({"persistentVolumeClaim": {"claimName": name}})));
        scene.ask(json!({"volumes": volumes}))
    };
    assert_eq!(using(&["s1", "d1", "s1"]), "on b: s1=v d1");
    assert_eq!(using(&["d2"]), "on a:");
    for names in [["s1", "s2"], ["s1", "d2"]] {
        assert_eq!(using(&names), "2 node(s) didn't find available persistent volumes to bind");
    }
}
