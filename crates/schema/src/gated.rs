//! The fields of a pod whose feature gates are off in Kubernetes 1.34.

use minke_model::Json;
use serde_json::Value;

use crate::CONTAINER_LISTS;

/// A field that was set.
pub struct Gated {
    /// From the pod's `spec`, as in `containers[0].lifecycle.stopSignal`.
    pub path: String,
    pub gate: &'static str,
}

/// Takes them out of a pod's spec. A volume that was an image is left with no source.
pub fn take_gated(spec: &mut Value) -> Vec<Gated> {
    let mut found = Vec::new();
    let mut take = |owner: Option<&mut Value>, at: std::fmt::Arguments, name: &str, gate| {
        if owner.is_some_and(|owner| !owner.remove(name).is_null()) {
            found.push(Gated { path: format!("{at}{name}"), gate });
        }
    };
    take(Some(spec), format_args!(""), "hostnameOverride", "HostnameOverride");
    for list in CONTAINER_LISTS {
        for (index, container) in spec.items_mut(list).iter_mut().enumerate() {
            let at = format_args!("{list}[{index}].");
            take(Some(container), at, "restartPolicyRules", "ContainerRestartRules");
            if list != "initContainers" || container["restartPolicy"] != "Always" {
                take(Some(container), at, "restartPolicy", "ContainerRestartRules");
            }
            let has_only_signal = container["lifecycle"].entries().map(|(name, _)| name).eq(["stopSignal"]);
            take(container.get_mut("lifecycle"), format_args!("{at}lifecycle."), "stopSignal", "ContainerStopSignals");
            if has_only_signal {
                container.remove("lifecycle");
            }
            for (index, variable) in container.items_mut("env").iter_mut().enumerate() {
                let at = format_args!("{at}env[{index}].valueFrom.");
                take(variable.get_mut("valueFrom"), at, "fileKeyRef", "EnvFiles");
            }
        }
    }
    for (index, volume) in spec.items_mut("volumes").iter_mut().enumerate() {
        let at = format_args!("volumes[{index}].");
        let Some(projected) = volume.get_mut("projected") else { continue };
        for (index, source) in projected.items_mut("sources").iter_mut().enumerate() {
            let at = format_args!("{at}projected.sources[{index}].");
            take(Some(source), at, "clusterTrustBundle", "ClusterTrustBundleProjection");
            take(Some(source), at, "podCertificate", "PodCertificateRequest");
        }
    }
    found
}
