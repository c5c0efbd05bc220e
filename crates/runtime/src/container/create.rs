//! Makes a container, or takes over one that an earlier process made.

use std::sync::Arc;

use anyhow::Result;
use minke_cri::{ContainerConfig, ContainerResources, ContainerState, ContainerStatus, NamespaceMode};
use minke_images::Lease;
use minke_keeper::protocol::{self, Stdin};

use super::image_mounts::ImageMounts;
use super::{Bundle, Container, Input, Record, signal};
use crate::error::invalid;
use crate::images::OpenImage;
use crate::sandbox::Sandbox;
use crate::shared::{blocking, new_id, now};
use crate::{record, unsupported};

impl Container {
    /// The id of the container whose process namespace this one is to join.
    pub(crate) fn target_of(config: &ContainerConfig) -> Option<&str> {
        let namespaces = config.linux.as_ref()?.security_context.as_ref()?.namespace_options.as_ref()?;
        (namespaces.pid() == NamespaceMode::Target).then_some(&namespaces.target_id)
    }

    /// Writes its configuration. No process exists until it is started, and the sandbox has yet to admit it.
    pub(crate) async fn create(
        sandbox: Arc<Sandbox>,
        config: ContainerConfig,
        target: Option<Arc<Self>>,
    ) -> Result<Arc<Self>> {
        unsupported::refuse_in_container(&config, &sandbox)?;
        if target.as_ref().is_some_and(|it| it.sandbox.id != sandbox.id || it.state() != ContainerState::Running) {
            return Err(invalid("the container whose processes it is to share is not running in this sandbox"));
        }
        let id = new_id()?;
        let bundle = Bundle::locate(&sandbox, &id)?;
        let inputs = (id.clone(), sandbox.clone(), bundle.clone());
        match blocking(move || write(inputs.0, &inputs.1, &inputs.2, config, target.as_deref())).await {
            Ok((record, images)) => Ok(Self::assemble(sandbox, bundle, record, images)),
            Err(error) => {
                discard(&sandbox, &bundle, &id).await;
                Err(error)
            }
        }
    }

    /// Gives the container back to its sandbox. One that was half made, half removed or has lost its record is removed.
    pub(crate) async fn adopt(sandbox: &Arc<Sandbox>, id: String) -> Result<()> {
        let bundle = Bundle::locate(sandbox, &id)?;
        match record::recover(&bundle.state, |it: &Record| it.status.id == id && it.status.metadata.is_some())? {
            Some(record) => {
                let ids = [&record.status.image_id].into_iter().chain(&record.mounted_images);
                let images = ids.filter_map(|id| sandbox.shared.images.lease(id)).collect();
                let container = Self::assemble(sandbox.clone(), bundle, record, images);
                sandbox.readmit(container.clone());
                container.catch_up().await;
            }
            None => discard(sandbox, &bundle, &id).await,
        }
        Ok(())
    }
}

async fn discard(sandbox: &Sandbox, bundle: &Bundle, id: &str) {
    if let Err(error) = bundle.remove(sandbox, id).await {
        tracing::warn!("removing the unfinished container {id}: {error:#}");
    }
}

fn write(
    id: String,
    sandbox: &Sandbox,
    bundle: &Bundle,
    config: ContainerConfig,
    target: Option<&Container>,
) -> Result<(Record, Vec<Lease>)> {
    let shared = &sandbox.shared;
    let image = shared.images.open(&config.image.as_ref().ok_or_else(|| invalid("no image is named"))?.image)?;
    let stop_signal = signal::choose(config.stop_signal, &image.config.stop_signal)?;
    let log = sandbox.log_path(&config.log_path);
    let mounted = ImageMounts::open(&config, &shared.images, &bundle.state)?;
    let (overlay, user) = bundle.write(sandbox, &config, &image, &mounted.volumes, target)?;

    // Closing a terminal would hang up on the program, which is more than the end of its input.
    let is_once = config.stdin && config.stdin_once && !config.tty;
    let status = ContainerStatus {
        id: id.clone(),
        state: ContainerState::Created.into(),
        created_at: now(),
        image: Some(image.spec(config.image.as_ref())),
        image_ref: image.reference(),
        image_id: image.id.clone(),
        log_path: log.iter().map(|path| path.display().to_string()).collect(),
        user: Some(user),
        resources: Some(ContainerResources { linux: config.linux.and_then(|linux| linux.resources) }),
        metadata: config.metadata,
        labels: config.labels,
        annotations: config.annotations,
        mounts: config.mounts,
        ..Default::default()
    };
    let start = protocol::Container {
        id,
        bundle: bundle.state.clone(),
        overlay,
        image_volumes: mounted.volumes,
        log,
        max_unread_log_bytes: shared.config.max_unread_log_bytes,
        stdin: match config.stdin {
            true if is_once => Stdin::Once,
            true => Stdin::Open,
            false => Stdin::Empty,
        },
        pids_of: target.map(|target| target.id.clone()),
        handler: sandbox.handler.as_ref().map(|handler| handler.invocation.clone()),
        keep_record: shared.keeps_records,
    };
    let input = Input { is_open: config.stdin, is_once, is_terminal: config.tty };
    let mounted_images = mounted.images.keys().cloned().collect();
    let record = Record { status, start, stop_signal, stop_signal_sent: false, input, mounted_images };
    if shared.keeps_records {
        record::write(&bundle.state, &record)?;
    }
    Ok((record, [image].into_iter().chain(mounted.images.into_values()).filter_map(OpenImage::into_lease).collect()))
}
