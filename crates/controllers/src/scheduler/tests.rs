//! Decisions, as data: a world of nodes and pods, and what becomes of one more pod.

mod placing;
mod preempting;

use std::sync::Arc;

use minke_model::Json;
use serde_json::{Value, json};

use super::decision::{Decision, Surroundings, decide};
use super::tenant::Candidate;
use super::volumes::Preparation;
use super::world::{Wake, World};
use crate::framework::{Key, Object};

#[derive(Default)]
struct Scene {
    world: World,
    /// Namespaces, claims, volumes, classes and budgets, each with its `kind`.
    others: Vec<Value>,
}

/// With two CPUs, and room for ten pods.
fn node(name: &str, zone: &str) -> Value {
    let mut labels = json!({"host": name});
    labels.put("zone", Some(zone).filter(|zone| !zone.is_empty()).into());
    let allocatable = json!({"cpu": "2", "memory": "1Gi", "pods": "10", "a.io/gpu": "1"});
    json!({"metadata": {"name": name, "labels": labels}, "status": {"allocatable": allocatable}})
}

/// Its `app` label is its name without digits.
fn pod(name: &str, mut spec: Value) -> Value {
    spec.or_set("containers", json!([{"name": "main"}]));
    spec.or_set("schedulerName", super::NAME);
    let labels = json!({"app": name.trim_end_matches(char::is_numeric)});
    json!({"metadata": {"namespace": "n", "name": name, "uid": name, "labels": labels}, "spec": spec})
}

fn cpu(amount: &str) -> Value {
    json!({"name": "main", "resources": {"requests": {"cpu": amount}}})
}

impl Scene {
    fn new(nodes: &[Value]) -> Self {
        let mut scene = Self::default();
        nodes.iter().for_each(|node| _ = scene.see_node(node));
        scene
    }

    fn see_node(&mut self, node: &Value) -> Wake {
        self.world.see_node(&Key::of(node), Some(&Object::whole(node)))
    }

    fn see(&mut self, pod: &Value) -> Wake {
        self.world.see_pod(&Object::whole(pod), pod)
    }

    fn remove(&mut self, name: &str) -> Wake {
        self.world.see_pod(&Object::whole(&pod(name, Value::Null)), &Value::Null)
    }

    fn run(&mut self, node: &str, mut pod: Value) -> Wake {
        pod["spec"]["nodeName"] = node.into();
        self.see(&pod)
    }

    /// Decides, and assumes it. Returns the node, or the nomination and its victims, or the message.
    fn place(&mut self, pod: &Value) -> String {
        let candidate = Candidate::new(&Object::whole(pod), pod, self.world.nomination(&Key::of(pod)));
        let decision = decide(&candidate, &self.world.nodes(), &self.world.tenants(), self);
        self.world.assume(candidate, &decision);
        match decision {
            Decision::Bind(node) => node,
            Decision::Prepare(node, preparations) => {
                preparations.iter().fold(format!("on {node}:"), |all, it| match it {
                    Preparation::Reserve { volume, claim } => format!("{all} {}={}", claim.name(), volume.name()),
                    Preparation::SelectNode { claim } => format!("{all} {}", claim.name()),
                })
            }
            Decision::Refuse(refusal) => match refusal.nomination {
                Some(node) => refusal.victims.iter().fold(format!("for {node}:"), |all, it| all + " " + it.key.name()),
                None => refusal.message,
            },
        }
    }

    /// The node or the reasons, with nothing assumed.
    fn ask(&mut self, spec: Value) -> String {
        let answer = self.place(&pod("new", spec));
        self.remove("new");
        let reasons = answer.split_once("available: ").and_then(|(_, rest)| rest.split_once(". preemption"));
        reasons.map_or(&*answer, |(reasons, _)| reasons).into()
    }

    fn find(&self, kind: &str, name: &str) -> Option<Value> {
        self.others.iter().find(|other| other["kind"] == kind && other.name() == name).cloned()
    }
}

impl Surroundings for Scene {
    fn namespace(&self, name: &str) -> Option<Arc<Object>> {
        self.find("Namespace", name).as_ref().map(Object::whole)
    }

    fn claim(&self, key: &Key) -> Option<Value> {
        self.find("Claim", key.name())
    }

    fn volume(&self, name: &str) -> Option<Value> {
        self.find("Volume", name)
    }

    fn volumes(&self) -> Vec<Value> {
        self.others.iter().filter(|other| other["kind"] == "Volume").cloned().collect()
    }

    fn storage_class(&self, name: &str) -> Option<Value> {
        self.find("Class", name)
    }

    fn budgets(&self) -> Vec<Value> {
        self.others.iter().filter(|other| other["kind"] == "Budget").cloned().collect()
    }
}

#[test]
fn an_assumed_pod_holds_its_room_until_its_binding_fails_or_it_ends() {
    let mut scene = Scene::new(&[node("a", "")]);
    let [first, second] = ["p1", "p2"].map(|name| pod(name, json!({"containers": [cpu("1500m")]})));
    assert_eq!(scene.place(&first), "a");
    assert_eq!(scene.see(&first), Wake::None, "news from before the binding");
    let full = "0/1 nodes are available: 1 Insufficient cpu. preemption: 0/1 nodes are available: 1 No preemption \
                victims found for incoming pod.";
    assert_eq!(scene.place(&second), full);
    assert_eq!(scene.world.forget_assumption(&Key::of(&first)), Wake::All);
    assert_eq!(scene.place(&second), "a");
    assert_eq!(scene.place(&first), full);

    let mut finished = second.clone();
    finished["status"]["phase"] = "Succeeded".into();
    assert_eq!(scene.run("a", finished), Wake::All);
    assert_eq!(Vec::from_iter(scene.world.woken(Wake::All).map(|(key, _)| key.name())), ["p1"]);
}

#[test]
fn only_a_change_that_could_help_wakes_a_pod() {
    let mut scene = Scene::new(&[node("a", "")]);
    let mut heartbeat = node("a", "");
    heartbeat["status"]["conditions"] = json!([{"type": "Ready"}]);
    assert_eq!([scene.see_node(&heartbeat), scene.see_node(&node("a", "z"))], [Wake::None, Wake::All]);
    let mut running = pod("p", json!({"containers": [cpu("1")]}));
    assert_eq!(scene.run("a", running.clone()), Wake::ForPeers);
    running["status"]["phase"] = "Running".into();
    assert_eq!(scene.run("a", running.clone()), Wake::None);
    running["spec"]["containers"][0] = cpu("500m");
    assert_eq!(scene.run("a", running), Wake::All);

    scene.place(&pod("big", json!({"containers": [cpu("9")]})));
    let woken = [Wake::None, Wake::ForPeers, Wake::ForVolumes, Wake::All].map(|wake| scene.world.woken(wake).count());
    assert_eq!(woken, [0, 0, 0, 1]);
}
