//! The built-in kinds: their defaults, validation and columns.
