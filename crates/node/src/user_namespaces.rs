//! The ids of the host's that a pod with `hostUsers: false` runs as.

mod pool;
mod ranges;

use std::io;

use minke_cri::{IdMapping, NamespaceMode, UserNamespace};

use self::pool::Pool;
use self::ranges::{Range, Ranges};
use crate::context::PodContext;
use crate::pod::PodExt;

/// For a new sandbox. The pod keeps the range that it has, unless another node of the machine has taken it since a boot.
pub(crate) async fn for_new_sandbox(context: &PodContext, handler: &str) -> Result<UserNamespace, String> {
    if !is_wanted(context) {
        return Ok(of_host());
    }
    // A runtime that does not know the field would run the pod as the host's root.
    let status = context.node.ask(context.node.runtime.status()).await.map_err(|error| error.to_string())?;
    let features = status.runtime_handlers.iter().find(|it| it.name == handler).and_then(|it| it.features.as_ref());
    if !features.is_some_and(|features| features.user_namespaces) {
        let lacking = if handler.is_empty() { "runtime".into() } else { format!("RuntimeClass handler {handler:?}") };
        return Err(format!("can't set `spec.hostUsers: false`, {lacking} does not support user namespaces"));
    }
    take(context, false).await
}

/// For a sandbox that an earlier process made, be that minke or the kubelet.
pub(crate) async fn of_running_sandbox(context: &PodContext) -> Result<UserNamespace, String> {
    if is_wanted(context) { take(context, true).await } else { Ok(of_host()) }
}

/// For when the pod has stopped for good. Its directory's removal does the same.
pub(crate) async fn release(context: &PodContext) -> io::Result<()> {
    if !is_wanted(context) {
        return Ok(());
    }
    let own = context.clone();
    context.blocking(move || Ranges::of(&own.node.config).release(&own.paths.root)).await
}

fn is_wanted(context: &PodContext) -> bool {
    context.pod.spec().host_users == Some(false)
}

fn of_host() -> UserNamespace {
    UserNamespace { mode: NamespaceMode::Node.into(), ..Default::default() }
}

async fn take(context: &PodContext, is_in_use: bool) -> Result<UserNamespace, String> {
    let own = context.clone();
    let taken = context.blocking(move || {
        let config = &own.node.config;
        own.paths.create()?;
        Ranges::of(config).take(&own.paths.root, is_in_use, || Pool::of_machine(config.ids_per_pod))
    });
    let Range { first, length } =
        taken.await.map_err(|error| format!("cannot give the pod a user namespace: {error}"))?;
    let ids = vec![IdMapping { container_id: 0, host_id: first, length }];
    Ok(UserNamespace { mode: NamespaceMode::Pod.into(), uids: ids.clone(), gids: ids })
}
