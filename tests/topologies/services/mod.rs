//! Services and other programs that speak Redis's protocol, each as its documentation describes it.

mod imitation;
mod programs;
mod refusals;
mod workload;

use std::collections::HashSet;
use std::io::{BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};

use redlock_runtime::ErrorKind;
use redlock_testkit::{Logs, Server, eventually};

use self::imitation::{Backend, Frame, Imitation, Request, array, bulk, error, read_frame};
use self::workload::{use_every_lock, use_foreign_locks, use_native_locks};
use crate::common::*;

fn slot(key: &str) -> u16 {
    let tag = key
        .split_once('{')
        .and_then(|(_, rest)| rest.split_once('}'));
    let tag = tag.map(|(tag, _)| tag).filter(|tag| !tag.is_empty());
    crc16::State::<crc16::XMODEM>::calculate(tag.unwrap_or(key).as_bytes()) % 16384
}

/// Redis Cloud and Azure Managed Redis, behind their one address.
fn sharding_proxy(request: &Request, _: &mut Backend) -> Option<Frame> {
    let slots: HashSet<u16> = request.script_keys()?.iter().map(|key| slot(key)).collect();
    error("CROSSSLOT Keys in request don't hash to the same slot").filter(|_| slots.len() > 1)
}

#[tokio::test(flavor = "multi_thread")]
async fn locks_work_behind_a_proxy_that_shards() {
    let server = Server::start();
    use_every_lock(&Imitation::start(&server, sharding_proxy).url()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn fences_rise_past_those_from_before_the_database_had_shards() {
    let server = Server::start();
    // Far ahead of the clock, so that only the counter can explain a higher fence.
    server.run(["SET", "redlock:\0fence", "8000000000000000"]);
    let proxy = Imitation::start(&server, sharding_proxy);
    let connect = async |url: &str| builder(url).prefix("redlock").connect().await.unwrap();
    let (direct, sharded) = (connect(&server.url()).await, connect(&proxy.url()).await);
    let mut last = 8_000_000_000_000_000;
    for client in [&direct, &sharded, &sharded, &connect(&proxy.url()).await] {
        let guard = take(client, "k").await;
        let fence = guard.fence().await.unwrap();
        assert!(fence > last, "{fence} after {last}");
        last = fence;
        guard.release().await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn locks_work_on_elasticache_serverless() {
    let server = Server::builder().config("cluster-enabled yes").start();
    if server.version() < (7, 0) {
        return;
    }
    server.run("CLUSTER ADDSLOTSRANGE 0 16383");
    eventually("the cluster is up", || {
        let info: String = server.query("CLUSTER INFO");
        info.contains("cluster_state:ok")
    });
    let service = Imitation::start(&server, |request, backend| {
        if request.script_keys()?.is_empty() {
            return error("ERR Lua scripts without any input keys are not supported.");
        }
        Some(backend.ask(&request.guarded(
            "return name == 'TIME' and 'ERR This Redis command is not allowed from script'",
        )))
    });
    let port = service.addr.port();
    server.run(format!("CONFIG SET cluster-announce-port {port}"));
    server.reset_stats();
    let url = redlock_testkit::undelayed(&format!("redis+cluster://{}", service.addr));
    use_every_lock(&url).await;

    // Reading the clock leaves another program's lock as it was.
    server.run("SET forever theirs");
    let client = connect(&url).await;
    let _waiter = Waiter::queue(&client, "forever", 1).await;
    assert_eq!(
        (server.get("forever"), server.pttl("forever")),
        (Some("theirs".into()), -1)
    );
    assert_eq!(server.calls("time"), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn locks_work_behind_envoy_with_one_warning() {
    let (logs, server) = (Logs::capture(), Server::start());
    let mut loaded = HashSet::new();
    let envoy = Imitation::start(&server, move |request, backend| {
        let name = request.word(0);
        match &*name {
            "INFO" => return Some(bulk(b"# Cluster\r\ncluster_enabled:1\r\n")),
            "HELLO" => {
                return Some(array(
                    &["server", "envoy-redis-proxy", "role", "master"]
                        .map(|word| bulk(word.as_bytes())),
                ));
            }
            "SCAN" => {
                let page = array(&[bulk(b"0"), array(&[bulk(b"redlock:private")])]);
                return Some(array(&[page.clone(), page]));
            }
            "SUBSCRIBE" | "UNSUBSCRIBE" => return error(&format!("unsupported command '{name}'")),
            _ => {}
        }
        let keys = request.script_keys().unwrap_or(vec![request.word(1)]);
        let Some(key) = keys.first() else {
            return error("invalid request");
        };
        // The whole of the first key picks the host, whatever its tag. A database stands for each.
        let host = crc16::State::<crc16::XMODEM>::calculate(key.as_bytes()) % 16;
        backend.ask(&redis::cmd("SELECT").arg(host).get_packed_command());
        let script = (host, request.word(1));
        if request.by_digest && !loaded.contains(&script) {
            return error("NOSCRIPT No matching script. Please use EVAL.");
        }
        loaded.insert(script);
        None
    });
    let url = envoy.url();
    use_native_locks(|| builder(&url).prefix("redlock"), false).await;
    let warnings = logs.warnings(&format!("{} said", envoy.addr));
    assert!(
        (1..=2).contains(&warnings.len()),
        "one for each client: {warnings:?}"
    );
    use_foreign_locks(&url).await;
    let refused = connect(&url).await.list().await.unwrap_err();
    assert_error(&refused, ErrorKind::Config, "Envoy");
    assert!(!format!("{refused} {refused:?}").contains("private"));
}

#[tokio::test(flavor = "multi_thread")]
async fn dragonflys_emulated_cluster_is_one_server() {
    let server = Server::start();
    let dragonfly = Imitation::start(&server, |request, _| {
        let info = b"dragonfly_version:df-v1.34.0\r\nredis_mode:standalone\r\ncluster_enabled:1";
        (request.word(0) == "INFO").then(|| bulk(info))
    });
    assert_locks_at(&dragonfly.url()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_subscription_that_is_refused_in_unknown_words_gives_a_warning() {
    let (logs, server) = (Logs::capture(), Server::start());
    let service = Imitation::start(&server, |request, _| {
        error("ERR not on this plan").filter(|_| request.word(0) == "SUBSCRIBE")
    });
    let client = connect(&service.url()).await;
    let (holder, waiter) = (take(&client, "k").await, Waiter::start(&client, "k"));
    eventually("the client warns", || {
        !logs.warnings("not on this plan").is_empty()
    });
    holder.release().await.unwrap();
    waiter.enters().await.release().await.unwrap();
    assert_locks(&client, &client, "k").await;
    assert_eq!(logs.warnings("not on this plan").len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refusal_to_unsubscribe_is_not_taken_for_another_requests_reply() {
    let settings = Server::builder().user("locker", "secret", "~* &* +@all -unsubscribe");
    let server = settings.start();
    let client = connect(&server.url()).await;
    let channels = || server.query::<Vec<String>>("PUBSUB CHANNELS");
    for _ in 0..2 {
        let holder = take(&client, "k").await;
        let waiter = Waiter::queue(&client, "k", 1).await;
        eventually("the waiter listens", || !channels().is_empty());
        holder.release().await.unwrap();
        waiter.enters().await.release().await.unwrap();
        eventually("the subscription ends", || channels().is_empty());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_large_number_reaches_a_command_unformatted() {
    let server = Server::start();
    let strict = Imitation::start(&server, |request, backend| {
        request.script_keys()?;
        Some(backend.ask(&request.guarded(
            "for _, word in ipairs({...}) do
               if type(word) == 'number' and math.abs(word) > 9 then
                 error('a bare number for ' .. name)
               end
             end",
        )))
    });
    use_every_lock(&strict.url()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn scripts_touch_only_the_keys_that_they_name() {
    let server = Server::start();
    let strict = Imitation::start(&server, |request, backend| {
        request.script_keys()?;
        Some(backend.ask(&request.guarded(
            "if name == 'TIME' or name == 'INFO' or string.find(name:upper(), 'PUBLISH') then return nil end
             for _, key in ipairs(KEYS) do if key == ... then return nil end end
             error('script tried accessing undeclared key')",
        )))
    });
    use_every_lock(&strict.url()).await;
}

/// Dragonfly and Garnet have this Lua.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Lua 5.4; scripts/test-servers runs it"]
async fn the_scripts_run_on_lua_5_4() {
    let lua = std::env::var_os("LUA").unwrap_or("lua5.4".into());
    let mut command = Command::new(lua);
    let source = format!(
        "assert(_VERSION == 'Lua 5.4') {}",
        include_str!("engine.lua")
    );
    command.args(["-e", &source]).stdin(Stdio::piped());
    #[expect(clippy::zombie_processes, reason = "it ends when its input does")]
    let mut engine = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut input = engine.stdin.take().unwrap();
    let mut output = BufReader::new(engine.stdout.take().unwrap());

    let server = Server::start();
    // The client tries again after a script's error, so the error might go unseen.
    let failure = Arc::new(OnceLock::new());
    let first_failure = failure.clone();
    let service = Imitation::start(&server, move |request, backend| {
        request.script_keys()?;
        let mut frame = request.frame();
        loop {
            input.write_all(&frame).unwrap();
            match read_frame(&mut output).unwrap() {
                done if done == b"+DONE\r\n" => break,
                command => frame = backend.ask(&command),
            }
        }
        let result = read_frame(&mut output).unwrap();
        if result.starts_with(b"-") {
            first_failure.get_or_init(|| String::from_utf8_lossy(&result).into_owned());
        }
        Some(result)
    });
    use_every_lock(&service.url()).await;
    assert_eq!(failure.get(), None);
}

/// For whichever program `REDIS_SERVER` names.
#[tokio::test(flavor = "multi_thread")]
async fn locks_with_round_lifetimes_work_on_the_server_itself() {
    use_every_lock(&Server::start().url()).await;
}
