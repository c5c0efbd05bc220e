//! Imports the images in an archive from `docker save` or in the OCI layout.

mod layout;
mod members;

use std::collections::HashSet;
use std::io::Read;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::layer::Reuse;
use crate::{Error, Image, Progress, Reference, Result, Store};
use members::Members;

/// The runtime answers for names there itself, so an image in the store could not be used by one.
const BUILT_IN_REGISTRY: &str = "minke.invalid";

impl Store {
    /// Reads `archive` once, from start to end, and adds all its images or none. It blocks.
    ///
    /// With a `name`, the archive must hold one image, which gets that name in place of those in the archive.
    pub fn import(&self, archive: impl Read, name: Option<&str>, progress: Arc<dyn Progress>) -> Result<Vec<Image>> {
        let name = name.map(parse_tagged).transpose()?;
        let imported = self.transact(|transaction| {
            let members = Members::read(archive, transaction, &*progress)?;
            let (arrivals, layers): (Vec<_>, Vec<_>) = layout::images(&members, name.as_ref())?.into_iter().unzip();
            let count = arrivals.iter().map(|arrival| &arrival.blueprint.id).collect::<HashSet<_>>().len();
            match name {
                _ if count == 0 => return Err(Error::Refused("it holds no image".into())),
                Some(_) if count > 1 => {
                    return Err(Error::Refused(format!("it holds {count} images, too many for one name")));
                }
                _ => {}
            }
            let mut names = arrivals.iter().flat_map(|arrival| &arrival.names);
            if let Some(taken) = names.find(|name| name.registry() == BUILT_IN_REGISTRY) {
                return Err(Error::Refused(format!("{taken} is a name for a built-in image: give it another")));
            }
            transaction.reserve(&arrivals)?;

            let (mut steps, mut planned) = (Vec::new(), HashSet::new());
            for (arrival, layers) in arrivals.iter().zip(&layers) {
                let names = &arrival.blueprint.layers;
                let unplanned = layers.iter().enumerate().filter(|(position, _)| planned.insert(&names[*position]));
                steps.extend(unplanned.map(|(position, layer)| (&names[..=position], layer)));
            }
            let never_stopped = CancellationToken::new();
            for (step, (chain, layer)) in steps.iter().enumerate() {
                let again = steps[step + 1..].iter().any(|(_, later)| std::ptr::eq(later.spool, layer.spool));
                let reuse = if again { Reuse::Later } else { Reuse::Never };
                let added = transaction.add_layer(chain, layer.spool, reuse, &never_stopped);
                added.map_err(|error| error.within(format_args!("layer {:?}", layer.path)))?;
            }
            transaction.commit(&arrivals)
        });
        let images = imported.map_err(|error| error.within("cannot import the archive"))?;
        for image in images.iter().filter(|image| image.tags.is_empty() && image.digests.is_empty()) {
            tracing::warn!("the archive has no name for image {}: use that id, or import it with a name", image.id);
        }
        Ok(images)
    }
}

fn parse_tagged(name: &str) -> Result<Reference> {
    let reference = Reference::parse(name)?;
    match reference.tag() {
        Some(_) => Ok(reference),
        None => Err(Error::InvalidName { name: name.into(), reason: "an imported image takes a tag, not a digest" }),
    }
}
