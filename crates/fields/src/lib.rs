//! The fields of every built-in kind, and decoding by them.
//!
//! | Module | Has |
//! |---|---|
//! | `table` | the name, type, number and markers of each field, packed from `table.txt` |
//! | `normalize`, `scalar` | what decoding and encoding an object does to it |
//! | `protobuf` | a protobuf body, as JSON |
//! | `layout` | how the lists and maps of a built-in or custom kind are merged |
//! | `quantity` | exact amounts, such as `100m` or `1.5Gi` |

mod layout;
mod normalize;
mod protobuf;
mod quantity;
mod scalar;
mod table;

pub use layout::{Layout, Patch};
pub use normalize::normalize;
pub use protobuf::from_protobuf;
pub use quantity::{Quantity, QuantityError};
pub use scalar::{describe, normalize_scalar};
pub use table::{Field, ListType, Presence, Shape, Struct, Type};
