//! Calls CNI plugins.
