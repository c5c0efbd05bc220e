//! A container's OCI configuration, as a file. Its decoder and encoder are large, and are compiled only here.

use std::io;
use std::path::Path;

use oci_spec::runtime::Spec;

use crate::protocol::CONFIG;

pub fn read_config(bundle: &Path) -> io::Result<Spec> {
    Ok(serde_json::from_slice(&std::fs::read(bundle.join(CONFIG))?)?)
}

pub fn encode_config(spec: &Spec) -> io::Result<Vec<u8>> {
    Ok(serde_json::to_vec(spec)?)
}
