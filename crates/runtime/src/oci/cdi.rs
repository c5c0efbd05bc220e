//! Adds to a container what its CDI devices need.

use std::collections::HashSet;

use anyhow::{Context, Result};
use minke_cdi::{DeviceNode, Edits};
use minke_cri::ContainerConfig;
use minke_keeper::protocol::Users;
use oci_spec::runtime::{Hook, Hooks, LinuxDevice, LinuxDeviceType, Mount, Spec, User};

use super::{clean_path, devices};
use crate::error::invalid;
use crate::sandbox::Sandbox;

/// The one kind that the keeper runs by itself. A sandbox's handler runs them all.
const OWN_HOOK: &str = "createContainer";

pub(super) fn apply(spec: &mut Spec, config: &ContainerConfig, sandbox: &Sandbox) -> Result<()> {
    let asked = config.cdi_devices.iter().map(|device| device.name.as_str());
    let names: Vec<_> = asked.chain(minke_cdi::names_in(&config.annotations)).collect();
    if names.is_empty() {
        return Ok(());
    }
    let all = minke_cdi::resolve(&names, &minke_cdi::DIRECTORIES).map_err(|error| invalid(format!("{error:#}")))?;
    let applied = all.into_iter().try_for_each(|edits| add(spec, edits, sandbox));
    applied.with_context(|| format!("adding the CDI devices {}", names.join(", ")))
}

/// Each part takes the place of what the container has under the same name.
fn add(spec: &mut Spec, edits: Edits, sandbox: &Sandbox) -> Result<()> {
    let Edits { env, device_nodes, mounts, hooks, additional_gids } = edits;
    let process = spec.process_mut().as_mut().context("the configuration has no process")?;
    let name = |entry: &String| entry.split('=').next().map(String::from);
    replace(process.env_mut(), env, name);
    let mut user = process.user().clone();
    let groups = additional_gids.into_iter().filter(|group| *group != 0).collect();
    replace(user.additional_gids_mut(), groups, |group| *group);
    process.set_user(user.clone());

    let linux = spec.linux_mut().get_or_insert_default();
    let nodes = device_nodes.iter().map(|asked| node(asked, &user, sandbox.users).with_context(|| asked.path.clone()));
    let nodes = nodes.collect::<Result<Vec<_>>>()?;
    let rules = linux.resources_mut().get_or_insert_default().devices_mut().get_or_insert_default();
    for (node, asked) in nodes.iter().zip(&device_nodes).filter(|(node, _)| node.typ() != LinuxDeviceType::P) {
        let access = asked.permissions.as_deref().filter(|access| !access.is_empty()).unwrap_or("rwm");
        // A first rule that allows everything is a privileged container's.
        if access != "none" && !rules.first().is_some_and(|first| first.allow()) {
            rules.push(devices::allowing(node, access));
        }
    }
    replace(linux.devices_mut(), nodes, |node| node.path().clone());

    replace(spec.mounts_mut(), mounts.into_iter().map(mount).collect(), |mount| mount.destination().clone());
    // Parents first, so that none hides another.
    spec.mounts_mut().iter_mut().for_each(|all| all.sort_by_key(|mount| mount.destination().components().count()));
    hooks
        .into_iter()
        .try_for_each(|hook| add_hook(spec.hooks_mut().get_or_insert_default(), hook, sandbox.handler.is_some()))
}

fn replace<T, Key: Eq + std::hash::Hash>(all: &mut Option<Vec<T>>, newer: Vec<T>, key: impl Fn(&T) -> Key) {
    if newer.is_empty() {
        return;
    }
    let (all, mut seen) = (all.get_or_insert_default(), HashSet::new());
    all.extend(newer);
    all.reverse();
    all.retain(|each| seen.insert(key(each)));
    all.reverse();
}

/// It belongs to the container's user, unless it names an owner.
fn node(asked: &DeviceNode, user: &User, users: Option<Users>) -> Result<LinuxDevice> {
    let kind = match asked.kind.as_deref().unwrap_or_default() {
        "" => None,
        "b" => Some(LinuxDeviceType::B),
        "c" | "u" => Some(LinuxDeviceType::C),
        "p" => Some(LinuxDeviceType::P),
        other => return Err(invalid(format!("a device's type is b, c, u or p, and not {other:?}"))),
    };
    let (mut node, major) = (LinuxDevice::default(), asked.major.filter(|major| *major != 0));
    if kind.is_none() || major.is_none() && kind != Some(LinuxDeviceType::P) {
        node = devices::of_host(asked.host_path.as_ref().filter(|path| !path.is_empty()).unwrap_or(&asked.path))?;
        if kind.is_some_and(|kind| kind != node.typ()) {
            return Err(invalid("the host's device is of another type"));
        }
    }
    if let Some(major) = major {
        node.set_major(major).set_minor(asked.minor.unwrap_or(0));
    }
    let (kind, mode) = (kind.unwrap_or(node.typ()), asked.file_mode.map(|mode| mode & 0o7777).or(node.file_mode()));
    node.set_path(clean_path(&asked.path)).set_typ(kind).set_file_mode(mode);
    let (uid, gid) = (asked.uid.unwrap_or(user.uid()), asked.gid.unwrap_or(user.gid()));
    // The keeper takes a node's owners for the host's ids.
    let (uid, gid) = users.map_or((Some(uid), Some(gid)), |users| (users.uids.on_host(uid), users.gids.on_host(gid)));
    node.set_uid(uid).set_gid(gid);
    Ok(node)
}

fn mount(asked: minke_cdi::Mount) -> Mount {
    let (mut options, kind) = (asked.options.unwrap_or_default(), asked.kind.filter(|kind| !kind.is_empty()));
    let kind = kind.unwrap_or_else(|| "bind".into());
    if kind == "bind" && !options.iter().any(|option| option == "bind" || option == "rbind") {
        options.push("bind".into());
    }
    let mut mount = Mount::default();
    mount.set_destination(clean_path(&asked.container_path)).set_source(Some(asked.host_path));
    mount.set_typ(Some(kind)).set_options(Some(options));
    mount
}

fn add_hook(hooks: &mut Hooks, asked: minke_cdi::Hook, has_handler: bool) -> Result<()> {
    let minke_cdi::Hook { hook_name, path, args, env, timeout } = asked;
    let list = match hook_name.as_str() {
        OWN_HOOK => hooks.create_container_mut(),
        other if !has_handler => {
            let cause =
                format!("minke runs only {OWN_HOOK} hooks: a {other} hook needs a RuntimeClass, such as one for crun");
            return Err(invalid(cause));
        }
        // It is deprecated in favour of the other, which runs at the same moment.
        "prestart" | "createRuntime" => hooks.create_runtime_mut(),
        "startContainer" => hooks.start_container_mut(),
        "poststart" => hooks.poststart_mut(),
        "poststop" => hooks.poststop_mut(),
        other => return Err(invalid(format!("there is no kind of hook called {other:?}"))),
    };
    let mut hook = Hook::default();
    hook.set_path(path).set_args(args).set_env(env).set_timeout(timeout.filter(|seconds| *seconds > 0));
    list.get_or_insert_default().push(hook);
    Ok(())
}
