use std::collections::HashSet;

use redlock_testkit::Server;

use crate::http;
use crate::replicas::{crowd, serve};

#[test]
fn the_workers_of_two_replicas_give_no_seat_twice() {
    let redis = Server::start();
    let replicas = serve::<2>("actix_seats", &redis);

    let bookings = crowd(&replicas, 8, 8, |address| {
        let reply = http::post(address, "/shows/7/seats", "");
        assert_eq!(reply.status, 200, "{reply:?}");
        let (seat, worker) = reply.body.split_once(", booked by ").unwrap();
        let seat: u64 = seat.trim_start_matches("seat ").parse().unwrap();
        (seat, worker.to_owned())
    });

    let (mut seats, workers): (Vec<u64>, HashSet<String>) = bookings.into_iter().unzip();
    seats.sort();
    assert_eq!(seats, (1..=128).collect::<Vec<_>>());
    assert_eq!(workers.len(), 8, "{workers:?}");
}
