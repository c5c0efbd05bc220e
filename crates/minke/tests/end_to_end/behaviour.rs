//! What pods do, what they find around them, and what the command says of it.

// What the tests are made of.
mod journal;
mod pods;

// A pod's life.
mod hooks;
mod probes;
mod running;
mod waiting;

// Its surroundings.
mod environment;
mod host_paths;
mod networking;
mod volumes;

// The command.
mod examples;
mod flags;
mod input;
mod interrupts;
mod nfs;
mod output;
