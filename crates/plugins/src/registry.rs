//! Keeps one registration for each socket.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;
use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;

use crate::sockets::{Socket, Sockets};
use crate::{Handler, registration};

pub struct Registry {
    /// By kind.
    pub(crate) handlers: BTreeMap<&'static str, Arc<dyn Handler>>,
    pub(crate) warn: Box<dyn Fn(String) + Send + Sync>,
}

impl Registry {
    /// `warn` is told of each plugin that cannot be registered, and why.
    pub fn new(warn: impl Fn(String) + Send + Sync + 'static) -> Self {
        Self { handlers: BTreeMap::new(), warn: Box::new(warn) }
    }

    /// `kind` is as plugins name it, such as `CSIPlugin`. A kind that has no handler is refused.
    pub fn with(mut self, kind: &'static str, handler: Arc<dyn Handler>) -> Self {
        self.handlers.insert(kind, handler);
        self
    }

    /// It returns only if the directory cannot be watched, and has then warned of that.
    pub async fn run(self, directory: &Path) {
        let registry = Arc::new(self);
        if let Err(error) = registry.follow(directory).await {
            (registry.warn)(format!(
                "no plugin can register, since {} cannot be watched: {error}",
                directory.display()
            ));
        }
    }

    async fn follow(self: &Arc<Self>, directory: &Path) -> io::Result<()> {
        let sockets = Sockets::watch(directory)?;
        let mut tasks = HashMap::<Socket, AbortOnDropHandle<()>>::new();
        loop {
            let found = sockets.list()?;
            // A socket is deregistered before the one that takes its path is registered.
            for (_, task) in Vec::from_iter(tasks.extract_if(|socket, _| !found.contains(socket))) {
                task.abort();
                let _ = task.await;
            }
            for socket in found {
                tasks.entry(socket).or_insert_with_key(|socket| {
                    AbortOnDropHandle::new(tokio::spawn(registration::run(self.clone(), socket.path.clone())))
                });
            }
            sockets.changed().await?;
        }
    }
}
