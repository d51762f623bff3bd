//! A real server behind a proxy that refuses commands as the services with IAM do.

use std::sync::{Arc, Mutex};

use redis::{FromRedisValue, cmd};
use redlock_testkit::Server;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};

#[derive(Default)]
pub struct Rules {
    /// The error that `AUTH` gets.
    pub auth_error: Option<&'static str>,
    /// How often it was given.
    pub refused: usize,
    /// A connection that logged in before this last rose gets `NOAUTH`.
    pub epoch: usize,
}

pub struct Gate {
    pub url: String,
    pub rules: Arc<Mutex<Rules>>,
}

impl Gate {
    pub async fn before(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url =
            redlock_testkit::undelayed(&format!("redis://{}", listener.local_addr().unwrap()));
        let (rules, behind) = (Arc::<Mutex<Rules>>::default(), server.addr());
        let shared = rules.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let server = TcpStream::connect(behind).await.unwrap();
                tokio::spawn(relay(client, server, shared.clone()));
            }
        });
        Self { url, rules }
    }
}

async fn relay(mut client: TcpStream, mut server: TcpStream, rules: Arc<Mutex<Rules>>) {
    let ((mut requests, mut to_client), (mut replies, mut to_server)) =
        (client.split(), server.split());
    let forward = async {
        let (mut decoder, mut epoch) = (Default::default(), None);
        loop {
            let request = redis::parse_redis_value_async(&mut decoder, &mut requests)
                .await
                .ok()?;
            let words = Vec::<Vec<u8>>::from_redis_value(request).ok()?;
            let error = {
                let mut rules = rules.lock().unwrap();
                if words[0] != b"AUTH" {
                    (epoch != Some(rules.epoch)).then_some("NOAUTH Authentication required.")
                } else if rules.auth_error.is_some() {
                    rules.refused += 1;
                    rules.auth_error
                } else {
                    epoch = Some(rules.epoch);
                    None
                }
            };
            // The server itself gives the error, which keeps the replies in order.
            let bytes = match error {
                Some(error) => cmd("EVAL")
                    .arg("return {err = ARGV[1]}")
                    .arg(0)
                    .arg(error)
                    .get_packed_command(),
                None => redis::Cmd::new().arg(words).get_packed_command(),
            };
            to_server.write_all(&bytes).await.ok()?;
        }
    };
    let _: Option<()> = tokio::select! {
        ended = forward => ended,
        _ = tokio::io::copy(&mut replies, &mut to_client) => None,
    };
}
