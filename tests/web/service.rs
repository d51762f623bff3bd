//! Serves one function through any of the frameworks, and calls it.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::BoxFuture;
use redlock_runtime::{Client, LockError};
use redlock_testkit::{Proxy, Server, eventually_async};
use tokio::task::JoinSet;
use tonic::transport::Channel;
use tonic::{Request, Response, Status};

use crate::stock_proto::{self, Order, Remainder, Stock};
use crate::{grpc, http};

#[derive(Clone, Copy, Debug)]
pub enum Framework {
    Axum,
    Actix { half_close: bool },
    Tonic,
}

/// Defines a module with a test for each framework, set up to notice a hang-up.
macro_rules! on_each_framework {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            use crate::service::Framework;

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn axum() {
                super::$test(Framework::Axum).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn actix() {
                super::$test(Framework::Actix { half_close: false }).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn tonic() {
                super::$test(Framework::Tonic).await;
            }
        }
    )+};
}
pub(crate) use on_each_framework;

/// A server and a client whose locks outlast any test, so that only a release can free one.
pub async fn lasting_locks() -> (Server, Client) {
    let redis = Server::start();
    let builder = Client::builder(&redis.url()).ttl(Duration::from_secs(600));
    let client = builder.connect().await.unwrap();
    (redis, client)
}

pub async fn until_waiters(client: &Client, key: &str, count: usize) {
    eventually_async(&format!("{count} wait for {key}"), async || {
        client.status(key).await.unwrap().waiters == count
    })
    .await;
}

#[derive(Clone)]
struct Handler {
    function: Arc<dyn Fn() -> BoxFuture<'static, Result<(), LockError>> + Send + Sync>,
    ended: Arc<AtomicUsize>,
}

impl Handler {
    async fn call(self) -> Result<(), LockError> {
        struct End(Arc<AtomicUsize>);
        impl Drop for End {
            fn drop(&mut self) {
                self.0.fetch_add(1, SeqCst);
            }
        }
        let _end = End(self.ended.clone());
        (self.function)().await
    }
}

#[tonic::async_trait]
impl Stock for Handler {
    async fn reserve(&self, _: Request<Order>) -> Result<Response<Remainder>, Status> {
        self.clone().call().await?;
        Ok(Response::new(Remainder::default()))
    }
}

pub struct Service {
    pub address: SocketAddr,
    framework: Framework,
    ended: Arc<AtomicUsize>,
    actix: Option<actix_web::dev::ServerHandle>,
}

/// A request in flight. Dropping it hangs up: HTTP closes its socket, and gRPC resets its stream.
#[expect(dead_code, reason = "the fields are held for their destructors")]
pub enum Pending {
    Http(TcpStream),
    Grpc(JoinSet<Result<u64, Status>>),
}

impl Service {
    pub fn start<F>(framework: Framework, function: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), LockError>> + Send + 'static,
    {
        let handler = Handler {
            function: Arc::new(move || Box::pin(function())),
            ended: Arc::default(),
        };
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let mut service = Self {
            address: listener.local_addr().unwrap(),
            framework,
            ended: handler.ended.clone(),
            actix: None,
        };
        match framework {
            Framework::Axum => serve_axum(listener, handler),
            Framework::Tonic => serve_tonic(listener, handler),
            Framework::Actix { half_close } => {
                service.actix = Some(serve_actix(listener, handler, half_close));
            }
        }
        service
    }

    pub async fn request(&self) -> Pending {
        match self.framework {
            Framework::Tonic => Pending::grpc(grpc::connect(self.address).await),
            _ => Pending::Http(http::send(self.address, "/", "{}")),
        }
    }

    /// A gRPC call whose connection the test can break.
    pub async fn request_through_link(&self) -> (Pending, Proxy) {
        let link = Proxy::to_addr(self.address);
        (Pending::grpc(grpc::connect(link.addr()).await), link)
    }

    /// Waits until `count` handlers have returned or been dropped.
    pub async fn until_ended(&self, count: usize) {
        eventually_async("the handler ends", async || {
            self.ended.load(SeqCst) == count
        })
        .await;
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if let Some(handle) = &self.actix {
            // The command is sent at the call; the future only waits for its end.
            drop(handle.stop(false));
        }
    }
}

impl Pending {
    fn grpc(channel: Channel) -> Self {
        let call = grpc::reserve(channel, grpc::order("lamp"));
        Self::Grpc(JoinSet::from_iter([call]))
    }
}

fn serve_axum(listener: TcpListener, handler: Handler) {
    let app = axum::Router::new().route(
        "/",
        axum::routing::post(move |_body: String| handler.call()),
    );
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    tokio::spawn(axum::serve(listener, app).into_future());
}

fn serve_tonic(listener: TcpListener, handler: Handler) {
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    let router = tonic::transport::Server::builder().add_routes(stock_proto::routes(handler));
    tokio::spawn(router.serve_with_incoming(tonic::transport::server::TcpIncoming::from(listener)));
}

fn serve_actix(
    listener: TcpListener,
    handler: Handler,
    half_close: bool,
) -> actix_web::dev::ServerHandle {
    let app = move || {
        let handler = handler.clone();
        let route = actix_web::web::post().to(move |_body: String| {
            let call = handler.clone().call();
            async { call.await.map(|()| "") }
        });
        actix_web::App::new().route("/", route)
    };
    let server = actix_web::HttpServer::new(app)
        .workers(1)
        .disable_signals()
        .h1_allow_half_closed(half_close)
        .listen(listener)
        .unwrap()
        .run();
    let handle = server.handle();
    tokio::spawn(server);
    handle
}
