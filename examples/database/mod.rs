//! Stands for your database. The examples keep their data in the Redis that has their locks, so
//! that they need nothing else.

use redis::AsyncConnectionConfig;
pub use redis::aio::MultiplexedConnection as Database;

pub async fn connect(url: &str) -> redis::RedisResult<Database> {
    let patient = AsyncConnectionConfig::new()
        .set_connection_timeout(None)
        .set_response_timeout(None);
    redis::Client::open(url)?
        .get_multiplexed_async_connection_with_config(&patient)
        .await
}
