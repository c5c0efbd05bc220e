//! Follows Services and their slices, and brings each change to the kernel.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use minke_client::{Backoff, Change, Client, Watch};
use minke_network::Network;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use crate::Config;
use crate::model::{Model, Round};
use crate::objects::{Service, Slice};
use crate::ports::Ports;
use crate::reports::Outbox;

/// The kernel does not tell when a port becomes free.
const LOOK_AT_PORTS_EVERY: Duration = Duration::from_secs(1);
const TRY_NFT_EVERY: Duration = Duration::from_secs(5);
/// The most changes that go into one transaction.
const BATCH: usize = 512;

enum News {
    Service(Change<Service>),
    Slice(Change<Slice>),
}

/// Runs until it is dropped, and leaves the rules as they are. The network must have adopted its pods, so that their
/// host ports are known. `started` is dropped once the first rules are in the kernel, or have failed to get there.
pub async fn run(client: Client, network: Network, config: Config, started: oneshot::Sender<()>) {
    let outbox = Outbox::default();
    tokio::join!(follow(&client, &network, config, &outbox, started), outbox.deliver(&client));
}

async fn follow(client: &Client, network: &Network, config: Config, outbox: &Outbox, started: oneshot::Sender<()>) {
    let (watch, node_name) = (|path: &str| Watch::of_all(client.clone(), path.into()), config.node_name.clone());
    let mut services = watch("/api/v1/services").digested(|it| Service::read(&it));
    let mut slices = watch("/apis/discovery.k8s.io/v1/endpointslices").digested(move |it| Slice::read(&it, &node_name));
    let (mut ports, mut model) = (Ports::new(config.own_ports.clone()), Model::new(config));
    // A round that knew only half would close what an earlier process has left open.
    let lists = tokio::join!(first_list(&mut services), first_list(&mut slices));
    model.see_service(lists.0);
    model.see_slice(lists.1);

    let news = stream::select(changes(services).map(News::Service), changes(slices).map(News::Slice));
    let mut news = pin!(news.ready_chunks(BATCH));
    let (mut started, mut backoff, mut due) = (Some(started), Backoff::default(), None::<Instant>);
    let mut untold = BTreeMap::new();
    loop {
        if model.will_try_again()
            && let Err(error) = ports.learn_those_of_pods(client).await
        {
            tracing::debug!("cannot list the pods' host ports: {error}");
        }
        let Round { changes, reports } = model.settle(&mut ports);
        untold.extend(reports.into_iter().map(|report| (report.key.clone(), report)));
        let has_closed_some = changes.values().any(Option::is_none);
        let pause = match network.route(changes).await {
            Ok(()) => {
                backoff = Backoff::default();
                ports.close_released();
                outbox.post(std::mem::take(&mut untold).into_values());
                let pause = if has_closed_some { Duration::ZERO } else { LOOK_AT_PORTS_EVERY };
                model.is_waiting_for_ports().then_some(pause)
            }
            Err(minke_network::Error::ShutDown) => return,
            Err(error @ minke_network::Error::NoTable(_)) => {
                if started.is_some() {
                    tracing::warn!("Services get no traffic, and so pods have no DNS, until this is mended: {error}");
                }
                // With no table, no rule leads to them.
                ports.close_released();
                Some(TRY_NFT_EVERY)
            }
            Err(error) => {
                if backoff.has_just_lasted() {
                    tracing::warn!("Services' rules are out of date, and minke will go on trying: {error}");
                }
                Some(backoff.pause())
            }
        };
        drop(started.take());

        // However much news there is, the time for a look comes.
        due = pause.map(|pause| Instant::now() + pause).map(|next| due.map_or(next, |earlier| earlier.min(next)));
        let batch = match due {
            Some(due) => timeout_at(due, news.next()).await.unwrap_or_default(),
            None => news.next().await,
        };
        for item in batch.into_iter().flatten() {
            match item {
                News::Service(change) => model.see_service(change),
                News::Slice(change) => model.see_slice(change),
            }
        }
        if due.take_if(|due| *due <= Instant::now()).is_some() {
            model.look_again(|frontend| ports.seems_free(frontend));
        }
    }
}

async fn first_list<T>(watch: &mut Watch<T>) -> Change<T> {
    loop {
        if let list @ Change::Listed(_) = watch.next().await {
            return list;
        }
    }
}

fn changes<T>(watch: Watch<T>) -> impl Stream<Item = Change<T>> {
    stream::unfold(watch, |mut watch| async { Some((watch.next().await, watch)) })
}
