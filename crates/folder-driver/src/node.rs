//! The calls that a node makes. Each may be repeated.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use minke_csi::protocol::{
    self, Capability, CapabilityList, ExpandRequest, ListedCapability, NodeInfo, PublishRequest, StageRequest, Stats,
    Topology, Unit, Usage, VolumeAtPath, VolumeCapability,
};
use minke_grpc::{Router, Status};
use minke_volumes::{Unmounting, bind_device, bind_directory, is_mount, remove_mount_point};
use rustix::mount::{UnmountFlags, unmount};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::Options;

const IMAGE_BYTES: u64 = 16 << 20;
const MAX_VOLUMES: i64 = 100;
const CAPABILITIES: [(&str, Capability); 5] = [
    ("stage", Capability::Stage),
    ("stats", Capability::Stats),
    ("expand", Capability::Expand),
    ("multi-writer", Capability::SingleNodeMultiWriter),
    ("mount-group", Capability::MountGroup),
];

pub(crate) struct Driver {
    options: Options,
    /// By handle.
    devices: Mutex<HashMap<String, (PathBuf, File)>>,
    pub crashed: CancellationToken,
}

pub(crate) fn router(driver: Arc<Driver>) -> Router<Driver> {
    Router::new(driver)
        .on(protocol::GET_INFO, |driver, ()| async move { Ok(driver.info()) })
        .on(protocol::GET_CAPABILITIES, |driver, ()| async move { Ok(driver.capabilities()) })
        .on(protocol::STAGE, Driver::stage)
        .on(protocol::UNSTAGE, Driver::unstage)
        .on(protocol::PUBLISH, Driver::publish)
        .on(protocol::UNPUBLISH, Driver::unpublish)
        .on(protocol::GET_STATS, Driver::stats)
        .on(protocol::EXPAND, Driver::expand)
}

/// Makes the image if it is missing. The device goes when the last who has it open closes it, so none outlives a test.
pub fn loop_device(image: &Path) -> io::Result<(PathBuf, File)> {
    if !image.exists() {
        File::create(image)?.set_len(IMAGE_BYTES)?;
    }
    let made = Command::new("losetup").args(["--find", "--show"]).arg(image).output()?;
    let path = PathBuf::from(String::from_utf8_lossy(&made.stdout).trim());
    let open = File::open(&path).map_err(|_| io::Error::other(String::from_utf8_lossy(&made.stderr)))?;
    Command::new("losetup").arg("--detach").arg(&path).status()?;
    Ok((path, open))
}

fn described(capability: &Option<VolumeCapability>) -> Value {
    let VolumeCapability { block, mount, access_mode } = capability.clone().unwrap_or_default();
    let mount = mount.unwrap_or_default();
    json!({
        "block": block.is_some(), "mode": access_mode,
        "fsType": mount.fs_type, "flags": mount.mount_flags, "group": mount.mount_group,
    })
}

fn is_block(capability: &Option<VolumeCapability>) -> bool {
    capability.as_ref().is_some_and(|capability| capability.block.is_some())
}

impl Driver {
    pub(crate) fn new(options: Options) -> Self {
        Self { options, devices: Mutex::default(), crashed: CancellationToken::new() }
    }

    fn info(&self) -> NodeInfo {
        let Options { name, node, .. } = &self.options;
        let segments = [(format!("topology.{name}/node"), node.clone())].into();
        NodeInfo { node_id: format!("id-of-{node}"), max_volumes: MAX_VOLUMES, topology: Some(Topology { segments }) }
    }

    fn capabilities(&self) -> CapabilityList {
        let own = CAPABILITIES.iter().filter(|(name, _)| self.options.can.iter().any(|can| can == name));
        CapabilityList { capabilities: own.map(|(_, it)| ListedCapability { rpc: Some((*it).into()) }).collect() }
    }

    /// Records a call, and plays its fault. Returns whether the work is to be done.
    async fn begin(&self, call: &str, handle: &str, mut details: Value) -> Result<bool, Status> {
        if handle.is_empty() || handle.starts_with('.') || handle.contains('/') {
            return Err(Status::invalid_argument("a handle must be fit for a file's name"));
        }
        (details["call"], details["handle"], details["node"]) = (call.into(), handle.into(), json!(self.options.node));
        let mut calls = File::options().create(true).append(true).open(self.options.store.join("calls"))?;
        calls.write_all(format!("{details}\n").as_bytes())?;
        loop {
            let fault = fs::read_to_string(self.options.store.join(format!("faults/{handle}.{call}")));
            match fault.unwrap_or_default().trim() {
                "hang" => tokio::time::sleep(Duration::from_millis(20)).await,
                "fail" => return Err(Status::internal("it was told to fail")),
                "lie" => return Ok(false),
                "crash" => {
                    self.crashed.cancel();
                    std::future::pending().await
                }
                _ => return Ok(true),
            }
        }
    }

