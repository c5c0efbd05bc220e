//! Reads and rotates containers' logs.
