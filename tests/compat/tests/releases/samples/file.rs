//! A server's keys as a text file: one command to a line, with its words percent-encoded.

use std::fmt::Write;
use std::time::SystemTime;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use redlock_testkit::Server;

const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');
/// What was alive when it was saved has at least this many milliseconds left when it is loaded.
const LIFE: i64 = 600_000;

pub fn save(server: &Server) -> String {
    let (mut text, mut keys) = (String::new(), server.keys("*"));
    keys.sort();
    for key in keys {
        let mut line = |command: &str, words: &[&[u8]]| {
            let words = [key.as_bytes()].into_iter().chain(words.iter().copied());
            let words = words.map(|word| percent_encode(word, ESCAPED).to_string());
            writeln!(text, "{command} {}", words.collect::<Vec<_>>().join(" ")).unwrap();
        };
        let pairs = |command: &[&str]| server.query::<Vec<(Vec<u8>, Vec<u8>)>>(command);
        match &*server.query::<String>(["TYPE", &key]) {
            "string" => line("SET", &[&server.query::<Vec<u8>>(["GET", &key])]),
            "zset" => (pairs(&["ZRANGE", &key, "0", "-1", "WITHSCORES"]).iter())
                .for_each(|(member, score)| line("ZADD", &[score, member])),
            "hash" => (pairs(&["HGETALL", &key]).iter())
                .for_each(|(field, value)| line("HSET", &[field, value])),
            other => panic!("{key:?} is a {other}"),
        }
        if let left @ 1.. = server.pttl(&key) {
            line("PEXPIRE", &[left.to_string().as_bytes()]);
        }
    }
    text
}

/// Writes the keys as they were, but for their deadlines, which have long passed.
pub fn load(server: &Server, text: &str) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let deadline = (now + LIFE).to_string().into_bytes();
    let mut connection = server.connection();
    for line in text.lines() {
        let words = line.split(' ').map(percent_decode_str);
        let mut words: Vec<Vec<u8>> = words.map(Iterator::collect).collect();
        let is_helper = words[1].contains(&0);
        match &*words[0] {
            b"ZADD" if !is_helper && words[3] != b"rl1:limit" => words[2] = deadline.clone(),
            b"HSET" => {
                let end = words[3].iter().position(|byte| *byte == b' ').unwrap();
                words[3].splice(..end, deadline.clone());
            }
            b"PEXPIRE" => words[2] = LIFE.to_string().into_bytes(),
            _ => {}
        }
        redis::Cmd::new().arg(words).exec(&mut connection).unwrap();
    }
}
