//! What the benchmark's driver and its worker processes share.

pub mod protocol;
