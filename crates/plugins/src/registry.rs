//! Keeps one registration for each socket.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

use crate::sockets::{Socket, Sockets};
use crate::{Handler, registration};

const RETRY: Duration = Duration::from_secs(1);

type Tasks = HashMap<Socket, AbortOnDropHandle<()>>;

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

    /// It never returns. While the directory cannot be watched, the plugins that have registered stay.
    pub async fn run(self, directory: &Path) {
        let (registry, mut tasks, mut told) = (Arc::new(self), Tasks::new(), String::new());
        loop {
            let Err(error) = registry.follow(directory, &mut tasks).await;
            let why = format!("no plugin can register while {} cannot be watched: {error}", directory.display());
            if std::mem::replace(&mut told, why.clone()) != why {
                (registry.warn)(why);
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    async fn follow(self: &Arc<Self>, directory: &Path, tasks: &mut Tasks) -> io::Result<Infallible> {
        let sockets = Sockets::watch(directory)?;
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
