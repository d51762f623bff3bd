use std::cell::Cell;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{join_all, try_join_all};
use redlock_runtime::{Client, ErrorKind, Lock, LockState, OnUnavailable};
use redlock_testkit::{Fault, Proxy, Server, eventually, eventually_async, within_deadline};
use tokio::task::yield_now;

use crate::site::{KEY, LONG, Site, TIMEOUT, everywhere, learn_of_outage, until_back};

everywhere!(
    bodies_run_once_each_and_in_turn_and_go_back_to_redis_afterwards,
    an_outage_under_a_body_neither_stops_it_nor_discards_its_value,
);

const MOMENT: Duration = Duration::from_millis(50);

fn open(client: &Client) -> Lock {
    client.lock(KEY).on_unavailable(OnUnavailable::Run)
}

async fn proxied() -> (Server, Proxy, Client) {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let client = Client::builder(&proxy.url())
        .timeout(TIMEOUT)
        .connect()
        .await
        .unwrap();
    (server, proxy, client)
}

async fn cut_off() -> (Server, Proxy, Client) {
    let (server, proxy, client) = proxied().await;
    proxy.disconnect();
    learn_of_outage(&client).await;
    (server, proxy, client)
}

async fn bodies_run_once_each_and_in_turn_and_go_back_to_redis_afterwards(site: &Site) {
    let client = site.client().await;
    let (inside, runs) = (Cell::new(false), Cell::new(0));
    site.freeze();
    let calls = (0..20).map(|_| {
        open(&client).run(async |lease| {
            assert!(lease.is_local() && !inside.replace(true));
            assert_eq!(
                lease.fence().await.unwrap_err().kind(),
                ErrorKind::Unavailable
            );
            yield_now().await;
            inside.set(false);
            runs.set(runs.get() + 1);
        })
    });
    within_deadline("all run", try_join_all(calls))
        .await
        .unwrap();
    assert_eq!(runs.get(), 20);
    open(&client)
        .run(async |_| ())
        .now_or_never()
        .unwrap()
        .unwrap();

    site.thaw();
    eventually_async("it uses Redis again", async || {
        !open(&client)
            .run(async |lease| lease.is_local())
            .await
            .unwrap()
    })
    .await;
}

async fn an_outage_under_a_body_neither_stops_it_nor_discards_its_value(site: &Site) {
    let client = site.client().await;
    let call = open(&client).ttl(TIMEOUT).run(async |lease| {
        site.freeze();
        eventually_async("the term runs out", async || lease.is_local()).await;
        assert!(!lease.is_stopping());
        7
    });
    assert_eq!(call.await.unwrap(), 7);
    site.thaw();
    until_back(&client).await;
}

#[tokio::test]
async fn the_body_runs_once_whichever_request_the_outage_begins_with() {
    for (request, fault) in ["SET", "EVAL"]
        .into_iter()
        .flat_map(|it| [(it, Fault::LoseRequest), (it, Fault::LoseReply)])
    {
        let (server, proxy, client) = proxied().await;
        let (trap, runs) = (proxy.once(request, fault), Cell::new(0));
        proxy.refuse();
        let call = open(&client).run(async |_| runs.replace(runs.get() + 1));
        assert_eq!((call.await.unwrap(), runs.get()), (0, 1), "{request}");
        assert!(trap.is_sprung());
        proxy.restore();
        eventually_async("nothing is left", async || !server.exists("redlock:k")).await;
    }
}

#[tokio::test]
async fn a_key_that_a_restart_took_is_an_outage_and_one_that_was_deleted_is_lost() {
    let server = Server::start();
    let client = Client::connect(&server.url()).await.unwrap();
    let deleted = open(&client).run(async |_| server.run("DEL redlock:k"));
    assert_eq!(deleted.await.unwrap_err().kind(), ErrorKind::Lost);

    open(&client)
        .run(async |_| server.restart_empty())
        .await
        .unwrap();
    let renewing = open(&client).ttl(TIMEOUT * 2).run(async |lease| {
        server.restart_empty();
        eventually_async("a renewal finds out", async || lease.is_local()).await;
    });
    renewing.await.unwrap();
}

