//! What the node watches, and the levels at which it acts.

use std::str::FromStr;
use std::time::Duration;

use minke_schema::Quantity;

/// In the order in which shortages are relieved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signal {
    Memory,
    /// What is left within the limit of the pods' cgroup.
    AllocatableMemory,
    NodeBytes,
    NodeInodes,
    ImageBytes,
    ImageInodes,
    ContainerBytes,
    ContainerInodes,
    Pids,
}

/// What a signal counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Resource {
    Memory,
    Storage,
    Inodes,
    Pids,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    Quantity(Quantity),
    /// Of the capacity, from 0 to 100.
    Percent(f64),
}

/// Met while less than `amount` is available.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threshold {
    pub signal: Signal,
    pub amount: Amount,
    /// For how long a soft threshold must be met. A hard one has none.
    pub grace: Option<Duration>,
    /// Once the node acts, it goes on until this much more than `amount` is available.
    pub min_reclaim: Option<Amount>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("{0:?} is not an eviction signal; they are {all}", all = Signal::ALL.map(Signal::name).join(", "))]
    Signal(String),
    #[error("{0:?} is neither a percentage from 0% to 100%, nor a quantity such as 100Mi that is not negative")]
    Amount(String),
}

impl Signal {
    const ALL: [Self; 9] = [
        Self::Memory,
        Self::AllocatableMemory,
        Self::NodeBytes,
        Self::NodeInodes,
        Self::ImageBytes,
        Self::ImageInodes,
        Self::ContainerBytes,
        Self::ContainerInodes,
        Self::Pids,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory.available",
            Self::AllocatableMemory => "allocatableMemory.available",
            Self::NodeBytes => "nodefs.available",
            Self::NodeInodes => "nodefs.inodesFree",
            Self::ImageBytes => "imagefs.available",
            Self::ImageInodes => "imagefs.inodesFree",
            Self::ContainerBytes => "containerfs.available",
            Self::ContainerInodes => "containerfs.inodesFree",
            Self::Pids => "pid.available",
        }
    }

    pub(crate) fn resource(self) -> Resource {
        match self {
            Self::Memory | Self::AllocatableMemory => Resource::Memory,
            Self::NodeBytes | Self::ImageBytes | Self::ContainerBytes => Resource::Storage,
            Self::NodeInodes | Self::ImageInodes | Self::ContainerInodes => Resource::Inodes,
            Self::Pids => Resource::Pids,
        }
    }
}

impl FromStr for Signal {
    type Err = ParseError;

    fn from_str(name: &str) -> Result<Self, ParseError> {
        Self::ALL.into_iter().find(|signal| signal.name() == name).ok_or_else(|| ParseError::Signal(name.to_owned()))
    }
}

impl Resource {
    /// As in a pod's requests, and in messages.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Storage => "ephemeral-storage",
            Self::Inodes => "inodes",
            Self::Pids => "pids",
        }
    }

    pub(crate) fn is_disk(self) -> bool {
        matches!(self, Self::Storage | Self::Inodes)
    }
}

impl Amount {
    pub(crate) fn of(self, capacity: u64) -> u64 {
        match self {
            Self::Quantity(quantity) => units(quantity),
            Self::Percent(percent) => (capacity as f64 * percent / 100.0) as u64,
        }
    }
}

impl FromStr for Amount {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let amount = match text.strip_suffix('%') {
            Some(number) => number.parse().ok().filter(|percent| (0.0..=100.0).contains(percent)).map(Self::Percent),
            None => text.parse().ok().filter(|quantity| *quantity >= Quantity::ZERO).map(Self::Quantity),
        };
        amount.ok_or_else(|| ParseError::Amount(text.to_owned()))
    }
}

impl Threshold {
    pub fn hard(signal: Signal, amount: Amount) -> Self {
        Self { signal, amount, grace: None, min_reclaim: None }
    }

    pub(crate) fn is_hard(&self) -> bool {
        self.grace.is_none_or(|grace| grace.is_zero())
    }
}

pub(crate) fn units(quantity: Quantity) -> u64 {
    quantity.value().try_into().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_quantities_or_shares_of_the_capacity() {
        let good = [("1Ki", 1024), ("1.5k", 1500), ("0", 0), ("10%", 200), ("2.5%", 50), ("100%", 2000)];
        assert_eq!(good.map(|(text, _)| (text, text.parse::<Amount>().unwrap().of(2000))), good);
        for bad in ["", "%", "-1", "-1%", "101%", "NaN%", "1Mi%", "ten"] {
            assert_eq!(bad.parse::<Amount>(), Err(ParseError::Amount(bad.into())));
        }
    }

    #[test]
    fn an_unknown_signal_is_told_the_known_ones() {
        assert_eq!("imagefs.inodesFree".parse(), Ok(Signal::ImageInodes));
        let message = "memory".parse::<Signal>().unwrap_err().to_string();
        assert!(message.starts_with("\"memory\" is not an eviction signal; they are memory.available, "), "{message}");
    }
}
