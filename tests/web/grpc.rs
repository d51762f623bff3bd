//! A client of the stock service.

use std::net::SocketAddr;

use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status};

use crate::stock_proto::{Order, RESERVE, Remainder};

pub async fn connect(address: SocketAddr) -> Channel {
    let endpoint = Endpoint::from_shared(format!("http://{address}")).unwrap();
    endpoint.connect().await.unwrap()
}

pub fn order(item: &str) -> Request<Order> {
    Request::new(Order {
        item: item.to_owned(),
        count: 1,
    })
}

pub async fn reserve(channel: Channel, order: Request<Order>) -> Result<u64, Status> {
    let mut client = tonic::client::Grpc::new(channel);
    client.ready().await.unwrap();
    let codec = tonic_prost::ProstCodec::<Order, Remainder>::default();
    let reply = client.unary(order, RESERVE.parse().unwrap(), codec).await?;
    Ok(reply.into_inner().count)
}
