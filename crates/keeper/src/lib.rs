//! Starts and watches one pod's processes.
