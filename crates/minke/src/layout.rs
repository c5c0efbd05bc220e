//! Where a cluster's files are.
//!
//! ```text
//! cluster.json            the charter
//! store/                  the objects
//! pki/, *.conf            keys, certificates and kubeconfigs
//! up/                     the node's and the runtime's files under `minke up`, and its log
//! images/                 shared with every other command
//! ```

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::machine::{DEFAULT_DATA_DIRECTORY, lock_directory, quote_for_shell};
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

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        let real = |layout: &Self| layout.root.canonicalize().unwrap_or_else(|_| layout.root.clone());
        real(self) == real(other)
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
        self.charter().exists() || self.root.join(minke_pki::ADMIN_KUBECONFIG).exists() && self.store().exists()
    }

    pub(crate) fn require_cluster(&self) -> Result<()> {
        let root = self.root.display();
        ensure!(
            self.has_cluster(),
            "there is no cluster in {root}: `minke up` makes one, and --data-dir names another place"
        );
        Ok(())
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
