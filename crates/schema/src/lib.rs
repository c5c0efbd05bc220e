//! Reads manifests, and gives objects their defaults and validation.
