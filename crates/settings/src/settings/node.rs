//! The node as the cluster sees it, and the way to the API server.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;
use k8s_openapi::api::core::v1::Taint;
use minke_model::placement::{OPEN_DOMAINS, is_reserved_label};
use minke_schema::{dns_subdomain, label_value, qualified_name};

use super::Rate;
use super::typed::ip_address;
use crate::values::Values;

/// The way to the API server.
#[derive(Clone, Debug)]
pub struct Api {
    pub kubeconfig: PathBuf,
    pub bootstrap_kubeconfig: Option<PathBuf>,
    pub rotate_certificates: bool,
    pub certificate_directory: PathBuf,
    pub rate: Rate,
    /// `None` is no limit.
    pub event_rate: Option<Rate>,
}

/// The Node object and its lease.
#[derive(Clone, Debug)]
pub struct Node {
    /// In lower case. `None` is the machine's host name.
    pub name: Option<String>,
    /// None, one, or one of each family. A lone unspecified address only says which family to prefer.
    pub addresses: Vec<IpAddr>,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    pub external_cloud_provider: bool,
    pub provider_id: Option<String>,
    pub register: bool,
    pub controller_attach_detach: bool,
    /// To be used until the Node object has some.
    pub pod_cidrs: Vec<IpNet>,
    pub status_update_period: Duration,
    pub status_report_period: Duration,
    pub lease_duration: Duration,
    /// `None` is all.
    pub max_images: Option<usize>,
}

impl Api {
    pub(super) fn read(values: &mut Values) -> Option<Self> {
        for name in ["kubeAPIQPS", "kubeAPIBurst", "eventBurst"] {
            if values.get(name) == 0 {
                values.unset(name);
            }
        }
        let (kubeconfig, bootstrap_kubeconfig) = (values.path("--kubeconfig"), values.path("--bootstrap-kubeconfig"));
        let has_a_place = kubeconfig.is_some() || bootstrap_kubeconfig.is_none();
        values.require(
            has_a_place,
            "--bootstrap-kubeconfig",
            "needs --kubeconfig, which is where its result is written",
        );
        if kubeconfig.is_none() {
            let idle = ["rotateCertificates", "serverTLSBootstrap"].into_iter().filter(|name| values.is_on(name));
            let idle: Vec<_> = idle.map(|name| format!("{name} (there is no --kubeconfig)")).collect();
            values.without_effect.extend(idle);
        }
        Some(Self {
            kubeconfig: kubeconfig?,
            bootstrap_kubeconfig,
            rotate_certificates: values.is_on("rotateCertificates"),
            certificate_directory: values.path("--cert-dir").unwrap_or_default(),
            rate: values.rate("kubeAPIQPS", "kubeAPIBurst")?,
            event_rate: values.rate("eventRecordQPS", "eventBurst"),
        })
    }
}

impl Node {
    pub(super) fn read(values: &mut Values) -> Self {
        let status_update_period = values.period("nodeStatusUpdateFrequency");
        if values.is_given("nodeStatusUpdateFrequency") && !status_update_period.is_zero() {
            values.derive("nodeStatusReportFrequency", values.get("nodeStatusUpdateFrequency"));
        }
        Self {
            name: name(values),
            addresses: addresses(values),
            labels: values.map("--node-labels", label),
            taints: taints(values),
            external_cloud_provider: values.get("--cloud-provider") == "external",
            provider_id: values.text("providerID"),
            register: values.is_on("registerNode"),
            controller_attach_detach: values.is_on("enableControllerAttachDetach"),
            pod_cidrs: pod_cidrs(values),
            status_update_period,
            status_report_period: values.period("nodeStatusReportFrequency"),
            lease_duration: Duration::from_secs(values.number("nodeLeaseDurationSeconds")),
            max_images: values.fitting("nodeStatusMaxImages"),
        }
    }
}

fn name(values: &mut Values) -> Option<String> {
    let name = values.text("--hostname-override")?.trim().to_lowercase();
    if let Err(requirement) = dns_subdomain(&name) {
        values.error("--hostname-override", requirement);
    }
    Some(name)
}

fn addresses(values: &mut Values) -> Vec<IpAddr> {
    let addresses = values.list("--node-ip", ip_address);
    let is_sound = match addresses[..] {
        [] | [_] => true,
        [one, other] => one.is_ipv4() != other.is_ipv4() && !one.is_unspecified() && !other.is_unspecified(),
        _ => false,
    };
    values.require(is_sound, "--node-ip", "must be one address, or a real address of each family");
    addresses
}

fn pod_cidrs(values: &mut Values) -> Vec<IpNet> {
    let Some(text) = values.text("podCIDR") else { return Vec::new() };
    let ranges: Result<_, _> = text.split(',').map(|range| range.trim().parse()).collect();
    values.require(ranges.is_ok(), "podCIDR", format_args!("expected a range such as 10.244.1.0/24, found {text:?}"));
    ranges.unwrap_or_default()
}

fn pair(key: &str, value: &str) -> Result<(), String> {
    qualified_name(key).map_err(|requirement| format!("the key {key:?} {requirement}"))?;
    if value.is_empty() { Ok(()) } else { label_value(value).map_err(|rule| format!("the value {value:?} {rule}")) }
}

fn label(key: &str, value: &str) -> Result<String, String> {
    pair(key, value)?;
    if is_reserved_label(key) {
        let open = OPEN_DOMAINS.join(" or ");
        return Err(format!("a node may not give itself this label; use `kubectl label node`, or a key under {open}"));
    }
    Ok(value.into())
}

fn taints(values: &mut Values) -> Vec<Taint> {
    let taints: Vec<Taint> = serde_json::from_value(values.get("registerWithTaints")).unwrap_or_default();
    for (index, taint) in taints.iter().enumerate() {
        let path = format!("registerWithTaints[{index}]");
        if let Err(cause) = pair(&taint.key, taint.value.as_deref().unwrap_or_default()) {
            values.error(&path, cause);
        }
        let is_new = taints.iter().take(index).all(|other| (&other.key, &other.effect) != (&taint.key, &taint.effect));
        values.require(is_new, &path, format_args!("{}:{} is given twice", taint.key, taint.effect));
    }
    taints
}
