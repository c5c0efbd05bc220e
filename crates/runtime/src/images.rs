//! The images that containers can use: the store's, and the built-in one.

mod host;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use minke_cri::{self as cri, AuthConfig, ImageSpec, Int64Value};
use minke_images::{Credentials, Image, Lease, MergedView, Progress, Store};

use self::host::HostImage;
pub use self::host::{HOST_IMAGE, is_host_image};
use crate::Config;
use crate::error::{invalid, not_found};
use crate::shared::lock;

pub(crate) struct Images {
    store: Store,
    /// Where the built-in image's one layer goes, if that image is turned on.
    host_layer: Option<PathBuf>,
    /// Made when the first container uses it.
    host: Mutex<Option<Arc<HostImage>>>,
}

/// An image whose layers stay on disk for as long as this lives.
pub(crate) struct OpenImage {
    image: Image,
    backing: Backing,
}

enum Backing {
    Store(Lease),
    Host(Arc<HostImage>),
}

impl Images {
    pub(crate) fn new(config: &Config) -> Self {
        let host_layer = config.host_image.then(|| config.data_directory.join("host-image"));
        Self { store: config.store.clone(), host_layer, host: Mutex::default() }
    }

    pub(crate) fn find(&self, name: &str) -> Result<Option<Image>> {
        if is_host_image(name) {
            return Ok(self.host_layer.as_deref().map(host::describe));
        }
        Ok(self.store.find(name)?)
    }

    pub(crate) fn list(&self) -> Result<Vec<Image>> {
        Ok(self.store.list()?.into_iter().chain(self.find(HOST_IMAGE)?).collect())
    }

    pub(crate) async fn pull(
        &self,
        name: &str,
        auth: Option<&AuthConfig>,
        progress: Arc<dyn Progress>,
    ) -> Result<Image> {
        if is_host_image(name) {
            return self.find(name)?.ok_or_else(|| not_found(format!("the built-in image {HOST_IMAGE} is turned off")));
        }
        match self.store.pull(name, auth.map(credentials).transpose()?.flatten(), progress).await {
            // A tag of `latest` asks for a pull by default.
            Err(error) if self.store.find(name).is_ok_and(|found| found.is_some_and(|image| image.is_imported)) => {
                bail!("{error}; to use the imported {name}, set imagePullPolicy: IfNotPresent")
            }
            pulled => Ok(pulled?),
        }
    }

    pub(crate) fn remove(&self, name: &str) -> Result<()> {
        if is_host_image(name) {
            bail!("{HOST_IMAGE} is built in, and cannot be removed");
        }
        match self.store.remove(name) {
            Ok(_) | Err(minke_images::Error::NotFound(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) fn open(&self, name: &str) -> Result<OpenImage> {
        let image = self.find(name)?.ok_or_else(|| not_found(format!("the image {name} is not present")))?;
        let backing = match self.host_layer.as_ref().filter(|_| is_host_image(name)) {
            Some(layer) => {
                let mut made = lock(&self.host);
                let host = made.take().map_or_else(|| HostImage::create(layer).map(Arc::new), Ok)?;
                Backing::Host(made.insert(host).clone())
            }
            None => Backing::Store(self.store.lease(&image)?),
        };
        Ok(OpenImage { image, backing })
    }

    /// For a container that was made earlier. Its image may have lost its names since, or be gone.
    pub(crate) fn lease(&self, id: &str) -> Option<Lease> {
        self.store.lease(&Image { id: id.to_owned(), ..Image::default() }).ok()
    }
}

impl OpenImage {
    /// The built-in image needs none.
    pub(crate) fn into_lease(self) -> Option<Lease> {
        match self.backing {
            Backing::Store(lease) => Some(lease),
            Backing::Host(_) => None,
        }
    }

    pub(crate) fn view(&self) -> MergedView {
        MergedView::new(&self.layers)
    }

    /// The host's files that are part of the image, each at its own path.
    pub(crate) fn host_paths(&self) -> &[PathBuf] {
        match &self.backing {
            Backing::Store(_) => &[],
            Backing::Host(host) => &host.mounts,
        }
    }

    /// The image as a container's status names it: by the name that it was asked for, if that is known.
    pub(crate) fn spec(&self, asked: Option<&ImageSpec>) -> ImageSpec {
        let user_specified_image = asked.map(|asked| asked.user_specified_image.clone()).unwrap_or_default();
        let full_name = minke_images::Reference::parse(&user_specified_image).ok().map(|name| name.to_string());
        let image = full_name.or_else(|| self.tags.first().cloned()).unwrap_or_else(|| self.id.clone());
        ImageSpec { image, user_specified_image }
    }

    /// A name that always means this content.
    pub(crate) fn reference(&self) -> String {
        self.digests.first().unwrap_or(&self.id).clone()
    }
}

impl std::ops::Deref for OpenImage {
    type Target = Image;

    fn deref(&self) -> &Image {
        &self.image
    }
}

pub(crate) fn to_cri(image: Image) -> cri::Image {
    let user = image.config.user.split(':').next().unwrap_or_default();
    let uid = user.parse().ok().map(|value| Int64Value { value });
    cri::Image {
        username: if uid.is_none() { user.to_owned() } else { String::new() },
        uid,
        pinned: image.is_imported || image.id == HOST_IMAGE,
        spec: Some(ImageSpec { image: image.id.clone(), ..Default::default() }),
        id: image.id,
        repo_tags: image.tags,
        repo_digests: image.digests,
        size: image.size,
    }
}

fn credentials(auth: &AuthConfig) -> Result<Option<Credentials>> {
    Ok(if !auth.username.is_empty() {
        Some(Credentials::Basic { username: auth.username.clone(), password: auth.password.clone() })
    } else if !auth.identity_token.is_empty() {
        Some(Credentials::IdentityToken(auth.identity_token.clone()))
    } else if !auth.registry_token.is_empty() {
        Some(Credentials::RegistryToken(auth.registry_token.clone()))
    } else if !auth.auth.is_empty() {
        Some(
            Credentials::from_encoded(&auth.auth)
                .ok_or_else(|| invalid("the pull secret's auth is not base64 of user:password"))?,
        )
    } else {
        None
    })
}
