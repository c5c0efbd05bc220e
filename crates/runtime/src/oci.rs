//! Turns CRI's description of a container into an OCI runtime configuration, with containerd 2's defaults.

mod apparmor;
mod capabilities;
mod cdi;
mod devices;
mod mounts;
mod process;
pub(crate) mod resources;
mod seccomp;
mod user;

use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use minke_cgroups::{Cgroup, Version};
use minke_cri::{
    ContainerConfig, ContainerUser, LinuxContainerSecurityContext, Mount, MountPropagation, NamespaceMode,
};
use minke_keeper::protocol::{IdRange, ImageVolume, ROOT};
use minke_lsm::selinux::Labels;
use oci_spec::runtime::{
    Linux, LinuxIdMapping, LinuxIdMappingBuilder, LinuxNamespace, LinuxNamespaceBuilder, LinuxNamespaceType as Kind,
    RootBuilder, Spec, SpecBuilder,
};

use self::user::Identity;
use crate::error::invalid;
use crate::images::OpenImage;
use crate::sandbox::Sandbox;

pub(crate) struct Request<'a> {
    pub(crate) sandbox: &'a Sandbox,
    pub(crate) config: &'a ContainerConfig,
    pub(crate) image: &'a OpenImage,
    /// Those that the image declares with `VOLUME`.
    pub(crate) image_volumes: &'a [Mount],
    /// One for each of the configuration's mounts that is of an image.
    pub(crate) mounted_images: &'a [ImageVolume],
    pub(crate) labels: Option<&'a Labels>,
    pub(crate) cgroup: &'a Cgroup,
    /// The first process of the container whose process namespace it joins.
    pub(crate) target_pid: Option<i32>,
}

