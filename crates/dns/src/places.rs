//! A bound on the work that is under way, of which one client can have only a part.

use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};

const IN_ALL: usize = 1024;
const FOR_ONE: usize = 256;

/// Holds a client's address once for each place that it has.
#[derive(Clone, Default)]
pub(crate) struct Places(Arc<Mutex<Vec<IpAddr>>>);

/// It is free again when dropped.
pub(crate) struct Place(Places, IpAddr);

impl Places {
    pub(crate) fn take(&self, client: IpAddr) -> Option<Place> {
        let mut taken = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if taken.len() >= IN_ALL || taken.iter().filter(|holder| **holder == client).count() >= FOR_ONE {
            return None;
        }
        taken.push(client);
        Some(Place(self.clone(), client))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut taken = self.0.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(index) = taken.iter().position(|holder| *holder == self.1) {
            taken.swap_remove(index);
        }
    }
}

#[test]
fn one_client_cannot_take_all() {
    let places = Places::default();
    let all_for = |last: u8| Vec::from_iter(std::iter::from_fn(|| places.take([10, 0, 0, last].into())));
    let mut held = Vec::from_iter((0..5).map(all_for));
    assert_eq!(Vec::from_iter(held.iter().map(Vec::len)), [256, 256, 256, 256, 0]);
    held[0].pop();
    assert_eq!((all_for(1).len(), all_for(4).len()), (0, 1));
}
