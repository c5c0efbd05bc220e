//! Pulls, imports and stores container images.
