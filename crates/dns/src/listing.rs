//! The Service `kube-dns` and its one EndpointSlice. Programs expect that name, and its rules lead pods here.

use std::net::Ipv4Addr;

use minke_client::{Backoff, Client, Error};
use minke_model::Json;
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::catalogue::{Key, SERVICE_LABEL};
use crate::upstream::PORT;

pub(crate) const NAMESPACE: &str = "kube-system";
pub(crate) const NAME: &str = "kube-dns";
const SERVICES: &str = "/api/v1/namespaces/kube-system/services";
const SLICES: &str = "/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices";

pub(crate) fn is_own(key: &Key) -> bool {
    (&*key.namespace, &*key.name) == (NAMESPACE, NAME)
}

pub(crate) struct Listing {
    pub address: Ipv4Addr,
    pub endpoint: Ipv4Addr,
    pub udp_port: u16,
    pub tcp_port: u16,
}

impl Listing {
    pub(crate) async fn keep(&self, client: &Client, disturbed: &Notify) {
        loop {
            disturbed.notified().await;
            let mut backoff = Backoff::default();
            while let Err(error) = self.write(client).await {
                if backoff.has_just_lasted() {
                    tracing::warn!("pods may have no DNS, since the Service {NAME} cannot be made: {error}");
                }
                backoff.wait_after(&error).await;
            }
        }
    }

    /// A user who gives the Service a selector has a name server of their own, and this one stands aside.
    pub(crate) async fn write(&self, client: &Client) -> Result<(), Error> {
        let (service, slice) = tokio::try_join!(read(client, SERVICES), read(client, SLICES))?;
        if service["spec"]["selector"].entries().next().is_none() {
            let for_service =
                async { if service.is_null() { make(client, SERVICES, &self.service()).await } else { Ok(()) } };
            tokio::try_join!(for_service, self.mend_slice(client, &slice))?;
        } else if !slice.is_null() {
            client.delete(&format!("{SLICES}/{NAME}"), &json!({})).await?;
        }
        Ok(())
    }

    async fn mend_slice(&self, client: &Client, found: &Value) -> Result<(), Error> {
        let wanted = self.slice();
        let is_labelled = found["metadata"]["labels"][SERVICE_LABEL] == NAME;
        if found.is_null() {
            make(client, SLICES, &wanted).await?;
        } else if !is_labelled || ["endpoints", "ports"].iter().any(|part| found[part] != wanted[part]) {
            client.merge(&format!("{SLICES}/{NAME}"), &wanted).await?;
        }
        Ok(())
    }

    fn service(&self) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Service", "metadata": {"name": NAME, "labels": {"k8s-app": NAME}},
            "spec": {"clusterIP": self.address.to_string(), "ports": ports(PORT, PORT)},
        })
    }

    fn slice(&self) -> Value {
        let labels = json!({SERVICE_LABEL: NAME, "endpointslice.kubernetes.io/managed-by": "minke"});
        json!({
            "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "metadata": {"name": NAME, "labels": labels},
            "addressType": "IPv4", "ports": ports(self.udp_port, self.tcp_port),
            "endpoints": [{"addresses": [self.endpoint.to_string()], "conditions": {"ready": true}}],
        })
    }
}

fn ports(udp: u16, tcp: u16) -> Value {
    json!([{"name": "dns", "protocol": "UDP", "port": udp}, {"name": "dns-tcp", "protocol": "TCP", "port": tcp}])
}

/// Null if it is absent.
async fn read(client: &Client, collection: &str) -> Result<Value, Error> {
    match client.get(&format!("{collection}/{NAME}")).await {
        Err(error) if error.code() == Some(404) => Ok(Value::Null),
        answer => answer,
    }
}

async fn make(client: &Client, collection: &str, object: &Value) -> Result<(), Error> {
    client.post(collection, object).await.map(drop)
}
