//! The handlers that RuntimeClasses name. Each is asked for when a sandbox needs it.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::time::timeout;

use crate::api::{Client, Error, PATIENCE, escaped};
use crate::checkpoint::{Checkpoint, Entry};

pub(super) struct Classes {
    client: Client,
    /// The last answer for each, which serves while the API is away.
    handlers: Mutex<BTreeMap<String, String>>,
    copy: Entry,
}

impl Classes {
    pub(super) fn new(client: Client, checkpoint: &Checkpoint) -> Self {
        let copy = checkpoint.entry("runtimeclasses", "");
        Self { client, handlers: Mutex::new(copy.read().unwrap_or_default()), copy }
    }

    pub(super) async fn handler(&self, class: &str) -> Result<Option<String>, Error> {
        let last = self.handlers().get(class).cloned();
        let newest = match &last {
            None => self.ask(class).await?,
            Some(_) => timeout(PATIENCE, self.ask(class)).await.ok().and_then(Result::ok).unwrap_or(last.clone()),
        };
        if newest != last {
            let mut handlers = self.handlers();
            handlers.remove(class);
            handlers.extend(newest.clone().map(|handler| (class.into(), handler)));
            self.copy.write(&*handlers);
        }
        Ok(newest)
    }

    async fn ask(&self, class: &str) -> Result<Option<String>, Error> {
        match self.client.get(&format!("/apis/node.k8s.io/v1/runtimeclasses/{}", escaped(class))).await {
            Ok(class) => class["handler"].as_str().map(|handler| Some(handler.into())).ok_or(Error::Garbled),
            Err(error) if error.code() == Some(404) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn handlers(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.handlers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
