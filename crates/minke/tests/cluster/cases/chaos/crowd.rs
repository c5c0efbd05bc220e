//! Makes and deletes pods, and judges what became of them.

use std::collections::{BTreeMap, HashMap};
use std::net::TcpStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, mem, thread};

use fastrand::Rng;
use minke_testbed::patience;
use serde_json::{Value, json};

use super::leftovers::Baseline;
use super::rollbacks;
use super::shapes::{CONFIG_MAP, GRACE_SECONDS, RUNTIME_CLASS, Shape};
use super::tally::{Leaked, Tally};
use crate::harness::{HANDLER, NODE_IP, Pod, Scene, api, wait_until};

/// Below those that the kernel gives to clients.
const HOST_PORTS: std::ops::Range<usize> = 12_000..32_000;
/// A churn replaces one pod in this many.
const CHURN: usize = 20;

pub(super) struct Crowd<'a> {
    scene: &'a Scene<'a>,
    baseline: Baseline,
    present: Vec<Member<'a>>,
    deleted: Vec<Member<'a>>,
    made: usize,
    /// Why, by name.
    stuck: BTreeMap<String, String>,
}

#[derive(Clone)]
pub(super) struct Member<'a> {
    scene: &'a Scene<'a>,
    name: String,
    uid: String,
    shape: Shape,
    host_port: u16,
    /// Then its containers may rightly be killed.
    was_forced: bool,
}

impl<'a> Crowd<'a> {
    /// First it runs a few pods, so that the machine has what the first pod makes and all later ones share.
    pub(super) fn new(scene: &'a Scene) -> Self {
        let classes = "/apis/node.k8s.io/v1/runtimeclasses";
        if api::find(&format!("{classes}/{RUNTIME_CLASS}")).is_none() {
            api::create(classes, json!({"metadata": {"name": RUNTIME_CLASS}, "handler": HANDLER}));
        }
        api::create(&scene.path("configmaps"), json!({"metadata": {"name": CONFIG_MAP}, "data": {"key": "value"}}));
        let trial = Shape::Handler.draft(scene, "trial", 0).manifest;
        wait_until("the RuntimeClass to be known", || api::would_create(&scene.path("pods"), &trial));

        let first = [Shape::HostPort, Shape::Handler].map(|shape| Member::create(scene, shape, 0));
        first.iter().for_each(|member| drop(member.pod().until_ready()));
        first.iter().for_each(|member| member.delete(GRACE_SECONDS));
        first.iter().for_each(|member| member.pod().until_gone());
        // Links are removed in the background.
        wait_until("the first pods' links to go", || {
            let links = fs::read_dir("/sys/class/net").unwrap().flatten();
            links.filter(|link| link.file_name().as_encoded_bytes().starts_with(b"mk")).count() == 0
        });
        let (present, deleted, stuck) = Default::default();
        Self { scene, baseline: Baseline::take(), present, deleted, made: 0, stuck }
    }

    pub(super) fn made(&self) -> usize {
        self.made
    }

