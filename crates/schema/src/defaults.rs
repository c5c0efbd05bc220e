//! The values that an API server of Kubernetes 1.34 gives to fields that were left out.
//!
//! Upstream cannot tell an empty string or a zero from an absent field in most places. Here they become absent.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{
    AppArmorProfile, Container, DownwardAPIVolumeFile, HTTPGetAction, ObjectFieldSelector, Pod, PodSpec, Probe,
    ResourceRequirements, Secret, Volume,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity as QuantityText;

use crate::resources::{is_huge_pages, is_pod_level};
use crate::{Quantity, Resources};

pub(crate) const APPARMOR_ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";
const FILE_MODE: i32 = 0o644;

/// A name for `generateName`: at most 63 characters, and no vowels in the random part, so that it spells nothing.
pub(crate) fn generated_name(prefix: &str) -> String {
    let suffix = (0..5).filter_map(|_| fastrand::choice(b"bcdfghjklmnpqrstvwxz2456789").map(|byte| char::from(*byte)));
    prefix.chars().take(58).chain(suffix).collect()
}

pub(crate) fn secret(secret: &mut Secret) {
    text(&mut secret.type_, "Opaque");
    for (key, value) in secret.string_data.take().into_iter().flatten() {
        secret.data.get_or_insert_default().insert(key, ByteString(value.into_bytes()));
    }
}

pub(crate) fn pod(pod: &mut Pod) {
    let Some(spec) = &mut pod.spec else { return };
    text(&mut spec.dns_policy, "ClusterFirst");
    text(&mut spec.restart_policy, "Always");
    text(&mut spec.scheduler_name, "default-scheduler");
    text(&mut spec.service_account, "default");
    text(&mut spec.service_account_name, spec.service_account.as_deref().unwrap_or_default());
    spec.service_account.clone_from(&spec.service_account_name);
    [&mut spec.hostname, &mut spec.subdomain, &mut spec.priority_class_name].into_iter().for_each(unset_if_zero);
    spec.enable_service_links.get_or_insert(true);
    spec.security_context.get_or_insert_default();
    let grace = spec.termination_grace_period_seconds.get_or_insert(30);
    if *grace < 0 {
        *grace = 1;
    }
    for each in spec.init_containers.iter_mut().flatten().chain(&mut spec.containers) {
        container(each, spec.host_network == Some(true));
        app_armor_from_annotation(each, pod.metadata.annotations.as_ref());
    }
    spec.volumes.iter_mut().flatten().for_each(volume);
    round(&mut spec.overhead);
    pod_resources(spec);
}

fn container(container: &mut Container, host_network: bool) {
    text(&mut container.image_pull_policy, pull_policy(container.image.as_deref().unwrap_or_default()));
    text(&mut container.termination_message_path, "/dev/termination-log");
    text(&mut container.termination_message_policy, "File");
    unset_if_zero(&mut container.working_dir);
    for port in container.ports.iter_mut().flatten() {
        text(&mut port.protocol, "TCP");
        [&mut port.name, &mut port.host_ip].into_iter().for_each(unset_if_zero);
        unset_if_zero(&mut port.host_port);
        if host_network {
            port.host_port.get_or_insert(port.container_port);
        }
    }
    for variable in container.env.iter_mut().flatten() {
        unset_if_zero(&mut variable.value);
        variable.value_from.iter_mut().for_each(|source| field_selector(&mut source.field_ref));
    }
    container.env_from.iter_mut().flatten().for_each(|source| unset_if_zero(&mut source.prefix));
    for mount in container.volume_mounts.iter_mut().flatten() {
        [&mut mount.sub_path, &mut mount.sub_path_expr].into_iter().for_each(unset_if_zero);
    }
    let probes = [&mut container.liveness_probe, &mut container.readiness_probe, &mut container.startup_probe];
    probes.into_iter().flatten().for_each(probe);
    let hooks = container.lifecycle.iter_mut().flat_map(|hooks| [&mut hooks.post_start, &mut hooks.pre_stop]);
    hooks.flatten().for_each(|hook| http_get(&mut hook.http_get));
    requests_from_limits(container.resources.get_or_insert_default());
}

/// An image that is named by the tag `latest`, even tacitly, can change.
fn pull_policy(image: &str) -> &'static str {
    let (name, pinned) = image.split_once('@').map_or((image, false), |(name, _)| (name, true));
    match name.rsplit_once(':').map(|(_, tag)| tag).filter(|tag| !tag.contains('/')) {
        Some("latest") => "Always",
        None if !pinned => "Always",
        _ => "IfNotPresent",
    }
}

fn probe(probe: &mut Probe) {
    for (field, default) in [
        (&mut probe.timeout_seconds, 1),
        (&mut probe.period_seconds, 10),
        (&mut probe.success_threshold, 1),
        (&mut probe.failure_threshold, 3),
    ] {
        unset_if_zero(field);
        field.get_or_insert(default);
    }
    http_get(&mut probe.http_get);
    probe.grpc.iter_mut().for_each(|grpc| text(&mut grpc.service, ""));
    probe.tcp_socket.iter_mut().for_each(|socket| unset_if_zero(&mut socket.host));
}

