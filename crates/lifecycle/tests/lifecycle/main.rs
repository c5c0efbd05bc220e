//! The lifecycle in virtual time: a script for each rule, tables of cases for each guarantee, and random histories watched by an oracle.

#![allow(clippy::unwrap_used, clippy::panic, reason = "all of this binary is tests")]

mod cases;
mod inventory;
mod notation;
mod rules;
mod script;
mod simulation;
mod stored;
