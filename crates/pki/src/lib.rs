//! The cluster's authority, and the certificates and kubeconfigs that it issues.
