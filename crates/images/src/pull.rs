//! Pulls an image from a registry into the store.
//!
//! The future does the talking. Threads do the unpacking, and ask the future for each layer's bytes; once the future
//! is dropped they find their channels closed, and undo their work.

use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use bytes::{Buf, Bytes};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::digest::Digest;
use crate::layer::{Reuse, Spool};
use crate::manifest::{Blueprint, Descriptor, Manifest};
use crate::registry::{Repository, Sources, Task};
use crate::store::{Arrival, Transaction};
use crate::{Credentials, Error, Image, Progress, Reference, Result, Store};

const PARALLEL_LAYERS: usize = 4;
/// Chunks of a layer that may wait between the network and the unpacker.
const QUEUED_CHUNKS: usize = 8;

/// Asks for a blob's bytes.
type Request = (Descriptor, mpsc::Sender<Result<Bytes>>);

impl Store {
    /// Fetches what the store lacks of the image that `name` now points to. Without `credentials`, those in Docker's
    /// configuration are used if the registry asks for any.
    ///
    /// Dropping the future cancels the pull. Its files are then deleted on one of Tokio's blocking threads.
    pub async fn pull(
        &self,
        name: &str,
        credentials: Option<Credentials>,
        progress: Arc<dyn Progress>,
    ) -> Result<Image> {
        let reference = Reference::parse(name)?;
        let pulled = self.pull_reference(&reference, credentials, progress).await;
        pulled.map_err(|error| error.within(format_args!("cannot pull {reference}")))
    }

    async fn pull_reference(
        &self,
        reference: &Reference,
        credentials: Option<Credentials>,
        progress: Arc<dyn Progress>,
    ) -> Result<Image> {
        let mut sources = Sources::of(reference, self.mirrors(), credentials)?;
        let (digest, manifest) = loop {
            match sources.first(Task::Resolve).await?.resolve(reference).await {
                Ok(resolved) => break resolved,
                Err(error) => sources.give_up(Task::Resolve, error)?,
            }
        };
        loop {
            let repository = sources.first(Task::Fetch).await?;
            match self.fetch(repository, reference, digest.clone(), &manifest, progress.clone()).await {
                Ok(image) => return Ok(image),
                Err(error) => sources.give_up(Task::Fetch, error)?,
            }
        }
    }

    async fn fetch(
        &self,
        repository: &Repository,
        reference: &Reference,
        digest: Digest,
        manifest: &Manifest,
        progress: Arc<dyn Progress>,
    ) -> Result<Image> {
        let sizes: Vec<_> = manifest.layers.iter().map(|layer| layer.size).collect();
        let blueprint = Blueprint::parse(&repository.config(&manifest.config).await?, &sizes)?;
        let arrival = Arrival { blueprint, names: vec![reference.clone()], manifest: Some(digest), is_imported: false };

        let stop = CancellationToken::new();
        let _stop_when_dropped = stop.drop_guard_ref();
        let (requests, requested) = mpsc::channel(PARALLEL_LAYERS);
        let pull = Pull { arrival, layers: manifest.layers.clone(), requests, progress, stop: stop.clone() };
        let store = self.clone();
        let unpacking = tokio::task::spawn_blocking(move || store.transact(|transaction| pull.run(transaction)));
        stop.run_until_cancelled(serve(repository, requested)).await;
        unpacking.await.map_err(|error| Error::Store(format!("unpacking failed: {error}")))?
    }
}

/// Carries out downloads side by side, until nobody is left to ask for one.
async fn serve(repository: &Repository, mut requested: mpsc::Receiver<Request>) {
    let mut downloads = FuturesUnordered::new();
    loop {
        tokio::select! {
            request = requested.recv() => match request {
                Some(request) => downloads.push(download(repository, request)),
                None => return,
            },
            Some(()) = downloads.next() => {}
        }
    }
}

async fn download(repository: &Repository, (layer, chunks): Request) {
    if let Err(error) = repository.download(&layer, &chunks).await {
        let _ = chunks.send(Err(error)).await;
    }
}

