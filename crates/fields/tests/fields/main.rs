//! Tests of the field table, and of decoding by it.
#![cfg(test)]

mod quantity;
