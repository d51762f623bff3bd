//! A webhook that is handled once, however often and wherever it is delivered.
//!
//! ```sh
//! REDLOCK_URL=redis://127.0.0.1 cargo run --example webhook -- 127.0.0.1:3000
//! curl --json '{"id": "evt_1", "order": 42}' 127.0.0.1:3000/paid
//! ```

mod database;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Result;
use axum::{Json, Router, routing::post};
use database::Database;
use redis::AsyncCommands;
use redlock_runtime::redis_lock;

#[derive(serde::Deserialize)]
struct Payment {
    id: String,
    order: u64,
}

// A repeat waits for a delivery in progress. It gets a 200 if that succeeds, and takes over if not.
// Check the sender's signature before this, in an extractor or a layer.
#[redis_lock("webhook:<payment.id>", once = "7d", skip, wait = "20s", detach)]
async fn paid(State(mut db): State<Database>, Json(payment): Json<Payment>) -> Result<()> {
    // A failure must reach the caller. A body that only logs it marks the event as handled.
    let () = (db.rpush("shipments", payment.order).await)
        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::var("REDLOCK_URL").map_err(|_| "set REDLOCK_URL")?;
    let address = std::env::args().nth(1).ok_or("give an address to serve")?;
    redlock_runtime::init(&url).await?;

    let app = Router::new()
        .route("/paid", post(paid))
        .with_state(database::connect(&url).await?);
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
