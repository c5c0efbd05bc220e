//! Where volumes are staged and published. Every call that touches the disk blocks, but none enters a volume.
//!
//! ```text
//! plugins/kubernetes.io/csi/
//!     DRIVER/HASH/{vol_data.json, globalmount}      a staged filesystem
//!     volumeDevices/NAME/data/vol_data.json         a block volume's record,
//!     volumeDevices/staging/NAME                    its stage,
//!     volumeDevices/publish/NAME/POD                its publication,
//!     volumeDevices/NAME/dev/POD                    and a mount of that
//! pods/POD/
//!     volumes/kubernetes.io~csi/NAME/{vol_data.json, mount}
//!     volumeDevices/kubernetes.io~csi/NAME          a link to a block volume's publication
//! ```
//!
//! A record is written before the call that it is about, and removed once that is known to be undone. So whatever has a
//! record may be mounted, and nothing else is.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

use minke_files::{Flush, PUBLIC, if_present, replace_by_way_of};
use minke_model::VolumeId;
use serde_json::{Value, json};

const PLUGIN: &str = "plugins/kubernetes.io/csi";
const DEVICES: &str = "plugins/kubernetes.io/csi/volumeDevices";
const POD_MOUNTS: &str = "volumes/kubernetes.io~csi";
const POD_DEVICES: &str = "volumeDevices/kubernetes.io~csi";
const RECORD: &str = "vol_data.json";
const DRAFT: &str = "vol_data.tmp";

/// A volume's place on the node, which its pods share.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stage {
    pub path: PathBuf,
    /// Holds the record.
    home: PathBuf,
    /// What else goes with it, once it is empty.
    folders: Vec<PathBuf>,
}

/// A volume's place in one pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Publication {
    root: PathBuf,
    pod: String,
    /// The PersistentVolume's, or for an inline volume the one in the pod.
    name: String,
    is_block: bool,
}

impl Stage {
    /// The driver must be one that has registered, whose name is fit for a path.
    pub fn of_filesystem(root: &Path, id: &VolumeId) -> Self {
        Self::in_home(root.join(PLUGIN).join(&id.driver).join(id.handle_digest()))
    }

    fn in_home(home: PathBuf) -> Self {
        Self { path: home.join("globalmount"), home, folders: Vec::new() }
    }

    fn of_device(root: &Path, name: &str) -> Self {
        let (all, own) = (root.join(DEVICES), root.join(DEVICES).join(name));
        let folders = vec![all.join("publish").join(name), own.join("dev"), own.clone()];
        Self { path: all.join("staging").join(name), home: own.join("data"), folders }
    }

    /// All that have a record.
    pub fn all(root: &Path) -> Vec<(VolumeId, Self)> {
        let drivers = names(&root.join(PLUGIN)).map(|driver| root.join(PLUGIN).join(driver));
        let homes = drivers.flat_map(|driver| names(&driver).map(move |hash| driver.join(hash)));
        let devices = names(&root.join(DEVICES)).map(|name| Self::of_device(root, &name));
        homes.map(Self::in_home).chain(devices).filter_map(|stage| Some((read(&stage.home).ok()??, stage))).collect()
    }

    pub fn prepare(&self, id: &VolumeId) -> io::Result<()> {
        make(&self.path)?;
        if !read(&self.home).is_ok_and(|stored| stored.as_ref() == Some(id)) {
            write(&self.home, &json!({"driverName": id.driver, "volumeHandle": id.handle}))?;
        }
        Ok(())
    }

    /// It fails, and keeps the record, if anything is left at the path.
    pub fn clear(&self) -> io::Result<()> {
        remove(&self.path)?;
        remove_home(&self.home)?;
        self.folders.iter().for_each(|folder| drop(fs::remove_dir(folder)));
        Ok(())
    }
}

impl Publication {
    /// The pod's uid and the name must be fit for a path.
    pub fn new(root: &Path, pod_uid: &str, name: &str, is_block: bool) -> Self {
        Self { root: root.into(), pod: pod_uid.into(), name: name.into(), is_block }
    }

    pub fn all_of(root: &Path, pod_uid: &str) -> Vec<Self> {
        let within = |(folder, is_block)| {
            names(&root.join("pods").join(pod_uid).join(folder)).map(move |it| Self::new(root, pod_uid, &it, is_block))
        };
        [(POD_MOUNTS, false), (POD_DEVICES, true)].into_iter().flat_map(within).collect()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the driver is to make.
    pub fn target(&self) -> PathBuf {
        match self.is_block {
            true => self.root.join(DEVICES).join("publish").join(&self.name).join(&self.pod),
            false => self.in_pod().join("mount"),
        }
    }

    /// What a container is given.
    pub fn source(&self) -> PathBuf {
        if self.is_block { self.in_pod() } else { self.target() }
    }

    /// Where a block volume's device is mounted a second time.
    pub fn device_map(&self) -> Option<PathBuf> {
        self.is_block.then(|| self.root.join(DEVICES).join(&self.name).join("dev").join(&self.pod))
    }

    pub fn stage(&self, id: &VolumeId) -> Stage {
        if self.is_block { Stage::of_device(&self.root, &self.name) } else { Stage::of_filesystem(&self.root, id) }
    }

    pub fn is_prepared(&self) -> bool {
        self.in_pod().symlink_metadata().is_ok()
    }

    /// `None` if it has no record.
    pub fn volume(&self) -> io::Result<Option<VolumeId>> {
        read(&self.home())
    }

    pub fn prepare(&self, id: &VolumeId, node: &str, is_inline: bool) -> io::Result<()> {
        let mut record = json!({
            "specVolID": self.name, "volumeHandle": id.handle, "driverName": id.driver, "nodeName": node,
            "attachmentID": id.attachment(node),
        });
        if !self.is_block {
            record["volumeLifecycleMode"] = if is_inline { "Ephemeral" } else { "Persistent" }.into();
            return write(&self.home(), &record);
        }
        write(&self.home(), &record)?;
        let (target, link) = (self.target(), self.in_pod());
        [&target, &link].into_iter().filter_map(|path| path.parent()).try_for_each(make)?;
        match symlink(&target, &link) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(failed("link", &link, &error)),
            _ => Ok(()),
        }
    }

