//! The recipes that speak of a database, as the page has them, on a real PostgreSQL and a real Redis.
//!
//! `scripts/test-postgres` runs these.

mod app;
mod recipes;
mod server;