    pub(super) fn add(&mut self, shape: Shape) -> Member<'a> {
        self.made += 1;
        let member = Member::create(self.scene, shape, self.made);
        self.present.push(member.clone());
        member
    }

    /// Replaces some pods, and returns the last of the new ones.
    pub(super) fn churn(&mut self, random: &mut Rng) -> Member<'a> {
        let count = (self.present.len() / CHURN).max(2).min(self.present.len());
        let replace = |_| {
            // Often one of the newest, which may still be starting.
            let oldest = if random.u8(..4) == 0 { self.present.len().saturating_sub(3) } else { 0 };
            let mut old = self.present.remove(random.usize(oldest..self.present.len()));
            old.was_forced = random.u8(..5) == 0;
            old.delete(if old.was_forced { 0 } else { GRACE_SECONDS });
            self.deleted.push(old);
            Shape::ALL[random.usize(..Shape::ALL.len())]
        };
        let shapes: Vec<_> = (0..count).map(replace).collect();
        let mut new: Vec<_> = shapes.into_iter().map(|shape| self.add(shape)).collect();
        new.pop().expect("there is no pod to replace")
    }

    pub(super) fn delete_all(&mut self) {
        self.present.iter().for_each(|member| member.delete(GRACE_SECONDS));
        self.deleted.append(&mut self.present);
    }

    /// Waits for each pod to be as it should, or gone. Returns whether none is stuck. One that ever was stays counted.
    pub(super) fn settle(&mut self, limit: Duration) -> bool {
        if self.stuck.is_empty() {
            self.stuck = look_until(limit, BTreeMap::is_empty, || self.unsettled());
        }
        self.stuck.is_empty()
    }

    fn unsettled(&self) -> BTreeMap<String, String> {
        self.scene.cluster.assert_running();
        let by_name = |pod: Value| (pod["metadata"]["name"].as_str().unwrap().to_owned(), pod);
        let mut pods: HashMap<_, _> = api::list(&self.scene.path("pods")).into_iter().map(by_name).collect();
        let (mut found, mut holders) = (BTreeMap::new(), HashMap::new());
        let excused = rollbacks::pods_hit(self.scene);
        for member in &self.present {
            let pod = pods.remove(&member.name).unwrap_or_default();
            if excused.contains(&member.name) {
                continue;
            }
            let status = &pod["status"];
            let has_own_address = status["phase"] == "Running" && member.shape != Shape::HostNetwork;
            let why = if !member.shape.has_settled(&pod) {
                format!("has the status {status}")
            } else if has_own_address && let Some(other) = holders.insert(status["podIP"].to_string(), &member.name) {
                format!("has the address of {other}")
            } else if !member.is_reachable() {
                "does not answer at its host port".into()
            } else {
                continue;
            };
            found.insert(member.name.clone(), why);
        }
        found.extend(pods.into_iter().map(|(name, pod)| (name, format!("does not go: {}", pod["status"]))));
        found
    }

    /// Deletes every pod, and counts.
    pub(super) fn finish(&mut self, limit: Duration) -> Tally {
        self.delete_all();
        let mut stuck = look_until(limit, BTreeMap::is_empty, || self.unsettled());
        stuck.append(&mut self.stuck);
        let mut tally = Tally {
            stuck: stuck.iter().map(|(name, why)| format!("{name} {why}")).collect(),
            leaked: look_until(limit, |leaked| *leaked == Leaked::default(), || self.baseline.leftovers(self.scene)),
            ..Tally::default()
        };
        let excused = rollbacks::pods_hit(self.scene);
        excused
            .iter()
            .for_each(|name| println!("containerd rolled back a program of {name}, whose runs are not counted"));
        mem::take(&mut self.deleted)
            .iter()
            .filter(|member| !excused.contains(&member.name))
            .for_each(|member| member.audit(&mut tally));
        tally
    }
}

impl<'a> Member<'a> {
    fn create(scene: &'a Scene, shape: Shape, number: usize) -> Self {
        let name = format!("{shape:?}-{number}").to_lowercase();
        let host_port = u16::try_from(HOST_PORTS.start + number % HOST_PORTS.len()).unwrap();
        fs::create_dir(scene.directory.join(&name)).unwrap();
        let pod = api::create(&scene.path("pods"), shape.draft(scene, &name, host_port).manifest);
        Self { scene, name, uid: pod["metadata"]["uid"].as_str().unwrap().into(), shape, host_port, was_forced: false }
    }

    pub(super) fn pod(&self) -> Pod<'a> {
        self.scene.pod_named(&self.name)
    }

    pub(super) fn directory_on_node(&self) -> PathBuf {
        format!("/var/lib/kubelet/pods/{}", self.uid).into()
    }

    pub(super) fn first_journal(&self) -> PathBuf {
        self.journal(self.shape.before_main().first().unwrap_or(&"main"))
    }

    pub(super) fn journal(&self, container: &str) -> PathBuf {
        self.scene.directory.join(format!("{}/{container}.runs", self.name))
    }

    fn delete(&self, grace_seconds: u32) {
        fs::write(self.scene.directory.join(&self.name).join("deleted"), "").unwrap();
        self.pod().delete(grace_seconds);
    }

    /// The CNI network has no plugin for host ports.
    fn is_reachable(&self) -> bool {
        let is_published = self.shape == Shape::HostPort && self.scene.cluster.has_own_network();
        !is_published || TcpStream::connect_timeout(&(NODE_IP, self.host_port).into(), patience() / 60).is_ok()
    }

    fn audit(&self, tally: &mut Tally) {
        for container in self.shape.before_main().iter().chain(&["main"]) {
            let journal = fs::read_to_string(self.journal(container)).unwrap_or_default();
            let runs: Vec<_> = journal.split("start\n").skip(1).collect();
            let name = format!("{}/{container}", self.name);
            let must_have_ended = runs.iter().rev().skip(self.was_forced.into());
            tally.killed.extend(must_have_ended.filter(|rest| rest.is_empty()).map(|_| name.clone()));
            if runs.len() > 1 + self.shape.restarts() {
                if container.starts_with("init") { &mut tally.inits_repeated } else { &mut tally.others_repeated }
                    .push(name);
            }
        }
    }
}

/// Returns what was seen last. Looking is costly, so most of the time is left to what is looked at.
fn look_until<T>(limit: Duration, is_good: impl Fn(&T) -> bool, look: impl Fn() -> T) -> T {
    let deadline = Instant::now() + limit;
    loop {
        let began = Instant::now();
        let seen = look();
        if is_good(&seen) || began >= deadline {
            return seen;
        }
        thread::sleep(Duration::from_millis(100) + began.elapsed() * 3);
    }
}
