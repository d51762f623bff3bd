//! Tokens: `rl1:HOST:PID:CLIENT:SERIAL`, and the markers made from them.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::base::fault::Fault;
use crate::status::{Holder, LockState};

/// Carries the format version. The Lua scripts know it too.
const MARK: &str = "rl1:";
pub(crate) const MIN_HOLD_SUFFIX: &str = ":held";
pub(crate) const DONE_SUFFIX: &str = ":done";

/// Makes one client's tokens.
pub(crate) struct Mint {
    client: String,
    stem: String,
    serial: AtomicU64,
}

impl Mint {
    pub(crate) fn new() -> Result<Self, Fault> {
        let random = getrandom::u64()
            .map_err(|error| Fault::config(format!("the system gives no random id: {error}")))?;
        let client = format!("{random:016x}");
        let host = gethostname::gethostname()
            .to_string_lossy()
            .replace(':', "-");
        let stem = format!("{MARK}{host}:{}:{client}:", std::process::id());
        Ok(Self {
            client,
            stem,
            serial: AtomicU64::new(1),
        })
    }

    /// The client's random id.
    pub(crate) fn client(&self) -> &str {
        &self.client
    }

    pub(crate) fn token(&self) -> String {
        let serial = self.serial.fetch_add(1, Ordering::Relaxed);
        [&self.stem, itoa::Buffer::new().format(serial)].concat()
    }
}

/// Reads a token or a marker. Anything else is another program's.
pub(crate) fn holder(value: String) -> Holder {
    let named = value.split_once(MARK).and_then(|(_, rest)| {
        let mut fields = rest.split(':');
        Some((
            fields.next()?.to_owned(),
            fields.next()?.parse::<u32>().ok()?,
        ))
    });
    let (host, pid) = named.unzip();
    Holder {
        host,
        pid,
        id: value,
    }
}

/// What a key with these holders is doing.
pub(crate) fn state(holders: &[Holder]) -> LockState {
    let all_end_in = |suffix: &str| holders.iter().all(|holder| holder.id.ends_with(suffix));
    if holders.is_empty() {
        LockState::Free
    } else if all_end_in(DONE_SUFFIX) {
        LockState::Done
    } else if all_end_in(MIN_HOLD_SUFFIX) {
        LockState::MinHold
    } else {
        LockState::Held
    }
}
