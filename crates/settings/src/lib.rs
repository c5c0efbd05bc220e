//! The kubelet's flags and configuration file.
