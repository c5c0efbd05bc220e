//! The API's OpenAPI documents.
