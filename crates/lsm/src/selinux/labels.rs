//! Chooses the labels of a pod and of its containers. A label is `user:role:type`, and in most policies `:level`.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use anyhow::{Result, bail, ensure};
use rustix::rand::GetRandomFlags;
use serde::{Deserialize, Serialize};

/// As many as every policy for containers has.
const CATEGORIES: u16 = 1024;

/// The parts of a label that are asked for. An empty one is left as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options<'a> {
    pub user: &'a str,
    pub role: &'a str,
    pub kind: &'a str,
    pub level: &'a str,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Labels {
    pub process: String,
    /// Of the root and the volumes. `None` where the policy has nothing for containers.
    pub files: Option<String>,
}

pub struct Policy {
    own: String,
    for_containers: Option<Labels>,
    accepts: fn(&str) -> bool,
}

/// The levels that pods have. One is free again when its pod's labels are dropped.
#[derive(Default)]
pub struct Levels(Mutex<Vec<Weak<Labels>>>);

impl Policy {
    /// `contexts` is the text of `lxc_contexts`, which a distribution may ship without the module that defines them.
    pub(super) fn new(own: &str, contexts: &str, accepts: fn(&str) -> bool) -> Self {
        let label = |name| setting(contexts, name).filter(|label| accepts(label)).map(String::from);
        let for_containers =
            label("process").zip(label("file")).map(|(process, files)| Labels { process, files: Some(files) });
        Self { own: own.to_owned(), for_containers, accepts }
    }

    /// Unless it asks for a level, it gets one that no other pod has. `None` leaves it with minke's own label.
    pub fn for_pod(&self, asked: Options<'_>, levels: &Levels) -> Result<Option<Arc<Labels>>> {
        let mut pods = levels.0.lock().unwrap_or_else(PoisonError::into_inner);
        pods.retain(|pod| pod.strong_count() > 0);
        let others: Vec<_> = pods.iter().filter_map(Weak::upgrade).collect();
        let taken: HashSet<_> = others.iter().map(|labels| parts(&labels.process).level).collect();
        let labels = self.choose(asked, &unused_level(&taken)?)?.map(Arc::new);
        pods.extend(labels.iter().map(Arc::downgrade));
        Ok(labels)
    }

    /// Its options take the place of all its pod's, except that it keeps the pod's level if it names none.
    pub fn for_container(&self, asked: Options<'_>, of_pod: Option<&Labels>) -> Result<Option<Labels>> {
        if asked == Options::default() {
            return Ok(of_pod.cloned());
        }
        self.choose(asked, of_pod.map_or("", |labels| parts(&labels.process).level))
    }

    fn choose(&self, asked: Options<'_>, usual_level: &str) -> Result<Option<Labels>> {
        let labels = match &self.for_containers {
            Some(Labels { process, files }) => {
                let has_levels = !parts(process).level.is_empty();
                let level = if asked.level.is_empty() && has_levels { usual_level } else { asked.level };
                let of_files = Options { user: asked.user, level, ..Options::default() };
                let files = files.as_ref().map(|files| changed(files, of_files));
                Labels { process: changed(process, Options { level, ..asked }), files }
            }
            None if asked == Options::default() => return Ok(None),
            None if asked.kind.is_empty() => {
                bail!("SELinux's policy has no type for containers: install container-selinux, or name a type")
            }
            None => Labels { process: changed(&self.own, asked), files: None },
        };
        // A label also goes between quotes among a mount's options.
        let is_plain = |label: &str| label.chars().all(|c| c.is_ascii_alphanumeric() || "_.,:-".contains(c));
        let is_one_part = [asked.user, asked.role, asked.kind].iter().all(|part| !part.contains(':'));
        for label in std::iter::once(&labels.process).chain(&labels.files) {
            ensure!(is_one_part && is_plain(label) && (self.accepts)(label), "SELinux's policy has no label {label:?}");
        }
        Ok(Some(labels))
    }
}

impl Levels {
    /// For a pod that was given its labels by an earlier process.
    pub fn keep(&self, labels: Labels) -> Arc<Labels> {
        let labels = Arc::new(labels);
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::downgrade(&labels));
        labels
    }
}

/// Two categories, of which there are half a million pairs. No such level dominates another.
fn unused_level(taken: &HashSet<&str>) -> Result<String> {
    loop {
        let mut random = [0; 4];
        rustix::rand::getrandom(&mut random, GetRandomFlags::empty())?;
        let [a, b] = [[random[0], random[1]], [random[2], random[3]]].map(|two| u16::from_ne_bytes(two) % CATEGORIES);
        let level = format!("s0:c{},c{}", a.min(b), a.max(b));
        if a != b && !taken.contains(level.as_str()) {
            return Ok(level);
        }
    }
}

fn parts(label: &str) -> Options<'_> {
    let mut parts = label.splitn(4, ':');
    let [user, role, kind, level] = [(); 4].map(|()| parts.next().unwrap_or_default());
    Options { user, role, kind, level }
}

