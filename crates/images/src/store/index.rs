//! Which images there are, and what they are called.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::digest::{Digest, is_hex};
use crate::{Error, Reference, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Index {
    pub(super) images: BTreeMap<Digest, Names>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Names {
    pub(super) tags: BTreeSet<String>,
    pub(super) digests: BTreeSet<String>,
    /// Someone asked for the image by digest or imported it unnamed, so it stays when its last tag moves away.
    kept_untagged: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) imported: bool,
}

/// What [`Store::remove`](crate::Store::remove) did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Removed {
    pub id: String,
    /// The full names that are gone.
    pub names: Vec<String>,
    /// Whether the image is gone too, or lives on under other names.
    pub deleted: bool,
}

pub(super) struct Found<'a> {
    pub(super) id: &'a Digest,
    pub(super) names: &'a Names,
    /// The name that it was found by, unless that was its id.
    by: Option<Reference>,
}

impl Index {
    /// A name wins over a prefix of an id.
    pub(super) fn find(&self, text: &str, min_prefix: usize) -> Result<Option<Found<'_>>> {
        let hex = text.strip_prefix("sha256:").unwrap_or(text);
        let may_be_id = hex.len() >= min_prefix && is_hex(hex);
        match Reference::parse(text) {
            Ok(reference) => {
                let name = reference.to_string();
                let has_name = |names: &Names| names.tags.contains(&name) || names.digests.contains(&name);
                if let Some((id, names)) = self.images.iter().find(|(_, names)| has_name(names)) {
                    return Ok(Some(Found { id, names, by: Some(reference) }));
                }
            }
            Err(error) if !may_be_id => return Err(error),
            Err(_) => {}
        }
        let mut matches = self.images.iter().filter(|(id, _)| may_be_id && id.hex().starts_with(hex));
        let found = matches.next().map(|(id, names)| Found { id, names, by: None });
        if matches.next().is_some() {
            return Err(Error::InvalidName { name: text.into(), reason: "several ids start so; give more digits" });
        }
        Ok(found)
    }

    /// Adds an image, or gives it more names. `manifest` is the digest that its source knew it by.
    pub(super) fn add(&mut self, id: &Digest, references: &[Reference], manifest: Option<&Digest>, imported: bool) {
        let by_digest = references.iter().filter_map(|reference| Some(reference.at(reference.digest().or(manifest)?)));
        let digests: BTreeSet<_> = by_digest.map(|reference| reference.to_string()).collect();
        let tagged = references.iter().filter(|reference| reference.tag().is_some());
        let tags: BTreeSet<_> = tagged.map(Reference::to_string).collect();
        for names in self.images.values_mut() {
            names.tags.retain(|tag| !tags.contains(tag));
            names.digests.retain(|digest| !digests.contains(digest));
        }
        let names = self.images.entry(id.clone()).or_default();
        names.kept_untagged |= tags.is_empty();
        names.imported |= imported;
        names.tags.extend(tags);
        names.digests.extend(digests);
        self.images.retain(|_, names| names.kept_untagged || !names.tags.is_empty());
    }

    pub(super) fn remove(&mut self, text: &str, min_prefix: usize) -> Result<Removed> {
        let Some(Found { id, names, by }) = self.find(text, min_prefix)? else {
            return Err(Error::NotFound(format!("there is no image {text:?} in the store")));
        };
        let (id, mut names) = (id.clone(), names.clone());
        if let Some(reference) = by {
            let name = reference.to_string();
            let mut rest = names.clone();
            rest.tags.remove(&name);
            rest.digests.remove(&name);
            if !rest.tags.is_empty() || (reference.tag().is_none() && !rest.digests.is_empty()) {
                self.images.insert(id.clone(), rest);
                return Ok(Removed { id: id.to_string(), names: vec![name], deleted: false });
            }
        }
        self.images.remove(&id);
        names.tags.append(&mut names.digests);
        Ok(Removed { id: id.to_string(), names: names.tags.into_iter().collect(), deleted: true })
    }
}
