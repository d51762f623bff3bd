//! Moving stored values, which may be a thousand times as large as any other request.
//!
//! Each is moved by a task of its own, which all who want it share, and only a few megabytes are on
//! their way at once. So no value goes twice, and no other request stands behind many.

mod fetch;
mod flights;
mod store;

use self::fetch::Fetches;
pub(super) use self::fetch::fetch;
use self::store::Stores;
pub(super) use self::store::store;
use crate::base::fault::Fault;

#[derive(Default)]
pub(super) struct Values {
    fetches: Fetches,
    stores: Stores,
}

impl Values {
    /// Fails while more values would only add to those that wait to be stored.
    pub(super) fn check_capacity(&self) -> Result<(), Fault> {
        self.stores.check_capacity()
    }
}
