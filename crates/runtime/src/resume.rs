//! Takes over from an earlier process: adopts what it had finished making, and removes the rest.

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;

use crate::container::Container;
use crate::sandbox::Sandbox;
use crate::shared::{Shared, ids_in, remove_directory};

/// Returns the sandboxes, each with its containers.
pub(crate) async fn take_over(shared: &Arc<Shared>) -> Result<Vec<Arc<Sandbox>>> {
    let ids = ids_in(&shared.config.state_directory)?;
    let adopted = try_join_all(ids.iter().map(|id| adopt(shared, id))).await?;
    let sandboxes: Vec<_> = adopted.into_iter().flatten().collect();

    let connected = sandboxes.iter().filter(|sandbox| sandbox.is_ready()).filter_map(|sandbox| {
        Some((sandbox.attachment.clone()?, File::open(sandbox.keeper.namespace("net")).ok()?.into()))
    });
    shared.config.network.adopt(connected.collect()).await.context("taking over the pod network")?;

    for sandbox in sandboxes.iter().cloned() {
        tokio::spawn(async move {
            if sandbox.is_half_stopped().await
                && let Err(error) = sandbox.stop().await
            {
                tracing::warn!("finishing the stop of the sandbox {}: {error:#}", sandbox.id);
            }
        });
    }
    spread_containers(&shared.config.data_directory);
    remove_unowned_data(shared, &sandboxes)?;
    Ok(sandboxes)
}

async fn adopt(shared: &Arc<Shared>, id: &str) -> Result<Option<Arc<Sandbox>>> {
    let Some(sandbox) = Sandbox::adopt(shared, id).await? else { return Ok(None) };
    let ids = ids_in(sandbox.files.directory())?;
    try_join_all(ids.into_iter().map(|id| Container::adopt(&sandbox, id))).await?;
    Ok(Some(sandbox))
}

/// It only saves time, and a real fault shows when a container is made.
fn spread_containers(data: &Path) {
    if let Err(error) =
        minke_files::make_private_directory(data).and_then(|()| minke_files::spread_subdirectories(data))
    {
        tracing::debug!("cannot spread the directories in {}: {error}", data.display());
    }
}

/// After a reboot that is all of it. There may be much, so it goes in the background.
fn remove_unowned_data(shared: &Shared, sandboxes: &[Arc<Sandbox>]) -> Result<()> {
    let owned: HashSet<_> = sandboxes.iter().flat_map(|sandbox| sandbox.containers()).map(|it| it.id.clone()).collect();
    let data = shared.config.data_directory.clone();
    let ids = ids_in(&data)?;
    tokio::task::spawn_blocking(move || {
        for id in ids.iter().filter(|id| !owned.contains(*id)) {
            if let Err(error) = remove_directory(&data.join(id)) {
                tracing::warn!("cleaning up after a container that is gone: {error:#}");
            }
        }
    });
    Ok(())
}
