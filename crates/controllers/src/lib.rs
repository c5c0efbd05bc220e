//! The scheduler and the controllers: plain clients of the API.
