use minke_model::Json;
use serde_json::{Value, json};

use super::*;

const NODE: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 2);

/// The ports that programs have, and those that Services do.
#[derive(Default)]
struct FakeMachine {
    busy: BTreeSet<u16>,
    held: BTreeSet<Frontend>,
}

impl Machine for FakeMachine {
    fn is_local(&self, address: Ipv4Addr) -> bool {
        address == NODE
    }

    fn hold(&mut self, frontend: Frontend, _: &Service, _: &Wish) -> Result<(), String> {
        if self.busy.contains(&frontend.port) {
            return Err(format!("{frontend} is busy"));
        }
        self.held.insert(frontend);
        Ok(())
    }

    fn release(&mut self, frontend: Frontend) {
        self.held.remove(&frontend);
    }
}

struct Scene {
    model: Model,
    machine: FakeMachine,
    reports: Vec<Report>,
}

impl Scene {
    fn new() -> Self {
        let (service_range, pod_range) = ("10.96.0.0/16".parse().unwrap(), "10.73.0.0/16".parse().unwrap());
        let config = Config { node_name: "n".into(), node_address: NODE, service_range, pod_range, own_ports: vec![] };
        Self { model: Model::new(config), machine: FakeMachine::default(), reports: Vec::new() }
    }

    fn put(&mut self, object: &Value) -> &mut Self {
        match object.get("addressType") {
            Some(_) => self.model.see_slice(Change::Put(Slice::read(object, "n"))),
            None => self.model.see_service(Change::Put(Service::read(object))),
        }
        self
    }

    /// Each change, as `frontend > endpoints` with what else it has, or as `frontend closed`.
    fn settle(&mut self) -> Vec<String> {
        let Round { changes, reports } = self.model.settle(&mut self.machine);
        self.reports = reports;
        let show = |(frontend, routing): (Frontend, Option<Routing>)| {
            let Some(Routing { endpoints, affinity, hides_clients, sources }) = routing else {
                return format!("{frontend} closed");
            };
            let mut words = vec![format!("{frontend} >")];
            words.extend(endpoints.iter().map(|endpoint| endpoint.to_string().replace("10.73.0.", "")));
            words.extend(affinity.map(|seconds| format!("for {seconds}s")));
            words.extend(hides_clients.then(|| "hidden".into()));
            words.extend(sources.map(|sources| format!("from {sources:?}")));
            words.join(" ")
        };
        changes.into_iter().map(show).collect()
    }

    /// Writes the last round's report into the Service, and returns the reasons of its events.
    fn tell(&self, service: &mut Value) -> Vec<&str> {
        let Some(report) = self.reports.iter().find(|it| it.key.parts().1 == service.name()) else { return vec![] };
        report.status.entries().for_each(|(field, value)| service.at("status").put(field, value.clone()));
        report.events.iter().map(|event| event.reason).collect()
    }
}

/// At 10.96.0.`number`, with port 80. A lower number is older.
fn service(number: u8, spec: Value) -> Value {
    let metadata = json!({"namespace": "d", "name": format!("s{number}"), "creationTimestamp": number.to_string()});
    let mut service = json!({"metadata": metadata, "spec": spec});
    service["spec"].or_set("clusterIP", format!("10.96.0.{number}"));
    service["spec"].or_set("ports", json!([{"port": 80}]));
    service
}

fn balancer(number: u8) -> Value {
    service(number, json!({"type": "LoadBalancer"}))
}

/// With port 8080, of ready endpoints on the node.
fn slice(name: &str, service: u8, hosts: &[u8]) -> Value {
    let endpoints = hosts.iter().map(|host| json!({"addresses": [format!("10.73.0.{host}")], "nodeName": "n"}));
    let labels = json!({"kubernetes.io/service-name": format!("s{service}")});
    json!({
        "metadata": {"namespace": "d", "name": name, "labels": labels},
        "addressType": "IPv4", "ports": [{"port": 8080}], "endpoints": Vec::from_iter(endpoints),
    })
}

