//! A server on loopback, a scripted backend, and small blocking clients.

#![allow(clippy::unwrap_used, clippy::panic, reason = "the fixtures are test code too")]

mod abuse;
mod commands;
mod fixture;
mod ports;
mod spdy;
mod urls;
mod websocket;
