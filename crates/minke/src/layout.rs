//! Where a cluster's files are.
//!
//! ```text
//! .minke-cluster          an empty file, which says that the names below are the cluster's
//! cluster.json            the charter
//! store/                  the objects
//! pki/, *.conf            keys, certificates and kubeconfigs
//! up/                     the node's and the runtime's files under `minke up`, and its log
//! volumes/                the default StorageClass's folders, of which some may outlive the cluster
//! images/                 shared with every other command
//! ```

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::machine::{DEFAULT_DATA_DIRECTORY, lock_directory, make_private_directory, quote_for_shell};
use crate::node::LOG_LINKS;

#[derive(Clone)]
pub(crate) struct Layout {
    /// The data directory, by an absolute path.
    pub root: PathBuf,
}

impl Layout {
    pub(crate) fn at(root: PathBuf) -> Self {
        Self { root }
    }

    /// Whoever changes the cluster's files holds this.
    pub(crate) fn lock(&self) -> Result<File> {
        let taken = || format!("another minke is using the cluster in {}: stop it first", self.root.display());
        lock_directory(&self.root)?.with_context(taken)
    }

    /// A start would overwrite what has the name of one of the cluster's files, and a reset would remove it.
    pub(crate) fn refuse_taken_names(&self) -> Result<()> {
        if !self.is_claimed()
            && let Some(taken) = self.own_paths().find(|path| is_occupied(path))
        {
            bail!("{} is not minke's: move it away, or name another directory with --data-dir", taken.display());
        }
        Ok(())
    }

    /// As when its disk is not mounted. The node would take an empty store for an order to remove every pod.
    pub(crate) fn refuse_lost_store(&self) -> Result<()> {
        ensure!(
            minke_store::exists(&self.store()) || !self.node_root().exists(),
            "the cluster's store is missing from {}: put it back, or use `minke restore` or `minke reset`",
            self.store().display()
        );
        Ok(())
    }

    /// Call it before any of the cluster's files is made.
    pub(crate) fn claim(&self) -> Result<()> {
        self.refuse_taken_names()?;
        make_private_directory(&self.root)?;
        let mark = self.mark();
        if !mark.exists() {
            File::create(&mark).with_context(|| format!("cannot make {}", mark.display()))?;
        }
        Ok(())
    }

    /// A copy of a cluster may lack its mark, which is a hidden file.
    pub(crate) fn is_claimed(&self) -> bool {
        self.mark().exists() || self.charter().exists() && minke_store::exists(&self.store())
    }

    /// The cluster's files and directories, with the drafts that a crash may leave, in an order fit for removal.
    pub(crate) fn own_paths(&self) -> impl Iterator<Item = PathBuf> {
        let [admin, node] = [minke_pki::ADMIN_KUBECONFIG, minke_pki::NODE_KUBECONFIG].map(|name| self.root.join(name));
        let files = [admin, node, self.charter()].into_iter().flat_map(|file| [file.with_added_extension("tmp"), file]);
        [self.up(), self.store(), self.pki()].into_iter().chain(files).chain([self.mark()])
    }

    /// Fails if a file that the user has named would replace one of the cluster's, or go with them.
    pub(crate) fn refuse_own(&self, path: &Path) -> Result<()> {
        let target = resolved(&std::path::absolute(path)?);
        let is_own = self.own_paths().any(|own| target.starts_with(resolved(&own)));
        ensure!(!is_own, "{} is among the cluster's own files: name another", path.display());
        Ok(())
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        resolved(&self.root) == resolved(&other.root)
    }

    pub(crate) fn is_default(&self) -> bool {
        self.root == Path::new(DEFAULT_DATA_DIRECTORY)
    }

    /// A command for this cluster, as the user would type it.
    pub(crate) fn command(&self, rest: &str) -> String {
        let sudo = if std::env::var_os("SUDO_UID").is_some() { "sudo " } else { "" };
        match self.is_default() {
            true => format!("{sudo}minke {rest}"),
            false => format!("{sudo}minke --data-dir {} {rest}", quote_for_shell(self.root.display().to_string())),
        }
    }

    pub(crate) fn has_cluster(&self) -> bool {
        self.is_claimed() && (self.charter().exists() || minke_store::exists(&self.store()))
    }

    pub(crate) fn require_cluster(&self) -> Result<()> {
        let root = self.root.display();
        ensure!(
            self.has_cluster(),
            "there is no cluster in {root}: `minke up` makes one, and --data-dir names another place"
        );
        Ok(())
    }

    fn mark(&self) -> PathBuf {
        self.root.join(".minke-cluster")
    }

    pub(crate) fn charter(&self) -> PathBuf {
        self.root.join("cluster.json")
    }

    pub(crate) fn store(&self) -> PathBuf {
        self.root.join("store")
    }

    pub(crate) fn pki(&self) -> PathBuf {
        self.root.join("pki")
    }

    pub(crate) fn images(&self) -> PathBuf {
        self.root.join("images")
    }

    pub(crate) fn volumes(&self) -> PathBuf {
        self.root.join("volumes")
    }

    pub(crate) fn up(&self) -> PathBuf {
        self.root.join("up")
    }

    pub(crate) fn node_root(&self) -> PathBuf {
        self.up().join("node")
    }

    pub(crate) fn containers(&self) -> PathBuf {
        self.up().join("containers")
    }

    /// Of `minke up --detach`.
    pub(crate) fn log(&self) -> PathBuf {
        self.up().join("minke.log")
    }

    /// Names the boot in which the pods that a shutdown had stopped were last set going.
    pub(crate) fn revival_mark(&self) -> PathBuf {
        self.up().join("revived")
    }

    /// The pods' logs, and the links to them. They are where log collectors look, unless the user has chosen a place.
    pub(crate) fn pod_logs(&self) -> [PathBuf; 2] {
        match self.is_default() {
            true => ["/var/log/pods", LOG_LINKS].map(PathBuf::from),
            false => ["log/pods", "log/containers"].map(|path| self.up().join(path)),
        }
    }
}

/// An empty directory is not, since it may be there to put the cluster's files on another disk.
fn is_occupied(path: &Path) -> bool {
    match path.read_dir() {
        Ok(entries) => entries.flatten().any(|entry| entry.file_name() != "lost+found"),
        Err(_) => path.symlink_metadata().is_ok(),
    }
}

/// With the links followed in as much of it as exists.
fn resolved(path: &Path) -> PathBuf {
    let from = |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(from).unwrap_or_else(|| path.into())
}
