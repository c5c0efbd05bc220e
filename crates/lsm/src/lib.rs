//! The Linux security modules that a pod can ask for: `apparmor`'s profiles and `selinux`'s labels.
//!
//! Whether the host has one is looked up once, on first use. Every call blocks.

pub mod apparmor;
pub mod selinux;
