use redlock_testkit::Server;

use crate::http;
use crate::replicas::{crowd, serve};

fn deliver(address: std::net::SocketAddr, order: u64) -> u16 {
    let event = format!(r#"{{"id": "evt_{order}", "order": {order}}}"#);
    http::post(address, "/paid", &event).status
}

#[test]
fn an_event_delivered_many_times_at_once_is_handled_once() {
    let redis = Server::start();
    let replicas = serve::<3>("webhook", &redis);

    for order in 1..=3 {
        let statuses = crowd(&replicas, 8, 2, |address| deliver(address, order));
        assert_eq!(statuses, [200; 48]);
    }

    assert_eq!(redis.query::<Vec<u64>>("LRANGE shipments 0 -1"), [1, 2, 3]);
}

#[test]
fn an_event_whose_handling_failed_is_handled_at_its_next_delivery() {
    let redis = Server::start();
    let replicas = serve::<2>("webhook", &redis);

    redis.run("SET shipments not-a-list");
    let statuses = crowd(&replicas, 3, 1, |address| deliver(address, 1));
    assert_eq!(statuses, [500; 6]);

    redis.run("DEL shipments");
    let statuses = crowd(&replicas, 3, 1, |address| deliver(address, 1));
    assert_eq!(statuses, [200; 6]);
    assert_eq!(redis.query::<Vec<u64>>("LRANGE shipments 0 -1"), [1]);
}
