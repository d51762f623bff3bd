use redlock_runtime::redis_lock;

#[redis_lock] // error
async fn bare() {}

#[redis_lock(skip)] // error
async fn only_options() {}

#[redis_lock(key = "job")] // error
async fn as_an_option() {}

#[redis_lock(JOB)] // error
async fn constant() {}

#[redis_lock(42)] // error
async fn number() {}

fn main() {}
