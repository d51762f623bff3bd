//! A client's settings: from a URL, a file, serde and the builder, to checked values.

#[cfg(feature = "serde")]
mod deserialize;
mod draft;
mod foreign;
mod plain;
mod resolve;
mod security;
mod table;
mod target;
mod url;

#[cfg(feature = "serde")]
pub use self::deserialize::Settings;
pub(crate) use self::draft::{Draft, Meaning};
pub(crate) use self::plain::ReplicaCount;
pub(crate) use self::resolve::{Resolved, check_batch, check_ttl};
pub(crate) use self::table::Values;
#[cfg(feature = "redisson-yaml")]
pub(crate) use self::{
    draft::Need,
    target::{Group, Target},
};
