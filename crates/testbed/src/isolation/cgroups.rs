//! A cgroup tree of the test's own, laid out like the machine's.

use std::ffi::{CString, OsStr};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::mount::{MountFlags, mount};

use crate::waiting::eventually;

const ROOT: &str = "/sys/fs/cgroup";

struct Hierarchy {
    mount_point: PathBuf,
    /// The cgroup that the mount point shows; not `/` in some containers.
    top: PathBuf,
    /// Controllers and `name=`. Empty for v2.
    controllers: String,
    /// This process's cgroup.
    own: PathBuf,
}

/// The machine's hierarchies, and the links that name co-mounted controllers.
pub(super) struct Layout {
    hierarchies: Vec<Hierarchy>,
    links: Vec<(PathBuf, PathBuf)>,
}

impl Layout {
    pub(super) fn read() -> Self {
        let mounts = fs::read_to_string("/proc/self/mountinfo").expect("read mountinfo");
        let memberships = fs::read_to_string("/proc/self/cgroup").expect("read /proc/self/cgroup");
        let hierarchies: Vec<_> = memberships.lines().filter_map(|line| find_hierarchy(line, &mounts)).collect();
        assert!(!hierarchies.is_empty(), "no cgroup hierarchy is mounted at {ROOT}");
        let entries = fs::read_dir(ROOT).expect("list the cgroup hierarchies").flatten();
        let links = entries.filter_map(|entry| Some((entry.path(), fs::read_link(entry.path()).ok()?))).collect();
        Self { hierarchies, links }
    }

    fn is_v2_only(&self) -> bool {
        self.hierarchies.iter().any(|hierarchy| hierarchy.mount_point == Path::new(ROOT))
    }

    /// Mounts the same layout on a fresh `/sys`, from inside the cgroup namespace.
    pub(super) fn mount(&self) {
        if !self.is_v2_only() {
            mount("tmpfs", ROOT, "tmpfs", MountFlags::empty(), c"mode=755").expect("mount the cgroup directory");
        }
        for Hierarchy { mount_point, controllers, .. } in &self.hierarchies {
            let kind = if controllers.is_empty() { "cgroup2" } else { "cgroup" };
            let none = if controllers.starts_with("name=") { "none," } else { "" };
            let options = CString::new(format!("{none}{controllers}")).expect("controllers have plain names");
            fs::create_dir_all(mount_point).expect("make a cgroup mount point");
            mount(kind, mount_point, kind, MountFlags::empty(), &*options)
                .unwrap_or_else(|error| panic!("mount {}: {error}", mount_point.display()));
        }
        for (link, target) in &self.links {
            std::os::unix::fs::symlink(target, link).expect("link a controller");
        }
        if self.is_v2_only() {
            // Only a cgroup without processes can hand controllers to its children.
            let leaf = Path::new(ROOT).join("testbed");
            fs::create_dir(&leaf).and_then(|()| fs::write(leaf.join("cgroup.procs"), "0")).expect("leave the root");
        }
    }
}

/// Pairs a line of `/proc/self/cgroup` with its mount.
fn find_hierarchy(membership: &str, mounts: &str) -> Option<Hierarchy> {
    let (controllers, own) = membership.split_once(':')?.1.split_once(':')?;
    mounts.lines().rev().find_map(|line| {
        let (mount, filesystem) = line.split_once(" - ")?;
        let mut fields = mount.split(' ').skip(3);
        let (top, mount_point) = (fields.next()?, fields.next()?);
        let matches = match filesystem.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => controllers.is_empty(),
            ["cgroup", _, options] => controllers.split(',').all(|name| options.split(',').any(|o| o == name)),
            _ => false,
        };
        (matches && mount_point.starts_with(ROOT)).then(|| Hierarchy {
            mount_point: mount_point.into(),
            top: top.into(),
            controllers: controllers.to_owned(),
            own: own.into(),
        })
    })
}

/// One new cgroup in each hierarchy. Dropping it removes them, with all that the test made below.
pub(super) struct Cgroups(Vec<PathBuf>);

impl Cgroups {
    pub(super) fn create(name: &OsStr) -> Self {
        let layout = Layout::read();
        let mut made = Self(Vec::new());
        for Hierarchy { mount_point, top, own, .. } in &layout.hierarchies {
            let parent = match own.strip_prefix(top) {
                // On v2 the caller's cgroup has processes, so a child of it would get no controllers.
                Ok(below) if !layout.is_v2_only() => mount_point.join(below),
                _ => mount_point.clone(),
            };
            let dir = parent.join(name);
            fs::create_dir(&dir).unwrap_or_else(|error| panic!("make the cgroup {}: {error}", dir.display()));
            made.0.push(dir.clone());
            if layout.is_v2_only() {
                // As any init system or container runtime does; a no-op where one has.
                fs::write(parent.join("cgroup.subtree_control"), "+cpu +memory +pids")
                    .expect("enable the cpu, memory and pids controllers in /sys/fs/cgroup");
            }
            // A v1 cpuset takes no process until it has CPUs and memory nodes.
            for file in ["cpuset.cpus", "cpuset.mems"] {
                if let Ok(value) = fs::read(parent.join(file))
                    && !layout.is_v2_only()
                {
                    fs::write(dir.join(file), value).expect("fill in a cpuset");
                }
            }
        }
        made
    }

    pub(super) fn dirs(&self) -> &[PathBuf] {
        &self.0
    }
}

impl Drop for Cgroups {
    fn drop(&mut self) {
        let removed = eventually(|| {
            self.0.retain(|dir| remove_tree(dir).is_err());
            self.0.is_empty()
        });
        assert!(removed || std::thread::panicking(), "these cgroups stay busy: {:?}", self.0);
    }
}

fn remove_tree(dir: &Path) -> io::Result<()> {
    // On v1 a frozen process does not die.
    if dir.join("freezer.state").exists() {
        fs::write(dir.join("freezer.state"), "THAWED")?;
    }
    for child in fs::read_dir(dir)?.flatten().filter(|entry| entry.path().is_dir()) {
        let _ = remove_tree(&child.path());
    }
    fs::remove_dir(dir)
}
