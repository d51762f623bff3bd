//! A tonic method that never sells more than is in stock. `stock_proto/mod.rs` has the service.
//!
//! ```sh
//! redis-cli SET stock:lamp 10
//! REDLOCK_URL=redis://127.0.0.1 cargo run --example tonic_stock -- 127.0.0.1:50051
//! ```

mod database;
mod stock_proto;

use database::Database;
use redis::AsyncCommands;
use redlock_runtime::redis_lock;
use stock_proto::{Order, Remainder, Stock};
use tonic::transport::{Server, server::TcpIncoming};
use tonic::{Request, Response, Status};

struct Warehouse {
    db: Database,
}

#[tonic::async_trait]
impl Stock for Warehouse {
    #[redis_lock("stock:<request.get_ref().item>", wait = "20s")]
    async fn reserve(&self, request: Request<Order>) -> Result<Response<Remainder>, Status> {
        let order = request.into_inner();
        let (mut db, key) = (self.db.clone(), format!("stock:{}", order.item));
        let failed = |_| Status::internal("the database failed");

        let stock: Option<u64> = db.get(&key).await.map_err(failed)?;
        let count = (stock.unwrap_or(0).checked_sub(order.count))
            .ok_or_else(|| Status::failed_precondition("out of stock"))?;
        let () = db.set(&key, count).await.map_err(failed)?;
        Ok(Response::new(Remainder { count }))
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::var("REDLOCK_URL").map_err(|_| "set REDLOCK_URL")?;
    let address = std::env::args().nth(1).ok_or("give an address to serve")?;
    redlock_runtime::init(&url).await?;

    let db = database::connect(&url).await?;
    let incoming = TcpIncoming::bind(address.parse()?)?;
    println!("listening on {}", incoming.local_addr()?);
    Server::builder()
        .add_routes(stock_proto::routes(Warehouse { db }))
        .serve_with_incoming(incoming)
        .await?;
    Ok(())
}