    /// It fails, and keeps the record, if anything is left in the target.
    pub fn clear(&self) -> io::Result<()> {
        remove(&self.target())?;
        if self.is_block { remove(&self.in_pod()) } else { remove_home(&self.in_pod()) }
    }

    fn in_pod(&self) -> PathBuf {
        let folder = if self.is_block { POD_DEVICES } else { POD_MOUNTS };
        self.root.join("pods").join(&self.pod).join(folder).join(&self.name)
    }

    fn home(&self) -> PathBuf {
        if self.is_block { Stage::of_device(&self.root, &self.name).home } else { self.in_pod() }
    }
}

fn names(directory: &Path) -> impl Iterator<Item = String> + use<> {
    directory.read_dir().into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok())
}

fn failed(step: &str, path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot {step} {}: {error}", path.display()))
}

/// What is there already is not looked at: it may be a mount that does not answer.
fn make(directory: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    let made = builder.mode(0o750).create(directory).or_else(|error| match error.kind() {
        ErrorKind::AlreadyExists => Ok(()),
        _ => builder.recursive(true).create(directory),
    });
    made.map_err(|error| failed("create", directory, &error))
}

fn read(home: &Path) -> io::Result<Option<VolumeId>> {
    let path = home.join(RECORD);
    let read = fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
    if_present(read).map_err(|error| failed("read", &path, &error))
}

/// It outlasts a power cut, as an attachment does.
fn write(home: &Path, record: &Value) -> io::Result<()> {
    let (path, draft, text) = (home.join(RECORD), home.join(DRAFT), format!("{record}\n"));
    if fs::read(&path).is_ok_and(|stored| stored == text.as_bytes()) {
        return Ok(());
    }
    make(home)?;
    replace_by_way_of(&draft, &path, text.as_bytes(), PUBLIC, Flush::Contents)
        .map_err(|error| failed("write", &path, &error))
}

/// A file, a link or an empty directory. The kernel refuses a mount.
fn remove(path: &Path) -> io::Result<()> {
    minke_files::remove_entry(path).map_err(|error| failed("remove", path, &error))
}

/// Files that a driver has put beside the record stay, and do not keep the volume in use.
fn remove_home(home: &Path) -> io::Result<()> {
    match [&home.join(DRAFT), &home.join(RECORD), home].into_iter().try_for_each(remove) {
        Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
        outcome => outcome,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_prepared_is_found_and_is_cleared_only_when_empty() {
        let root = tempfile::tempdir().unwrap();
        let (root, id) = (root.path(), VolumeId { driver: "d.example".into(), handle: "../abc".into() });
        for is_block in [false, true] {
            let publication = Publication::new(root, "u1", "pv", is_block);
            let stage = publication.stage(&id);
            publication.prepare(&id, "n", false).and_then(|()| stage.prepare(&id)).unwrap();
            fs::create_dir_all(publication.target().join("data")).unwrap();
            assert!(publication.clear().is_err());

            assert_eq!(Stage::all(root), [(id.clone(), stage.clone())]);
            assert_eq!(Publication::all_of(root, "u1"), std::slice::from_ref(&publication));
            assert_eq!(publication.volume().unwrap().as_ref(), Some(&id));
            fs::remove_dir(publication.target().join("data")).unwrap();
            publication.clear().and_then(|()| stage.clear()).unwrap();
            assert!(Stage::all(root).is_empty() && Publication::all_of(root, "u1").is_empty());
        }
    }

    #[test]
    fn a_file_beside_the_record_holds_nothing_up() {
        let root = tempfile::tempdir().unwrap();
        let id = VolumeId { driver: "d.example".into(), handle: "a".into() };
        let publication = Publication::new(root.path(), "u1", "pv", false);
        let stage = publication.stage(&id);
        publication.prepare(&id, "n", false).and_then(|()| stage.prepare(&id)).unwrap();
        let notes = [publication.target(), stage.path.clone()].map(|path| path.with_file_name("note"));
        notes.iter().for_each(|note| fs::write(note, "").unwrap());
        publication.clear().and_then(|()| stage.clear()).unwrap();
        assert!(Stage::all(root.path()).is_empty() && notes.iter().all(|note| note.exists()));
    }

    #[test]
    fn names_are_those_that_controllers_work_out() {
        let id = VolumeId { driver: "b".into(), handle: "a".into() };
        assert_eq!(id.attachment("c"), "csi-ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
        assert_eq!(VolumeId::inline("d", "ab", "c").handle, id.attachment("c"));
    }
}
