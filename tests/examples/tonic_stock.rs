use futures_util::future::join_all;
use redlock_testkit::Server;
use tonic::Code;

use crate::grpc;
use crate::replicas::serve;

#[tokio::test]
async fn two_replicas_sell_exactly_what_is_in_stock() {
    let redis = Server::start();
    redis.run("SET stock:lamp 40");
    let replicas = serve::<2>("tonic_stock", &redis);

    let mut calls = Vec::new();
    for replica in &replicas {
        let channel = grpc::connect(replica.address).await;
        calls.extend((0..30).map(|_| grpc::reserve(channel.clone(), grpc::order("lamp"))));
    }
    let mut remainders = Vec::new();
    for reply in join_all(calls).await {
        match reply {
            Ok(remainder) => remainders.push(remainder),
            Err(status) => assert_eq!(status.code(), Code::FailedPrecondition, "{status}"),
        }
    }

    remainders.sort();
    assert_eq!(remainders, (0..40).collect::<Vec<_>>());
    assert_eq!(redis.query::<u64>("GET stock:lamp"), 0);
}
