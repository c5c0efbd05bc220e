//! Gives pods addresses, routes, NAT and host ports.
