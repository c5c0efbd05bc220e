//! The counts, each as a list of what was counted.

use std::collections::BTreeSet;

use crate::harness::{Scene, api};

const EXAMPLES: usize = 5;

#[derive(Default)]
pub(super) struct Tally {
    /// Runs that ended neither by themselves, nor at a stop signal that was due.
    pub(super) killed: Vec<String>,
    pub(super) inits_repeated: Vec<String>,
    pub(super) others_repeated: Vec<String>,
    pub(super) stuck: Vec<String>,
    pub(super) leaked: Leaked,
}

#[derive(Default, PartialEq)]
pub(super) struct Leaked {
    pub(super) processes: Vec<String>,
    pub(super) mounts: Vec<String>,
    pub(super) cgroups: Vec<String>,
    /// Links, routes, firewall rules and CNI's leases.
    pub(super) addresses: Vec<String>,
    pub(super) files: Vec<String>,
}

impl Tally {
    pub(super) fn rows(&self) -> [(&str, &[String]); 9] {
        [
            ("containers killed", &self.killed),
            ("init containers run twice", &self.inits_repeated),
            ("other containers run twice", &self.others_repeated),
            ("pods stuck", &self.stuck),
            ("leaked processes", &self.leaked.processes),
            ("leaked mounts", &self.leaked.mounts),
            ("leaked cgroups", &self.leaked.cgroups),
            ("leaked addresses", &self.leaked.addresses),
            ("leaked files", &self.leaked.files),
        ]
    }

    /// Prints the counts, and fails unless all are 0.
    pub(super) fn assert_clean(&self, scene: &Scene) {
        for (label, found) in self.rows() {
            println!("{:5} {label}", found.len());
            found.iter().take(EXAMPLES).for_each(|each| println!("        {each}"));
        }
        let of_pods = [&self.killed, &self.inits_repeated, &self.others_repeated, &self.stuck].into_iter().flatten();
        let pods: BTreeSet<_> = of_pods.filter_map(|each| each.split(['/', ' ']).next()).collect();
        for pod in pods.into_iter().take(EXAMPLES) {
            println!("the events of {pod}:");
            for event in api::list(&scene.path(&format!("events?fieldSelector=involvedObject.name={pod}"))) {
                println!(
                    "  {} (x{}) {} {}",
                    event["firstTimestamp"], event["count"], event["reason"], event["message"]
                );
            }
        }
        assert!(self.rows().iter().all(|(_, found)| found.is_empty()), "not every count is 0");
    }
}
