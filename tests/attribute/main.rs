//! What `#[redis_lock]` does to a function, on a real server.

mod arguments;
mod boxed;
mod hygiene;
mod kinds;
mod lints;
mod options;
mod outcomes;
mod shapes;
mod size;
mod stacking;
mod support;
mod templates;
