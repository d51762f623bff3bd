//! A loopback proxy that puts a service's rules in front of a real server.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use redlock_testkit::Server;

/// One whole RESP value.
pub type Frame = Vec<u8>;

/// Answers a request, or leaves it to the server. It runs for one request at a time.
type Rule = dyn FnMut(&Request, &mut Backend) -> Option<Frame> + Send;

pub fn error(text: &str) -> Option<Frame> {
    Some(format!("-{text}\r\n").into_bytes())
}

pub fn bulk(bytes: &[u8]) -> Frame {
    [format!("${}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}

pub fn array(items: &[Frame]) -> Frame {
    [format!("*{}\r\n", items.len()).into_bytes(), items.concat()].concat()
}

pub fn read_frame(input: &mut impl BufRead) -> io::Result<Frame> {
    let mut frame = Vec::new();
    if input.read_until(b'\n', &mut frame)? == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let count = String::from_utf8_lossy(&frame[1..]).trim().parse::<usize>();
    match (frame[0], count) {
        (b'*', Ok(count)) => {
            for _ in 0..count {
                frame.extend(read_frame(input)?);
            }
        }
        (b'$', Ok(size)) => {
            let start = frame.len();
            frame.resize(start + size + 2, 0);
            input.read_exact(&mut frame[start..])?;
        }
        _ => {}
    }
    Ok(frame)
}

/// A script always comes as an `EVAL`.
#[derive(Clone)]
pub struct Request {
    pub words: Vec<Vec<u8>>,
    /// The client sent an `EVALSHA`.
    pub by_digest: bool,
}

impl Request {
    pub fn word(&self, at: usize) -> String {
        let word = self.words.get(at).map_or(&[][..], Vec::as_slice);
        String::from_utf8_lossy(word).into_owned()
    }

    pub fn script_keys(&self) -> Option<Vec<String>> {
        let count = self.word(2).parse::<usize>().ok();
        let count = count.filter(|_| self.word(0) == "EVAL")?;
        Some((3..3 + count).map(|at| self.word(at)).collect())
    }

    /// Has `refuse(name, ...)` see each command of the script. What it returns is an error's text.
    pub fn guarded(&self, refuse: &str) -> Frame {
        let mut guarded = self.clone();
        let source = include_str!("guard.lua").replace("--[[REFUSE]]", refuse);
        guarded.words[1] = source.replace("--[[SCRIPT]]", &self.word(1)).into_bytes();
        guarded.frame()
    }

    pub fn frame(&self) -> Frame {
        redis::Cmd::new().arg(&self.words).get_packed_command()
    }
}

pub struct Backend(BufReader<TcpStream>);

impl Backend {
    pub fn ask(&mut self, request: &[u8]) -> Frame {
        let sent = self.0.get_mut().write_all(request);
        let reply = sent.and_then(|()| read_frame(&mut self.0));
        reply.unwrap_or_else(|_| error("upstream failure").unwrap())
    }
}

struct Service {
    rule: Box<Rule>,
    backend: Backend,
    sources: HashMap<String, Vec<u8>>,
}

impl Service {
    /// Gives `None` for a subscription that the rule lets through.
    fn answer(&mut self, frame: &[u8]) -> Option<Frame> {
        let words = redis::from_redis_value(redis::parse_redis_value(frame).unwrap()).unwrap();
        let mut request = Request {
            words,
            by_digest: false,
        };
        match &*request.word(0) {
            "EVAL" => {
                let digest = redis::Script::new(&request.word(1)).get_hash().to_owned();
                self.sources.insert(digest, request.words[1].clone());
            }
            "EVALSHA" => {
                request.words[1] = self.sources[&request.word(1)].clone();
                (request.words[0], request.by_digest) = (b"EVAL".to_vec(), true);
            }
            _ => {}
        }
        (self.rule)(&request, &mut self.backend).or_else(|| {
            let subscribes = request.word(0).ends_with("SUBSCRIBE");
            (!subscribes).then(|| self.backend.ask(&request.frame()))
        })
    }
}

pub struct Imitation {
    pub addr: SocketAddr,
    stopped: Arc<AtomicBool>,
}

impl Imitation {
    pub fn start(
        server: &Server,
        rule: impl FnMut(&Request, &mut Backend) -> Option<Frame> + Send + 'static,
    ) -> Self {
        let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.addr());
        let service = Arc::new(Mutex::new(Service {
            rule: Box::new(rule),
            backend: Backend(BufReader::new(TcpStream::connect(target).unwrap())),
            sources: HashMap::new(),
        }));
        let (addr, stopped) = (listener.local_addr().unwrap(), Arc::<AtomicBool>::default());
        let stop = stopped.clone();
        thread::spawn(move || {
            let clients = listener.incoming().flatten();
            for client in clients.take_while(|_| !stop.load(SeqCst)) {
                let service = service.clone();
                thread::spawn(move || serve(&client, &service, target));
            }
        });
        Self { addr, stopped }
    }

    pub fn url(&self) -> String {
        redlock_testkit::undelayed(&format!("redis://{}", self.addr))
    }
}

impl Drop for Imitation {
    fn drop(&mut self) {
        self.stopped.store(true, SeqCst);
        // Wakes the listener.
        drop(TcpStream::connect(self.addr));
    }
}

fn serve(mut client: &TcpStream, service: &Mutex<Service>, target: SocketAddr) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut requests = BufReader::new(client);
    let subscription = loop {
        let frame = read_frame(&mut requests)?;
        let reply = service.lock().unwrap().answer(&frame);
        match reply {
            Some(reply) => client.write_all(&reply)?,
            None => break frame,
        }
    };
    // A subscriber gets a connection of its own, with no more rules.
    let server = TcpStream::connect(target)?;
    (&server).write_all(&subscription)?;
    thread::scope(|scope| {
        scope.spawn(|| io::copy(&mut &server, &mut client));
        let _ = io::copy(&mut requests, &mut &server);
        server.shutdown(Shutdown::Both)
    })
}