#[test]
fn each_type_has_its_frontends() {
    let changes = |spec| Scene::new().put(&service(1, spec)).put(&slice("a", 1, &[5])).settle();
    let (inside, ports) = ("10.96.0.1:80/TCP > 5:8080", json!([{"port": 80, "nodePort": 30080}]));
    assert_eq!(changes(json!({"clusterIP": "None"})), [""; 0]);
    assert_eq!(changes(json!({"type": "ExternalName", "clusterIP": ""})), [""; 0]);
    assert_eq!(changes(json!({"sessionAffinity": "ClientIP"})), [format!("{inside} for 10800s")]);
    assert_eq!(changes(json!({"type": "NodePort", "ports": ports})), ["30080/TCP > 5:8080 hidden", inside]);
    assert_eq!(changes(json!({"type": "LoadBalancer", "loadBalancerClass": "other"})), [inside]);
    assert_eq!(changes(json!({"externalIPs": ["192.0.2.2"]})), [inside, "192.0.2.2:80/TCP > 5:8080 hidden"]);
    let restricted = json!({
        "type": "LoadBalancer", "ports": ports, "externalTrafficPolicy": "Local", "externalIPs": ["192.0.2.2"],
        "loadBalancerSourceRanges": [" 10.0.0.0/8", "fd00::/8"],
    });
    assert_eq!(changes(restricted), ["80/TCP > 5:8080 from [10.0.0.0/8]", "30080/TCP > 5:8080", inside]);
}

#[test]
fn another_balancers_address_is_served_and_its_status_left_alone() {
    let (mut scene, mut service) =
        (Scene::new(), service(1, json!({"type": "LoadBalancer", "loadBalancerClass": "x"})));
    service["status"]["loadBalancer"]["ingress"] = json!([{"ip": "192.0.2.7"}, {"ip": "192.0.2.8", "ipMode": "Proxy"}]);
    assert_eq!(scene.put(&service).settle(), ["10.96.0.1:80/TCP >", "192.0.2.7:80/TCP > hidden"]);
    assert!(scene.reports.is_empty());
}

#[test]
fn a_port_has_the_slices_of_its_name_and_protocol() {
    let ports = json!([{"name": "a", "port": 53}, {"name": "b", "port": 53, "protocol": "UDP"}]);
    let (mut one, mut other) = (slice("a", 1, &[5]), slice("b", 1, &[5, 6]));
    one["ports"] = json!([{"name": "a", "port": 1}, {"name": "b", "port": 2, "protocol": "UDP"}]);
    other["ports"] = json!([{"name": "a", "port": 3}, {"name": "b", "port": 4}, {"name": "b", "protocol": "UDP"}]);
    let changes = Scene::new().put(&service(1, json!({"ports": ports}))).put(&one).put(&other).settle();
    assert_eq!(changes, ["10.96.0.1:53/TCP > 5:1 5:3 6:3", "10.96.0.1:53/UDP > 5:2"]);
}

#[test]
fn terminating_endpoints_are_the_last_resort_and_a_local_policy_has_its_own() {
    let (mut scene, mut slice) = (Scene::new(), slice("a", 1, &[5, 6, 7, 8]));
    slice["endpoints"][0]["nodeName"] = Value::Null;
    slice["endpoints"][1]["conditions"] = json!({"ready": false, "serving": true, "terminating": true});
    slice["endpoints"][2]["conditions"] = json!({"ready": false, "serving": false, "terminating": true});
    slice["endpoints"][3]["conditions"] = json!({"ready": false});
    scene.put(&service(1, json!({"type": "LoadBalancer", "externalTrafficPolicy": "Local"})));
    assert_eq!(scene.put(&slice).settle(), ["80/TCP > 6:8080", "10.96.0.1:80/TCP > 5:8080"]);
    scene.put(&service(1, json!({"internalTrafficPolicy": "Local"})));
    assert_eq!(scene.settle(), ["80/TCP closed", "10.96.0.1:80/TCP > 6:8080"]);
}

#[test]
fn a_round_has_only_what_has_changed_and_a_list_drops_what_it_lacks() {
    let mut scene = Scene::new();
    (1..=3).for_each(|number| _ = scene.put(&service(number, json!({}))));
    assert_eq!(scene.settle().len(), 3);
    assert_eq!(scene.put(&slice("a", 1, &[5])).settle(), ["10.96.0.1:80/TCP > 5:8080"]);
    assert_eq!(scene.put(&slice("a", 2, &[5])).settle(), ["10.96.0.1:80/TCP >", "10.96.0.2:80/TCP > 5:8080"]);
    scene.model.see_slice(Change::Listed(vec![]));
    assert_eq!(scene.settle(), ["10.96.0.2:80/TCP >"]);
    scene.model.see_service(Change::Listed(vec![]));
    assert_eq!(scene.settle(), [1, 2, 3].map(|number| format!("10.96.0.{number}:80/TCP closed")));
    assert!(scene.model.holders.is_empty() && scene.model.held.is_empty() && scene.model.slices.is_empty());
}

