//! The order of a shutdown in virtual time, and logind as a source on a real bus.
#![cfg(test)]

mod logind;
mod order;
mod stage;
