//! Pods come and go while minke's daemons are killed, and nothing may come of it. `scripts/chaos` runs the long forms.
//!
//! | Module | Job |
//! |---|---|
//! | `shapes` | the kinds of pod, and what each should come to |
//! | `crowd` | makes and deletes pods, and judges what became of them |
//! | `leftovers` | what the machine has that it did not have |
//! | `rollbacks` | the pods that containerd has harmed |
//! | `tally` | the counts |
//! | `footprint` | a daemon's memory and descriptors |

mod crowd;
mod footprint;
mod leftovers;
mod rollbacks;
mod shapes;
mod tally;

use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use fastrand::Rng;
use minke_testbed::{patience, shell};
use serde_json::json;

use self::crowd::Crowd;
use self::footprint::Footprint;
use self::shapes::Shape;
use crate::harness::{Case, Network, Scene, Session, api, case, wait_until};

pub(super) const CASES: &[Case] = &[
    case!(killing_the_daemons_at_random_is_harmless).needs_parts_apart().alone().needs(
        // What containerd does when its caller dies is too much a matter of chance for every run of the tests.
        |stack| stack.minke_node && (stack.minke_runtime || env::var_os(SEED).is_some()),
        "minke's node and runtime, or `scripts/chaos`",
    ),
    case!(every_count_shows_a_planted_fault).needs_parts_apart().alone().needs_all_of_minke(),
    case!(the_daemons_do_not_grow)
        .needs_parts_apart()
        .alone()
        .needs(|_| env::var_os(LEAK_PODS).is_some(), "`scripts/chaos --leaks`"),
];

const SEED: &str = "MINKE_TEST_CHAOS_SEED";
const LEAK_PODS: &str = "MINKE_TEST_LEAK_PODS";
/// Then every pod must settle. A later kill or deletion could hide one that is stuck.
const KILLS_PER_ROUND: usize = 5;
const PODS_PER_BATCH: usize = 25;

fn setting(name: &str, default: usize) -> usize {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn choose_network(scene: &Scene) {
    if env::var_os("MINKE_TEST_CHAOS_CNI").is_some() {
        scene.cluster.restart_runtime(Network::Cni);
    }
}

fn killing_the_daemons_at_random_is_harmless(scene: &Scene) {
    let (pods, kills) = (setting("MINKE_TEST_CHAOS_PODS", 10), setting("MINKE_TEST_CHAOS_KILLS", 15));
    let seed = setting(SEED, 1);
    println!("chaos: {pods} pods, {kills} kills, seed {seed}");
    // What is drawn never depends on what is seen, so a seed always gives the same steps.
    let mut random = Rng::with_seed(seed as u64);
    choose_network(scene);
    let mut crowd = Crowd::new(scene);
    for shape in Shape::ALL.into_iter().cycle().take(pods) {
        crowd.add(shape);
    }
    for kill in 1..=kills {
        strike(scene, &mut crowd, &mut random);
        if kill % KILLS_PER_ROUND == 0 && !crowd.settle(patience()) {
            break;
        }
        if kill % 25 == 0 {
            println!("{kill:5} kills, {} pods so far", crowd.made());
        }
    }
    crowd.settle(patience());
    crowd.finish(patience()).assert_clean(scene);
}

/// Sets some pods in motion, kills the node, the runtime or both amid the work, and starts them again.
fn strike(scene: &Scene, crowd: &mut Crowd, random: &mut Rng) {
    let newest = crowd.churn(random);
    // Counted from a sign of work, a pause ends amid that work on a machine of any speed.
    match random.u8(..5) {
        // The last one to be killed is still starting.
        0 => {}
        1..=2 => await_briefly(&newest.directory_on_node()),
        _ => await_briefly(&newest.first_journal()),
    }
    pause(random);
    // containerd has faults of its own when it is killed.
    let victims = if scene.cluster.stack.minke_runtime { random.u8(..3) } else { 0 };
    scene.cluster.assert_running();
    if victims != 0 {
        scene.cluster.kill_runtime();
    }
    if victims != 1 {
        scene.cluster.kill_node();
    }
    if random.bool() {
        crowd.churn(random);
    }
    pause(random);
    scene.cluster.revive();
}

/// From 0.25 ms to half a second, with each doubling as likely as any other.
fn pause(random: &mut Rng) {
    thread::sleep(Duration::from_micros(250).mul_f64((random.f64() * 11.).exp2()));
}

fn await_briefly(path: &Path) {
    let deadline = Instant::now() + patience() / 20;
    while !path.exists() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(1));
    }
}

fn every_count_shows_a_planted_fault(scene: &Scene) {
    let mut crowd = Crowd::new(scene);
    let (victim, held) = (crowd.add(Shape::Volumes), crowd.add(Shape::Plain).pod());
    let (journal, victim) = (victim.journal("main"), victim.pod());
    let has_started = |times| fs::read_to_string(&journal).is_ok_and(|text| text == "start\n".repeat(times));
    wait_until("the victim to run", || has_started(1));
    shell(&format!("kill -KILL {}", victim.keeper()));
    wait_until("the victim to run again", || has_started(2));
    api::patch(&held.path(""), json!({"metadata": {"finalizers": ["example.test/held"]}}));
    let _process = Session::start(&mut scene.command("tail", "-f /dev/null"));
    let cgroup = shell("ls -d /sys/fs/cgroup/kubepods /sys/fs/cgroup/pids/kubepods 2>&- || :");
    let (cgroup, directory) = (format!("{}/planted", cgroup.trim()), "/var/log/pods/planted");
    shell(&format!("mkdir {cgroup} {directory}; mount -t tmpfs none {directory}; ip route add 10.244.0.254 dev lo"));

    let tally = crowd.finish(Duration::ZERO);
    shell(&format!("ip route del 10.244.0.254; umount {directory}; rmdir {cgroup} {directory}"));
    api::patch(&held.path(""), json!({"metadata": {"finalizers": null}}));
    let (main, init) = (format!("{}/main", victim.name), format!("{}/init", victim.name));
    let planted = [&main, &init, &main, &held.name, "(tail)", directory, &cgroup, "10.244.0.254", directory];
    for ((label, found), planted) in tally.rows().into_iter().zip(planted) {
        assert!(found.iter().any(|each| each.contains(planted)), "{label}: {planted} is not among {found:?}");
    }
}

fn the_daemons_do_not_grow(scene: &Scene) {
    let pods = setting(LEAK_PODS, 0);
    choose_network(scene);
    let (mut crowd, mut shapes) = (Crowd::new(scene), Shape::ALL.into_iter().cycle());
    let [early, late] = [pods / 10, pods].map(|goal| {
        while crowd.made() < goal {
            crowd.delete_all();
            for shape in shapes.by_ref().take(PODS_PER_BATCH.min(goal - crowd.made())) {
                crowd.add(shape);
            }
            if !crowd.settle(patience()) {
                crowd.finish(patience()).assert_clean(scene);
            }
            if crowd.made() % 500 == 0 {
                println!("{:5} pods so far", crowd.made());
            }
        }
        crowd.finish(patience()).assert_clean(scene);
        let footprints = Footprint::of_minke_at_rest(scene);
        footprints.iter().for_each(|footprint| println!("after {goal} pods, {footprint}"));
        footprints
    });
    for (early, late) in early.iter().zip(&late) {
        assert!(late.is_within_a_tenth_of(early), "at first {early}, and in the end {late}");
    }
}
