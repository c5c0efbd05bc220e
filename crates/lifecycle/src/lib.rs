//! Decides what happens next to one pod, and derives its status.
