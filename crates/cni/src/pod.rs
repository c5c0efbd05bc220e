//! What plugins are told of a pod, by the conventions that Kubernetes' runtimes share.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::chain::{Chain, Object};
use crate::error::{Error, Result};

/// Kubernetes has no setting for a burst, and plugins demand one.
const UNLIMITED_BURST: u32 = u32::MAX;

#[derive(Clone, Debug, Default)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub annotations: BTreeMap<String, String>,
    pub cgroup: String,
    pub ports: Vec<HostPort>,
    pub bandwidth: Bandwidth,
    /// The node's ranges of pod addresses.
    pub ranges: Vec<String>,
    pub dns: Option<Dns>,
}

#[derive(Clone, Debug)]
pub struct HostPort {
    /// In lower case.
    pub protocol: &'static str,
    /// Empty for every address.
    pub host_ip: String,
    pub host_port: u16,
    pub pod_port: u16,
}

/// In bits a second.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bandwidth {
    pub ingress: Option<u64>,
    pub egress: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Dns {
    pub servers: Vec<String>,
    pub searches: Vec<String>,
    pub options: Vec<String>,
}

impl Pod {
    /// The value of `CNI_ARGS`, which has no way to escape its separators.
    pub(crate) fn arguments(&self, id: &str) -> Result<String> {
        for (what, text) in [("namespace", &self.namespace), ("pod name", &self.name), ("pod UID", &self.uid)] {
            if text.contains([';', '=', '\0']) {
                return Err(Error::BadArgument { what, text: text.clone() });
            }
        }
        let Self { namespace, name, uid, .. } = self;
        Ok(format!(
            "IgnoreUnknown=1;K8S_POD_NAMESPACE={namespace};K8S_POD_NAME={name};K8S_POD_INFRA_CONTAINER_ID={id};\
             K8S_POD_UID={uid}"
        ))
    }

    /// The settings that some plugin of the chain takes, by the name of their capability.
    pub(crate) fn settings_for(&self, chain: &Chain) -> Object {
        let mut settings = self.settings();
        // A warning and no refusal, since Cilium reads both from the API instead.
        for asked in ["portMappings", "bandwidth"] {
            if settings.contains_key(asked) && !chain.has_capability(asked) {
                let (pod, network) = (&self.name, &chain.name);
                tracing::warn!("pod {pod} needs the capability {asked}, which no plugin of {network:?} declares");
            }
        }
        settings.retain(|name, _| chain.has_capability(name));
        settings
    }

    fn settings(&self) -> Object {
        let port = |it: &HostPort| json!({"protocol": it.protocol, "hostIP": it.host_ip, "hostPort": it.host_port, "containerPort": it.pod_port});
        let mut bandwidth = Object::new();
        for (direction, rate) in [("ingress", self.bandwidth.ingress), ("egress", self.bandwidth.egress)] {
            if let Some(rate) = rate {
                bandwidth.insert(format!("{direction}Rate"), rate.into());
                bandwidth.insert(format!("{direction}Burst"), UNLIMITED_BURST.into());
            }
        }
        let dns = |it: &Dns| json!({"servers": it.servers, "searches": it.searches, "options": it.options});
        let settings: [(&str, Value); 6] = [
            ("portMappings", self.ports.iter().map(port).collect()),
            ("bandwidth", bandwidth.into()),
            ("ipRanges", self.ranges.iter().map(|range| json!([{"subnet": range}])).collect()),
            ("dns", self.dns.as_ref().map(dns).into()),
            ("cgroupPath", self.cgroup.clone().into()),
            ("io.kubernetes.cri.pod-annotations", json!(self.annotations)),
        ];
        let empty = [Value::Null, json!(""), json!([]), json!({})];
        settings.into_iter().filter(|(_, value)| !empty.contains(value)).map(|(name, it)| (name.into(), it)).collect()
    }
}
