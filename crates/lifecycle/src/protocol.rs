//! What a lifecycle and its owner say to each other.

pub(crate) mod action;
pub(crate) mod event;
pub(crate) mod input;
pub(crate) mod remains;
pub(crate) mod wait;
