//! An actix-web handler whose body is not `Send`. No seat is given twice, by any worker of any replica.
//!
//! ```sh
//! REDLOCK_URL=redis://127.0.0.1 cargo run --example actix_seats -- 127.0.0.1:3000
//! curl -X POST 127.0.0.1:3000/shows/7/seats
//! ```

mod database;

use std::rc::Rc;

use actix_web::error::ErrorInternalServerError;
use actix_web::web::{Path, ThinData};
use actix_web::{App, HttpServer, post};
use database::Database;
use redis::AsyncCommands;
use redlock_runtime::redis_lock;

#[post("/shows/{show}/seats")]
#[redis_lock("show:<show>", wait = "20s")]
async fn book(
    show: Path<u64>,
    ThinData(mut db): ThinData<Database>,
    // An `Rc` that lives across an await, which makes the future not `Send`.
    ThinData(worker): ThinData<Rc<str>>,
) -> actix_web::Result<String> {
    let key = format!("seats:{show}");
    let taken: Option<u64> = db.get(&key).await.map_err(ErrorInternalServerError)?;
    let seat = taken.unwrap_or(0) + 1;
    let () = db.set(&key, seat).await.map_err(ErrorInternalServerError)?;
    Ok(format!("seat {seat}, booked by {worker}"))
}

#[actix_web::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::var("REDLOCK_URL").map_err(|_| "set REDLOCK_URL")?;
    let address = std::env::args().nth(1).ok_or("give an address to serve")?;
    // One client serves every worker's runtime.
    redlock_runtime::init(&url).await?;

    let db = database::connect(&url).await?;
    let server = HttpServer::new(move || {
        let worker = format!("{}/{:?}", std::process::id(), std::thread::current().id());
        App::new()
            .app_data(ThinData(db.clone()))
            .app_data(ThinData(Rc::<str>::from(worker)))
            .service(book)
    })
    .workers(4)
    // Without this, a request whose client has hung up keeps its place in the queue.
    .h1_allow_half_closed(false)
    .bind(address)?;
    println!("listening on {}", server.addrs()[0]);
    Ok(server.run().await?)
}
