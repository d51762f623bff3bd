//! Annotated handlers behind real axum, actix-web and tonic servers.

mod dependencies;
mod detach;
mod hang_up;
mod replies;

mod grpc;
mod http;
mod service;
#[path = "../../examples/stock_proto/mod.rs"]
mod stock_proto;
