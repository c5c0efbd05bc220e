//! Custom resources and webhooks.
//!
//! | Module | Has |
//! |---|---|
//! | `definition` | the rules of CustomResourceDefinition itself |
//! | `outline` | a stored definition, read without its schemas |
//! | `resource` | the kinds that a definition adds, and their rules |
//! | `schema` | what a schema does to a value: pruning, defaults and checks |
//! | `cel`, `pattern` | the two languages in a schema, whose programs a `memo` keeps |
//! | `webhooks` | admission and conversion by calls to other servers, which `endpoint` finds |

mod cel;
mod definition;
mod endpoint;
mod memo;
mod outline;
mod pattern;
mod resource;
mod schema;
mod webhooks;

pub use definition::{accept_names, definition_kind};
pub use endpoint::endpoint;
pub use resource::kinds_of;
pub use schema::prune;
pub use webhooks::{Webhooks, check_conditions};
