//! Objects that only tell of others. The API consults none of them, but clients list and wait for them.

pub(crate) mod addresses;
pub(crate) mod api_services;
