//! The words that the API's parts and the node share. It does no I/O, and only `time` reads the clock.
//!
//! | Module | Has |
//! |---|---|
//! | `json`, `time` | short ways to read and write objects, which are plain JSON |
//! | `sieve` | a way to parse only some parts of one |
//! | `status` | a refusal, as a client gets it |
//! | `findings`, `formats` | what is wrong with an object, field by field |
//! | `kind`, `schema` | a served resource, and the rules that it adds to the common ones |
//! | `attempt` | who is trying what |
//! | `selector` | label and field selectors |
//! | `placement` | whether a pod belongs on a node, and the labels that a node may not give itself |
//! | `classes` | the classes of storage and of Ingresses, and their defaults |
//! | `pod` | how a pod has ended, its containers, and the objects that it names |
//! | `event` | an Event, as the node and the controllers write one |
//! | `volume` | the names of a CSI volume |
//! | `checksum` | the kubelet's checksum of what it stores |

mod attempt;
mod checksum;
pub mod classes;
pub mod event;
mod findings;
pub mod formats;
mod json;
mod kind;
pub mod placement;
pub mod pod;
mod schema;
mod selector;
mod sieve;
mod status;
pub mod time;
mod volume;

pub use attempt::{Attempt, Operation, User};
pub use checksum::go_checksum;
pub use findings::{At, Fault, FaultKind, Findings};
pub use json::{Json, generated_name, uid};
pub use kind::{Column, Kind, Rules, Scale, Verb, Write};
pub use schema::Schema;
pub use selector::{FieldSelector, LabelSelector};
pub use sieve::Sieve;
pub use status::Status;
pub use volume::VolumeId;
