//! Carries out the lifecycle's decisions on a container runtime.
