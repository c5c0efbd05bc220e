//! Durable objects and their recent history, on SQLite.
