//! What a comparison with upstream cannot show. That is in the `api` crate's differential test.
#![cfg(test)]

mod allocations;
mod pods;
mod views;

use minke_model::Kind;

fn kind(api_version: &str, name: &str) -> Kind {
    minke_kinds::built_in().into_iter().find(|kind| kind.api_version() == api_version && kind.kind == name).unwrap()
}
