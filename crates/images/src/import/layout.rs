//! Finds the images among an archive's files, and checks every digest.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::members::{Layer, Members};
use crate::digest::Digest;
use crate::manifest::{self, Blueprint, Descriptor, Document, MAX_NESTING, Manifest, parse_json};
use crate::store::Arrival;
use crate::{Error, Reference, Result};

const OCI_INDEX: &str = "index.json";
const DOCKER_MANIFEST: &str = "manifest.json";

type Found<'a> = (Arrival, Vec<Layer<'a>>);

/// Docker writes both forms into one archive. The OCI index comes first, since only it has the images' digests.
///
/// With `rename`, the names in the archive are not used.
pub(super) fn images<'a>(members: &'a Members, rename: Option<&Reference>) -> Result<Vec<Found<'a>>> {
    let index = members.has(OCI_INDEX).then(|| Document::parse(members.document(OCI_INDEX)?)).transpose()?;
    match index {
        Some(Document::Index(entries)) if !entries.is_empty() => oci_images(members, entries, rename),
        _ if members.has(DOCKER_MANIFEST) => docker_images(members, rename),
        Some(_) => Ok(Vec::new()),
        None => Err(Error::Refused(format!(
            "it has neither {OCI_INDEX} nor {DOCKER_MANIFEST}: it is truncated, or is not from `docker save` or in \
             the OCI layout"
        ))),
    }
}

fn oci_images<'a>(
    members: &'a Members,
    entries: Vec<Descriptor>,
    rename: Option<&Reference>,
) -> Result<Vec<Found<'a>>> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for entry in entries.into_iter().filter(|entry| !entry.is_attachment()) {
        // OCI tools often write a bare tag here, which names no repository.
        let ref_name = entry.annotation("org.opencontainers.image.ref.name").filter(|name| name.contains(['/', ':']));
        let name = entry.annotation("io.containerd.image.name").or(ref_name);
        by_name.entry(name.map(str::to_owned)).or_default().push(entry);
    }
    let mut images = Vec::new();
    for (name, mut entries) in by_name {
        // Entries for different platforms under one name are forms of one image.
        if entries.iter().all(|entry| entry.platform.is_some())
            && entries.iter().any(|entry| entry.platform != entries[0].platform)
        {
            entries = vec![choose_present(members, entries)?];
        }
        let name = rename.cloned().map(Ok).or_else(|| name.as_deref().map(Reference::parse)).transpose()?;
        for entry in entries {
            let manifest = descend(members, entry.clone())?;
            let mut layers = Vec::new();
            for descriptor in &manifest.layers {
                let layer = members.layer(blob_path(descriptor))?;
                descriptor.check(layer.size, &layer.spool.digest).map_err(|error| within_layer(error, &layer))?;
                layers.push(layer);
            }
            let blueprint = blueprint(document(members, &manifest.config)?, &layers)?;
            images.push((
                Arrival {
                    blueprint,
                    names: Vec::from_iter(name.clone()),
                    manifest: Some(entry.digest),
                    is_imported: true,
                },
                layers,
            ));
        }
    }
    Ok(images)
}

fn descend(members: &Members, mut entry: Descriptor) -> Result<Box<Manifest>> {
    for _ in 0..=MAX_NESTING {
        match Document::parse(document(members, &entry)?)? {
            Document::Manifest(manifest) => return Ok(manifest),
            Document::Index(entries) => entry = choose_present(members, entries)?,
        }
    }
    Err(manifest::nested_too_deeply())
}

/// A saved index still lists the platforms that were never pulled.
fn choose_present(members: &Members, mut entries: Vec<Descriptor>) -> Result<Descriptor> {
    entries.retain(|entry| members.has(blob_path(entry)));
    manifest::choose(&entries).cloned()
}

fn docker_images<'a>(members: &'a Members, rename: Option<&Reference>) -> Result<Vec<Found<'a>>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Saved {
        config: PathBuf,
        repo_tags: Option<Vec<String>>,
        layers: Option<Vec<PathBuf>>,
    }
    let found = |saved: Saved| {
        let config = members.document(&saved.config)?;
        if let Some(digest) = digest_in_name(&saved.config) {
            digest.check_bytes(config).map_err(|error| error.within("the image's configuration"))?;
        }
        let layers = saved.layers.into_iter().flatten().map(|path| members.layer(path)).collect::<Result<Vec<_>>>()?;
        let names = match rename {
            Some(name) => vec![name.clone()],
            None => saved.repo_tags.iter().flatten().map(|tag| super::parse_tagged(tag)).collect::<Result<_>>()?,
        };
        Ok((Arrival { blueprint: blueprint(config, &layers)?, names, manifest: None, is_imported: true }, layers))
    };
    parse_json::<Vec<Saved>>(DOCKER_MANIFEST, members.document(DOCKER_MANIFEST)?)?.into_iter().map(found).collect()
}

fn digest_in_name(path: &Path) -> Option<Digest> {
    format!("sha256:{}", path.file_stem()?.to_str()?.trim_start_matches("sha256:")).try_into().ok()
}

fn blueprint(config: &[u8], layers: &[Layer]) -> Result<Blueprint> {
    let blueprint = Blueprint::parse(config, &layers.iter().map(|layer| layer.size).collect::<Vec<_>>())?;
    for (position, layer) in layers.iter().enumerate() {
        blueprint.check_diff_id(position, &layer.spool.diff_id).map_err(|error| within_layer(error, layer))?;
    }
    Ok(blueprint)
}

fn document<'a>(members: &'a Members, descriptor: &Descriptor) -> Result<&'a [u8]> {
    let bytes = members.document(blob_path(descriptor))?;
    descriptor.check_bytes(bytes).map(|()| bytes)
}

fn blob_path(descriptor: &Descriptor) -> PathBuf {
    Path::new("blobs").join(descriptor.digest.as_str().replace(':', "/"))
}

fn within_layer(error: Error, layer: &Layer) -> Error {
    error.within(format_args!("layer {:?}", layer.path))
}
