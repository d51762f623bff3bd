//! What `tonic-prost-build` would generate for this service, in short, so that no `protoc` is needed.
//!
//! ```proto
//! package shop;
//! service Stock { rpc Reserve(Order) returns (Remainder); }
//! message Order { string item = 1; uint64 count = 2; }
//! message Remainder { uint64 count = 1; }
//! ```

use std::sync::Arc;

use tonic::server::Grpc;
use tonic::service::Routes;
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;

pub const RESERVE: &str = "/shop.Stock/Reserve";

#[derive(Clone, PartialEq, prost::Message)]
pub struct Order {
    #[prost(string, tag = "1")]
    pub item: String,
    #[prost(uint64, tag = "2")]
    pub count: u64,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Remainder {
    #[prost(uint64, tag = "1")]
    pub count: u64,
}

#[tonic::async_trait]
pub trait Stock: Send + Sync + 'static {
    async fn reserve(&self, request: Request<Order>) -> Result<Response<Remainder>, Status>;
}

pub fn routes(stock: impl Stock) -> Routes {
    let stock = Arc::new(stock);
    let method = tower::service_fn(move |request: Request<Order>| {
        let stock = stock.clone();
        async move { stock.reserve(request).await }
    });
    let handler = async move |request: axum::extract::Request| {
        Grpc::new(ProstCodec::default())
            .unary(method, request)
            .await
    };
    (axum::Router::new().route(RESERVE, axum::routing::post(handler))).into()
}
