//! Eviction and garbage collection.