struct Pull {
    arrival: Arrival,
    layers: Vec<Descriptor>,
    requests: mpsc::Sender<Request>,
    progress: Arc<dyn Progress>,
    stop: CancellationToken,
}

impl Pull {
    fn run(&self, transaction: &Transaction) -> Result<Image> {
        let arrivals = std::slice::from_ref(&self.arrival);
        transaction.reserve(arrivals)?;
        let next = AtomicUsize::new(0);
        thread::scope(|scope| {
            let stop_on_failure = self.stop.drop_guard_ref();
            let (sender, fetched) = std::sync::mpsc::sync_channel(self.layers.len());
            for sender in vec![sender; PARALLEL_LAYERS.min(self.layers.len())] {
                let positions = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                let mut positions = positions.take_while(|&position| position < self.layers.len());
                let work = move || positions.try_for_each(|at| sender.send((at, self.fetch(transaction, at))).ok());
                thread::Builder::new().name("unpack".into()).spawn_scoped(scope, work)?;
            }
            self.stack(transaction, fetched.iter()).map(|()| stop_on_failure.disarm())
        })?;
        transaction.commit(arrivals)?.pop().ok_or_else(Error::cancelled)
    }

    /// Adds the layers to the store bottom first, in whatever order they are `fetched`.
    fn stack(
        &self,
        transaction: &Transaction,
        mut fetched: impl Iterator<Item = (usize, Result<Option<Spool>>)>,
    ) -> Result<()> {
        let within = |at: usize, error: Error| error.within(format_args!("layer {}", self.layers[at].digest.short()));
        let mut ready = HashMap::new();
        for position in 0..self.layers.len() {
            while !ready.contains_key(&position) {
                let (at, spool) = fetched.next().ok_or_else(Error::cancelled)?;
                ready.insert(at, spool.map_err(|error| within(at, error))?);
            }
            if let Some(spool) = ready.remove(&position).flatten() {
                let chain = &self.arrival.blueprint.layers[..=position];
                transaction
                    .add_layer(chain, &spool, Reuse::Never, &self.stop)
                    .map_err(|error| within(position, error))?;
                self.progress.finished(position);
            }
        }
        if self.stop.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// `None` if the layer is in the store.
    fn fetch(&self, transaction: &Transaction, position: usize) -> Result<Option<Spool>> {
        let (blueprint, layer) = (&self.arrival.blueprint, &self.layers[position]);
        if !transaction.claim(&blueprint.layers[position], &self.stop)? {
            return Ok(None);
        }
        let (sender, chunks) = mpsc::channel(QUEUED_CHUNKS);
        self.requests.blocking_send((layer.clone(), sender)).map_err(|_| Error::cancelled())?;
        self.progress.started(position, layer.digest.short(), layer.size);
        let report = |received| {
            transaction.beat();
            self.progress.advanced(position, received);
        };
        let mut blob = Blob { chunks, chunk: Bytes::new(), received: 0, report };
        let algorithms = [layer.digest.algorithm(), blueprint.diff_ids[position].algorithm()];
        let spool = Spool::read(&mut blob, transaction.spool_path(position), algorithms, &self.stop)?;
        layer.check(blob.received, &spool.digest)?;
        blueprint.check_diff_id(position, &spool.diff_id)?;
        Ok(Some(spool))
    }
}

/// The blocking end of a download.
struct Blob<F> {
    chunks: mpsc::Receiver<Result<Bytes>>,
    chunk: Bytes,
    received: u64,
    report: F,
}

impl<F: Fn(u64)> Read for Blob<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            let Some(chunk) = self.chunks.blocking_recv() else { return Ok(0) };
            self.chunk = chunk.map_err(io::Error::other)?;
            self.received += self.chunk.len() as u64;
            (self.report)(self.received);
        }
        (&mut self.chunk).reader().read(buffer)
    }
}
