use redlock_runtime::redis_lock;

#[redis_lock("k", patience = "5s")] // error
async fn unknown() {}

#[redis_lock("k", ttl = "5s", ttl = "6s")] // error
async fn repeated() {}

#[redis_lock("k", skip, skip)] // error
async fn repeated_flag() {}

#[redis_lock("k", wait)] // error
async fn no_value() {}

#[redis_lock("k", client = , skip)] // error
async fn empty_value() {}

#[redis_lock("k", skip = true)] // error
async fn flag_with_a_value() {}

#[redis_lock("k" skip)] // error
async fn no_comma() {}

#[redis_lock("k", on_lost = "ignore")] // error
async fn unknown_on_lost() {}

#[redis_lock("k", on_lost = finish)] // error
async fn unquoted_on_lost() {}

#[redis_lock("k", guard = "lease")] // error
async fn quoted_guard() {}

#[redis_lock("k", guard = id)] // error
async fn guard_hides_an_argument(id: u64) {}

#[redis_lock("k", fence = id)] // error
async fn fence_hides_an_argument(id: u64) {}

#[redis_lock("k", guard = lease, fence = lease)] // error
async fn fence_hides_the_guard() {}

#[redis_lock("k", fence)] // error
async fn fence_without_a_name() {}

#[redis_lock("k", on_unavailable = "skip")] // error
async fn unknown_on_unavailable() {}

#[redis_lock("k", leader, on_shutdown = "wait")] // error
async fn unknown_on_shutdown() {}

#[redis_lock("k", permits = 0)] // error
async fn no_permits() {}

#[redis_lock("k", permits = "4")] // error
async fn quoted_permits() {}

#[redis_lock("k", allow = "stream")] // error
async fn allow_without_a_list() {}

#[redis_lock("k", allow())] // error
async fn allow_of_nothing() {}

#[redis_lock("k", allow(stream, transactions))] // error
async fn allow_of_an_unknown_name() {}

#[redis_lock("k", allow(stream), allow(literal))] // error
async fn allow_twice() {}

#[redis_lock("k", allow(skip))] // an `allow` lifts only its own error
async fn allow_of_another(tx: &Transaction) {} // error

struct Transaction;

#[redis_lock("k", once = "1d", replay = true)] // error
async fn replay_with_no_name() {}

#[redis_lock("k", timeout = "5s")] // error
async fn another_word_for_wait() {}

#[redis_lock("k", lease = "5s")] // error
async fn another_word_for_ttl() {}

#[redis_lock(concat!("user", ":<id>"))] // error
async fn template_from_a_macro(id: u64) {}

fn main() {}