impl Request<'_> {
    /// Also returns who the container will run as.
    pub(crate) fn to_spec(&self) -> Result<(Spec, ContainerUser)> {
        let linux = self.config.linux.clone().unwrap_or_default();
        let (security, limits) = (linux.security_context.unwrap_or_default(), linux.resources.unwrap_or_default());
        let identity =
            Identity::resolve(&security, &self.image.config.user, &user::Accounts::read(&self.image.view())?)?;
        self.sandbox.users.iter().try_for_each(|users| identity.check_within(users))?;
        let capabilities = capabilities::choose(&security, &capabilities::held()?)?;

        let (nodes, rules) = devices::for_container(&self.config.devices, security.privileged)?;
        let mut resources = resources::to_oci(&limits, &self.sandbox.shared.config.cgroups)?;
        resources.set_devices(Some(rules));

        let mut linux = Linux::default();
        linux
            .set_cgroups_path(Some(self.cgroup.path().into()))
            .set_namespaces(Some(self.namespaces(&security)?))
            .set_resources(Some(resources))
            .set_devices((!nodes.is_empty()).then_some(nodes))
            .set_rootfs_propagation(self.root_propagation())
            .set_uid_mappings(self.sandbox.users.map(|users| id_mappings(users.uids)).transpose()?)
            .set_gid_mappings(self.sandbox.users.map(|users| id_mappings(users.gids)).transpose()?)
            .set_mount_label(self.labels.and_then(|labels| labels.files.clone()));
        if security.privileged {
            linux.set_masked_paths(None).set_readonly_paths(None);
        } else {
            linux
                .set_masked_paths(Some(security.masked_paths.clone()))
                .set_readonly_paths(Some(security.readonly_paths.clone()))
                .set_seccomp(seccomp::profile(&security, &capabilities.all)?);
        }

        let mut process = process::describe(self, &security, &identity, capabilities, limits.oom_score_adj)?;
        process
            .set_apparmor_profile(apparmor::profile(&security, self.sandbox)?)
            .set_selinux_label(self.labels.filter(|_| !security.privileged).map(|labels| labels.process.clone()));

        let mut spec = SpecBuilder::default()
            .root(RootBuilder::default().path(ROOT).readonly(security.readonly_rootfs).build()?)
            .process(process)
            .mounts(mounts::list(self, &security)?)
            .linux(linux)
            .build()?;
        spec.set_hostname(None);
        cdi::apply(&mut spec, self.config, self.sandbox)?;
        Ok((spec, identity.to_cri()))
    }

    fn cgroup_version(&self) -> Version {
        self.sandbox.shared.config.cgroups.version()
    }

    /// A kind that is not listed stays the host's.
    fn namespaces(&self, security: &LinuxContainerSecurityContext) -> Result<Vec<LinuxNamespace>> {
        let (pod, keeper) = (self.sandbox.namespaces(), &self.sandbox.keeper);
        let mut wanted = vec![(Kind::Mount, None)];
        if self.sandbox.users.is_some() {
            wanted.push((Kind::User, Some(self.sandbox.files.user_namespace())));
        }
        if pod.network() != NamespaceMode::Node {
            wanted.extend([(Kind::Network, Some(keeper.namespace("net"))), (Kind::Uts, Some(keeper.namespace("uts")))]);
        }
        if pod.ipc() != NamespaceMode::Node {
            wanted.push((Kind::Ipc, Some(keeper.namespace("ipc"))));
        }
        match (security.namespace_options.as_ref().unwrap_or(&pod).pid(), self.sandbox.shared_pid_namespace()) {
            (NamespaceMode::Node, _) => {}
            (NamespaceMode::Container, _) => wanted.push((Kind::Pid, None)),
            (NamespaceMode::Pod, Some(shared)) => wanted.push((Kind::Pid, Some(shared))),
            (NamespaceMode::Pod, None) if pod.pid() == NamespaceMode::Node => {}
            (NamespaceMode::Pod, None) => return Err(invalid("the sandbox has no process namespace to share")),
            (NamespaceMode::Target, _) => {
                let pid = self.target_pid.ok_or_else(|| invalid("no container is named to share processes with"))?;
                wanted.push((Kind::Pid, Some(format!("/proc/{pid}/ns/pid").into())));
            }
        }
        if self.cgroup_version() == Version::V2 && !security.privileged {
            wanted.push((Kind::Cgroup, None));
        }
        let build = |(kind, path): (Kind, Option<PathBuf>)| {
            let mut namespace = LinuxNamespaceBuilder::default().typ(kind).build()?;
            namespace.set_path(path);
            Ok(namespace)
        };
        wanted.into_iter().map(build).collect()
    }

    fn root_propagation(&self) -> Option<String> {
        let any = |wanted| self.config.mounts.iter().any(|mount| mount.propagation() == wanted);
        let shared = any(MountPropagation::Bidirectional).then_some("rshared");
        shared.or(any(MountPropagation::HostToContainer).then_some("rslave")).map(String::from)
    }
}

fn id_mappings(range: IdRange) -> Result<Vec<LinuxIdMapping>> {
    Ok(vec![LinuxIdMappingBuilder::default().container_id(0_u32).host_id(range.first).size(range.length).build()?])
}

/// The image that is mounted in place of a host path.
pub(crate) fn image_of(mount: &Mount) -> Option<&str> {
    mount.image.as_ref().map(|spec| spec.image.as_str()).filter(|name| !name.is_empty())
}

/// A path in a container: absolute, and with no `.` or `..`.
pub(crate) fn clean_path(path: &str) -> PathBuf {
    let mut clean = PathBuf::from("/");
    for component in Path::new(path).components() {
        match component {
            Component::Normal(name) => clean.push(name),
            Component::ParentDir => drop(clean.pop()),
            _ => {}
        }
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cleaned_path_is_absolute_and_plain() {
        for (given, clean) in
            [("", "/"), ("data", "/data"), ("/a//b/./c/", "/a/b/c"), ("/../a/../../proc/x", "/proc/x")]
        {
            assert_eq!(clean_path(given).to_str(), Some(clean));
        }
    }
}
