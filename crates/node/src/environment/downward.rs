//! The downward API: what a pod may read about itself.

use std::collections::BTreeMap;
use std::net::IpAddr;

use k8s_openapi::api::core::v1::{Pod, ResourceFieldSelector};
use minke_schema::{Quantity, Resources};

use crate::Config;
use crate::pod::{PodExt, given};
use crate::resources::limit;

#[derive(Clone, Copy)]
pub(crate) struct Downward<'a> {
    pub config: &'a Config,
    pub pod: &'a Pod,
    /// Empty until the pod has a sandbox.
    pub pod_ips: &'a [String],
}

impl Downward<'_> {
    pub(crate) fn field(&self, path: &str) -> Result<String, String> {
        let Self { config, pod, pod_ips } = *self;
        let (labels, annotations) = (&pod.metadata.labels, &pod.metadata.annotations);
        let entry = |map: &Option<BTreeMap<String, String>>, key| map.as_ref().and_then(|map| map.get(key)).cloned();
        let subscript = path.strip_suffix("']").and_then(|path| path.split_once("['"));
        Ok(match subscript.map_or((path, None), |(map, key)| (map, Some(key))) {
            ("metadata.name", None) => pod.name().into(),
            ("metadata.namespace", None) => pod.namespace().into(),
            ("metadata.uid", None) => pod.uid().into(),
            ("metadata.labels", None) => lines(labels),
            ("metadata.annotations", None) => lines(annotations),
            ("metadata.labels", Some(key)) => entry(labels, key).unwrap_or_default(),
            ("metadata.annotations", Some(key)) => entry(annotations, key).unwrap_or_default(),
            ("spec.nodeName" | "spec.host", None) => config.node_name.clone(),
            ("spec.serviceAccountName", None) => given(&pod.spec().service_account_name).unwrap_or("default").into(),
            ("status.hostIP", None) => config.address.to_string(),
            ("status.hostIPs", None) => config.addresses().iter().map(IpAddr::to_string).collect::<Vec<_>>().join(","),
            ("status.podIP", None) => pod_ips.first().cloned().unwrap_or_default(),
            ("status.podIPs", None) => pod_ips.join(","),
            _ => return Err(format!("unsupported fieldPath: {path}")),
        })
    }

    /// A limit that the container lacks is the pod's, or else all that the node has.
    pub(crate) fn resource(&self, selector: &ResourceFieldSelector, own_container: &str) -> Result<String, String> {
        let name = given(&selector.container_name).unwrap_or(own_container);
        let container = self.pod.container(name)?;
        let resources = container.resources.as_ref();
        let unsupported = || format!("unsupported container resource: {}", selector.resource);
        let (side, resource) = selector.resource.split_once('.').ok_or_else(unsupported)?;
        let amount = match side {
            "requests" => Resources::requests(resources).get(resource),
            "limits" => limit(self.pod, resources, resource).or_else(|| self.config.capacity.of(resource)),
            _ => return Err(unsupported()),
        };
        let divisor = selector.divisor.as_ref().and_then(|divisor| Quantity::try_from(divisor).ok());
        let divisor = divisor.filter(|divisor| *divisor > Quantity::ZERO).unwrap_or(1.into());
        let whole = if resource == "cpu" { Quantity::milli_value } else { Quantity::value };
        Ok(whole(amount.unwrap_or_default()).unsigned_abs().div_ceil(whole(divisor).unsigned_abs()).to_string())
    }
}

/// One `key="value"` a line, quoted as Go does it, for that is what readers of these files parse.
fn lines(map: &Option<BTreeMap<String, String>>) -> String {
    let escape = |c: char| match c {
        '"' | '\\' | '\n' | '\r' | '\t' => c.escape_default().to_string(),
        '\x07' => "\\a".into(),
        '\x08' => "\\b".into(),
        '\x0b' => "\\v".into(),
        '\x0c' => "\\f".into(),
        _ if c.is_ascii_control() => format!("\\x{:02x}", u32::from(c)),
        _ if c.is_control() || (c.is_whitespace() && c != ' ') => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    let line =
        |(key, value): (&String, &String)| format!("{key}=\"{}\"", value.chars().map(escape).collect::<String>());
    map.iter().flatten().map(line).collect::<Vec<_>>().join("\n")
}
