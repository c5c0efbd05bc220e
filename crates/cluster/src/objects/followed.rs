//! ConfigMaps or Secrets. A node may only ask for each by name, so each has a watch, for as long as a pod needs it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::api::{self, Change, Client, Error, Name, Watch};
use crate::checkpoint::{Checkpoint, Entry};

struct Known<T> {
    /// How many different answers there have been.
    count: u64,
    /// Once an object has been read, it is served whether or not the API is there.
    newest: Result<Option<Arc<T>>, Error>,
}

pub(super) struct Followed<T> {
    client: Client,
    checkpoint: Checkpoint,
    kind: &'static str,
    objects: Mutex<HashMap<Name, Weak<One<T>>>>,
}

struct One<T> {
    known: watch::Receiver<Known<T>>,
    _task: AbortOnDropHandle<()>,
}

impl<T: Serialize + DeserializeOwned + PartialEq + Send + Sync + 'static> Followed<T> {
    pub(super) fn new(client: &Client, checkpoint: &Checkpoint, kind: &'static str) -> Self {
        Self { client: client.clone(), checkpoint: checkpoint.clone(), kind, objects: Mutex::default() }
    }

    pub(super) async fn get(&self, namespace: &str, name: &str) -> Result<Option<Arc<T>>, Error> {
        let one = self.one(namespace, name);
        one.known.clone().wait_for(|known| known.count > 0).await.map_err(|_| Error::Garbled)?.newest.clone()
    }

    pub(super) fn changes(&self, namespace: &str, name: &str) -> BoxStream<'static, ()> {
        let one = self.one(namespace, name);
        // The first answer is no change.
        let seen = one.known.borrow().count.max(1);
        let changes = stream::unfold((one, seen), |(one, seen)| async move {
            let seen = one.known.clone().wait_for(|known| known.count > seen).await.ok()?.count;
            Some(((), (one, seen)))
        });
        changes.boxed()
    }

    fn one(&self, namespace: &str, name: &str) -> Arc<One<T>> {
        let mut objects = self.objects.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (namespace.to_owned(), name.to_owned());
        if let Some(one) = objects.get(&key).and_then(Weak::upgrade) {
            return one;
        }
        objects.retain(|_, one| one.strong_count() > 0);
        let watch = Watch::of_some(self.client.clone(), api::collection(namespace, self.kind), "metadata.name", name);
        let (sender, known) = watch::channel(Known { count: 0, newest: Err(Error::Garbled) });
        let copy = self.checkpoint.entry(self.kind, &format!("{namespace}/{name}"));
        let one = Arc::new(One { known, _task: AbortOnDropHandle::new(tokio::spawn(follow(watch, sender, copy))) });
        objects.insert(key, Arc::downgrade(&one));
        one
    }
}

async fn follow<T: Serialize + DeserializeOwned + PartialEq>(
    mut watch: Watch,
    known: watch::Sender<Known<T>>,
    copy: Entry,
) {
    let read = |object: Option<Value>| {
        let typed = object.map(|mut object| {
            // Only the data counts as a change, and annotations often hold a second copy of it.
            object.as_object_mut().map(|fields| fields.remove("metadata"));
            serde_json::from_value(object).map(Arc::new).map_err(|_| Error::Garbled)
        });
        typed.transpose()
    };
    let recall = || {
        if let Some(object) = copy.read::<Option<T>>() {
            known.send_replace(Known { count: 1, newest: Ok(object.map(Arc::new)) });
        }
    };
    loop {
        let is_first = known.borrow().count == 0;
        let newest = match watch.next_or_meanwhile(is_first.then_some(recall)).await {
            Change::Listed(mut found) => read(found.pop()),
            Change::Put(object) => read(Some(object)),
            Change::Deleted(_) => Ok(None),
            Change::Failing(_) if known.borrow().newest.is_ok() => continue,
            Change::Failing(error) => Err(error),
        };
        if known.borrow().count == 0 || known.borrow().newest != newest {
            known.send_modify(|known| *known = Known { count: known.count + 1, newest: newest.clone() });
            newest.iter().for_each(|object| copy.write(&object.as_deref()));
        }
    }
}
