//! One replica of a web app that reads a balance and writes it back, under the plain attribute.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Result;
use axum::routing::post;
use redlock_runtime::redis_lock;
use tokio_postgres::{Client, NoTls};

/// As in sqlx's pool, a statement runs on when its caller is dropped, and keeps its connection.
#[derive(Clone)]
struct Pool {
    url: String,
    idle: Arc<Mutex<Vec<Client>>>,
}

pub async fn connect(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

impl Pool {
    /// Gives the one number that `sql` returns.
    async fn run(&self, sql: String) -> Result<i64, StatusCode> {
        let idle = self.idle.lock().unwrap().pop();
        let client = match idle {
            Some(client) => client,
            None => connect(&self.url).await,
        };
        let idle = self.idle.clone();
        let statement = tokio::spawn(async move {
            let rows = client.query_typed(&sql, &[]).await;
            idle.lock().unwrap().push(client);
            rows.map(|rows| rows[0].get(0))
        });
        statement
            .await
            .unwrap()
            .or(Err(StatusCode::GATEWAY_TIMEOUT))
    }
}

/// The row is locked only after the sleep, so PostgreSQL does not put the writes in order.
#[redis_lock("account:<id>")]
async fn deposit(
    State(pool): State<Pool>,
    Path((id, read_ms, write_ms)): Path<(u32, u32, u32)>,
) -> Result<()> {
    let slowly = |ms: u32| format!("pg_sleep({ms} / 1000.0) WHERE id = {id}");
    let balance = pool
        .run(format!("SELECT balance FROM accounts, {}", slowly(read_ms)))
        .await?;
    let set = format!("balance = {balance} + 1, writes = writes + 1");
    pool.run(format!(
        "UPDATE accounts SET {set} FROM {} RETURNING balance",
        slowly(write_ms)
    ))
    .await?;
    Ok(())
}

pub async fn serve() {
    let variable = |name| std::env::var(name).unwrap();
    redlock_runtime::init(&variable("REDLOCK_URL"))
        .await
        .unwrap();
    let pool = Pool {
        url: variable("DATABASE_URL") + "?options=-c%20statement_timeout%3D200",
        idle: Arc::default(),
    };
    let app = Router::new().route("/{id}/{read_ms}/{write_ms}", post(deposit));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    println!("listening at {}", listener.local_addr().unwrap());
    axum::serve(listener, app.with_state(pool)).await.unwrap();
}
