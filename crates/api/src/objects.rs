//! The verbs, on any kind.
//!
//! A write goes through `edit` (what the client wants), `write` (admission and the rules) and `commit` (the store).
//! Nothing is locked meanwhile: if the object has changed by the time of the commit, the write starts again.

mod commit;
mod convert;
mod create;
mod decode;
mod delete;
mod edit;
mod filter;
mod read;
mod rules;
mod update;
mod watch;
mod write;

pub(crate) use commit::{outcome, rewrite};
pub(crate) use convert::served_value;
pub(crate) use create::{create, read_creation};
pub(crate) use decode::Decoder;
pub(crate) use delete::{check_preconditions, delete, delete_all, delete_one};
pub(crate) use edit::Edit;
pub(crate) use filter::Filter;
pub(crate) use read::{get, list};
pub(crate) use rules::prepare;
pub(crate) use update::{check_version, update};
pub(crate) use watch::watch;
pub(crate) use write::Write;
