use minke_model::Json;
use serde_json::{Value, json};

use super::backends::Backend;
use super::slices::{Plan, Step, steps};
use super::{difference, subsets};

fn service() -> Value {
    let ports = json!([
        {"name": "web", "protocol": "TCP", "targetPort": "http", "appProtocol": "h2c"},
        {"name": "dns", "protocol": "UDP", "targetPort": 53},
    ]);
    json!({"metadata": {"namespace": "n", "name": "s", "uid": "su", "labels": {"a": "b"}}, "spec": {"ports": ports}})
}

/// Ready, at 10.0.0.`host`, with the named port if `http` is not 0.
fn pod(host: u8, http: u16) -> Value {
    let ports = Vec::from_iter((http > 0).then(|| json!({"name": "http", "protocol": "TCP", "containerPort": http})));
    json!({
        "metadata": {"namespace": "n", "name": format!("p{host}"), "uid": "pu"},
        "spec": {"nodeName": "node", "containers": [{"ports": ports}]},
        "status": {"podIP": format!("10.0.0.{host}"), "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

fn backends(service: &Value, pods: &[Value]) -> Vec<Backend> {
    pods.iter().filter_map(|pod| Backend::of(pod, service, &|_| None)).collect()
}

/// Carries the steps out on `stored`. Returns a letter for each that changed something.
fn apply(plan: Option<Plan>, stored: &mut Vec<Value>) -> String {
    let mut done = String::new();
    for step in steps(plan, stored) {
        match step {
            Step::Create(slice) => {
                done.push('c');
                stored.push(slice);
            }
            Step::Delete(index) => {
                done.push('d');
                stored[index] = Value::Null;
            }
            Step::Update(index, slice) => {
                done.extend(difference(&stored[index], slice.clone()).map(|_| 'u'));
                slice.entries().for_each(|(field, value)| stored[index][field] = value.clone());
            }
        }
    }
    stored.retain(|slice| !slice.is_null());
    done
}

fn slices(service: &Value, pods: &[Value]) -> Vec<Value> {
    let mut stored = Vec::new();
    apply(Some(Plan::of(service, &backends(service, pods))), &mut stored);
    stored
}

/// Each subset's ports, its ready hosts and its other hosts.
fn subsets(service: &Value, pods: &[Value]) -> Vec<String> {
    let list = |list: &Value, field| Vec::from_iter(list.items().iter().map(|it| it[field].to_string())).join(",");
    let short =
        |it: &Value| [list(&it["ports"], "port"), list(&it["addresses"], "ip"), list(&it["notReadyAddresses"], "ip")];
    let endpoints = subsets::endpoints_of(service, &backends(service, pods));
    endpoints["subsets"].items().iter().map(|it| short(it).join("|").replace("10.0.0.", "").replace('"', "")).collect()
}

#[test]
fn a_named_port_has_each_pods_own_number() {
    let pods = [pod(1, 80), pod(2, 8080), pod(3, 0), pod(4, 80)];
    assert_eq!(subsets(&service(), &pods), ["53|1,2,3,4|", "80|1,4|", "8080|2|"]);
    let slices = slices(&service(), &pods);
    assert_eq!(Vec::from_iter(slices.iter().map(|slice| slice["endpoints"].items().len())), [2, 1, 1]);
    assert_eq!(slices[0]["ports"][0], json!({"name": "web", "protocol": "TCP", "port": 80, "appProtocol": "h2c"}));
}

#[test]
fn readiness_and_termination_show_in_both_forms() {
    let [ready, mut unready, mut leaving, mut finished, mut pending] = [1, 2, 3, 4, 5].map(|host| pod(host, 80));
    unready["status"]["conditions"][0]["status"] = "False".into();
    leaving["metadata"]["deletionTimestamp"] = "2000-01-01T00:00:00Z".into();
    finished["status"]["phase"] = "Failed".into();
    pending["status"].remove("podIP");
    let (pods, mut service) = ([ready, unready, leaving, finished, pending], service());
    let states = |service: &Value| {
        let flags = |it: &Value| ["ready", "serving", "terminating"].map(|flag| it["conditions"][flag] == true);
        Vec::from_iter(slices(service, &pods)[0]["endpoints"].items().iter().map(flags))
    };
    assert_eq!(subsets(&service, &pods), ["80,53|1|2"]);
    assert_eq!(states(&service), [[true, true, false], [false, false, false], [false, true, true]]);
    service["spec"]["publishNotReadyAddresses"] = true.into();
    assert_eq!(subsets(&service, &pods), ["80,53|1,2,3|"]);
    assert_eq!(states(&service), [[true, true, false], [true, false, false], [true, true, true]]);
}

#[test]
fn a_headless_service_needs_no_ports_and_names_the_pods_of_its_subdomain() {
    let (mut service, mut pods) = (service(), [pod(1, 0), pod(2, 0)]);
    service["spec"] = json!({"clusterIP": "None", "ipFamilies": ["IPv4", "IPv6"]});
    for (pod, subdomain) in pods.iter_mut().zip(["s", "other"]) {
        (pod["spec"]["hostname"], pod["spec"]["subdomain"]) = ("host".into(), subdomain.into());
    }
    pods[0]["status"]["podIPs"] = json!([{"ip": "10.0.0.1"}, {"ip": "fd00::1"}]);
    assert_eq!(subsets(&service, &pods), ["|1,2|"]);
    let slices = slices(&service, &pods);
    assert_eq!([0, 1].map(|index| slices[0]["endpoints"][index]["hostname"].as_str()), [Some("host"), None]);
    assert_eq!(
        (&slices[1]["addressType"], &slices[1]["endpoints"][0]["addresses"]),
        (&json!("IPv6"), &json!(["fd00::1"]))
    );
    assert_eq!(slices[0]["metadata"]["labels"][super::HEADLESS], "");
}

#[test]
fn slices_change_as_little_as_they_can() {
    let (mut service, mut stored) = (service(), Vec::new());
    let mut with = |service: &Value, hosts: std::ops::Range<u8>| {
        let pods = Vec::from_iter(hosts.map(|host| pod(host, 80)));
        let done = apply(Some(Plan::of(service, &backends(service, &pods))), &mut stored);
        (done, Vec::from_iter(stored.iter().map(|slice| slice["endpoints"].items().len())))
    };
    assert_eq!(with(&service, 0..0), ("c".into(), vec![0]));
    assert_eq!(with(&service, 0..0), ("".into(), vec![0]));
    assert_eq!(with(&service, 0..100), ("u".into(), vec![100]));
    assert_eq!(with(&service, 0..150), ("c".into(), vec![100, 50]));
    assert_eq!(with(&service, 0..150), ("".into(), vec![100, 50]));
    assert_eq!(with(&service, 1..151), ("u".into(), vec![100, 50]));
    assert_eq!(with(&service, 0..0), ("ud".into(), vec![0]));
    service["metadata"]["labels"] = json!({});
    assert_eq!(with(&service, 0..0), ("u".into(), vec![0]));
    service["metadata"]["uid"] = "made again".into();
    assert_eq!(with(&service, 0..0), ("cd".into(), vec![0]));
}

#[test]
fn hand_made_endpoints_are_mirrored_unless_they_say_not() {
    let addresses = json!([{"ip": "192.0.2.1", "hostname": "db"}, {"ip": "fd00::1"}]);
    let subset = json!({"addresses": addresses, "notReadyAddresses": [{"ip": "192.0.2.2"}], "ports": [{"port": 5432}]});
    let (mut endpoints, mut stored) =
        (json!({"metadata": {"name": "s", "uid": "eu"}, "subsets": [subset]}), Vec::new());
    assert_eq!(apply(Plan::mirroring(&service(), &endpoints), &mut stored), "cc");
    let expected = json!([
        {"addresses": ["192.0.2.1"], "hostname": "db", "conditions": {"ready": true}},
        {"addresses": ["192.0.2.2"], "conditions": {"ready": false}},
    ]);
    assert_eq!((&stored[0]["endpoints"], &stored[0]["ports"]), (&expected, &json!([{"name": "", "port": 5432}])));
    endpoints["metadata"]["labels"] = json!({"endpointslice.kubernetes.io/skip-mirror": "true"});
    assert_eq!(apply(Plan::mirroring(&service(), &endpoints), &mut stored), "dd");
}
