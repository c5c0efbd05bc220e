//! Makes a sandbox, or takes over one that an earlier process made.

use std::os::fd::AsFd;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::future::OptionFuture;
use minke_cgroups::Cgroup;
use minke_cri::{NamespaceMode, PodSandboxConfig};
use minke_keeper::protocol;

use super::{Files, Record, Sandbox, Stage, hostname, namespaces, remove_traces, sysctls, users};
use crate::keeper::{CATCH_UP_TIMEOUT, Keeper, QUIT_TIMEOUT};
use crate::shared::{Shared, new_id, now};
use crate::{cgroups, record, selinux, unsupported};

impl Sandbox {
    /// After a failure nothing is left.
    pub(crate) async fn run(shared: &Arc<Shared>, config: &PodSandboxConfig, handler: &str) -> Result<Arc<Self>> {
        unsupported::refuse_in_sandbox(config)?;
        let id = new_id()?;
        let cgroup_parent = cgroups::choose_parent(&shared.config, config, &id)?;
        let own_cgroup = cgroup_parent.child(&id)?;
        let files = Files::at(shared.config.state_directory.join(&id));
        let has_users = users(&namespaces(config))?.is_some();
        let handler = shared.handlers.choose(handler, files.handler_state(), has_users).await?;
        // Held until the sandbox has its own hold on the level.
        let labels = selinux::for_sandbox(config, &shared.levels)?;
        let mut record = Record {
            stage: Stage::Making,
            config: config.clone(),
            handler,
            cgroup_parent: cgroup_parent.path().to_owned(),
            created_at: now(),
            reaper_pid: None,
            attachment: None,
            takes_profiles: true,
            labels: labels.as_deref().cloned(),
        };
        match make(shared, &id, &mut record, &files, &own_cgroup).await {
            Ok(keeper) => Ok(Self::assemble(shared, id, record, cgroup_parent, keeper)),
            Err(error) => {
                if let Err(left) = remove_traces(&files, Some(own_cgroup)).await {
                    tracing::warn!("cleaning up after a sandbox that failed to start: {left:#}");
                }
                Err(error)
            }
        }
    }

    /// It has no containers yet. One that was half made, half removed or has lost its record is removed, and gives
    /// `None`.
    pub(crate) async fn adopt(shared: &Arc<Shared>, id: &str) -> Result<Option<Arc<Self>>> {
        let files = Files::at(shared.config.state_directory.join(id));
        let is_whole =
            |it: &Record| it.config.metadata.is_some() && shared.config.cgroups.cgroup(&it.cgroup_parent).is_ok();
        let record = record::recover(files.directory(), is_whole)?;
        let keeper = Keeper::find(files.directory(), record.as_ref().and_then(|record: &Record| record.reaper_pid))?;
        let cgroup_parent = record.as_ref().map(|it| shared.config.cgroups.cgroup(&it.cgroup_parent)).transpose()?;
        let own_cgroup = cgroup_parent.as_ref().map(|parent| parent.child(id)).transpose()?;
        if let Some((record, parent)) = record.filter(|record| record.stage != Stage::Making).zip(cgroup_parent) {
            return Ok(Some(Self::assemble(shared, id.to_owned(), record, parent, keeper)));
        }
        if let Err(error) = keeper.quit(CATCH_UP_TIMEOUT).await.and(remove_traces(&files, own_cgroup).await) {
            tracing::warn!("removing the unfinished sandbox {id}: {error:#}");
        }
        Ok(None)
    }
}

async fn make(shared: &Shared, id: &str, record: &mut Record, files: &Files, own_cgroup: &Cgroup) -> Result<Keeper> {
    let config = &record.config;
    let namespaces = namespaces(config);
    let (own_network, own_ipc) = (namespaces.network() != NamespaceMode::Node, namespaces.ipc() != NamespaceMode::Node);
    let asked_sysctls = config.linux.iter().flat_map(|linux| &linux.sysctls);
    let users = users(&namespaces)?;
    let request = protocol::Sandbox {
        directory: files.directory().to_owned(),
        own_network,
        own_ipc,
        hostname: own_network.then(|| hostname(config)),
        sysctls: sysctls::for_sandbox(asked_sysctls, own_network, own_ipc, users)?,
        users,
        reaper_cgroup: match cgroups::is_own_scope(&own_cgroup.parent(), id) {
            // It is moved from there when the scope is made.
            true => Some(shared.keepers.cgroup.clone()),
            false => (namespaces.pid() == NamespaceMode::Pod).then(|| own_cgroup.path().to_owned()),
        },
    };
    let save = |record: &Record| if shared.keeps_records { record::write(files.directory(), record) } else { Ok(()) };
    files.create(config, own_ipc, users)?;
    // Before there is a cgroup, which only the record leads to.
    save(record)?;
    let (keeper, netns) = shared.keepers.spawn(&request).await?;

    let network = &shared.config.network;
    let finish = async {
        let attach = OptionFuture::from(own_network.then(|| network.attach(id, &record.config, netns.as_fd())));
        let scope = cgroups::start_scope(own_cgroup, keeper.reaper_pid(), &record.config);
        let (scoped, attached) = tokio::join!(scope, attach);
        record.attachment = attached.transpose().context("connecting the pod")?;
        scoped?;
        (record.stage, record.reaper_pid) = (Stage::Made, keeper.reaper_pid());
        save(record)
    };
    let Err(error) = finish.await else { return Ok(keeper) };
    let detached = match &record.attachment {
        Some(attachment) => network.detach(attachment).await,
        None => Ok(()),
    };
    keeper.quit(QUIT_TIMEOUT).await.and(detached).and(Err(error))
}
