//! Volumes and their mounts. Sources that need a storage driver are held only to the field table.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{Container, DownwardAPIVolumeFile, KeyToPath, PodSpec, Volume, VolumeProjection};

use super::environment::{VOLUME_FIELDS, field_selector, resource_selector};
use crate::Quantity;
use crate::field_path::At;
use minke_model::formats::{anything, descending_path, dns_label, path, path_without_parent, volume_file};

const HOST_PATH_TYPES: [&str; 8] =
    ["", "Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket", "CharDevice", "BlockDevice"];

/// The paths of the files in one projected volume.
type Paths<'v> = BTreeSet<&'v str>;

/// Returns the volumes by name.
pub(super) fn volumes<'v>(spec: &'v PodSpec, at: &At) -> BTreeMap<&'v str, &'v Volume> {
    let mut names = BTreeSet::new();
    for (volume, at) in at.each("volumes", &spec.volumes) {
        at.text("name", &volume.name, dns_label);
        at.unique("name", &volume.name, &mut names);
        at.one_of(&sources(volume));
        source(volume, &at);
    }
    spec.volumes.iter().flatten().map(|volume| (volume.name.as_str(), volume)).collect()
}

/// Each kind of source, and whether the volume has it.
fn sources(volume: &Volume) -> [(&'static str, bool); 30] {
    macro_rules! sources {
        ($($field:ident $name:literal)*) => {{
            // With no `..`, a source that a later version adds cannot be missed.
            let Volume { name: _, $($field),* } = volume;
            [$(($name, $field.is_some())),*]
        }};
    }
    sources! {
        empty_dir "emptyDir" host_path "hostPath" config_map "configMap" secret "secret" downward_api "downwardAPI"
        projected "projected" persistent_volume_claim "persistentVolumeClaim" ephemeral "ephemeral" image "image"
        aws_elastic_block_store "awsElasticBlockStore" azure_disk "azureDisk" azure_file "azureFile" cephfs "cephfs"
        cinder "cinder" csi "csi" fc "fc" flex_volume "flexVolume" flocker "flocker"
        gce_persistent_disk "gcePersistentDisk" git_repo "gitRepo" glusterfs "glusterfs" iscsi "iscsi" nfs "nfs"
        photon_persistent_disk "photonPersistentDisk" portworx_volume "portworxVolume" quobyte "quobyte" rbd "rbd"
        scale_io "scaleIO" storageos "storageos" vsphere_volume "vsphereVolume"
    }
}

fn source(volume: &Volume, at: &At) {
    at.gated("image", volume.image.is_some(), "ImageVolume");
    if let Some((source, at)) = at.set("emptyDir.sizeLimit", &volume.empty_dir) {
        let limit = source.size_limit.as_ref().and_then(|text| Quantity::try_from(text).ok());
        at.require(limit.unwrap_or_default() >= Quantity::ZERO, "must not be negative");
    }
    if let Some((source, at)) = at.set("hostPath", &volume.host_path) {
        at.text("path", &source.path, path_without_parent);
        at.choice("type", &source.type_, &HOST_PATH_TYPES);
    }
    if let Some((source, at)) = at.set("persistentVolumeClaim", &volume.persistent_volume_claim) {
        at.text("claimName", &source.claim_name, anything);
    }
    if let Some((source, at)) = at.set("configMap", &volume.config_map) {
        mode("defaultMode", source.default_mode, &at);
        object_files(("name", &source.name), &source.items, None, &at);
    }
    if let Some((source, at)) = at.set("secret", &volume.secret) {
        mode("defaultMode", source.default_mode, &at);
        object_files(("secretName", source.secret_name.as_deref().unwrap_or_default()), &source.items, None, &at);
    }
    if let Some((source, at)) = at.set("downwardAPI", &volume.downward_api) {
        mode("defaultMode", source.default_mode, &at);
        downward_files(&source.items, None, &at);
    }
    if let Some((source, at)) = at.set("projected", &volume.projected) {
        mode("defaultMode", source.default_mode, &at);
        let mut paths = Paths::new();
        at.each("sources", &source.sources).for_each(|(each, at)| projection(each, &mut paths, &at));
    }
}

fn projection<'v>(source: &'v VolumeProjection, paths: &mut Paths<'v>, at: &At) {
    at.gated("clusterTrustBundle", source.cluster_trust_bundle.is_some(), "ClusterTrustBundleProjection");
    at.gated("podCertificate", source.pod_certificate.is_some(), "PodCertificateRequest");
    let kinds = [
        ("configMap", source.config_map.is_some()),
        ("secret", source.secret.is_some()),
        ("downwardAPI", source.downward_api.is_some()),
        ("serviceAccountToken", source.service_account_token.is_some()),
    ];
    if kinds.iter().any(|(_, is_set)| *is_set) {
        at.one_of(&kinds);
    }
    let objects = [
        at.set("configMap", &source.config_map).map(|(map, at)| (&map.name, &map.items, at)),
        at.set("secret", &source.secret).map(|(secret, at)| (&secret.name, &secret.items, at)),
    ];
    for (name, items, at) in objects.into_iter().flatten() {
        object_files(("name", name), items, Some(paths), &at);
    }
    if let Some((downward, at)) = at.set("downwardAPI", &source.downward_api) {
        downward_files(&downward.items, Some(paths), &at);
    }
    if let Some((token, at)) = at.set("serviceAccountToken", &source.service_account_token) {
        at.number("expirationSeconds", token.expiration_seconds, 600..=1 << 32);
        file(&token.path, None, None, &at);
    }
}

