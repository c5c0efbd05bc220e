//! The API's OpenAPI documents. Each is made when it is asked for, one schema at a time, and nothing is kept.
//!
//! | Module | Has |
//! |---|---|
//! | `document` | which document a request is for, and its hash |
//! | `paths` | a kind's operations |
//! | `schemas` | the schemas of built-in types, from the field table |
//! | `custom` | those of custom resources |
//! | `descriptions` | the words that `kubectl explain` shows |
//! | `json`, `protobuf` | the two encodings |

mod custom;
mod descriptions;
mod document;
mod json;
mod paths;
mod protobuf;
mod schemas;

pub use document::{Document, document};

/// Of OpenAPI.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Version {
    V2,
    V3,
}
