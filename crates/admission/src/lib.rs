//! The built-in checks on a write that look at other objects.