/// The files of a ConfigMap or Secret, and the field that names it.
fn object_files<'v>(
    (field, name): (&str, &str),
    items: &'v Option<Vec<KeyToPath>>,
    mut paths: Option<&mut Paths<'v>>,
    at: &At,
) {
    at.text(field, name, anything);
    for (item, at) in at.each("items", items) {
        at.text("key", &item.key, anything);
        file(&item.path, item.mode, paths.as_deref_mut(), &at);
    }
}

fn downward_files<'v>(items: &'v Option<Vec<DownwardAPIVolumeFile>>, mut paths: Option<&mut Paths<'v>>, at: &At) {
    for (item, at) in at.each("items", items) {
        file(&item.path, item.mode, paths.as_deref_mut(), &at);
        at.one_of(&[("fieldRef", item.field_ref.is_some()), ("resourceFieldRef", item.resource_field_ref.is_some())]);
        field_selector(&item.field_ref, &VOLUME_FIELDS, &at);
        resource_selector(&item.resource_field_ref, &at);
        if let Some(selector) = &item.resource_field_ref {
            at.text("resourceFieldRef.containerName", selector.container_name.as_deref().unwrap_or_default(), anything);
        }
    }
}

fn file<'v>(path: &'v str, bits: Option<i32>, paths: Option<&mut Paths<'v>>, at: &At) {
    at.text("path", path, volume_file);
    mode("mode", bits, at);
    if let Some(paths) = paths {
        at.unique("path", path, paths);
    }
}

fn mode(name: &str, bits: Option<i32>, at: &At) {
    if let Some(bits) = bits.filter(|bits| !(0..=0o777).contains(bits)) {
        let advice = "an octal mode needs its leading 0 in YAML, and JSON has only decimal (0644 is 420)";
        at.field(name).error(format_args!("{bits} must be from 0 to 0777 (511); {advice}"));
    }
}

pub(super) fn mounts(container: &Container, volumes: &BTreeMap<&str, &Volume>, at: &At) {
    let privileged = container.security_context.as_ref().is_some_and(|context| context.privileged == Some(true));
    let mut targets = BTreeSet::new();
    for (mount, at) in at.each("volumeMounts", &container.volume_mounts) {
        let name = &mount.name;
        at.field("name").require(volumes.contains_key(name.as_str()), format_args!("the pod has no volume {name:?}"));
        at.text("mountPath", &mount.mount_path, path);
        at.unique("mountPath", &mount.mount_path, &mut targets);
        at.optional_text("subPath", &mount.sub_path, descending_path);
        at.optional_text("subPathExpr", &mount.sub_path_expr, descending_path);
        let both = mount.sub_path.is_some() && mount.sub_path_expr.is_some();
        at.field("subPathExpr").require(!both, "cannot be set together with subPath");

        at.choice("mountPropagation", &mount.mount_propagation, &["None", "HostToContainer", "Bidirectional"]);
        let propagation = mount.mount_propagation.as_deref().unwrap_or("None");
        let cause = "can be Bidirectional only in a privileged container";
        at.field("mountPropagation").require(privileged || propagation != "Bidirectional", cause);
        at.choice("recursiveReadOnly", &mount.recursive_read_only, &["Disabled", "IfPossible", "Enabled"]);
        if matches!(mount.recursive_read_only.as_deref(), Some("IfPossible" | "Enabled")) {
            let holds = mount.read_only == Some(true) && propagation == "None";
            at.field("recursiveReadOnly").require(holds, "needs `readOnly: true`, and no mountPropagation");
        }
    }
    for (device, at) in at.each("volumeDevices", &container.volume_devices) {
        let volume = volumes.get(device.name.as_str());
        let is_claim =
            volume.is_some_and(|volume| volume.persistent_volume_claim.is_some() || volume.ephemeral.is_some());
        at.field("name").require(is_claim, "must name a persistentVolumeClaim or ephemeral volume of the pod");
        at.text("devicePath", &device.device_path, path_without_parent);
        at.unique("devicePath", &device.device_path, &mut targets);
    }
}
