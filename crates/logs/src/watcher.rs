//! One inotify instance for all logs, since a user may have only 128.
//!
//! Each watch reports once. So a container that floods its log causes no events until someone is ready for the next.

use std::collections::HashMap;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use rustix::fs::inotify::{self, ReadFlags, WatchFlags};
use rustix::io::Errno;
use tokio::io::unix::AsyncFd;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

/// Stands in for a watch when the machine has none left.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub(crate) struct Watcher {
    instance: io::Result<(Arc<Instance>, AbortOnDropHandle<()>)>,
    warned: Once,
}

struct Instance {
    fd: AsyncFd<OwnedFd>,
    /// By watch descriptor. Dropping a sender wakes all who wait.
    watches: Mutex<HashMap<i32, watch::Sender<()>>>,
}

/// Notices the first change after its making.
pub(crate) struct Alarm(Option<Watch>);

struct Watch {
    instance: Arc<Instance>,
    descriptor: i32,
    rung: watch::Receiver<()>,
}

impl Watcher {
    pub(crate) fn start() -> Self {
        let start = || {
            let instance = Arc::new(Instance { fd: minke_readiness::inotify()?, watches: Mutex::default() });
            Ok((instance.clone(), AbortOnDropHandle::new(tokio::spawn(instance.dispatch()))))
        };
        Self { instance: start(), warned: Once::new() }
    }

    /// For a write to a file in the directory, a new or removed entry, or the directory's own end.
    pub(crate) fn on_change(&self, directory: &Path) -> Alarm {
        let entries = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        self.alarm(directory, WatchFlags::MODIFY | WatchFlags::DELETE_SELF | WatchFlags::ONLYDIR | entries)
    }

    /// For a writer closing the file, under whatever name it has by then.
    pub(crate) fn on_close(&self, file: &Path) -> Alarm {
        self.alarm(file, WatchFlags::CLOSE_WRITE)
    }

    fn alarm(&self, path: &Path, events: WatchFlags) -> Alarm {
        let cause = match &self.instance {
            Ok((instance, _)) => match instance.watch(path, events) {
                Ok(watch) => return Alarm(Some(watch)),
                Err(Errno::NOENT) => return Alarm(None),
                Err(error) => error.to_string(),
            },
            Err(error) => error.to_string(),
        };
        self.warned
            .call_once(|| tracing::warn!("polling logs, as inotify fails ({cause}); see the fs.inotify sysctls"));
        Alarm(None)
    }
}

impl Instance {
    fn watches(&self) -> MutexGuard<'_, HashMap<i32, watch::Sender<()>>> {
        self.watches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn watch(self: &Arc<Self>, path: &Path, events: WatchFlags) -> Result<Watch, Errno> {
        // Locked first, or the event could be dispatched before anyone is listed for it.
        let mut watches = self.watches();
        let descriptor = inotify::add_watch(&self.fd, path, events | WatchFlags::ONESHOT)?;
        Ok(Watch { instance: self.clone(), descriptor, rung: watches.entry(descriptor).or_default().subscribe() })
    }

    async fn dispatch(self: Arc<Self>) {
        while let Ok(mut ready) = self.fd.readable().await {
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut events = inotify::Reader::new(&self.fd, &mut buffer);
            while let Ok(event) = events.next() {
                match event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                    true => self.watches().clear(),
                    false => drop(self.watches().remove(&event.wd())),
                }
            }
            ready.clear_ready();
        }
    }
}

impl Alarm {
    /// It may also return without cause.
    pub(crate) async fn rung(&mut self) {
        match &mut self.0 {
            Some(watch) => drop(watch.rung.changed().await),
            None => tokio::time::sleep(POLL_INTERVAL).await,
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut watches = self.instance.watches();
        let is_current = self.rung.has_changed().is_ok();
        if is_current && watches.get(&self.descriptor).is_some_and(|all| all.receiver_count() == 1) {
            watches.remove(&self.descriptor);
            // It fails if the watch has just reported.
            let _ = inotify::remove_watch(&self.instance.fd, self.descriptor);
        }
    }
}
