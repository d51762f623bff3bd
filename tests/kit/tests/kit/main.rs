//! The kit does what other tests rely on: a fault that never struck would prove nothing.

mod groups;
mod logs;
mod processes;
mod proxy;
mod servers;
