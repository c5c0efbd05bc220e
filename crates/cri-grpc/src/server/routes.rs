//! Each call of CRI, in terms of the trait.

use std::collections::BTreeMap;
use std::time::Duration;

use minke_cri::{ContainerStatsFilter, Error, ErrorKind, Image, ImageSpec, PodSandboxStatsFilter, Result, Runtime};
use minke_images::Reference;

use super::router::OnHangUp::{Abandon, Finish};
use super::router::Router;
use crate::calls::*;

pub(super) fn all(mut router: Router) -> Router {
    for add in [of_the_runtime, of_sandboxes, of_containers, of_commands, of_usage, of_images] {
        add(&mut router);
    }
    router
}

fn of_the_runtime(router: &mut Router) {
    router.on(VERSION, Abandon, |runtime, _| async move { runtime.version().await });
    router.on(STATUS, Abandon, |runtime, verbose| async move {
        let mut status = runtime.status().await?;
        status.info.retain(|_, _| verbose);
        Ok(status)
    });
    router.on(RUNTIME_CONFIG, Abandon, |runtime, ()| async move {
        Ok(One::of(LinuxRuntimeConfiguration { cgroup_driver: runtime.cgroup_driver().await?.into() }))
    });
    router.on(UPDATE_RUNTIME_CONFIG, Finish, |runtime, config| async move {
        match config.or_default().or_default().pod_cidr.as_str() {
            "" => Ok(()),
            ranges => runtime.set_pod_cidr(ranges).await,
        }
    });
}

fn of_sandboxes(router: &mut Router) {
    router.on(RUN_POD_SANDBOX, Finish, |runtime, request| async move {
        runtime.run_pod_sandbox(&request.config, &request.handler).await
    });
    router.on(STOP_POD_SANDBOX, Finish, |runtime, id| async move { runtime.stop_pod_sandbox(&id).await });
    router.on(REMOVE_POD_SANDBOX, Finish, |runtime, id| async move { runtime.remove_pod_sandbox(&id).await });
    router.on(POD_SANDBOX_STATUS, Abandon, |runtime, Describe { id, verbose }| async move {
        let status = runtime.pod_sandbox_status(&id).await?;
        Ok(Described { status, info: info_if(verbose, runtime.pod_sandbox_info(&id)).await? })
    });
    router.on(LIST_POD_SANDBOX, Abandon, |runtime, filter| async move {
        Ok(Many { items: runtime.list_pod_sandboxes(&filter.or_default()).await? })
    });
}

fn of_containers(router: &mut Router) {
    router.on(CREATE_CONTAINER, Finish, |runtime, request| async move {
        runtime.create_container(&request.sandbox_id, &request.config, &request.sandbox_config).await
    });
    router.on(START_CONTAINER, Finish, |runtime, id| async move { runtime.start_container(&id).await });
    router.on(STOP_CONTAINER, Abandon, |runtime, request| async move {
        runtime.stop_container(&request.id, timeout(request.seconds).unwrap_or_default()).await
    });
    router.on(REMOVE_CONTAINER, Finish, |runtime, id| async move { runtime.remove_container(&id).await });
    router.on(CONTAINER_STATUS, Abandon, |runtime, Describe { id, verbose }| async move {
        let status = runtime.container_status(&id).await?;
        Ok(Described { status, info: info_if(verbose, runtime.container_info(&id)).await? })
    });
    router.on(LIST_CONTAINERS, Abandon, |runtime, filter| async move {
        Ok(Many { items: runtime.list_containers(&filter.or_default()).await? })
    });
    router.on(UPDATE_CONTAINER_RESOURCES, Finish, |runtime, request| async move {
        runtime.update_container_resources(&request.id, &request.linux).await
    });
    router.on(REOPEN_CONTAINER_LOG, Finish, |runtime, id| async move { runtime.reopen_container_log(&id).await });
}

fn of_commands(router: &mut Router) {
    router.on(EXEC_SYNC, Abandon, |runtime, request| async move {
        runtime.exec_sync(&request.id, &request.command, timeout(request.seconds)).await
    });
    router.on(EXEC, Abandon, |runtime, request| async move { runtime.exec(&request).await });
    router.on(ATTACH, Abandon, |runtime, request| async move { runtime.attach(&request).await });
    router.on(PORT_FORWARD, Abandon, |runtime, request| async move { runtime.port_forward(&request).await });
}

fn of_usage(router: &mut Router) {
    router.on(CONTAINER_STATS, Abandon, |runtime, id| async move {
        let filter = ContainerStatsFilter { id: runtime.container_status(&id).await?.id, ..Default::default() };
        Ok(One { item: runtime.list_container_stats(&filter).await?.pop() })
    });
    router.on(LIST_CONTAINER_STATS, Abandon, |runtime, filter| async move {
        Ok(Many { items: runtime.list_container_stats(&filter.or_default()).await? })
    });
    router.on(POD_SANDBOX_STATS, Abandon, |runtime, id| async move {
        let filter = PodSandboxStatsFilter { id: runtime.pod_sandbox_status(&id).await?.id, ..Default::default() };
        Ok(One { item: runtime.list_pod_sandbox_stats(&filter).await?.pop() })
    });
    router.on(LIST_POD_SANDBOX_STATS, Abandon, |runtime, filter| async move {
        Ok(Many { items: runtime.list_pod_sandbox_stats(&filter.or_default()).await? })
    });
}

fn of_images(router: &mut Router) {
    router.on(LIST_IMAGES, Abandon, |runtime, filter| async move {
        Ok(Many { items: images_named(&*runtime, &filter.or_default().or_default()).await? })
    });
    router.on(IMAGE_STATUS, Abandon, |runtime, image| async move {
        Ok(One { item: runtime.image_status(&image.or_default()).await? })
    });
    router.on(PULL_IMAGE, Abandon, |runtime, request| async move {
        runtime.pull_image(&request.image, request.auth.as_ref()).await
    });
    router.on(REMOVE_IMAGE, Finish, |runtime, image| async move { runtime.remove_image(&image.or_default()).await });
    router.on(IMAGE_FS_INFO, Abandon, |runtime, ()| async move { runtime.image_fs_info().await });
}

/// Runtimes take any number that is not positive for none.
fn timeout(seconds: i64) -> Option<Duration> {
    (seconds > 0).then(|| Duration::from_secs(seconds.min(i32::MAX.into()).unsigned_abs()))
}

async fn info_if(
    verbose: bool,
    info: impl Future<Output = Result<BTreeMap<String, String>>>,
) -> Result<BTreeMap<String, String>> {
    match if verbose { info.await } else { Ok(BTreeMap::new()) } {
        Err(Error { kind: ErrorKind::Unimplemented, .. }) => Ok(BTreeMap::new()),
        info => info,
    }
}

/// All of them for no name, and each of a repository's for a name with no tag.
async fn images_named(runtime: &dyn Runtime, name: &ImageSpec) -> Result<Vec<Image>> {
    let mut images = runtime.list_images().await?;
    if !name.image.is_empty() {
        let exact = runtime.image_status(name).await?.map(|image| image.id);
        let repository =
            |name: &str| Reference::parse(name).ok().map(|it| format!("{}/{}", it.registry(), it.repository()));
        let is_bare = !name.image.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
        let wanted = repository(&name.image).filter(|_| is_bare);
        let in_repository =
            |image: &Image| wanted.is_some() && image.repo_tags.iter().any(|tag| repository(tag) == wanted);
        images.retain(|image| exact.as_ref() == Some(&image.id) || in_repository(image));
    }
    Ok(images)
}