fn http_get(action: &mut Option<HTTPGetAction>) {
    let Some(action) = action else { return };
    text(&mut action.path, "/");
    text(&mut action.scheme, "HTTP");
    unset_if_zero(&mut action.host);
}

fn field_selector(selector: &mut Option<ObjectFieldSelector>) {
    selector.iter_mut().for_each(|selector| text(&mut selector.api_version, "v1"));
}

/// The annotation is the older spelling of the field. Copying it leaves the node one place to look.
fn app_armor_from_annotation(container: &mut Container, annotations: Option<&BTreeMap<String, String>>) {
    let annotation = annotations.and_then(|all| all.get(&format!("{APPARMOR_ANNOTATION}{}", container.name)));
    if let Some(profile) = annotation.and_then(|value| app_armor_profile(value)) {
        container.security_context.get_or_insert_default().app_armor_profile.get_or_insert(profile);
    }
}

/// The profile that an AppArmor annotation's value names.
pub(crate) fn app_armor_profile(annotation: &str) -> Option<AppArmorProfile> {
    let (kind, localhost_profile) = match annotation {
        "runtime/default" => ("RuntimeDefault", None),
        "unconfined" => ("Unconfined", None),
        other => ("Localhost", Some(other.strip_prefix("localhost/")?.into())),
    };
    Some(AppArmorProfile { type_: kind.into(), localhost_profile })
}

fn volume(volume: &mut Volume) {
    if *volume == (Volume { name: volume.name.clone(), ..Volume::default() }) {
        volume.empty_dir.get_or_insert_default();
    }
    volume.empty_dir.iter_mut().for_each(|source| unset_if_zero(&mut source.medium));
    volume.host_path.iter_mut().for_each(|source| text(&mut source.type_, ""));
    let modes = [
        volume.config_map.as_mut().map(|source| &mut source.default_mode),
        volume.secret.as_mut().map(|source| &mut source.default_mode),
        volume.downward_api.as_mut().map(|source| &mut source.default_mode),
        volume.projected.as_mut().map(|source| &mut source.default_mode),
    ];
    for mode in modes.into_iter().flatten() {
        mode.get_or_insert(FILE_MODE);
    }
    volume.downward_api.iter_mut().for_each(|source| downward_files(&mut source.items));
    for source in volume.projected.iter_mut().flat_map(|projected| projected.sources.iter_mut().flatten()) {
        source.downward_api.iter_mut().for_each(|source| downward_files(&mut source.items));
        if let Some(token) = &mut source.service_account_token {
            token.expiration_seconds.get_or_insert(3600);
        }
    }
}

fn downward_files(files: &mut Option<Vec<DownwardAPIVolumeFile>>) {
    files.iter_mut().flatten().for_each(|file| field_selector(&mut file.field_ref));
}

fn requests_from_limits(resources: &mut ResourceRequirements) {
    round(&mut resources.limits);
    round(&mut resources.requests);
    for (name, limit) in resources.limits.iter().flatten() {
        resources.requests.get_or_insert_default().entry(name.clone()).or_insert_with(|| limit.clone());
    }
}

/// With limits of its own, a pod requests what its containers do, or failing that its limits.
fn pod_resources(spec: &mut PodSpec) {
    let Some(mut own) = spec.resources.take() else { return };
    let requests = Resources::requests(Some(&own));
    if requests.iter().next().is_some() || own.limits.iter().flatten().next().is_some() {
        let limits = Resources::of_containers(spec, Resources::limits);
        for (name, limit) in limits.iter().filter(|(name, _)| is_huge_pages(name) && requests.get(name).is_none()) {
            own.limits.get_or_insert_default().entry(name.into()).or_insert(limit.into());
        }
    }
    if own.limits.iter().flatten().next().is_some() {
        let requests = Resources::of_containers(spec, Resources::requests);
        for (name, request) in requests.iter().filter(|(name, _)| is_pod_level(name) && !is_huge_pages(name)) {
            own.requests.get_or_insert_default().entry(name.into()).or_insert(request.into());
        }
    }
    requests_from_limits(spec.resources.insert(own));
}

fn round(list: &mut Option<BTreeMap<String, QuantityText>>) {
    for text in list.iter_mut().flat_map(BTreeMap::values_mut) {
        if let Ok(amount) = Quantity::try_from(&*text) {
            *text = amount.round_to_milli().into();
        }
    }
}

fn text(field: &mut Option<String>, default: &str) {
    unset_if_zero(field);
    field.get_or_insert_with(|| default.into());
}

fn unset_if_zero<T: Default + PartialEq>(field: &mut Option<T>) {
    field.take_if(|value| *value == T::default());
}