fn changed(label: &str, new: Options<'_>) -> String {
    let old = parts(label);
    let pairs = [(new.user, old.user), (new.role, old.role), (new.kind, old.kind), (new.level, old.level)];
    let chosen = pairs.map(|(new, old)| if new.is_empty() { old } else { new });
    chosen.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(":")
}

/// The value of a line `name = "value"`, of which the spaces and the quotes are optional.
pub(super) fn setting<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let (_, value) = text.lines().filter_map(|line| line.split_once('=')).find(|(key, _)| key.trim() == name)?;
    Some(value.trim().trim_matches('"'))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONTEXTS: &str = "# process = \"no\"\nprocess = \"u:r:container_t:s0\"\nfile=\"u:object_r:file_t:s0\"\n";

    fn policy(contexts: &str) -> Policy {
        Policy::new("me:r:free_t:s0", contexts, |label| !label.contains("unknown"))
    }

    fn labels(process: &str, files: &str) -> Option<Labels> {
        Some(Labels { process: process.into(), files: (!files.is_empty()).then(|| files.into()) })
    }

    #[test]
    fn no_two_pods_are_given_one_level() {
        // Chance alone would repeat a level among this many, nearly every time.
        let mut taken = Vec::new();
        for _ in 0..8 {
            let known = taken.iter().map(String::as_str).collect();
            let new: HashSet<_> = (0..500).map(|_| unused_level(&known).unwrap()).collect();
            assert!(new.iter().all(|level| !known.contains(level.as_str())));
            taken.extend(new);
        }
    }

    #[test]
    fn a_level_is_held_for_as_long_as_its_pod() {
        let (levels, policy) = (Levels::default(), policy(CONTEXTS));
        let earlier = levels.keep(labels("u:r:container_t:s0:c1,c2", "").unwrap());
        let pod = policy.for_pod(Options::default(), &levels).unwrap().unwrap();
        let level = pod.process.strip_prefix("u:r:container_t:s0:c").unwrap();
        assert_eq!(pod.files, Some(format!("u:object_r:file_t:s0:c{level}")));
        assert_eq!(levels.0.lock().unwrap().len(), 2);
        drop((earlier, pod));
        let _next = policy.for_pod(Options::default(), &levels).unwrap();
        assert_eq!(levels.0.lock().unwrap().len(), 1);
    }

    #[test]
    fn a_containers_options_replace_its_pods_but_for_the_level() {
        let (policy, none) = (policy(CONTEXTS), Options::default());
        let pod = labels("u:r:spc_t:s0:c1,c2", "u:object_r:file_t:s0:c1,c2");
        let given = |asked| policy.for_container(asked, pod.as_ref()).unwrap();
        assert_eq!(given(none), pod);
        assert_eq!(
            given(Options { user: "v", kind: "t", ..none }),
            labels("v:r:t:s0:c1,c2", "v:object_r:file_t:s0:c1,c2")
        );
        assert_eq!(
            given(Options { level: "s0:c7", ..none }),
            labels("u:r:container_t:s0:c7", "u:object_r:file_t:s0:c7")
        );
    }

    #[test]
    fn a_policy_without_levels_gets_none() {
        let pod = policy("process = u:r:t\nfile = u:o:f").for_pod(Options::default(), &Levels::default()).unwrap();
        assert_eq!(pod.as_deref(), labels("u:r:t", "u:o:f").as_ref());
    }

    #[test]
    fn without_types_for_containers_a_pod_runs_unless_it_needs_them() {
        let none = Options::default();
        for contexts in ["", "process = u:r:unknown_t:s0\nfile = u:o:f:s0"] {
            let given = |asked| policy(contexts).for_pod(asked, &Levels::default());
            assert_eq!(given(none).unwrap(), None);
            assert_eq!(given(Options { kind: "t", ..none }).unwrap().as_deref(), labels("me:r:t:s0", "").as_ref());
            assert!(given(Options { level: "s0:c1", ..none }).unwrap_err().to_string().contains("container-selinux"));
        }
    }

    #[test]
    fn an_option_changes_its_own_part_alone_or_is_refused() {
        let (policy, mut random) = (policy(CONTEXTS), fastrand::Rng::with_seed(1));
        let pieces = ["", "", "", "", "a", "b_t", ":", "\"", ",", "\0", " ", "unknown"];
        let mut accepted = 0;
        for _ in 0..2000 {
            let [user, role, kind, level] = [(); 4].map(|()| [(); 2].map(|()| random.choice(pieces).unwrap()).concat());
            let asked = Options { user: &user, role: &role, kind: &kind, level: &level };
            let Ok(Some(Labels { process, .. })) = policy.for_container(asked, None) else { continue };
            accepted += 1;
            assert!(!process.contains(['"', '\0', ' ']) && !process.contains("unknown"), "{process:?}");
            assert_eq!(parts(&process).kind, if kind.is_empty() { "container_t" } else { &kind });
            assert_eq!(parts(&process).level, if level.is_empty() { "s0" } else { &level });
        }
        assert!(accepted > 10);
    }
}
