//! Removes images that nothing uses.

mod ledger;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use k8s_openapi::api::core::v1::PodSpec;
use minke_cri::{ContainerFilter, Error, ErrorKind, ImageSpec, PodSandboxFilter, Result};
use minke_meters::Filesystem;
use minke_usage::{Family, PodViewExt};
use tokio::time::{sleep, timeout};

pub(crate) use self::ledger::Ledger;
use self::ledger::Spare;
use crate::context::{Context, call, remove};
use crate::limits::containers;

const REMOVED: Family = Family::counter("kubelet_image_garbage_collected_total", "Images removed, by reason.");

pub(crate) async fn collect(context: Arc<Context>) {
    let (policy, thresholds) = (&context.config.images, &context.config.eviction.thresholds);
    // Disk pressure goes by the images' ages too, so they are surveyed even if collection is off.
    if policy.high_percent >= 100
        && policy.max_age.is_none()
        && !thresholds.iter().any(|it| it.signal.resource().is_disk())
    {
        return;
    }
    // A node that cannot reach its API server must not fill up for that.
    let _ = timeout(policy.period, context.until_all_pods_are_known()).await;
    let mut has_failed = false;
    loop {
        let outcome = collect_once(&context).await;
        match &outcome {
            // One failure is most often a runtime that is restarting.
            Err(error) if !has_failed => tracing::warn!("collecting images: {error}"),
            Err(error) => context.warn("ImageGCFailed", error.to_string()),
            Ok(()) => {}
        }
        has_failed = outcome.is_err();
        sleep(policy.period).await;
    }
}

async fn collect_once(context: &Context) -> Result<()> {
    let mut ledger = context.images.lock().await;
    let (expired, spare) = survey(context, &mut ledger).await?.into_iter().partition(|image| image.has_expired);
    let (_, for_age) = free(context, expired, u64::MAX, "age").await;
    let wanted = excess(context).await?;
    let (freed, for_space) = free(context, spare, wanted, "space").await;
    let outcome = for_age.and(for_space);
    if freed < wanted && outcome.is_ok() {
        let message = format!(
            "Failed to garbage collect required amount of images. \
             Attempted to free {wanted} bytes, but only found {freed} bytes eligible to free."
        );
        context.warn("FreeDiskSpaceFailed", message.clone());
        return Err(Error::new(ErrorKind::Failed, message));
    }
    outcome
}

/// Removes every image that may go.
pub(crate) async fn reclaim(context: &Context) {
    let mut ledger = context.images.lock().await;
    let removal = async { free(context, survey(context, &mut ledger).await?, u64::MAX, "space").await.1 };
    if let Err(error) = removal.await {
        tracing::warn!("reclaiming images: {error}");
    }
}

async fn excess(context: &Context) -> Result<u64> {
    let (policy, failed) = (context.config.images, |message| Error::new(ErrorKind::Failed, message));
    if policy.high_percent >= 100 {
        return Ok(0);
    }
    let paths =
        context.runtime_paths().await.ok_or_else(|| failed("the runtime does not say where images are".into()))?;
    let examine = move || Filesystem::of(&paths.images);
    let filesystem = tokio::task::spawn_blocking(examine).await.unwrap_or_else(|error| Err(error.into()));
    Ok(ledger::excess(
        &policy,
        &filesystem.map_err(|error| failed(format!("cannot examine the images' filesystem: {error}")))?,
    ))
}

/// Lists images before their users, so that one that is pulled and used meanwhile is not among the spare ones.
async fn survey(context: &Context, ledger: &mut Ledger) -> Result<Vec<Spare>> {
    let runtime = &context.usage.runtime;
    let images = call("list images", runtime.list_images()).await?;
    let mut used = HashSet::new();
    for container in call("list containers", runtime.list_containers(&ContainerFilter::default())).await? {
        used.extend([container.image_id, container.image_ref]);
    }
    if let Some(name) = sandbox_image(context).await {
        ledger.sandbox_image = Some(name);
    }
    // A finished pod starts nothing again. Were its image kept, evicting the pod would not free that.
    let pods = context.usage.pods.list();
    let specs = pods.iter().filter(|pod| !pod.has_finished()).filter_map(|pod| pod.pod.spec.as_ref());
    for name in specs.flat_map(image_names).chain(&ledger.sandbox_image).collect::<HashSet<_>>() {
        match call("look up an image", runtime.image_status(&named(name))).await {
            Ok(image) => used.extend(image.map(|image| image.id)),
            Err(error) if matches!(error.kind, ErrorKind::Unavailable | ErrorKind::DeadlineExceeded) => {
                return Err(error);
            }
            // One pod's malformed name must not stop collection.
            Err(_) => {}
        }
    }
    Ok(ledger.survey(Instant::now(), &context.config.images, &images, &used))
}

/// Older versions of containerd do not pin the image of their sandboxes, which an offline node cannot get back.
async fn sandbox_image(context: &Context) -> Option<String> {
    let runtime = &context.usage.runtime;
    let sandboxes = call("list sandboxes", runtime.list_pod_sandboxes(&PodSandboxFilter::default())).await.ok()?;
    let newest = sandboxes.iter().max_by_key(|sandbox| sandbox.created_at)?;
    let info = call("describe a sandbox", runtime.pod_sandbox_info(&newest.id)).await.ok()?;
    let info: serde_json::Value = serde_json::from_str(info.get("info")?).ok()?;
    Some(info.get("image")?.as_str()?.to_owned())
}

fn image_names(spec: &PodSpec) -> impl Iterator<Item = &String> {
    let of_ephemeral = spec.ephemeral_containers.iter().flatten().map(|container| &container.image);
    let of_volumes = spec.volumes.iter().flatten().filter_map(|volume| Some(&volume.image.as_ref()?.reference));
    containers(spec).map(|container| &container.image).chain(of_ephemeral).chain(of_volumes).flatten()
}

/// Removes images in turn until `wanted` bytes are freed. Returns those freed, and the first failure.
async fn free(context: &Context, images: Vec<Spare>, wanted: u64, reason: &str) -> (u64, Result<()>) {
    let (mut freed, mut outcome) = (0_u64, Ok(()));
    for Spare { id, size, .. } in images {
        if freed >= wanted {
            break;
        }
        let (runtime, image) = (context.usage.runtime.clone(), named(&id));
        let removal = remove(&format!("image {id}"), async move { runtime.remove_image(&image).await }).await;
        if removal.is_ok() {
            tracing::info!("removed the unused image {id}, for {reason}");
            context.usage.tallies.count(&REMOVED, &[("reason", reason)]);
            freed = freed.saturating_add(size);
        }
        outcome = outcome.and(removal);
    }
    (freed, outcome)
}

fn named(name: &str) -> ImageSpec {
    ImageSpec { image: name.to_owned(), ..ImageSpec::default() }
}
