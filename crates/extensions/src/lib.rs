//! Custom resources and webhooks.
