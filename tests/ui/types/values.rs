use redlock_runtime::redis_lock;

struct User {
    id: u64,
}

#[redis_lock("user:<user.idd>")] // error at `"user:`: idd
async fn unknown_field(user: User) {}

#[redis_lock("user:<user>")] // error at `"user:`: Display
async fn not_display(user: User) {}

#[redis_lock("user:<id>")] // error at `"user:`: refuse a `None` before this call
async fn an_option(id: Option<u64>) {}

#[redis_lock("user:<id:hash>")] // error at `"user:`: refuse a `None` before this call
async fn a_hashed_option(id: Option<u64>) {}

#[redis_lock("user:<id?>")] // error at `"user:`: remove the `?`
async fn not_an_option(id: u64) {}

#[redis_lock("user:<name:x>")] // error at `"user:`: LowerHex
async fn not_a_number(name: &str) {}

#[redis_lock("user:<normalise(name)>")] // error at `"user:`: normalise
async fn unknown_function(name: &str) {}

#[redis_lock("k", when = id)] // error at `id)`: expected `bool`
async fn not_a_condition(id: u64) {}

#[redis_lock("<APP>")] // error at `"<APP>`: APP
async fn unknown_constant() {}

#[redis_lock("k", ttl = seconds)] // error at `seconds`: E0308
async fn not_a_duration(seconds: u64) {}

#[redis_lock("k", client = url)] // error at `client`: E0308
async fn not_a_client(url: &str) {}

#[redis_lock(keys = id)] // error at `keys`: E0277
async fn not_a_list(id: u64) {}

#[redis_lock("k", on_error = |_| "no")] // error at `"no"`: E0308
async fn wrong_fallback() -> u8 {
    1
}

#[redis_lock("k")]
async fn wrong_body() -> u8 {
    "no" // error at `"no"`: E0308
}

#[redis_lock("k")]
async fn no_value() -> u8 { // error at `{`: E0308
    let _x = 1;
}

#[redis_lock("k", detach)] // error at `detach`: must outlive
async fn borrowed(name: &str) -> usize {
    name.len()
}

#[redis_lock("k", detach)] // error at `detach`: Send
async fn not_send(name: std::rc::Rc<u8>) -> u8 {
    *name
}

#[redis_lock("k")]
fn value_not_send() -> impl Future<Output = std::rc::Rc<u8>> + Send { // error at `impl`: sent between threads
    async { 1.into() }
}

#[redis_lock("k")]
async fn syntax() -> u8 {
    let x = ; // error at `;`: expected
    1
}

fn cloned_guard(guard: redlock_runtime::Guard) {
    let _ = guard.clone(); // error at `clone`: a `Guard` cannot be cloned
}

fn main() {}
