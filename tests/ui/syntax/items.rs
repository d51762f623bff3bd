use redlock_runtime::redis_lock;

#[redis_lock("k")]
fn not_async() {} // error

#[redis_lock("k")]
fn passes_a_future_on() -> impl Future<Output = ()> { // error
    std::future::ready(())
}

#[redis_lock("k")]
fn works_before_the_future() -> impl Future<Output = u8> {
    let early = 1; // error
    async move { early }
}

// As `#[tokio::main]` leaves an async function.
#[redis_lock("k")]
fn below_a_runtime(runtime: Runtime) { // error
    let body = async {};
    runtime.block_on(body)
}

struct Runtime;

impl Runtime {
    fn block_on(self, _: impl Future) {}
}

#[redis_lock("k", blocking)] // error
async fn blocking_and_async() {}

trait Job {
    #[redis_lock("k")]
    async fn no_body(&self); // error
}

#[redis_lock("k")] // error
struct NotAFunction;

fn main() {
    let _ = NotAFunction;
}
