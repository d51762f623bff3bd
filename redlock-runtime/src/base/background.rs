//! The one thread that keeps working when the user's runtimes are blocked or gone.

use once_cell::sync::OnceCell;
use tokio::runtime::{Builder, Handle};

use super::fault::Fault;

static RUNTIME: OnceCell<Handle> = OnceCell::new();

/// The background runtime, started on first use.
pub(crate) fn runtime() -> Result<&'static Handle, Fault> {
    RUNTIME
        .get_or_try_init(start)
        .map_err(|error| Fault::not_run(format!("the keeper thread cannot start: {error}")))
}

fn start() -> std::io::Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new()
        .name("redlock-keeper".into())
        .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(handle)
}
