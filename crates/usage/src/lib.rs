//! What the node and its pods use, as a summary and as metrics.
