//! Sends the same requests to kube-apiserver and to minke, and compares the answers.
//!
//! `MINKE_TEST_CASES` keeps the files of `cases/` that have it in their names. [`step`] has their format.

mod compare;
mod step;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use minke_model::Json;
use minke_testbed::{Upstream, patience};
use serde_json::{Value, json};

use self::step::{Server, Step};
use crate::rig::Rig;

#[test]
#[ignore = "needs kube-apiserver; scripts/test-cluster runs it"]
fn minke_answers_as_kube_apiserver_does() {
    let (upstream, rig) = (Upstream::start(), Rig::new());
    let mut pair = Pair {
        upstream: Server::new(&upstream.client(), Some(Upstream::AS_ADMIN)),
        minke: Server::new(&rig.admin, None),
        patience: patience() / 4,
    };
    let filter = std::env::var("MINKE_TEST_CASES").unwrap_or_default();
    let (mut count, mut failures) = (0, 0);
    for (name, steps) in cases().filter(|(name, _)| name.contains(&filter)) {
        for (index, step) in steps.iter().map(Step::read).enumerate() {
            count += 1;
            let differences = pair.run(&step);
            if !differences.is_empty() {
                failures += 1;
                println!("{name}, step {}: {step}\n    {}", index as isize - 1, differences.join("\n    "));
            }
        }
    }
    println!("{count} requests, of which {failures} were not answered as expected");
    assert!(count > 0 && failures == 0);
}

/// Each file's name and steps, after two that make its namespace.
fn cases() -> impl Iterator<Item = (String, Vec<Value>)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/api/differential/cases");
    let files = BTreeSet::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()));
    files.into_iter().map(|file| {
        let name = file.file_stem().unwrap().to_str().unwrap();
        let text = std::fs::read_to_string(&file).unwrap().replace("$NS", name);
        let steps = minke_schema::parse_document(name, text.as_bytes()).unwrap_or_else(|problems| panic!("{problems}"));
        let start = [
            json!({"post": "/api/v1/namespaces", "body": {"metadata": {"name": name}}}),
            json!({"post": format!("/api/v1/namespaces/{name}/serviceaccounts"), "body": {"metadata": {"name": "default"}}}),
        ];
        let (mut steps, mut ignored) = ([&start, steps.unwrap().object.items()].concat(), Vec::new());
        steps.retain_mut(|step| {
            ignored.extend_from_slice(step["ignoreBelow"].items());
            step["ignore"] = [step["ignore"].items(), &ignored].concat().into();
            step["ignoreBelow"].is_null()
        });
        (name.into(), steps)
    })
}

/// The path and the object of every POST in the cases.
pub(crate) fn creations() -> impl Iterator<Item = (String, Value)> {
    let creation = |step: Value| Some((step["post"].as_str()?.into(), step["body"].as_object()?.clone().into()));
    cases().flat_map(|(_, steps)| steps).filter_map(creation)
}

struct Pair {
    upstream: Server,
    minke: Server,
    patience: Duration,
}

impl Pair {
    /// Upstream decides much from caches that lag behind its writes. So a request that changes nothing is repeated
    /// until the answers agree, and a write waits until its dry runs do.
    fn run(&mut self, step: &Step) -> Vec<String> {
        let trial = step.dry_run();
        let harmless = trial.as_ref().unwrap_or(step);
        let minkes = self.minke.ask(harmless);
        let deadline = Instant::now() + self.patience;
        let mut differences = loop {
            let differences = judge(harmless, &self.upstream.ask(harmless), &minkes);
            if differences.is_empty() || Instant::now() > deadline {
                break differences;
            }
            std::thread::sleep(Duration::from_millis(10));
        };
        if trial.is_some() {
            let real = judge(step, &self.upstream.ask(step), &self.minke.ask(step));
            differences.iter_mut().for_each(|difference| difference.insert_str(0, "in a dry run, "));
            differences = if real.is_empty() { differences } else { real };
        }
        // The test has failed, so the rest is only a report.
        if !differences.is_empty() {
            self.patience = Duration::from_millis(300);
        }
        differences
    }
}

fn judge(step: &Step, upstreams: &Value, minkes: &Value) -> Vec<String> {
    let differences = compare::differences(upstreams, minkes, &step.ignored);
    match &step.reason_to_differ {
        None => differences,
        Some(_) if !differences.is_empty() => Vec::new(),
        Some(reason) => vec![format!("the answers are the same, though {reason}")],
    }
}
