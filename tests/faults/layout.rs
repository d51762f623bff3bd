//! Format version 1, as `docs/redis-layout.md` gives it. Processes of different releases share
//! locks through it, so a change that fails one of these tests needs a new version.

use std::collections::HashMap;

use redlock_runtime::{ErrorKind, LockState};
use redlock_testkit::{DEADLINE, Direction, Server, eventually};

use crate::support::*;

// `redlock:k` is in slot 11455, and 8360 is the least number in that slot.
const QUEUE: &str = "redlock:\0q{8360}k";
const ENTRIES: &str = "redlock:\0e{8360}k";
const COUNTER: &str = "redlock:\0fence";

/// A token of another process, and its channel.
const THEIRS: &str = "rl1:web-7:4242:00c0ffee00c0ffee:9";
const INBOX: &str = "redlock:inbox:00c0ffee00c0ffee:1";

fn micros(server: &Server) -> i64 {
    let (seconds, micros): (i64, i64) = server.query("TIME");
    seconds * 1_000_000 + micros
}

fn millis(server: &Server) -> i64 {
    micros(server) / 1000
}

fn members(server: &Server, key: &str) -> Vec<(String, f64)> {
    server.query(["ZRANGE", key, "0", "-1", "WITHSCORES"])
}

fn add(server: &Server, key: &str, score: i64, member: &str) {
    server.run(["ZADD", key, &score.to_string(), member]);
}

/// Queues `token` as waiter 5 at its request 6, with a term of 900 s.
fn queue_by_hand(server: &Server, token: &str, life: i64, limit: i64) {
    let deadline = millis(server) + life;
    let entry = format!("{deadline} {limit} 900000 5 6 PUBLISH {INBOX}");
    server.run(["HSET", ENTRIES, token, &entry]);
    add(server, QUEUE, micros(server), token);
}

/// The messages on [`INBOX`].
fn listen(server: &Server) -> impl FnMut() -> String + use<> {
    let mut connection = server.connection();
    connection.set_read_timeout(Some(DEADLINE)).unwrap();
    let subscribe = redis::cmd("SUBSCRIBE").arg(INBOX).get_packed_command();
    connection.send_packed_command(&subscribe).unwrap();
    connection.recv_response().unwrap();
    move || {
        let push = connection.recv_response().unwrap();
        let (_, _, message): (String, String, String) = redis::from_redis_value(push).unwrap();
        message
    }
}

/// Checks `rl1:HOST:PID:CLIENT:SINCE:ONCE:FUNCTION:SERIAL` for a plain lock by hand, and gives the client's id.
#[track_caller]
fn client_of(token: &str) -> &str {
    let ["rl1", host, pid, client, since, "", "", serial] =
        token.split(':').collect::<Vec<_>>()[..]
    else {
        panic!("{token} is no token");
    };
    assert!(!host.is_empty());
    assert_eq!(pid, std::process::id().to_string());
    assert!(client.len() == 16 && u64::from_str_radix(client, 16).is_ok());
    assert!(since.len() == 13 && since.parse::<u64>().is_ok());
    assert!(serial.parse::<u64>().is_ok());
    client
}

