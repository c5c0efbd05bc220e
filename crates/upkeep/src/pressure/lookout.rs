//! A thread that takes readings. It is made in advance, since a node that is out of memory or process ids may be
//! unable to make one, and it is not the pool's, where stuck mounts could keep it waiting.

use std::thread;

use tokio::sync::{mpsc, oneshot};

type Reading = Box<dyn FnOnce() + Send>;

/// The thread ends when this is dropped.
pub(crate) struct Lookout(mpsc::Sender<Reading>);

impl Lookout {
    pub(crate) fn post() -> Self {
        let (sender, mut readings) = mpsc::channel::<Reading>(1);
        let serve = move || std::iter::from_fn(|| readings.blocking_recv()).for_each(|reading| reading());
        if let Err(error) = thread::Builder::new().name("lookout".into()).spawn(serve) {
            tracing::error!("cannot start a thread to watch the node's memory and disks: {error}");
        }
        Self(sender)
    }

    pub(crate) async fn read<T: Send + 'static>(&self, read: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let (sender, result) = oneshot::channel();
        self.0.send(Box::new(move || drop(sender.send(read())))).await.ok()?;
        result.await.ok()
    }
}
