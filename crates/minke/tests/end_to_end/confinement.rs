//! What holds a container in, where its image comes from, and what a run leaves behind.
