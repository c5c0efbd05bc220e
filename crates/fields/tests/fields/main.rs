//! Tests of the field table, and of decoding by it.
#![cfg(test)]

mod generator;
mod layout;
mod normalize;
mod protobuf;
mod quantity;
mod samples;
mod table;
mod upstream;
