//! A process that locks as it is told. It is built twice: against today's crates and the release's.
//!
//! `peer URL` prints `ready`, and then answers each line of stdin with one line of JSON. A lock
//! error is answered with the name of its kind.
//!
//! | Line | Does | Answer |
//! |---|---|---|
//! | `start KEY[,KEY…] [OPTION…]` | Starts a call, whose body runs until `end` | The call's number |
//! | `entry CALL` | Waits until the body starts | `"Entered"`, or a replayed value |
//! | `live_lease CALL` | Waits until a leader has a term | `null` |
//! | `has_entered CALL` | Waits for nothing | Whether the body has started |
//! | `fence CALL` | Draws a fence | The fence |
//! | `complete CALL` | As `end`, and a `once` run counts | `"Released"` |
//! | `end CALL` | Ends the body, and waits for the release | `"Released"` |
//! | `cancel CALL` | Drops the call | `null` |
//! | `status KEY`, `list`, `force_unlock KEY`, `force_unlock_holder KEY ID` | The client's method | What it returns |
//! | `charge USER KEY AMOUNT RUN`, `rates DAY RUN`, `event A B RUN` | That function of [`requests`] | The `RUN` that made its value |

mod call;
mod requests;

use redlock_runtime::{Client, Holder, LockError, LockStatus};
use serde_json::{Value, json};

use crate::call::Call;

#[tokio::main(worker_threads = 1)]
async fn main() {
    let url = std::env::args().nth(1).expect("a URL is given");
    // No expiry or timeout comes by accident.
    let builder = Client::builder(&url).ttl(call::LONG).timeout(call::LONG);
    let client = builder.connect().await.expect("the server is up");
    client.clone().install().expect("it is the only client");
    println!("ready");

    let mut calls = Vec::new();
    for line in std::io::stdin().lines().map_while(Result::ok) {
        let words: Vec<&str> = line.split(' ').collect();
        let answer = obey(&client, &mut calls, &words).await;
        let answer = answer.unwrap_or_else(|error| json!(format!("{:?}", error.kind())));
        println!("{answer}");
    }
}

async fn obey(client: &Client, calls: &mut Vec<Call>, words: &[&str]) -> Result<Value, LockError> {
    let at = |number: &str| number.parse::<usize>().expect("it is a number");
    Ok(match *words {
        ["start", keys, ref options @ ..] => {
            calls.push(Call::start(client, keys, options));
            json!(calls.len() - 1)
        }
        ["entry", call] => calls[at(call)].entry().await?,
        ["live_lease", call] => json!(calls[at(call)].live_lease().await),
        ["has_entered", call] => json!(calls[at(call)].lease().is_some()),
        ["fence", call] => json!(calls[at(call)].lease().expect("it runs").fence().await?),
        [how @ ("end" | "complete"), call] => {
            calls[at(call)].end(how == "complete").await?;
            json!("Released")
        }
        ["cancel", call] => json!(calls[at(call)].cancel()),
        ["status", key] => describe(&client.status(key).await?),
        ["list"] => client.list().await?.iter().map(describe).collect(),
        ["force_unlock_holder", key, id] => json!(client.force_unlock_holder(key, id).await?),
        ["force_unlock", key] => json!(client.force_unlock(key).await?),
        ["charge", user, key, amount, run] => {
            let order = requests::Order {
                amount: at(amount),
                coupon: None,
            };
            json!(requests::charge(user, key, order, at(run)).await?.run)
        }
        ["rates", day, run] => json!(requests::rates(day, at(run)).await?),
        ["event", a, b, run] => json!(requests::event(a, b, at(run)).await?),
        _ => panic!("unknown command {words:?}"),
    })
}

fn describe(status: &LockStatus) -> Value {
    let holder = |it: &Holder| {
        json!({
            "host": it.host,
            "pid": it.pid,
            "id": it.id,
            "has_since": it.since.is_some(),
            "function": it.function,
        })
    };
    json!({
        "key": status.key,
        "state": format!("{:?}", status.state),
        "holders": status.holders.iter().map(holder).collect::<Value>(),
        "millis_left": status.time_left.map(|left| left.as_millis() as u64),
        "waiters": status.waiters,
        "queue": status.queue.iter().map(|waiter| waiter.pid).collect::<Value>(),
        "has_done_at": status.done_at.is_some(),
    })
}