    fn folder(&self, handle: &str) -> io::Result<PathBuf> {
        let folder = self.options.store.join("volumes").join(handle);
        fs::create_dir_all(&folder).map(|()| folder)
    }

    async fn device(&self, handle: &str) -> io::Result<PathBuf> {
        let mut devices = self.devices.lock().await;
        if let Some((path, _)) = devices.get(handle) {
            return Ok(path.clone());
        }
        let (path, open) = loop_device(&self.options.store.join(format!("volumes/{handle}.img")))?;
        devices.insert(handle.into(), (path.clone(), open));
        Ok(path)
    }

    async fn stage(self: Arc<Self>, request: StageRequest) -> Result<(), Status> {
        let StageRequest { volume_id, publish_context, staging_path, capability, secrets, volume_context } = request;
        let details = json!({
            "path": staging_path, "capability": described(&capability), "secrets": secrets,
            "context": volume_context, "attachment": publish_context,
        });
        if !self.begin("NodeStageVolume", &volume_id, details).await? {
            return Ok(());
        }
        let holder = self.options.store.join("attached").join(&volume_id).read_link();
        if let Some(holder) = holder.ok().filter(|holder| *holder != Path::new(&self.options.node)) {
            return Err(Status::failed_precondition(format!("it is attached to {}", holder.display())));
        }
        if !is_block(&capability) && !is_mount(staging_path.as_ref()) {
            bind_directory(&self.folder(&volume_id)?, staging_path.as_ref(), &[])?;
        }
        Ok(())
    }

    async fn unstage(self: Arc<Self>, VolumeAtPath { volume_id, path }: VolumeAtPath) -> Result<(), Status> {
        if self.begin("NodeUnstageVolume", &volume_id, json!({"path": path})).await? {
            self.devices.lock().await.remove(&volume_id);
            if is_mount(path.as_ref()) {
                unmount(&path, UnmountFlags::empty()).map_err(io::Error::from)?;
            }
        }
        Ok(())
    }

    async fn publish(self: Arc<Self>, request: PublishRequest) -> Result<(), Status> {
        let PublishRequest { volume_id, staging_path, target_path, capability, read_only, .. } = &request;
        let details = json!({
            "path": target_path, "stagingPath": staging_path, "capability": described(capability), "readOnly": read_only,
            "secrets": request.secrets, "context": request.volume_context, "attachment": request.publish_context,
        });
        let target = Path::new(target_path);
        if !self.begin("NodePublishVolume", volume_id, details).await? || is_mount(target) {
            return Ok(());
        }
        if is_block(capability) {
            return Ok(bind_device(&self.device(volume_id).await?, target)?);
        }
        let source = match staging_path.as_str() {
            "" => self.folder(volume_id)?,
            staged if is_mount(staged.as_ref()) => staged.into(),
            _ => return Err(Status::failed_precondition("it is not staged")),
        };
        Ok(bind_directory(&source, target, &Vec::from_iter(read_only.then(|| "ro".into())))?)
    }

    async fn unpublish(self: Arc<Self>, VolumeAtPath { volume_id, path }: VolumeAtPath) -> Result<(), Status> {
        if self.begin("NodeUnpublishVolume", &volume_id, json!({"path": path})).await? {
            remove_mount_point(path.as_ref(), Unmounting::Gentle)?;
        }
        Ok(())
    }

    /// The figures are made up, so that a test can tell them from the disk's.
    async fn stats(self: Arc<Self>, VolumeAtPath { volume_id, path }: VolumeAtPath) -> Result<Stats, Status> {
        self.begin("NodeGetVolumeStats", &volume_id, json!({"path": path})).await?;
        let usage = |unit: Unit, scale: i64| Usage {
            available: 7 * scale,
            total: 10 * scale,
            used: 3 * scale,
            unit: unit.into(),
        };
        Ok(Stats { usage: vec![usage(Unit::Bytes, 1000), usage(Unit::Inodes, 10)] })
    }

    /// A folder has no size, so there is only the record of it.
    async fn expand(self: Arc<Self>, request: ExpandRequest) -> Result<(), Status> {
        let details = json!({
            "path": request.volume_path, "stagingPath": request.staging_path, "bytes": request.required_bytes,
            "secrets": request.secrets,
        });
        self.begin("NodeExpandVolume", &request.volume_id, details).await.map(drop)
    }
}
