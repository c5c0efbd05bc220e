//! Throwaway machines and images for tests.
