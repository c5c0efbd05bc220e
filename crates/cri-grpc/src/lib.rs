//! CRI over gRPC on a Unix socket: a client and a server.
