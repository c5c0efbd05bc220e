//! Deletes all of a resource's objects, by live lists, and says what is left.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::FutureExt;
use minke_client::{Client, Error};
use minke_model::Json;
use serde_json::{Value, json};

use crate::framework::{Key, Resource, found, together};

/// Objects tend to go many at a time, and one look will do for them all.
pub(super) const GATHERING: Duration = Duration::from_millis(20);
/// While something is left. Its going is normally heard of at once, but not if its cache has yet to be listed.
pub(super) const ANOTHER_LOOK: Duration = Duration::from_secs(30);

/// How many objects are left, by resource and by finalizer.
#[derive(Default)]
pub(super) struct Remains {
    pub resources: BTreeMap<String, usize>,
    pub finalizers: BTreeMap<String, usize>,
}

impl Remains {
    pub(super) fn is_empty(&self) -> bool {
        self.resources.is_empty()
    }

    /// In one namespace, or in all if it is empty.
    pub(super) async fn purge(&mut self, client: &Client, resource: &Resource, namespace: &str) -> Result<(), Error> {
        let delete = |object: &Value| {
            let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": object.uid()}});
            let path = resource.path(&Key::of(object));
            async move { found(client.delete(&path, &options).await).map(drop) }.boxed()
        };
        let (mut pages, mut was_empty, mut result) = (resource.pages(client, namespace), true, Ok(()));
        while let Some(page) = pages.next().await? {
            was_empty &= page.items().is_empty();
            let deletions = page.items().iter().filter(|object| !object.is_deleting()).map(delete).collect();
            result = result.and(together(deletions).await);
        }
        let mut pages = resource.pages(client, namespace);
        while !was_empty && let Some(page) = pages.next().await? {
            for object in page.items() {
                *self.resources.entry(resource.name()).or_default() += 1;
                for finalizer in object["metadata"]["finalizers"].texts() {
                    *self.finalizers.entry(finalizer.into()).or_default() += 1;
                }
            }
        }
        result
    }
}
