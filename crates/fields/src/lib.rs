//! The fields of every built-in kind, and decoding by them.
