//! A cursor on a resource's history. It buffers nothing, so a watcher that does not read costs nothing.

use std::sync::Arc;

use tokio::sync::watch;

use crate::state::Shared;
use crate::{Event, Gone};

pub struct Watch {
    state: Shared,
    resource: String,
    version: u64,
    changed: watch::Receiver<u64>,
}

impl Watch {
    pub(crate) fn new(state: &Shared, resource: &str, after: u64) -> Result<Self, Gone> {
        state.read().since(resource, after).map(drop)?;
        let changed = state.write().subscribe(resource);
        Ok(Self { state: state.clone(), resource: resource.into(), version: after, changed })
    }

    /// Waits for the next event. It fails if the history has moved past this watcher. Cancel-safe.
    pub async fn next(&mut self) -> Result<Arc<Event>, Gone> {
        loop {
            self.changed.mark_unchanged();
            if let Some(event) = self.try_next()? {
                return Ok(event);
            }
            // The sender is in the state, which this holds.
            let _ = self.changed.changed().await;
        }
    }

    /// The next event, if it has happened.
    pub fn try_next(&mut self) -> Result<Option<Arc<Event>>, Gone> {
        let event = self.state.read().since(&self.resource, self.version)?.next().cloned();
        Ok(event.inspect(|event| self.version = event.version))
    }

    /// The latest version up to which every event has been delivered.
    pub fn version(&mut self) -> u64 {
        let state = self.state.read();
        if state.since(&self.resource, self.version).is_ok_and(|mut events| events.next().is_none()) {
            self.version = self.version.max(state.version);
        }
        self.version
    }
}
