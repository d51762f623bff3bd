//! The atomics with which threads hand over to each other. `tests/loom` puts loom's in their place.

pub(super) use std::sync::atomic::{AtomicBool, AtomicU64};

pub(super) use futures_util::task::AtomicWaker;
