//! Locks on every way that Redis is deployed, each on real server processes.
//!
//! Tests run on several threads, so that waiters carry on while the test blocks on its servers.

mod addresses;
mod cluster;
mod common;
mod demotion;
mod quorum;
mod replicas;
mod sentinel;
mod tls;
mod urls;
