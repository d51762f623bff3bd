// Each error names an `allow`. The test of those adds it, and the function must then compile.
#![allow(dead_code, unused_variables)]

use std::pin::Pin;

use redlock_runtime::{LockError, redis_lock};

struct Transaction<'a>(&'a ());
struct DatabaseTransaction;
type PgTransaction<'a> = Transaction<'a>;
trait Stream {}
impl Stream for () {}
type BoxStream = Pin<Box<dyn Stream>>;
struct Sse<S>(S);
type BoxFuture = Pin<Box<dyn Future<Output = ()>>>;

#[redis_lock("stock:<id>")]
async fn borrowed(tx: &mut Transaction<'_>, id: u64) {} // error

#[redis_lock("stock")]
async fn shared_reference(tx: &self::DatabaseTransaction) {} // error

#[redis_lock("stock", blocking)]
fn optional_alias(tx: Option<&mut PgTransaction<'_>>) {} // error

#[redis_lock("export")]
async fn opaque() -> impl Stream {} // error

#[redis_lock("export")]
async fn boxed() -> Result<BoxStream, LockError> { todo!() } // error

#[redis_lock("export")]
async fn object() -> Pin<Box<dyn Stream + Send>> { todo!() } // error

#[redis_lock("events")]
async fn events() -> Sse<()> { todo!() } // error

#[redis_lock("export")]
fn inside_a_future() -> impl Future<Output = BoxStream> { async { todo!() } } // error

trait Service {
    type WatchStream: Default;

    #[redis_lock("watch")]
    async fn watch(&self) -> Option<Self::WatchStream> { None } // error
}

#[redis_lock("job", blocking)]
fn ready() -> impl Future<Output = ()> { std::future::ready(()) } // error

#[redis_lock("job", blocking)]
fn made_elsewhere() -> BoxFuture { Box::pin(ready()) } // error

type Later = BoxFuture;

#[redis_lock("job", blocking)]
fn under_an_alias() -> Later { Box::pin(async {}) } // error

#[redis_lock("event:#id", once = "1d", skip)] // error
async fn spring(id: u64) {}

#[redis_lock("fixed", "user:{}")] // error
async fn positional(id: u64) {}

#[redis_lock("user:{id}")] // error
async fn braces(id: u64) {}

#[redis_lock(keys = ["order:<id>"])] // error
async fn template_in_keys(id: u64) {}

#[redis_lock("channel:#id")] // error
#[allow(deprecated)]
async fn a_lint_level_is_not_enough(id: u64) {}

#[redis_lock("charge:<key>", once = "1d", replay)] // error
async fn unnamed(&(key, user): &(u64, u64), amount: u64) -> Result<(), LockError> { Ok(()) }

#[redis_lock("charge:<request.0>", once = "1d", replay)] // error
async fn named_in_part(request: (u64, u64)) -> Result<(), LockError> { Ok(()) }

#[redis_lock("charge:<key>", once = "1d", replay, fingerprint = amount)] // error
async fn cancellable(key: u64, amount: u64) -> Result<(), LockError> { Ok(()) }

#[redis_lock("charge:<key>", once = "1d", replay, fingerprint = amount)] // error
fn cancellable_block(key: u64, amount: u64) -> impl Future<Output = Result<(), LockError>> { async { Ok(()) } }

#[redis_lock("event:<id>", "account:<account>", once = "7d", skip)] // error
async fn two_templates(id: u64, account: u64) {}

#[redis_lock("account:<account>", keys = events, once = "7d", skip)] // error
async fn template_and_keys(events: Vec<u64>, account: u64) {}

// These are no traps.

#[redis_lock("stock")]
async fn owned_or_listed(tx: Transaction<'_>, history: &[DatabaseTransaction]) {}

#[redis_lock("socket")]
async fn a_socket() -> Option<std::net::TcpStream> { None }

struct Shop;

impl Shop {
    #[redis_lock("charge:<key.trim()>:<user:04>", once = "1d", replay)]
    async fn all_named(&self, key: &str, user: u64, _: u8) -> Result<(), LockError> { Ok(()) }
}

#[redis_lock("charge:<key>", once = "1d", replay, fingerprint = amount, blocking)]
fn nothing_can_cancel(key: u64, amount: u64) -> Result<(), LockError> { Ok(()) }

#[redis_lock(keys = events, once = "7d", skip)]
async fn only_keys(events: Vec<u64>) {}

fn main() {}
