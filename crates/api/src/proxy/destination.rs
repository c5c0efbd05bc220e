//! Where a node, a pod or a Service is to be found.

use std::net::IpAddr;

use minke_model::{Json, Status};
use serde_json::Value;

use crate::Result;
use crate::call::Call;
use crate::server::Server;

const USUAL_NODE_PORT: u16 = 10250;

pub(super) struct Destination {
    pub host: String,
    pub port: u16,
    pub security: Security,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Security {
    None,
    /// TLS in which neither end proves who it is, as upstream has it for a pod.
    Anonymous,
    /// TLS with the API's own client certificate. Only a node's port gets that.
    Identified,
}

impl Destination {
    pub(super) fn authority(&self) -> String {
        if self.host.contains(':') {
            format!("[{}]:{}", self.host, self.port)
        } else {
            format!("{}:{}", self.host, self.port)
        }
    }

    pub(super) fn of_node(server: &Server, name: &str) -> Result<Self> {
        let node = server.store().read("nodes", "", name).ok_or_else(|| Status::not_found("nodes", name))?;
        let status = &node["status"];
        let given = ["InternalIP", "ExternalIP", "InternalDNS", "ExternalDNS", "Hostname"].iter().find_map(|kind| {
            status["addresses"].items().iter().find(|address| address["type"] == *kind)?["address"].as_str()
        });
        let own = server.config.node_host.filter(|_| name == server.config.node_name).map(|host| host.to_string());
        let missing = || Status::new(500, "", format_args!("the node {name:?} has no address"));
        let port = port_in(&status["daemonEndpoints"]["kubeletEndpoint"]["Port"]).unwrap_or(USUAL_NODE_PORT);
        Ok(Self { host: own.or(given.map(String::from)).ok_or_else(missing)?, port, security: Security::Identified })
    }
}

/// The name in the path is `[scheme:]name[:port]`.
pub(super) fn of_proxy(call: &Call) -> Result<Destination> {
    let (store, namespace, id) = (call.server.store(), &call.target.namespace, &call.target.name);
    let (scheme, name, port) = match id.split(':').collect::<Vec<_>>()[..] {
        [name] => ("", name, ""),
        [name, port] => ("", name, port),
        [scheme @ ("" | "http" | "https"), name, port] => (scheme, name, port),
        _ => return Err(Status::bad_request(format_args!("{id:?} is not of the form [scheme:]name[:port]"))),
    };
    let security = if scheme == "https" { Security::Anonymous } else { Security::None };
    let number = |usual: u16| match port {
        "" => Ok(usual),
        _ => port.parse().map_err(|_| Status::bad_request(format_args!("{port:?} is not a port's number"))),
    };
    let (address, port) = match &*call.kind.resource {
        "nodes" => {
            let node = Destination::of_node(call.server, name)?;
            let port = number(node.port)?;
            return Ok(if port == node.port { node } else { Destination { port, security, ..node } });
        }
        "pods" => {
            let pod = store.read("pods", namespace, name).ok_or_else(|| Status::not_found("pods", name))?;
            let first =
                pod["spec"]["containers"].items().iter().find_map(|it| port_in(&it["ports"][0]["containerPort"]));
            let usual = first.unwrap_or(if scheme == "https" { 443 } else { 80 });
            (pod["status"]["podIP"].text().parse().ok(), number(usual)?)
        }
        _ => {
            let endpoint = minke_extensions::endpoint(store, namespace, name, port)?;
            check_is_pod(call, endpoint.ip())?;
            (Some(endpoint.ip()), endpoint.port())
        }
    };
    let host = address.filter(is_unicast).ok_or_else(|| Status::bad_request("address not allowed"))?.to_string();
    Ok(Destination { host, port, security })
}

/// Whoever can write an EndpointSlice could otherwise have the server call any address for them.
fn check_is_pod(call: &Call, address: IpAddr) -> Result<()> {
    let (pods, address) = (call.server.store().list("pods", &call.target.namespace), address.to_string());
    if pods.iter().any(|pod| pod.value()["status"]["podIPs"].items().iter().any(|it| it["ip"] == address)) {
        return Ok(());
    }
    Err(Status::unavailable(format_args!("no endpoints available for service {:?}", call.target.name)))
}

/// Not this machine's own loopback, nor a link's, where a cloud's metadata service is.
fn is_unicast(address: &IpAddr) -> bool {
    let address = address.to_canonical();
    let is_of_link = match address {
        IpAddr::V4(address) => address.is_link_local() || address.is_broadcast(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    !(is_of_link || address.is_loopback() || address.is_unspecified() || address.is_multicast())
}

fn port_in(value: &Value) -> Option<u16> {
    value.as_u64().and_then(|port| u16::try_from(port).ok()).filter(|port| *port > 0)
}
