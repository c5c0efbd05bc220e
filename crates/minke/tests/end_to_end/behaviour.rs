//! What pods do, what they find around them, and what the command says of it.
