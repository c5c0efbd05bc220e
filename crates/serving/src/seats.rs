//! Bounds the number of a port's connections without ever refusing a new one.
//!
//! Strangers and known clients sit in separate rooms. In a full room, the address that has the most connections loses
//! its oldest. So a flood mostly displaces itself, and never a client that has proved who it is.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio_util::sync::CancellationToken;

const MAX_STRANGERS: usize = 512;
const MAX_KNOWN: usize = 2048;

#[derive(Default)]
pub(crate) struct Seats(Mutex<Rooms>);

#[derive(Default)]
struct Rooms {
    arrivals: u64,
    strangers: Room,
    known: Room,
}

/// By order of arrival.
#[derive(Default)]
struct Room(BTreeMap<u64, (IpAddr, CancellationToken)>);

pub(crate) struct Seat {
    seats: Arc<Seats>,
    number: u64,
    pub address: IpAddr,
    dismissal: CancellationToken,
}

impl Seats {
    fn rooms(&self) -> MutexGuard<'_, Rooms> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn take(self: &Arc<Self>, address: IpAddr, dismissal: CancellationToken) -> Seat {
        let mut rooms = self.rooms();
        rooms.arrivals += 1;
        let seat = Seat { seats: self.clone(), number: rooms.arrivals, address, dismissal };
        rooms.strangers.admit(&seat, MAX_STRANGERS);
        seat
    }

    /// Returns whether there was one.
    pub(crate) fn dismiss_a_stranger(&self) -> bool {
        self.rooms().strangers.dismiss_one()
    }
}

impl Room {
    fn admit(&mut self, seat: &Seat, capacity: usize) {
        if self.0.len() >= capacity {
            self.dismiss_one();
        }
        self.0.insert(seat.number, (seat.address, seat.dismissal.clone()));
    }

    fn dismiss_one(&mut self) -> bool {
        let mut by_address = HashMap::new();
        for (number, (address, _)) in &self.0 {
            by_address.entry(*address).or_insert((0, Reverse(*number))).0 += 1;
        }
        let dismissed = by_address.into_values().max().and_then(|(_, Reverse(oldest))| self.0.remove(&oldest));
        dismissed.map(|(_, dismissal)| dismissal.cancel()).is_some()
    }
}

impl Seat {
    pub(crate) fn promote(&self) {
        let mut rooms = self.seats.rooms();
        if rooms.strangers.0.remove(&self.number).is_some() {
            rooms.known.admit(self, MAX_KNOWN);
        }
    }

    pub(crate) fn is_known(&self) -> bool {
        self.seats.rooms().known.0.contains_key(&self.number)
    }

    pub(crate) async fn taken_away(&self) {
        self.dismissal.cancelled().await;
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut rooms = self.seats.rooms();
        rooms.strangers.0.remove(&self.number);
        rooms.known.0.remove(&self.number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_displaces_only_its_own_oldest_connections() {
        let seats = Arc::new(Seats::default());
        let take = |host| seats.take([127, 0, 0, host].into(), CancellationToken::new());
        let (known, bystander) = (take(1), take(2));
        known.promote();
        let flood: Vec<_> = (0..2 * MAX_STRANGERS).map(|_| take(1)).collect();

        let is_dismissed = |seat: &Seat| seat.dismissal.is_cancelled();
        assert!(!is_dismissed(&known) && !is_dismissed(&bystander));
        let (old, new) = flood.split_at(MAX_STRANGERS + 1);
        assert!(old.iter().all(is_dismissed) && !new.iter().any(is_dismissed));

        drop(flood);
        assert_eq!(seats.rooms().strangers.0.len(), 1);
    }

    #[test]
    fn known_clients_are_bounded_too() {
        let seats = Arc::new(Seats::default());
        let take = |_| seats.take([127, 0, 0, 1].into(), CancellationToken::new());
        let all: Vec<_> = (0..=MAX_KNOWN).map(take).inspect(Seat::promote).collect();
        assert_eq!(all.iter().position(Seat::is_known), Some(1));
        assert!(all[0].dismissal.is_cancelled());
    }
}
