//! Random commands on a few keys, sent directly and from scripts.

use fastrand::Rng;

use crate::lockstep::{self, Lockstep};
use crate::{eval, is_modelled, words};

const SHAPES: &[&str] = &[
    "GET $key",
    "SET $key $text",
    "SET $key $text $set $set",
    "SET $key $text NX PX $life",
    "SET $key $text PX $life $set",
    "INCR $key",
    "DEL $key",
    "DEL $key $key",
    "EXISTS $key $key",
    "MGET $key $key",
    "TYPE $key",
    "PTTL $key",
    "PEXPIRE $key $life",
    "PEXPIREAT $key $date",
    "HSET $key $text $text",
    "HSET $key $text $text $text $text",
    "HSET $key $text $text $text",
    "HGET $key $text",
    "HGET $key",
    "HMGET $key $text $text",
    "HDEL $key $text $text",
    "HLEN $key",
    "HKEYS $key",
    "HVALS $key",
    "ZADD $key $score $text",
    "ZADD $key $score $text $score $text",
    "ZADD $key $zadd $score $text",
    "ZADD $key $zadd $zadd $score $text $score $text",
    "ZADD $key $score $text $score",
    "ZREM $key $text $text",
    "ZSCORE $key $text",
    "ZCARD $key",
    "ZCOUNT $key $bound $bound",
    "ZRANGE $key $rank $rank",
    "zrange $key $rank $rank withscores",
    "ZRANGE $key $bound $bound BYSCORE",
    "ZRANGE $key $bound $bound BYSCORE LIMIT $rank $rank WITHSCORES",
    "ZREMRANGEBYSCORE $key $bound $bound",
    "PUBLISH $key $text",
    "SPUBLISH $key $text",
    "SCAN 0 MATCH $pattern COUNT 1000",
    "PING",
];

fn fill(shape: &str, rng: &mut Rng) -> String {
    let filled = shape.split(' ').map(|word| {
        let choices = match word {
            "$key" => "a b c d",
            "$text" => "x y z 7 -1 07 9223372036854775807 é\0",
            "$set" => "NX XX GET KEEPTTL PX",
            "$life" => "1 2 5 20 100000 100000 0 -1 1.5 1e3 9223372036854775807",
            "$date" => "1 4102444800000 4102444800001 4.1e12",
            "$zadd" => "NX XX GT LT CH",
            "$score" => "0 1 2 2 -3 0.1 2.5 1798306803123456 1e17 1e-7 inf -inf nan x",
            "$bound" => "-inf -inf +inf +inf 0 1 (1 2 (2 2.5 x",
            "$rank" => "0 0 1 2 -1 -1 -2 -9 9 x",
            "$pattern" => "a *b c* \\d ?? z*",
            word => word,
        };
        rng.choice(choices.split(' ').collect::<Vec<_>>()).unwrap()
    });
    filled.collect::<Vec<_>>().join(" ")
}

#[test]
fn random_commands_have_the_same_effects() {
    let server = lockstep::server();
    if !is_modelled(&server) {
        return;
    }
    for seed in 0..10 {
        let (mut rng, mut both) = (Rng::with_seed(seed), Lockstep::new(&server));
        // A few shapes at a time, so that keys last long enough to fill.
        let shapes: Vec<_> = SHAPES.iter().filter(|_| rng.u8(..3) > 0).collect();
        for _ in 0..400 {
            let command = fill(rng.choice(&shapes).unwrap(), &mut rng);
            let script = |body| eval(body, &format!("0 {command}"));
            match rng.u8(..20) {
                0 => both.subscribe(words(&fill("SUBSCRIBE $key", &mut rng))),
                1 => {
                    let verb = rng.choice(["UNSUBSCRIBE", "SSUBSCRIBE", "SUNSUBSCRIBE"]);
                    both.subscribe(words(&fill(&format!("{} $key", verb.unwrap()), &mut rng)));
                }
                2..6 => drop(both.step(&script("return redis.call(unpack(ARGV))"))),
                6..10 => drop(both.step(&script(
                    "local reply = redis.pcall(unpack(ARGV)) return {type(reply), reply}",
                ))),
                _ => drop(both.step(&words(&command))),
            }
        }
    }
}

#[test]
fn values_cross_between_lua_and_redis_alike() {
    let server = lockstep::server();
    if !is_modelled(&server) {
        return;
    }
    let mut both = Lockstep::new(&server);
    let values = "nil; true; false; 3.99; -3.99; 2^53; 'text'; {}; {1, nil, 2}; {1, {false, 'a'}}; \
        {ok = 'FINE'}; {err = 'ODD thing'}; {{ok = 'A'}, {err = 'B c'}}; {ok = 1}; KEYS; ARGV; #ARGV; \
        redis.status_reply('A'); redis.error_reply('B c'); redis.sha1hex('abc'); \
        tostring(1798306803123456); 1e15 .. ''; string.format('%d %.0f', 2^40, 2^60); \
        '12' + 1; missing; nil + 1; error('mine'); redis.call(); redis.pcall('GET', {}); \
        redis.pcall('ROLE'); redis.call('TIME')";
    for value in values.split("; ") {
        both.step(&eval(&format!("return {value}"), "1 key one two"));
    }
    both.step(&eval("\nadded = 1", "0"));
    let numbers = "0 -0.5 0.1 1/3 30000 1e5 1e15 1798306803123456 2^53 1e17 1.5e300 1e-4 1e-5 1/0";
    for number in numbers.split(' ') {
        both.step(&eval(&format!("redis.call('SET', 'n', {number})"), "0"));
    }
    for count in ["-1", "2 key", "x"] {
        both.step(&eval("return 1", count));
    }
    both.step(&words(&format!("EVALSHA {} 0", "0".repeat(40))));
}
