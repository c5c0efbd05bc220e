//! Patches and server-side apply, as pure functions of JSON. Only the time of a change is read from outside.
//!
//! | Module | Has |
//! |---|---|
//! | `operations` | JSON patch |
//! | `strategic` | strategic merge patch |
//! | `budget` | a bound on the work that a patch can cause |
//! | `fields` | a set of paths, and its form as FieldsV1 |
//! | `walk` | the paths that an object has, and those in which two differ |
//! | `managers` | `metadata.managedFields`, and how an update changes it |
//! | `apply` | server-side apply: who owns what, and conflicts |
//! | `combine` | what apply does to the object itself |

mod apply;
mod budget;
mod combine;
mod fields;
mod managers;
mod operations;
mod strategic;
mod walk;

pub use apply::apply;
pub use json_patch::merge as merge_patch;
pub use managers::{Writer, keep_times, record_scale, record_update};
pub use operations::json_patch;
pub use strategic::strategic_patch;
