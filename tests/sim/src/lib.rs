//! The real client and the real Lua, under seeded faults and on virtual time.
//! `docs/simulation.md` has the method.

mod deployment;
mod faults;
pub mod planted;
mod program;
mod run;
mod scenario;
pub mod scene;
pub mod search;
mod world;

pub use self::run::{Run, run};
