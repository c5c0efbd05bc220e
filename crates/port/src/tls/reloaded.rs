//! A value that follows the files that it is made from.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use sha2::{Digest, Sha256};

use crate::Error;

const MAX_FILE_MIB: u64 = 1;

type Parser<T, const N: usize> = fn(&[PathBuf; N], &[Vec<u8>; N]) -> Result<T, Error>;

/// The files are small, so they are read at each use. That needs no watch, and misses no way of replacing them.
pub(crate) struct Reloaded<T, const N: usize> {
    paths: [PathBuf; N],
    parse: Parser<T, N>,
    last: Mutex<Last<T>>,
}

struct Last<T> {
    /// Of what was last read, whether it was good or not. `None` if the files could not be read.
    digest: Option<[u8; 32]>,
    good: Arc<T>,
}

impl<T, const N: usize> Reloaded<T, N> {
    pub(crate) fn new(paths: [PathBuf; N], parse: Parser<T, N>) -> Result<Self, Error> {
        let contents = read_all(&paths)?;
        let last = Last { digest: Some(digest(&contents)), good: Arc::new(parse(&paths, &contents)?) };
        Ok(Self { paths, parse, last: Mutex::new(last) })
    }

    /// While the files are unusable, as between the writing of a certificate and of its key, the last good value holds.
    pub(crate) fn current(&self) -> Arc<T> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let contents = read_all(&self.paths);
        let digest = contents.as_ref().ok().map(digest);
        if std::mem::replace(&mut last.digest, digest) != digest {
            match contents.and_then(|contents| (self.parse)(&self.paths, &contents)) {
                Ok(value) => last.good = Arc::new(value),
                Err(error) => tracing::warn!("{error}; its earlier version stays in use"),
            }
        }
        last.good.clone()
    }
}

fn digest<const N: usize>(contents: &[Vec<u8>; N]) -> [u8; 32] {
    contents.iter().fold(Sha256::new(), Digest::chain_update).finalize().into()
}

fn read_all<const N: usize>(paths: &[PathBuf; N]) -> Result<[Vec<u8>; N], Error> {
    let mut all = [const { Vec::new() }; N];
    for (path, contents) in paths.iter().zip(&mut all) {
        *contents = minke_files::read_within(path, MAX_FILE_MIB).map_err(|error| Error::file(path, error))?;
    }
    Ok(all)
}
