//! The files of a ConfigMap, Secret, downwardAPI or projected volume.

use k8s_openapi::api::core::v1::{
    DownwardAPIVolumeFile, KeyToPath, Pod, ProjectedVolumeSource, ServiceAccountTokenProjection, Volume,
};
use minke_volumes::{File, Files};

use crate::context::PodContext;
use crate::pod::PodExt;
use crate::references::{Reference, Use};

const DEFAULT_MODE: i32 = 0o644;
/// A cluster puts this ConfigMap in every namespace, and beside every pod's token.
const CLUSTER_CA: &str = "kube-root-ca.crt";

#[derive(Default)]
pub(super) struct Projection {
    pub files: Files,
    /// What only an API server could have given.
    pub left_out: Vec<String>,
}

impl Projection {
    /// None for any other kind of volume.
    pub(super) async fn of(context: &PodContext, volume: &Volume) -> Result<Option<Self>, String> {
        let mut builder = Builder { context, volume, default_mode: None, projection: Self::default() };
        if let Some(source) = &volume.config_map {
            builder.default_mode = source.default_mode;
            builder.object(Reference::config_map(&source.name), &source.items, source.optional).await?;
        } else if let Some(source) = &volume.secret {
            builder.default_mode = source.default_mode;
            let name = source.secret_name.as_deref().unwrap_or_default();
            builder.object(Reference::secret(name), &source.items, source.optional).await?;
        } else if let Some(source) = &volume.downward_api {
            builder.default_mode = source.default_mode;
            builder.downward(&source.items)?;
        } else if let Some(source) = &volume.projected {
            builder.default_mode = source.default_mode;
            builder.projected(source).await?;
        } else {
            return Ok(None);
        }
        Ok(Some(builder.projection))
    }
}

struct Builder<'a> {
    context: &'a PodContext,
    volume: &'a Volume,
    default_mode: Option<i32>,
    projection: Projection,
}

impl Builder<'_> {
    fn add(&mut self, path: &str, content: Vec<u8>, mode: Option<i32>, owner: Option<u32>) {
        let mode = mode.or(self.default_mode).unwrap_or(DEFAULT_MODE).unsigned_abs();
        self.projection.files.insert(path.into(), File { content, mode, owner });
    }

    async fn projected(&mut self, volume: &ProjectedVolumeSource) -> Result<(), String> {
        let sources = || volume.sources.iter().flatten();
        for token in sources().filter_map(|source| source.service_account_token.as_ref()) {
            self.token(token).await?;
        }
        let has_no_cluster = !self.projection.left_out.is_empty();
        for source in sources() {
            if let Some(map) = &source.config_map {
                let is_excused = has_no_cluster && map.name == CLUSTER_CA;
                let before = self.projection.files.len();
                let optional = if is_excused { Some(true) } else { map.optional };
                self.object(Reference::config_map(&map.name), &map.items, optional).await?;
                if is_excused && self.projection.files.len() == before {
                    self.projection.left_out.push(format!("the ConfigMap {CLUSTER_CA}"));
                }
            }
            if let Some(secret) = &source.secret {
                self.object(Reference::secret(&secret.name), &secret.items, secret.optional).await?;
            }
            source.downward_api.iter().try_for_each(|downward| self.downward(&downward.items))?;
        }
        Ok(())
    }

    async fn object(
        &mut self,
        reference: Reference<'_>,
        items: &Option<Vec<KeyToPath>>,
        optional: Option<bool>,
    ) -> Result<(), String> {
        let optional = optional == Some(true);
        let data = reference.read(&*self.context.node.objects, &self.context.pod, Use::Files, optional).await?;
        let Some(items @ [_, ..]) = items.as_deref() else {
            data.into_iter().for_each(|(key, content)| self.add(&key, content, None, None));
            return Ok(());
        };
        for item in items {
            match data.get(&item.key) {
                Some(content) => self.add(&item.path, content.clone(), item.mode, None),
                None if optional => {}
                None => return Err(reference.lacks(&self.context.pod, &item.key)),
            }
        }
        Ok(())
    }

    fn downward(&mut self, items: &Option<Vec<DownwardAPIVolumeFile>>) -> Result<(), String> {
        let downward = self.context.downward(&[]);
        for item in items.iter().flatten() {
            let text = match (&item.field_ref, &item.resource_field_ref) {
                (Some(field), _) => downward.field(&field.field_path)?,
                (_, Some(resource)) => downward.resource(resource, "")?,
                (None, None) => return Err(format!("item {:?} has no source", item.path)),
            };
            self.add(&item.path, text.into_bytes(), item.mode, None);
        }
        Ok(())
    }

    async fn token(&mut self, request: &ServiceAccountTokenProjection) -> Result<(), String> {
        let pod = &*self.context.pod;
        let file = super::host_path(self.context, self.volume).join(&request.path);
        match self.context.tokens.get(self.context, request, &file).await {
            Ok(Some(token)) => {
                // Private wherever it is known who must read it.
                let owner = sole_user(pod);
                let mode = (owner.is_some() || pod.security().fs_group.is_some()).then_some(0o600);
                self.add(&request.path, token.into_bytes(), mode, owner);
            }
            Ok(None) => self.projection.left_out.push(format!("its service account token {:?}", request.path)),
            Err(error) => return Err(format!("failed to fetch token: {error}")),
        }
        Ok(())
    }
}

/// The user that every container runs as, if the spec names one.
fn sole_user(pod: &Pod) -> Option<u32> {
    let users = pod.containers().map(|container| {
        container.security_context.as_ref().and_then(|own| own.run_as_user).or(pod.security().run_as_user)
    });
    users.reduce(|a, b| a.filter(|_| a == b))??.try_into().ok()
}
