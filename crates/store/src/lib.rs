//! Durable objects and their recent history, on SQLite.
//!
//! Every object is in memory, and that is where reads go. Writes queue for one thread, which commits all that are
//! waiting with one flush, and only then shows and acknowledges them.
//!
//! | Module | Has |
//! |---|---|
//! | `store` | the handle: reads and writes |
//! | `object`, `error` | what it takes and gives |
//! | `state` | the objects and their history, in memory |
//! | `watch`, `derived` | ways to follow changes |
//! | `writer` | the thread that gives out versions and commits |
//! | `database`, `witness` | the file's format, and a check that no commit has gone from it |
//! | `directory` | the lock, a new store, backup and restore |

mod database;
mod derived;
mod directory;
mod error;
mod object;
mod state;
mod store;
mod watch;
mod witness;
mod writer;

pub use derived::Derived;
pub use directory::{backup, exists, restore};
pub use error::{Gone, OpenError, WriteError};
pub use object::{Durability, Event, Key, MAX_OBJECT_BYTES, Object};
pub use store::Store;
pub use watch::Watch;
