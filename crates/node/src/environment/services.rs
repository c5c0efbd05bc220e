//! The variables that tell a container where Services are, in the form of Docker's links.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, Service};
use tokio::time::timeout;

use crate::objects::ask;
use crate::pod::{PodExt, given};
use crate::{Objects, Unavailable, is_static};

/// A static pod may be the API server itself, or the way to it.
const STATIC_PATIENCE: Duration = Duration::from_millis(200);

/// Those of the API's own Service, and unless the pod declines them, of every Service in its namespace.
pub(super) async fn variables(pod: &Pod, objects: &dyn Objects) -> Result<Vec<(String, String)>, String> {
    if is_static(pod) {
        return Ok(timeout(STATIC_PATIENCE, of_pod(pod, objects)).await.ok().and_then(Result::ok).unwrap_or_default());
    }
    of_pod(pod, objects).await.map_err(|error| format!("cannot make the variables for Services: {error}"))
}

async fn of_pod(pod: &Pod, objects: &dyn Objects) -> Result<Vec<(String, String)>, Unavailable> {
    let read = |namespace| ask(objects.services(namespace));
    let mut services = read("default").await?;
    services.retain(|service| service.metadata.name.as_deref() == Some("kubernetes"));
    if pod.spec().enable_service_links != Some(false) {
        let own = read(pod.namespace()).await?;
        services.retain(|api| own.iter().all(|service| service.metadata.name != api.metadata.name));
        services.extend(own);
    }
    Ok(services.iter().filter_map(|service| of_service(service)).flatten().collect())
}

/// None for a Service that has no address.
fn of_service(service: &Service) -> Option<Vec<(String, String)>> {
    let shouted = |name: &str| name.to_uppercase().replace('-', "_");
    let (prefix, spec) = (shouted(service.metadata.name.as_deref()?), service.spec.as_ref()?);
    let address = given(&spec.cluster_ip).filter(|address| *address != "None")?;
    let host = if address.contains(':') { format!("[{address}]") } else { address.into() };
    let mut variables = vec![("SERVICE_HOST".to_owned(), address.to_owned())];
    for (index, port) in spec.ports.iter().flatten().enumerate() {
        let (number, protocol) = (port.port.to_string(), given(&port.protocol).unwrap_or("TCP"));
        let url = format!("{}://{host}:{number}", protocol.to_lowercase());
        if index == 0 {
            variables.extend([("SERVICE_PORT".into(), number.clone()), ("PORT".into(), url.clone())]);
        }
        variables.extend(given(&port.name).map(|name| (format!("SERVICE_PORT_{}", shouted(name)), number.clone())));
        let parts = [("", url), ("_PROTO", protocol.to_lowercase()), ("_PORT", number), ("_ADDR", address.into())];
        variables.extend(parts.map(|(part, value)| (format!("PORT_{}_{protocol}{part}", port.port), value)));
    }
    Some(variables.into_iter().map(|(name, value)| (format!("{prefix}_{name}"), value)).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn lines(address: &str) -> Option<Vec<String>> {
        let spec = json!({"clusterIP": address, "ports": [{"name": "dns-udp", "port": 53, "protocol": "UDP"}]});
        let variables = of_service(&from_value(json!({"metadata": {"name": "a-b"}, "spec": spec})).unwrap())?;
        Some(variables.into_iter().map(|(name, value)| format!("{name}={value}")).collect())
    }

    #[test]
    fn a_service_with_an_address_is_described_port_by_port() {
        let expected = "A_B_SERVICE_HOST=10.0.0.1 A_B_SERVICE_PORT=53 A_B_PORT=udp://10.0.0.1:53 \
            A_B_SERVICE_PORT_DNS_UDP=53 A_B_PORT_53_UDP=udp://10.0.0.1:53 A_B_PORT_53_UDP_PROTO=udp \
            A_B_PORT_53_UDP_PORT=53 A_B_PORT_53_UDP_ADDR=10.0.0.1";
        assert_eq!(lines("10.0.0.1").unwrap().join(" "), expected);
        assert_eq!(lines("fd00::1").unwrap()[2], "A_B_PORT=udp://[fd00::1]:53");
        assert_eq!((lines("None"), lines("")), (None, None));
    }
}