#[tokio::test(flavor = "multi_thread")]
async fn an_exclusive_lock_is_written_as_a_token() {
    let (server, client) = direct().await;
    let _guard = take(client.lock("k")).await;
    assert_eq!(server.keys("*"), [KEY]);
    client_of(&server.get(KEY).unwrap());
    assert!((500_000..=600_000).contains(&server.pttl(KEY)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_is_read_as_its_holder() {
    let (server, client) = direct().await;
    server.run(["SET", KEY, THEIRS, "PX", "600000"]);
    assert_eq!(kind(use_once(&client).await), ErrorKind::Busy);
    let status = client.status("k").await.unwrap();
    let holder = status.holder().unwrap();
    assert_eq!(status.state, LockState::Held);
    assert_eq!(holder.host.as_deref(), Some("web-7"));
    assert_eq!(holder.pid, Some(4242));
}

#[tokio::test(flavor = "multi_thread")]
async fn shared_locks_and_permits_are_written_as_a_sorted_set() {
    let (server, client) = direct().await;
    for (lock, limit) in [
        (client.lock("k").shared(), 0.0),
        (client.lock("k").permits(3), -3.0),
    ] {
        let before = millis(&server);
        let guard = take(lock).await;
        let [header, (token, deadline)] = &members(&server, KEY)[..] else {
            panic!("expected the limit and one holder");
        };
        assert_eq!(*header, ("rl1:limit".to_owned(), limit));
        client_of(token);
        assert!((before..=millis(&server)).contains(&(*deadline as i64 - 600_000)));
        assert!((500_000..=600_000).contains(&server.pttl(KEY)));
        guard.release().await.unwrap();
        assert!(server.keys("*").is_empty());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sorted_set_is_read_as_a_limit_and_its_live_holders() {
    let (server, client) = direct().await;
    let k = || client.lock("k").wait(ms(0));
    add(&server, KEY, -2, "rl1:limit");
    add(&server, KEY, millis(&server) + 600_000, THEIRS);
    add(
        &server,
        KEY,
        millis(&server) - 1,
        "rl1:dead:1:00000000deadbeef:1",
    );
    let second = take(k().permits(2)).await;
    assert_eq!(kind(k().permits(2).acquire().await), ErrorKind::Busy);
    let third = take(k().permits(3)).await;
    assert_eq!(members(&server, KEY)[0], ("rl1:limit".into(), -3.0));
    third.release().await.unwrap();
    second.release().await.unwrap();

    add(&server, KEY, 0, "rl1:limit");
    let _readers = [take(k().shared()).await, take(k().shared()).await];
    assert_eq!(kind(k().acquire().await), ErrorKind::Busy);
    assert_eq!(client.status("k").await.unwrap().holders.len(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn markers_are_written_as_the_token_and_a_suffix() {
    let (server, client) = direct().await;
    for (lock, suffix) in [
        (client.lock("k").ttl(SHORT).min_hold(LONG), ":held"),
        (client.lock("k").ttl(SHORT).once(LONG), ":done"),
    ] {
        let guard = take(lock).await;
        let token = server.get(KEY).unwrap();
        guard.complete();
        guard.release().await.unwrap();
        assert_eq!(server.get(KEY).unwrap(), token + suffix);
        assert!((500_000..=600_000).contains(&server.pttl(KEY)));
        server.run(["DEL", KEY]);
    }
    let guard = take(client.lock("k").permits(2).min_hold(LONG)).await;
    let (token, _) = members(&server, KEY).remove(1);
    guard.release().await.unwrap();
    assert_eq!(members(&server, KEY)[1].0, token + ":held");
}

#[tokio::test(flavor = "multi_thread")]
async fn markers_are_read_by_their_suffix() {
    let (server, client) = direct().await;
    for (suffix, state, refusal) in [
        (":held", LockState::MinHold, ErrorKind::Busy),
        (":done", LockState::Done, ErrorKind::AlreadyDone),
    ] {
        server.run(["SET", KEY, &format!("{THEIRS}{suffix}"), "PX", "600000"]);
        assert_eq!(client.status("k").await.unwrap().state, state);
        assert_eq!(kind(use_once(&client).await), refusal);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_fence_counter_is_a_decimal_that_follows_the_clock_or_counts_on() {
    let (server, client) = direct().await;
    let before = micros(&server);
    let fence = take(client.lock("a")).await.fence().await.unwrap();
    assert!((before..=micros(&server)).contains(&(fence as i64)));
    assert_eq!(server.get(COUNTER).unwrap(), fence.to_string());
    assert_eq!(server.pttl(COUNTER), -1);

    server.run(["SET", COUNTER, "9000000000000000"]);
    let fence = take(client.lock("b")).await.fence().await.unwrap();
    assert_eq!(fence, 9_000_000_000_000_001);
    assert_eq!(server.get(COUNTER).unwrap(), "9000000000000001");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_waiter_is_written_as_a_place_and_an_entry() {
    let (server, client) = direct().await;
    server.run(["SET", KEY, THEIRS, "PX", "600000"]);
    for (lock, expected) in [
        (client.lock("k"), "-1"),
        (client.lock("k").shared(), "0"),
        (client.lock("k").permits(3), "3"),
    ] {
        let before = micros(&server);
        let waiter = enqueue(&client, lock).await;
        assert_eq!(server.keys("*"), [ENTRIES, QUEUE, KEY]);
        assert!((1..=4000).contains(&server.pttl(QUEUE)));
        assert!((1..=4000).contains(&server.pttl(ENTRIES)));
        let (token, arrival) = members(&server, QUEUE).remove(0);
        assert!((before..=micros(&server)).contains(&(arrival as i64)));

        let entry: String = server.query(["HGET", ENTRIES, &token]);
        let [deadline, limit, "600000", id, request, "PUBLISH", channel] =
            entry.split(' ').collect::<Vec<_>>()[..]
        else {
            panic!("{entry} is no entry");
        };
        let heartbeat = deadline.parse::<i64>().unwrap() - 3000;
        assert!((before / 1000..=millis(&server)).contains(&heartbeat));
        assert_eq!(limit, expected);
        assert!(id.parse::<u64>().is_ok() && request.parse::<u64>().is_ok());
        assert!(channel.starts_with(&format!("redlock:inbox:{}:", client_of(&token))));
        eventually("it listens there", || channels(&server) == [channel]);
        waiter.abort();
        await_waiters(&client, 0).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_live_entry_is_granted_the_key_until_its_deadline_and_told() {
    let (server, client) = direct().await;
    let mut next_message = listen(&server);
    let holder = take(client.lock("k")).await;
    queue_by_hand(&server, "rl1:dead:1:00000000deadbeef:1", -1, -1);
    queue_by_hand(&server, THEIRS, 100_000, -1);
    assert_eq!(client.status("k").await.unwrap().waiters, 1);
    holder.release().await.unwrap();

    assert_eq!(next_message(), "granted 5 6 redlock:k");
    assert_eq!(server.get(KEY).unwrap(), THEIRS);
    assert!((50_000..=100_000).contains(&server.pttl(KEY)));
    assert_eq!(server.keys("*"), [KEY]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_entry_is_granted_the_kind_of_lock_that_it_asks_for() {
    let (server, client) = direct().await;
    let holder = take(client.lock("k")).await;
    for serial in 1..=3 {
        queue_by_hand(&server, &format!("{THEIRS}{serial}"), 100_000, 2);
    }
    holder.release().await.unwrap();
    let holders: HashMap<_, _> = members(&server, KEY).into_iter().collect();
    assert_eq!((holders.len(), holders["rl1:limit"]), (3, -2.0));
    assert_eq!(members(&server, QUEUE)[0].0, format!("{THEIRS}3"));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_entry_is_told_to_recheck_when_a_marker_is_left() {
    let (server, client) = direct().await;
    let mut next_message = listen(&server);
    let run = take(client.lock("k").once(LONG)).await;
    queue_by_hand(&server, THEIRS, 100_000, -1);
    run.complete();
    run.release().await.unwrap();
    assert_eq!(next_message(), "recheck 5 6 redlock:k");
    assert_eq!(server.keys("*"), [KEY]);
}

/// The one waiter's token, its `WAITER REQUEST` and its channel.
fn only_entry(server: &Server) -> (String, String, String) {
    let (token, entry): (String, String) = server.query(["HGETALL", ENTRIES]);
    let fields: Vec<&str> = entry.split(' ').collect();
    (token, fields[3..5].join(" "), fields[6].to_owned())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_waiter_enters_on_a_grant_that_is_made_by_hand() {
    let (server, proxy, client) = proxied().await;
    // With its requests held, only the message can let it in. A heartbeat may spoil a round.
    for _ in 0..20 {
        server.run(["SET", KEY, THEIRS, "PX", "600000"]);
        let mut waiter = enqueue(&client, client.lock("k")).await;
        eventually("the waiter listens", || !channels(&server).is_empty());
        tokio::time::sleep(ms(100)).await;
        proxy.hold(Direction::Requests);
        let (token, stamp, channel) = only_entry(&server);
        server.run(["SET", KEY, &token, "PX", "3000"]);
        server.run(["DEL", QUEUE, ENTRIES]);
        server.run(["PUBLISH", &channel, &format!("granted {stamp} {KEY}")]);
        let granted = tokio::time::timeout(ms(500), &mut waiter).await;
        proxy.restore();
        match granted {
            Ok(guard) => return guard.unwrap().unwrap().release().await.unwrap(),
            Err(_) => entered(waiter).await.release().await.unwrap(),
        }
    }
    panic!("the grant was never believed");
}

#[tokio::test(flavor = "multi_thread")]
async fn any_message_but_a_fresh_grant_only_makes_a_waiter_ask_again() {
    let (server, proxy, client) = proxied().await;
    server.run(["SET", KEY, THEIRS, "PX", "600000"]);
    let waiter = enqueue(&client, client.lock("k")).await;
    eventually("the waiter listens", || !channels(&server).is_empty());
    let (token, stale, channel) = only_entry(&server);
    eventually("the stamp is stale", || only_entry(&server).1 != stale);
    proxy.record();
    let asks = || {
        proxy
            .requests()
            .iter()
            .filter(|request| request.contains(&token))
            .count()
    };
    for word in ["recheck", "granted", "from-the-future"] {
        // Heartbeats alone would take a minute.
        let wanted = asks() + 60;
        eventually("the waiter has asked often", || {
            server.run(["PUBLISH", &channel, &format!("{word} {stale} {KEY}")]);
            asks() >= wanted
        });
    }
    assert!(!waiter.is_finished());
}
