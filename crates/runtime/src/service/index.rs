//! Sandboxes or containers, by their ids and their names.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::{Arc, Mutex};

use minke_cri::{ContainerMetadata, Error, ErrorKind, PodSandboxConfig, Result};

use crate::shared::lock;

/// Clones share their content.
pub(crate) struct Index<T> {
    noun: &'static str,
    tables: Arc<Mutex<Tables<T>>>,
}

struct Tables<T> {
    /// Each with its name.
    by_id: BTreeMap<String, (Arc<T>, String)>,
    /// The id that has each name, or `None` while that item is being made.
    holders: HashMap<String, Option<String>>,
}

/// A name that is free again if this is dropped.
pub(crate) struct Reservation<'a, T> {
    index: &'a Index<T>,
    name: Option<String>,
}

/// A client that repeats a call whose answer it never heard must not get a second sandbox.
pub(super) fn sandbox_name(config: &PodSandboxConfig) -> Result<String> {
    let it = config.metadata.as_ref().ok_or_else(|| invalid("the sandbox has no metadata".to_owned()))?;
    Ok(format!("{:?} in namespace {:?} with uid {:?} and attempt {}", it.name, it.namespace, it.uid, it.attempt))
}

pub(super) fn container_name(sandbox: &str, metadata: Option<&ContainerMetadata>) -> Result<String> {
    let it = metadata.ok_or_else(|| invalid("the container has no metadata".to_owned()))?;
    Ok(format!("{:?} with attempt {} in sandbox {sandbox}", it.name, it.attempt))
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

impl<T> Index<T> {
    pub(super) fn of(noun: &'static str) -> Self {
        Self { noun, tables: Arc::new(Mutex::new(Tables { by_id: BTreeMap::new(), holders: HashMap::new() })) }
    }

    /// Takes an id, or the start of just one.
    pub(super) fn find(&self, prefix: &str) -> Result<Option<Arc<T>>> {
        if prefix.is_empty() {
            return Err(invalid(format!("no {} is named", self.noun)));
        }
        let tables = lock(&self.tables);
        let from_there = tables.by_id.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        let mut matches = from_there.take_while(|(id, _)| id.starts_with(prefix)).map(|(_, (item, _))| item);
        match (matches.next(), matches.next()) {
            (_, Some(_)) => Err(invalid(format!("more than one {}'s id starts with {prefix}", self.noun))),
            (only, None) => Ok(only.cloned()),
        }
    }

    pub(crate) fn get(&self, prefix: &str) -> Result<Arc<T>> {
        // Clients look for these last words.
        self.find(prefix)?.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("{} {prefix:?} not found", self.noun)))
    }

    pub(super) fn all(&self) -> Vec<Arc<T>> {
        lock(&self.tables).by_id.values().map(|(item, _)| item.clone()).collect()
    }

    pub(super) fn reserve(&self, name: String) -> Result<Reservation<'_, T>> {
        let holders = &mut lock(&self.tables).holders;
        if let Some(holder) = holders.get(&name) {
            let holder = holder.as_deref().unwrap_or("one that is being made");
            return Err(Error::new(
                ErrorKind::Failed,
                format!("the {} name {name} is reserved for {holder}", self.noun),
            ));
        }
        holders.insert(name.clone(), None);
        Ok(Reservation { index: self, name: Some(name) })
    }

    /// Frees its name too.
    pub(super) fn remove(&self, id: &str) {
        let mut tables = lock(&self.tables);
        if let Some((_, name)) = tables.by_id.remove(id) {
            tables.holders.remove(&name);
        }
    }
}

impl<T> Clone for Index<T> {
    fn clone(&self) -> Self {
        Self { noun: self.noun, tables: self.tables.clone() }
    }
}

impl<T> Reservation<'_, T> {
    pub(super) fn give_to(mut self, id: &str, item: &Arc<T>) {
        if let Some(name) = self.name.take() {
            let mut tables = lock(&self.index.tables);
            tables.holders.insert(name.clone(), Some(id.to_owned()));
            tables.by_id.insert(id.to_owned(), (item.clone(), name));
        }
    }
}

impl<T> Drop for Reservation<'_, T> {
    fn drop(&mut self) {
        if let Some(name) = &self.name {
            lock(&self.index.tables).holders.remove(name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_must_fit_one_id_alone() {
        let index = Index::of("container");
        for id in ["ab1", "ab2", "c"] {
            index.reserve(id.to_uppercase()).unwrap().give_to(id, &Arc::new(id));
        }
        let get = |prefix| index.get(prefix).map(|item| *item).map_err(|error| error.kind);
        assert_eq!([get("ab2"), get("c")], [Ok("ab2"), Ok("c")]);
        assert_eq!([get("ab"), get("")], [Err(ErrorKind::InvalidArgument); 2]);
        assert_eq!([get("b"), get("ab22")], [Err(ErrorKind::NotFound); 2]);
        index.remove("ab2");
        assert_eq!(get("a"), Ok("ab1"));
    }

    #[test]
    fn a_name_is_taken_from_its_reservation_until_a_failure_or_a_removal() {
        let index = Index::of("sandbox");
        let is_free = || index.reserve("web".into()).is_ok();
        let failing = index.reserve("web".into()).unwrap();
        assert!(!is_free());
        drop(failing);
        index.reserve("web".into()).unwrap().give_to("1", &Arc::new(()));
        assert!(!is_free());
        index.remove("1");
        assert!(is_free());
    }
}
