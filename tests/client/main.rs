//! Choosing and setting up a client, and `memory://` in users' own tests.

mod choice;
mod commands;
mod global;
mod memory;
mod settings;
mod simulate;
mod support;
mod traits;
