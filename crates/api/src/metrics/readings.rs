//! Turns a node's counters, as they are read from time to time, into rates. It does no I/O.

use std::collections::BTreeMap;
use std::time::Duration;

/// Over less than this, a rate says more about the scheduler than about the program.
pub(super) const MIN_WINDOW: Duration = Duration::from_millis(500);
/// A rate over more than this is not a recent one.
const MAX_WINDOW: Duration = Duration::from_secs(30);

/// A namespace, a pod and a container. All are empty for the node itself.
type Name = [String; 3];

/// For each namespace and pod, its containers in order of name.
pub(super) type Usages = BTreeMap<[String; 2], Vec<(String, Usage)>>;

#[derive(Debug, PartialEq)]
pub(super) struct Usage {
    pub at_millis: i64,
    pub window: Duration,
    pub nano_cores: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy)]
struct Reading {
    at_millis: i64,
    cpu_seconds: f64,
}

impl Reading {
    /// None if the clock has stepped back, or the counter has fallen, as at a container's restart.
    fn since(self, earlier: Self) -> Option<Duration> {
        let millis = u64::try_from(self.at_millis.checked_sub(earlier.at_millis)?).ok()?;
        (self.cpu_seconds >= earlier.cpu_seconds).then(|| Duration::from_millis(millis))
    }
}

/// An older and a newer reading of each counter, so that one is old enough however often clients ask.
#[derive(Default)]
pub(super) struct History(BTreeMap<Name, [Reading; 2]>);

impl History {
    /// Takes a page of `/metrics/resource`. Also returns whether all that it has got a rate.
    pub(super) fn add(&mut self, page: &str) -> (Usages, bool) {
        let (mut cpu, mut memory) = (BTreeMap::new(), BTreeMap::new());
        for (series, name, value, at_millis) in page.lines().filter_map(sample) {
            match series.strip_prefix("node_").or(series.strip_prefix("container_")) {
                Some("cpu_usage_seconds_total") => drop(cpu.insert(name, Reading { at_millis, cpu_seconds: value })),
                Some("memory_working_set_bytes") => drop(memory.insert(name, value as u64)),
                _ => {}
            }
        }
        let (known, mut usages, mut is_complete) = (std::mem::take(&mut self.0), Usages::new(), true);
        for (name, now) in cpu {
            let [older, newer] = match known.get(&name).and_then(|pair| Some((*pair, now.since(pair[1])?))) {
                Some((pair, age)) if age < MIN_WINDOW => pair,
                Some(([_, newer], age)) if age <= MAX_WINDOW => [newer, now],
                _ => [now; 2],
            };
            match (now.since(older).filter(|window| *window >= MIN_WINDOW), memory.get(&name)) {
                (Some(window), Some(&bytes)) => {
                    let nano_cores = ((now.cpu_seconds - older.cpu_seconds) / window.as_secs_f64() * 1e9) as u64;
                    let [namespace, pod, container] = name.clone();
                    let usage = Usage { at_millis: now.at_millis, window, nano_cores, bytes };
                    usages.entry([namespace, pod]).or_default().push((container, usage));
                }
                _ => is_complete = false,
            }
            self.0.insert(name, [older, newer]);
        }
        (usages, is_complete)
    }
}

/// As in `series{pod="a"} 1.5 1700000000000`. No name in these labels needs an escape.
fn sample(line: &str) -> Option<(&str, Name, f64, i64)> {
    let (rest, time) = line.rsplit_once(' ')?;
    let (head, value) = rest.rsplit_once(' ')?;
    let (series, labels) = head.trim_end_matches('}').split_once('{').unwrap_or((head, ""));
    let label =
        |key: &str| labels.split(',').find_map(|pair| pair.strip_prefix(key)?.strip_prefix("=\"")?.strip_suffix('"'));
    let name = ["namespace", "pod", "container"].map(|key| label(key).unwrap_or_default().into());
    Some((series, name, value.parse().ok().filter(|value: &f64| value.is_finite())?, time.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(millis: i64, cpu: f64) -> String {
        let labels = r#"{container="c",namespace="n",pod="p"}"#;
        format!(
            "# HELP a b\ncontainer_cpu_usage_seconds_total{labels} {cpu} {millis}\n\
             container_memory_working_set_bytes{labels} 4.096e+03 {millis}\nresource_scrape_error 0\n"
        )
    }

    #[test]
    fn a_rate_is_recent_and_spans_enough_time_however_clients_ask() {
        let mut history = History::default();
        for (millis, cpu, expected) in [
            (0, 5.0, None),
            (10, 5.0, None),
            (500, 5.25, Some((500, 500))),
            (10_500, 15.25, Some((1000, 10_000))),
            (10_500, 15.25, Some((1000, 10_000))),
            (12_000, 1.0, None),
            (14_000, 1.0, Some((0, 2000))),
            (90_000, 9.0, None),
        ] {
            let (usages, is_complete) = history.add(&page(millis, cpu));
            let usage = usages.get(&["n", "p"].map(String::from)).map(|containers| &containers[0].1);
            assert_eq!(usage.map(|it| (it.nano_cores / 1_000_000, it.window.as_millis())), expected, "at {millis}");
            assert!(is_complete == expected.is_some() && usage.is_none_or(|usage| usage.bytes == 4096));
        }
        history.add("");
        assert!(history.0.is_empty());
    }

    #[test]
    fn a_damaged_page_gives_no_rate_over_too_short_a_time() {
        let words = ["-9223372036854775808", "9223372036854775807", "NaN", "1e308", "-", " ", "{", "\"", "é", "\n"];
        let (mut random, mut history) = (fastrand::Rng::with_seed(1), History::default());
        for step in 0..2000 {
            let mut page = page(step * 300, step as f64);
            page.insert_str(random.usize(..page.len()), words[random.usize(..words.len())]);
            assert!(history.add(&page).0.values().flatten().all(|(_, usage)| usage.window >= MIN_WINDOW));
        }
    }
}
