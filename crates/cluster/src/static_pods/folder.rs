//! The manifests in the folder, each at its last good version. All of this blocks.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::Pod;
use minke_files::{Flush, PUBLIC, make_private_directory, read_open_within, replace_by_way_of};
use rustix::fs::{Mode, OFlags};

use super::identity;
use crate::StaticPods;
use crate::mirrors::name_of;

const MAX_FILE_MIB: u64 = 10;

pub(super) struct Folder {
    config: StaticPods,
    node_name: String,
    files: BTreeMap<PathBuf, Manifest>,
    /// Why the folder could not be listed. None too before the first try.
    trouble: Option<String>,
    has_been_read: bool,
    /// The kubelet's uids of pods that it started, by the hash that minke has for each.
    aliases: BTreeMap<String, String>,
}

#[derive(Default)]
struct Manifest {
    /// As last read, so that nothing is parsed or complained of twice.
    content: Option<Result<Vec<u8>, String>>,
    pod: Option<Pod>,
    /// Another file has a pod of the same name or uid, and had it first.
    is_shadowed: bool,
    /// Whether its pod has been handed out under its present name.
    is_incumbent: bool,
}

impl Folder {
    pub(super) fn new(config: &StaticPods, node_name: &str) -> Self {
        Self {
            config: config.clone(),
            node_name: node_name.into(),
            files: BTreeMap::new(),
            trouble: None,
            has_been_read: false,
            aliases: BTreeMap::new(),
        }
    }

    pub(super) fn pods(&self) -> impl Iterator<Item = (&Path, &Pod)> {
        let chosen = self.files.iter().filter(|(_, manifest)| !manifest.is_shadowed);
        chosen.filter_map(|(path, manifest)| Some((path.as_path(), manifest.pod.as_ref()?)))
    }

    /// Until then, a pod's absence means nothing.
    pub(super) fn has_been_read(&self) -> bool {
        self.has_been_read
    }

    /// Returns what is newly wrong.
    pub(super) fn scan(&mut self) -> Vec<String> {
        let paths = match self.list() {
            Ok(paths) => paths,
            Err(error) => {
                let trouble = format!("cannot read static pods from {}: {error}", self.config.path.display());
                let is_new = self.trouble.replace(trouble.clone()).as_ref() != Some(&trouble);
                return Vec::from_iter(is_new.then_some(trouble));
            }
        };
        self.files.retain(|path, _| paths.contains(path));
        for copy in fs::read_dir(&self.config.copies).into_iter().flatten().flatten() {
            if paths.iter().all(|path| path.file_name() != Some(&copy.file_name())) {
                let _ = fs::remove_file(copy.path());
            }
        }
        (self.trouble, self.has_been_read) = (None, true);
        let mut complaints: Vec<_> = paths.into_iter().filter_map(|path| self.read(path).err()).collect();
        self.apply_aliases();
        complaints.extend(self.settle_duplicates());
        complaints
    }

    /// Gives each pod the uid under which it runs already, for as long as its manifest means the same.
    ///
    /// The kubelet is less strict, and what it made of a manifest counts as that one's last good version.
    pub(super) fn adopt(&mut self, uid_in_use: impl Fn(&Pod, &Path) -> Option<String>) {
        for (file, manifest) in self.files.iter_mut().filter(|(_, manifest)| manifest.pod.is_none()) {
            let Some(Ok(bytes)) = &manifest.content else { continue };
            let pod = identity::read_loosely(&file.display().to_string(), bytes, &self.node_name);
            manifest.pod = pod.filter(|pod| uid_in_use(pod, file).is_some());
        }
        self.settle_duplicates();
        let derived = self.pods().filter(|(_, pod)| pod.metadata.uid.as_ref() == identity::hash_of(pod));
        let aliases = derived.filter_map(|(file, pod)| Some((pod.metadata.uid.clone()?, uid_in_use(pod, file)?)));
        self.aliases = aliases.collect();
        self.apply_aliases();
    }

