//! The certificate of the node's port. It names the addresses that the Node has, which a cloud's controller may set.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use minke_client::{Change, Client, Watch};
use minke_readiness::wall_clock;
use rustls::pki_types::ServerName;
use serde_json::Value;
use tokio::sync::watch;

use crate::now;
use crate::pace::Pace;
use crate::request::{Failure, Role, Subject};
use crate::store::Store;

type Hosts = BTreeSet<String>;

/// It holds the key too, and does not exist until the first request is granted.
pub fn serving_certificate_file(directory: &Path) -> PathBuf {
    Store::new(directory, Role::Server).link()
}

/// It never returns.
pub async fn keep_serving_certificate(client: Client, node_name: &str, directory: &Path) {
    let (known, mut hosts) = watch::channel(Hosts::new());
    let (store, mut pace) = (Store::new(directory, Role::Server), Pace::new(Role::Server));
    let renewals = async {
        while hosts.wait_for(|hosts| !hosts.is_empty()).await.is_ok() {
            let subject = Subject::of_node(Role::Server, node_name, hosts.borrow_and_update().clone());
            tokio::select! {
                () = turn(&client, &subject, &store, &mut pace) => {}
                _ = hosts.changed() => pace.start_afresh(),
            }
        }
    };
    tokio::join!(follow_hosts(client.clone(), node_name, known), renewals);
}

async fn turn(client: &Client, subject: &Subject, store: &Store, pace: &mut Pace) {
    let due = store.current().map_or(0, |held| pace.due(&held, !held.names(subject)));
    if now() < due {
        return wall_clock::until(due).await;
    }
    let renewal = async {
        let held = subject.request(client, store).await?;
        store.put(&held).await.map_err(Failure::Other)?;
        store.drop_pending_key();
        Ok(held)
    };
    match renewal.await {
        Ok(held) => pace.succeeded(held),
        Err(failure) => pace.failed(failure).await,
    }
}

async fn follow_hosts(client: Client, node_name: &str, known: watch::Sender<Hosts>) {
    let mut watch = Watch::of_some(client, "/api/v1/nodes".into(), "metadata.name", node_name);
    loop {
        let node = match watch.next().await {
            Change::Listed(mut found) => found.pop().unwrap_or_default(),
            Change::Put(node) => node,
            Change::Deleted(_) | Change::Failing(_) => continue,
        };
        let hosts = hosts_of(&node);
        // A Node has its name before it has an address, and a request for that alone would be wasted.
        if hosts.iter().any(|host| host.parse::<IpAddr>().is_ok()) {
            known.send_if_modified(|known| std::mem::replace(known, hosts) != *known);
        }
    }
}

fn hosts_of(node: &Value) -> Hosts {
    let addresses = node["status"]["addresses"].as_array().into_iter().flatten();
    let hosts = addresses.filter_map(|entry| entry["address"].as_str());
    hosts.filter(|host| ServerName::try_from(*host).is_ok()).map(String::from).collect()
}
