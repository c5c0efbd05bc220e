//! Changes a container's limits in place.

use anyhow::Result;
use minke_cri::{ContainerResources, ContainerState, LinuxContainerResources};
use oci_spec::runtime::LinuxResources;

use super::{Container, Record};
use crate::oci::resources;
use crate::record;
use crate::shared::blocking;

impl Container {
    /// The status shows the new limits only once they hold. A container that has not started will start with them.
    pub(crate) async fn resize(&self, asked: &LinuxContainerResources) -> Result<()> {
        let _changing = self.bundle_in_use.lock().await;
        let cgroups = &self.sandbox.shared.config.cgroups;
        let before = self.peek(|status| status.resources.clone()).and_then(|it| it.linux).unwrap_or_default();
        let after = resources::merge(&before, asked);
        let mut limits = resources::to_oci(&after, cgroups)?;
        if self.state() == ContainerState::Running
            && let Err(error) = self.apply(&limits).await
        {
            // Some of them may have been set. The first failure is the one to report.
            let _ = self.apply(&resources::to_oci(&before, cgroups)?).await;
            return Err(error.context("changing the container's limits"));
        }

        let mut spec = self.bundle.read_spec()?;
        if let Some(linux) = spec.linux_mut() {
            limits.set_devices(linux.resources().as_ref().and_then(|old| old.devices().clone()));
            linux.set_resources(Some(limits));
        }
        self.bundle.replace_spec(&spec)?;
        let after = Some(ContainerResources { linux: Some(after) });
        if self.sandbox.shared.keeps_records {
            record::amend(&self.bundle.state, |record: &mut Record| record.status.resources.clone_from(&after))?;
        }
        self.status.send_modify(|status| status.resources = after);
        Ok(())
    }

    async fn apply(&self, limits: &LinuxResources) -> Result<()> {
        if let Some(handler) = &self.sandbox.handler {
            return handler.update(&self.id, &self.bundle.state, limits).await;
        }
        let (cgroup, limits) = (self.bundle.cgroup.clone(), minke_keeper::limits(limits));
        // Lowering a memory limit waits while the kernel reclaims.
        blocking(move || Ok(cgroup.apply(&limits)?)).await
    }
}