    fn apply_aliases(&mut self) {
        for pod in self.files.values_mut().filter_map(|manifest| manifest.pod.as_mut()) {
            if let Some(uid) = identity::hash_of(pod).and_then(|hash| self.aliases.get(hash)) {
                identity::rename(pod, uid);
            }
        }
        let uids = Vec::from_iter(self.files.values().filter_map(|it| it.pod.as_ref()?.metadata.uid.as_ref()));
        self.aliases.retain(|_, uid| uids.contains(&&*uid));
    }

    /// Hidden files and directories are passed over.
    fn list(&self) -> io::Result<Vec<PathBuf>> {
        let entries = match fs::read_dir(&self.config.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            Err(error) if error.kind() == io::ErrorKind::NotADirectory => return Ok(vec![self.config.path.clone()]),
            entries => entries?.collect::<io::Result<Vec<_>>>()?,
        };
        let shown = entries.into_iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        Ok(shown.map(|entry| entry.path()).filter(|path| !path.is_dir()).collect())
    }

    fn read(&mut self, path: PathBuf) -> Result<(), String> {
        let name = path.display().to_string();
        let copy = self.config.copies.join(path.file_name().unwrap_or_default());
        let content = contents(&path).map_err(|error| format!("{name}: cannot read it: {error}"));
        let manifest = self.files.entry(path).or_default();
        if manifest.content.replace(content.clone()).as_ref() == Some(&content) {
            return Ok(());
        }
        match content.and_then(|bytes| Ok((identity::read(&name, &bytes, &self.node_name)?, bytes))) {
            Ok((pod, bytes)) => {
                manifest.is_incumbent &= manifest.pod.as_ref().is_some_and(|old| name_of(old) == name_of(&pod));
                manifest.pod = Some(pod);
                keep_copy(&copy, &bytes).map_err(|error| format!("cannot keep a copy of {name}: {error}"))
            }
            Err(problem) => {
                let from_copy = || identity::read(&name, &contents(&copy).ok()?, &self.node_name).ok();
                manifest.pod = manifest.pod.take().or_else(from_copy);
                Err(problem + if manifest.pod.is_some() { "; its last good version goes on running" } else { "" })
            }
        }
    }

    fn settle_duplicates(&mut self) -> Vec<String> {
        let mut files: Vec<_> = self.files.iter_mut().collect();
        files.sort_by_key(|(_, manifest)| !manifest.is_incumbent);
        let (mut taken, mut complaints) = (Vec::<(&PathBuf, &Pod)>::new(), Vec::new());
        for (path, Manifest { pod, is_shadowed, is_incumbent, .. }) in files {
            let Some(pod) = pod else { continue };
            let first = taken
                .iter()
                .find(|(_, other)| name_of(other) == name_of(pod) || other.metadata.uid == pod.metadata.uid);
            if let Some((first, _)) = first.filter(|_| !*is_shadowed) {
                complaints.push(format!(
                    "{} is ignored: {} has a pod of the same name",
                    path.display(),
                    first.display()
                ));
            }
            (*is_shadowed, *is_incumbent) = (first.is_some(), first.is_none());
            if *is_incumbent {
                taken.push((path, pod));
            }
        }
        complaints
    }
}

fn contents(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe would otherwise wait for a writer.
    let file = File::from(rustix::fs::open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?);
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    read_open_within(file, MAX_FILE_MIB)
}