#[tokio::test]
async fn busy_and_config_are_not_covered() {
    let (server, _proxy, client) = proxied().await;
    let _holder = client.lock(KEY).acquire().await.unwrap();
    let busy = open(&client).wait(MOMENT).acquire().await;
    assert_eq!(busy.unwrap_err().kind(), ErrorKind::Busy);

    let wrong = Client::builder(&format!("redis://nobody:wrong@{}", server.addr()));
    let refused = open(&wrong.connect_lazy().unwrap()).acquire().await;
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Config);
}

#[tokio::test]
async fn it_is_refused_with_what_cannot_be_kept_without_redis() {
    let client = Client::connect("memory://").await.unwrap();
    for (named, outcome) in [
        (
            "min_hold",
            open(&client).min_hold(LONG).run(async |_| ()).await,
        ),
        ("once", open(&client).once(LONG).run(async |_| ()).await),
        ("leader", open(&client).leader(async |_| ()).await),
    ] {
        let error = outcome.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Config && error.to_string().contains(named),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_local_run_waits_for_a_holder_from_before_the_outage() {
    let (_server, proxy, client) = proxied().await;
    let holder = client.lock(KEY).acquire().await.unwrap();
    proxy.disconnect();
    learn_of_outage(&client).await;
    let busy = open(&client).wait(MOMENT).acquire().await;
    assert_eq!(busy.unwrap_err().kind(), ErrorKind::Busy);

    let mut waiting = Box::pin(open(&client).acquire());
    assert!((&mut waiting).now_or_never().is_none());
    drop(holder);
    assert!(
        within_deadline("its turn comes", waiting)
            .await
            .unwrap()
            .is_local()
    );
}

#[tokio::test]
async fn a_call_after_the_outage_waits_for_a_local_run() {
    let (_server, proxy, client) = cut_off().await;
    let local = open(&client).acquire().await.unwrap();
    proxy.restore();
    eventually_async("Redis is back", async || client.ready().await.is_ok()).await;
    let busy = client.lock(KEY).wait(MOMENT).acquire().await;
    assert_eq!(busy.unwrap_err().kind(), ErrorKind::Busy);

    let waiting = tokio::spawn(client.lock(KEY).acquire());
    tokio::time::sleep(MOMENT).await;
    drop(local);
    let guard = within_deadline("its turn comes", waiting)
        .await
        .unwrap()
        .unwrap();
    assert!(!guard.is_local());
    assert_eq!(client.status(KEY).await.unwrap().state, LockState::Held);
}

#[tokio::test]
async fn calls_whose_turn_comes_after_the_outage_take_the_lock_in_redis() {
    let (_server, proxy, client) = cut_off().await;
    let local = open(&client).acquire().await.unwrap();
    let call = || open(&client).run(async |lease| lease.is_local());
    let mut waiting = Box::pin(try_join_all([call(), call(), call()]));
    assert!((&mut waiting).now_or_never().is_none());
    proxy.restore();
    eventually_async("the outage is over", async || {
        let other = client.lock("other").on_unavailable(OnUnavailable::Run);
        !other.run(async |lease| lease.is_local()).await.unwrap()
    })
    .await;
    drop(local);
    let were_local = within_deadline("their turns come", waiting).await;
    assert_eq!(were_local.unwrap(), [false; 3]);
}

#[tokio::test]
async fn local_readers_and_permits_go_together_as_they_would_in_redis() {
    let (_server, _proxy, client) = cut_off().await;
    let try_all = async |lock: &dyn Fn() -> Lock| {
        let guards = join_all((0..4).map(|_| lock().try_acquire())).await;
        assert!(open(&client).try_acquire().await.unwrap().is_none());
        guards.into_iter().filter_map(Result::unwrap).count()
    };
    assert_eq!(try_all(&|| open(&client).shared()).await, 4);
    assert_eq!(try_all(&|| open(&client).permits(3)).await, 3);
}

#[tokio::test]
async fn only_calls_that_say_so_reenter_a_local_lease() {
    let (_server, _proxy, client) = cut_off().await;
    let outer = open(&client).run(async |_| {
        assert!(
            open(&client)
                .run(async |inner| inner.is_local())
                .await
                .unwrap()
        );
        let strict = client.lock(KEY).run(async |_| ()).await;
        assert_eq!(strict.unwrap_err().kind(), ErrorKind::Unavailable);
    });
    outer.await.unwrap();
}

#[tokio::test]
async fn an_inner_call_that_needs_redis_is_lost_when_the_outer_goes_local() {
    let (_server, proxy, client) = proxied().await;
    let outer = open(&client).ttl(TIMEOUT).run(async |_| {
        let inner = client.lock(KEY).run(async |_| {
            proxy.disconnect();
            std::future::pending::<()>().await;
        });
        within_deadline("it is cancelled", inner)
            .await
            .unwrap_err()
            .kind()
    });
    assert_eq!(outer.await.unwrap(), ErrorKind::Lost);
}

#[tokio::test]
async fn max_hold_and_a_shutdown_still_apply() {
    let (_server, _proxy, client) = cut_off().await;
    let endless = open(&client)
        .max_hold(MOMENT * 10)
        .run(|_| std::future::pending::<()>());
    let ended = within_deadline("it is cancelled", endless).await;
    assert_eq!(ended.unwrap_err().kind(), ErrorKind::Lost);

    let _holder = open(&client).acquire().await.unwrap();
    let (waiter, drained) = tokio::join!(open(&client).acquire(), client.shutdown(MOMENT));
    assert_eq!(
        (waiter.unwrap_err().kind(), drained),
        (ErrorKind::ShuttingDown, false)
    );
}

#[tokio::test]
async fn a_holder_past_its_max_hold_does_not_keep_its_own_client_out() {
    let (server, _proxy, client) = proxied().await;
    let overdue = open(&client).max_hold(MOMENT * 20).acquire().await.unwrap();
    within_deadline("its lease ends", overdue.lost()).await;
    eventually("its key expires", || server.keys("*").is_empty());
    assert!(open(&client).try_acquire().await.unwrap().is_some());
}

#[tokio::test]
async fn waiters_share_a_local_value_and_nothing_is_stored() {
    let (server, proxy, client) = cut_off().await;
    let runs = Cell::new(0);
    let rates = |day: u8| {
        open(&client)
            .once(LONG)
            .fingerprint(&day)
            .replay(async |_| {
                yield_now().await;
                Ok::<u32, ()>(runs.replace(runs.get() + 1))
            })
    };
    let (values, other) = tokio::join!(biased; try_join_all((0..300).map(|_| rates(1))), rates(2));
    assert_eq!(values.unwrap(), [Ok(0); 300]);
    assert_eq!(other.unwrap_err().kind(), ErrorKind::Mismatch);
    assert_eq!(rates(1).await.unwrap(), Ok(1));

    proxy.restore();
    until_back(&client).await;
    assert!(!server.exists("redlock:k"));
}

#[tokio::test]
async fn a_simulated_outage_runs_the_body_locally() {
    let client = Client::connect("memory://").await.unwrap();
    client.simulate(KEY, ErrorKind::Unavailable);
    assert!(
        open(&client)
            .run(async |lease| lease.is_local())
            .await
            .unwrap()
    );
    assert!(
        !open(&client)
            .run(async |lease| lease.is_local())
            .await
            .unwrap()
    );
}

#[tokio::test]
async fn a_call_waits_for_a_body_whose_key_a_restart_took() {
    let (server, _proxy, client) = proxied().await;
    for next in [client.lock(KEY), open(&client)] {
        let holder = open(&client).ttl(LONG).acquire().await.unwrap();
        server.restart_empty();
        assert!(next.clone().try_acquire().await.unwrap().is_none());

        let waiting = tokio::spawn(next.run(async |_| ()));
        eventually_async("the holder finds out", async || holder.is_local()).await;
        assert!(!waiting.is_finished());
        holder.release().await.unwrap();
        let entered = within_deadline("its turn comes", waiting).await;
        entered.unwrap().unwrap();
    }
}

#[tokio::test]
async fn a_call_does_not_wait_for_a_body_whose_key_was_deleted() {
    let (server, _proxy, client) = proxied().await;
    let holder = open(&client).ttl(LONG).acquire().await.unwrap();
    server.run("DEL redlock:k");
    let next = within_deadline("it enters", client.lock(KEY).acquire()).await;
    assert!(next.is_ok() && holder.is_lost());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_closed_connection_or_an_earlier_restart_does_not_let_a_body_outlive_a_break() {
    let server = Server::builder()
        .config("appendonly yes")
        .config("appendfsync always")
        .start();
    let client = Client::connect(&server.url()).await.unwrap();
    let operator = Client::connect(&server.url()).await.unwrap();
    let close = || server.run(["CLIENT", "KILL", "TYPE", "normal"]);
    let end_runtime = || {
        let other = || redlock_testkit::runtime().block_on(client.ready()).unwrap();
        std::thread::scope(|scope| scope.spawn(other).join().unwrap());
    };
    let restart = || {
        server.restart();
        redlock_testkit::await_renewal(&server, "redlock:k");
        // The second shows that the client has heard the answer to the first.
        redlock_testkit::await_renewal(&server, "redlock:k");
    };
    for (disturb, ends_first) in [
        (&close as &dyn Fn(), true),
        (&close, false),
        (&end_runtime, false),
        (&restart, false),
    ] {
        let body = async |lease: redlock_runtime::Lease| {
            disturb();
            assert!(operator.force_unlock(KEY).await.unwrap());
            if !ends_first {
                within_deadline("the break is noticed", lease.lost()).await;
            }
        };
        let outcome = open(&client).ttl(Duration::from_secs(4)).run(body).await;
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Lost);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restart_is_an_outage_even_where_info_is_denied() {
    let server = Server::builder()
        .user("app", "secret", "~* &* +@all -info")
        .start();
    let client = Client::builder(&server.url())
        .username("app")
        .password("secret");
    let client = client.connect().await.unwrap();
    let guard = open(&client)
        .ttl(Duration::from_secs(4))
        .acquire()
        .await
        .unwrap();
    server.restart_empty();
    eventually("the lease goes on without Redis", || guard.is_local());
    guard.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn its_own_client_can_break_a_local_lease() {
    let (_server, proxy, client) = cut_off().await;
    let (during, after) = (
        open(&client),
        client.lock("other").on_unavailable(OnUnavailable::Run),
    );
    let (during, after) = (
        during.acquire().await.unwrap(),
        after.acquire().await.unwrap(),
    );
    assert!(during.is_local() && after.is_local());
    let error = client.force_unlock(KEY).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(during.is_lost() && !after.is_lost());

    proxy.restore();
    until_back(&client).await;
    assert!(client.force_unlock("other").await.unwrap());
    assert_eq!(after.release().await.unwrap_err().kind(), ErrorKind::Lost);
}

#[tokio::test]
async fn parked_waiters_do_not_block_a_key_that_is_free_in_an_outage() {
    let (_server, _proxy, client) = cut_off().await;
    for tries_once in [false, true] {
        let holder = open(&client).acquire().await.unwrap();
        let mut parked: Vec<_> = (0..20)
            .map(|_| Box::pin(open(&client).run(async |_| ())))
            .collect();
        assert!(parked.iter_mut().all(|call| call.now_or_never().is_none()));
        drop(holder);
        if tries_once {
            let is_free = async || open(&client).try_acquire().await.unwrap().is_some();
            eventually_async("a single try passes", is_free).await;
        } else {
            let others =
                try_join_all((0..20).map(|_| open(&client).run(async |_| yield_now().await)));
            within_deadline("the others pass", others).await.unwrap();
        }
        within_deadline("they have their turns", try_join_all(parked))
            .await
            .unwrap();
    }
}
