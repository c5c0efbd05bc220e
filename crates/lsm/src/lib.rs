//! The Linux security modules that a pod can ask for.

pub mod selinux;
