//! The requests whose clients have yet to come, by the secret path of their URLs.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::rand::{GetRandomFlags, getrandom};

use crate::{Error, Request};

pub(super) struct Tickets {
    capacity: usize,
    lifetime: Duration,
    issued: Mutex<HashMap<String, (Request, Instant)>>,
}

impl Tickets {
    pub(super) fn new(capacity: usize, lifetime: Duration) -> Self {
        Self { capacity, lifetime, issued: Mutex::default() }
    }

    /// Returns the path.
    pub(super) fn issue(&self, request: Request) -> Result<String, Error> {
        let mut secret = [0; 16];
        getrandom(&mut secret, GetRandomFlags::empty()).map_err(|errno| Error::Random(errno.into()))?;
        let (path, mut valid) = (format!("/{}/{}", request.name(), hex::encode(secret)), self.valid());
        if valid.len() >= self.capacity {
            return Err(Error::TooMany);
        }
        valid.insert(path.clone(), (request, Instant::now()));
        Ok(path)
    }

    pub(super) fn redeem(&self, path: &str) -> Option<Request> {
        self.valid().remove(path).map(|(request, _)| request)
    }

    fn valid(&self) -> MutexGuard<'_, HashMap<String, (Request, Instant)>> {
        let mut issued = self.issued.lock().unwrap_or_else(PoisonError::into_inner);
        issued.retain(|_, (_, since)| since.elapsed() < self.lifetime);
        issued
    }
}
