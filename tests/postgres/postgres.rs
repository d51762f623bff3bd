//! What only a real database can show, on PostgreSQL and a real Redis.
//!
//! `scripts/test-postgres` runs these.

mod app;
mod hang_ups;
mod recipes;
mod server;
