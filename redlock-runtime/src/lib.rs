//! A Redis lock for async functions.