#[test]
fn a_busy_port_is_told_of_once_and_taken_when_it_is_free() {
    let mut scene = Scene::new();
    let mut service = service(1, json!({"type": "LoadBalancer", "ports": [{"port": 80}, {"name": "b", "port": 81}]}));
    service["status"]["conditions"] = json!([{"type": "Theirs"}]);
    scene.machine.busy.insert(80);
    assert_eq!(scene.put(&service).settle(), ["81/TCP > hidden", "10.96.0.1:80/TCP >", "10.96.0.1:81/TCP >"]);
    assert_eq!(scene.tell(&mut service), ["PortInUse"]);
    assert_eq!(service.condition("PortsOpen")["message"], "80/TCP is busy");
    assert!(service["status"]["loadBalancer"].is_null());
    scene.put(&service).settle();
    assert!(scene.reports.is_empty() && scene.model.is_waiting_for_ports());

    scene.machine.busy.clear();
    scene.model.look_again(|_| true);
    assert!(scene.model.will_try_again());
    assert_eq!(scene.settle()[0], "80/TCP > hidden");
    assert_eq!(scene.tell(&mut service), ["PortsOpened", "EnsuredLoadBalancer"]);
    let ingress = json!([{"ip": "192.0.2.2", "ipMode": "VIP"}]);
    assert_eq!(service["status"], json!({"conditions": [{"type": "Theirs"}], "loadBalancer": {"ingress": ingress}}));
    scene.put(&service).settle();
    assert!(scene.reports.is_empty() && !scene.model.is_waiting_for_ports());
}

#[test]
fn of_two_services_the_one_that_had_a_port_keeps_it() {
    let holder = |scene: &Scene| scene.model.holders.first_key_value().unwrap().1.to_string();
    let (mut scene, mut older, newer) = (Scene::new(), balancer(1), balancer(2));
    scene.put(&newer).put(&older).settle();
    assert_eq!(holder(&scene), "d/s1");

    let mut scene = Scene::new();
    scene.put(&newer).settle();
    scene.put(&older).settle();
    scene.tell(&mut older);
    assert_eq!(older.condition("PortsOpen")["message"], "port 80/TCP belongs to the Service d/s2");

    let mut restarted = Scene::new();
    restarted.put(&older).put(&newer).settle();
    assert_eq!(holder(&restarted), "d/s2");
    restarted.model.see_service(Change::Deleted(Service::read(&newer)));
    restarted.settle();
    assert!(restarted.machine.held.is_empty());
    restarted.model.look_again(|_| true);
    restarted.settle();
    assert_eq!(holder(&restarted), "d/s1");
}

#[test]
fn what_cannot_be_honoured_is_left_out_and_complained_of() {
    let (mut scene, mut by_name, mut circular) = (Scene::new(), slice("a", 1, &[5]), slice("b", 1, &[5]));
    by_name["addressType"] = "FQDN".into();
    circular["endpoints"][0]["addresses"][0] = "10.96.0.2".into();
    let addresses = ["10.96.0.10", "10.73.0.0", "fd00::1", "1.2.3.4 accept", "127.0.0.1"];
    let spec = json!({"type": "LoadBalancer", "loadBalancerIP": "192.0.2.9", "externalIPs": addresses});
    assert_eq!(
        scene.put(&service(1, spec)).put(&by_name).put(&circular).settle(),
        ["80/TCP > hidden", "10.96.0.1:80/TCP >"]
    );
    assert_eq!(scene.reports[0].complaints.len(), 6);

    let ports = Vec::from_iter((1..=1000).map(|port| json!({"port": port})));
    let addresses = Vec::from_iter((0..1000).map(|it| format!("198.51.{}.{}", it / 256, it % 256)));
    let changes = scene.put(&service(2, json!({"ports": ports, "externalIPs": addresses}))).settle();
    assert_eq!(changes.len(), 4096);
    assert!(scene.reports[0].complaints.iter().any(|it| it.starts_with("some ports are closed")));
}
