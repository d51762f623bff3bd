//! Scoped and explicit clients.

use redlock_runtime::{Client, LockError, redis_lock};

use crate::support::*;

/// Which of `clients` holds the key while the body runs.
#[redis_lock("k")]
async fn holder(clients: &[Client; 2]) -> Result<[bool; 2], LockError> {
    Ok(holding(clients).await)
}

async fn holding([first, second]: &[Client; 2]) -> [bool; 2] {
    [is_held(first, "k").await, is_held(second, "k").await]
}

#[tokio::test]
async fn the_innermost_scope_gives_the_client_until_it_ends() {
    let clients = [memory().await, memory().await];
    let calls = clients[0].scope(async {
        let inner = clients[1].scope(holder(&clients)).await;
        (inner.unwrap(), holder(&clients).await.unwrap())
    });
    assert_eq!(calls.await, ([false, true], [true, false]));
}

#[tokio::test]
async fn scopes_on_one_task_do_not_leak_into_each_other() {
    let clients = [memory().await, memory().await];
    let call = async || {
        tokio::task::yield_now().await;
        holder(&clients).await.unwrap()
    };
    let both = tokio::join!(clients[0].scope(call()), clients[1].scope(call()));
    assert_eq!(both, ([true, false], [false, true]));
}

#[tokio::test]
async fn an_explicit_client_beats_the_scope_and_is_not_passed_on() {
    #[redis_lock("k", client = &clients[1])]
    async fn explicit(clients: &[Client; 2]) -> Result<[[bool; 2]; 2], LockError> {
        Ok([holding(clients).await, holder(clients).await?])
    }
    let clients = [memory().await, memory().await];
    let seen = clients[0].scope(explicit(&clients)).await.unwrap();
    assert_eq!(seen, [[false, true], [true, true]]);
}

#[tokio::test]
async fn a_detached_body_keeps_the_scope() {
    #[redis_lock("outer", detach)]
    async fn detached(clients: [Client; 2]) -> Result<[bool; 2], LockError> {
        holder(&clients).await
    }
    let clients = [memory().await, memory().await];
    let seen = clients[1].scope(detached(clients.clone())).await;
    assert_eq!(seen.unwrap(), [false, true]);
}

#[tokio::test]
async fn a_clone_is_the_same_client() {
    let client = memory().await;
    let clone = client.clone();
    let nested = client.lock("k").run(|_| clone.lock("k").run(async |_| 7));
    assert_eq!(nested.await.unwrap().unwrap(), 7);
}
