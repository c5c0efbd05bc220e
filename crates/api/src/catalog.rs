//! The kinds that are served now: those built in, and those that the stored definitions add.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use minke_model::{Json, Kind};
use minke_store::{Derived, Store};

use crate::reply::metadata_only;

pub(crate) const DEFINITIONS: &str = "customresourcedefinitions.apiextensions.k8s.io";

pub(crate) struct Catalog {
    store: Store,
    pub built_in: Vec<Arc<Kind>>,
    custom: Derived<Vec<Definition>>,
    /// What `custom` last held, so that a change to one large definition does not read all the others again.
    known: Mutex<HashMap<String, Definition>>,
}

#[derive(Clone)]
pub(crate) struct Definition {
    pub name: String,
    version: u64,
    pub is_deleting: bool,
    pub kinds: Vec<Arc<Kind>>,
}

impl Catalog {
    pub(crate) fn new(store: Store) -> Self {
        let mut built_in = minke_kinds::built_in();
        let place = built_in.iter().position(|kind| kind.group == "scheduling.k8s.io").unwrap_or(built_in.len());
        built_in.insert(place, minke_extensions::definition_kind());
        let built_in = built_in.into_iter().map(Arc::new).collect();
        Self { store, built_in, custom: Derived::default(), known: Mutex::default() }
    }

    pub(crate) fn find(&self, group: &str, version: &str, plural: &str) -> Option<Arc<Kind>> {
        let is_it = |kind: &&Arc<Kind>| kind.plural == plural && kind.group == group && kind.version == version;
        let custom = || self.definitions().iter().flat_map(|definition| &definition.kinds).find(is_it).cloned();
        self.built_in.iter().find(is_it).cloned().or_else(custom)
    }

    pub(crate) fn all(&self) -> Vec<Arc<Kind>> {
        let definitions = self.definitions();
        self.built_in.iter().chain(definitions.iter().flat_map(|definition| &definition.kinds)).cloned().collect()
    }

    pub(crate) fn definitions(&self) -> Arc<Vec<Definition>> {
        self.custom.get(&self.store, &[DEFINITIONS], || {
            let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
            let read = |stored: Arc<minke_store::Object>| {
                known.remove(&stored.key.name).filter(|it| it.version == stored.version).unwrap_or_else(|| {
                    let mut kinds = minke_extensions::kinds_of(&stored.json);
                    // It would share a built-in kind's objects, without that kind's rules.
                    kinds.retain(|kind| self.built_in.iter().all(|it| it.resource != kind.resource));
                    let (name, kinds) = (stored.key.name.clone(), kinds.into_iter().map(Arc::new).collect());
                    Definition {
                        name,
                        version: stored.version,
                        is_deleting: metadata_only(&stored.json).is_deleting(),
                        kinds,
                    }
                })
            };
            let all: Vec<_> = self.store.list(DEFINITIONS, "").into_iter().map(read).collect();
            *known = all.iter().map(|definition| (definition.name.clone(), definition.clone())).collect();
            all
        })
    }
}