fn keep_copy(copy: &Path, bytes: &[u8]) -> io::Result<()> {
    if contents(copy).is_ok_and(|kept| kept == bytes) {
        return Ok(());
    }
    make_private_directory(copy.parent().unwrap_or(copy))?;
    replace_by_way_of(&copy.with_file_name(".unfinished"), copy, bytes, PUBLIC, Flush::Nothing)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    struct Rig(tempfile::TempDir, Folder);

    impl Rig {
        fn new() -> Self {
            let root = tempfile::tempdir().unwrap();
            let config = StaticPods {
                path: root.path().join("in"),
                copies: root.path().join("copies"),
                rescan_period: Duration::MAX,
            };
            fs::create_dir(&config.path).unwrap();
            Self(root, Folder::new(&config, "node"))
        }

        fn write(&mut self, file: &str, text: &str) -> String {
            fs::write(self.0.path().join("in").join(file), text).unwrap();
            self.1.scan().join("\n")
        }

        /// The name, image and uid of each.
        fn pods(&self) -> Vec<[String; 3]> {
            let image = |pod: &Pod| pod.spec.as_ref().unwrap().containers[0].image.clone().unwrap();
            self.1.pods().map(|(_, pod)| [name_of(pod).1, image(pod), pod.metadata.uid.clone().unwrap()]).collect()
        }
    }

    fn manifest(image: &str) -> String {
        format!(
            "apiVersion: v1\nkind: Pod\nmetadata: {{name: web}}\nspec:\n  containers: [{{name: a, image: {image}}}]\n"
        )
    }

    #[test]
    fn only_a_change_of_meaning_makes_another_pod() {
        let mut rig = Rig::new();
        assert_eq!(rig.write("a.yaml", &manifest("one")), "");
        let first = rig.pods();
        assert_eq!(first[0][..2], ["web-node", "one"]);
        rig.write("a.yaml", &format!("# note\r\n{}", manifest("'one'")));
        rig.write(".hidden", "{");
        assert_eq!(rig.pods(), first);
        rig.write("a.yaml", &manifest("two"));
        assert_ne!(rig.pods()[0][2], first[0][2]);
    }

    #[test]
    fn an_adopted_uid_lasts_until_the_first_change_of_meaning() {
        let mut rig = Rig::new();
        rig.write("a.yaml", &manifest("one"));
        let own = rig.pods();
        rig.1.adopt(|_, _| Some("theirs".into()));
        rig.write("a.yaml", &format!("# note\n{}", manifest("one")));
        assert_eq!(rig.pods()[0][2], "theirs");
        rig.write("a.yaml", &manifest("two"));
        rig.write("a.yaml", &manifest("one"));
        assert_eq!(rig.pods(), own);
    }

    #[test]
    fn a_manifest_with_an_unknown_field_is_taken_only_if_the_kubelet_runs_it() {
        let mut rig = Rig::new();
        assert!(rig.write("a.yaml", &(manifest("one") + "  hostNetwrk: true\n")).contains("hostNetwrk"));
        rig.1.adopt(|_, _| None);
        assert!(rig.pods().is_empty());
        rig.1.adopt(|_, _| Some("theirs".into()));
        rig.1.scan();
        assert_eq!(rig.pods(), [["web-node", "one", "theirs"]]);
    }

    #[test]
    fn the_last_good_version_outlives_a_broken_one_and_the_process() {
        let mut rig = Rig::new();
        rig.write("a.yaml", &manifest("one"));
        let good = rig.pods();
        for (broken, cause) in [
            (manifest("one") + "  hostNetwrk: true\n", "a.yaml:6:3: spec.hostNetwrk"),
            (manifest("one") + "  os: {name: windows}\n", "spec.os.name: only Linux"),
            (String::new(), "empty"),
        ] {
            let complaint = rig.write("a.yaml", &broken);
            assert!(complaint.contains(cause) && complaint.ends_with("goes on running"), "{complaint}");
            assert_eq!((rig.pods(), rig.1.scan()), (good.clone(), Vec::new()));
        }
        rig.1 = Folder::new(&rig.1.config, "node");
        rig.1.scan();
        assert_eq!(rig.pods(), good);

        fs::remove_file(rig.0.path().join("in/a.yaml")).unwrap();
        rig.1.scan();
        assert!(!rig.write("a.yaml", "{").contains("goes on") && rig.pods().is_empty());
    }

    #[test]
    fn a_second_file_with_the_same_pod_does_not_displace_the_first() {
        let mut rig = Rig::new();
        rig.write("b.yaml", &manifest("one"));
        assert!(rig.write("a.bak", &manifest("two")).contains("a.bak is ignored"));
        assert_eq!((rig.pods().len(), rig.pods()[0][1].as_str(), rig.1.scan().len()), (1, "one", 0));
    }

    #[test]
    fn a_pipe_is_refused_without_waiting_for_it() {
        let mut rig = Rig::new();
        rustix::fs::mkfifoat(rustix::fs::CWD, rig.0.path().join("in/pipe"), Mode::RWXU).unwrap();
        assert!(rig.1.scan()[0].ends_with("it is not a regular file"));
    }
}
