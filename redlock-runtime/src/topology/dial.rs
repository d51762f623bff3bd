//! Opening a socket and logging in.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use redis::Value;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use super::endpoint::{Access, Address};
use super::refusal;
use super::tls::Tls;
use crate::base::fault::{Fault, FaultKind};

/// Well under the minutes after which firewalls and load balancers forget an idle connection.
const KEEPALIVE: Duration = Duration::from_secs(30);

pub(super) type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub(super) type Writer = Box<dyn AsyncWrite + Send + Unpin>;

/// Takes a channel and a message.
pub(crate) type OnMessage = Arc<dyn Fn(&str, &str) + Send + Sync>;

/// How to connect to the servers of one deployment.
#[derive(Clone)]
pub(crate) struct Dial {
    pub(crate) access: Access,
    pub(crate) tls: Option<Tls>,
    pub(crate) client_name: Option<String>,
    pub(crate) timeouts: Timeouts,
    pub(crate) on_message: OnMessage,
}

/// A connection that owes a reply and is silent for this long is closed.
#[derive(Clone, Copy)]
pub(crate) struct Timeouts {
    /// Until it has logged in.
    pub(crate) connect: Duration,
    pub(crate) reply: Duration,
}

impl Dial {
    pub(super) async fn open(&self, address: &Address) -> Result<(Reader, Writer), Fault> {
        let (mut reader, mut writer) = self
            .socket(address)
            .await
            .map_err(|error| self.failure(address, &error))?;
        self.log_in(address, &mut reader, &mut writer).await?;
        Ok((reader, writer))
    }

    async fn socket(&self, address: &Address) -> io::Result<(Reader, Writer)> {
        match address {
            Address::Tcp { host, port } => {
                let stream = TcpStream::connect((host.as_str(), *port)).await?;
                self.tune(&stream)?;
                if let Some(tls) = &self.tls {
                    return tls.wrap(host, stream).await;
                }
                let (reader, writer) = stream.into_split();
                Ok((Box::new(reader), Box::new(writer)))
            }
            #[cfg(unix)]
            Address::Unix(path) => {
                let (reader, writer) = tokio::net::UnixStream::connect(path).await?.into_split();
                Ok((Box::new(reader), Box::new(writer)))
            }
            #[cfg(not(unix))]
            Address::Unix(_) => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    fn tune(&self, stream: &TcpStream) -> io::Result<()> {
        let socket = SockRef::from(stream);
        socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
        // Otherwise the kernel goes on resending a request for minutes after we have given up on
        // it, and an acquire could land after its own release.
        #[cfg(any(target_os = "linux", target_os = "android"))]
        socket.set_tcp_user_timeout(Some(self.timeouts.reply.min(KEEPALIVE)))?;
        stream.set_nodelay(true)
    }

    /// Nothing else is sent until this succeeds, or it would run as the wrong user or database.
    async fn log_in(
        &self,
        address: &Address,
        reader: &mut Reader,
        writer: &mut Writer,
    ) -> Result<(), Fault> {
        let Access {
            username,
            password,
            database,
            only_if_asked,
            ..
        } = &self.access;
        let failed = |error: io::Error| self.failure(address, &error);
        let has_credentials = username.is_some() || password.is_some();
        let authenticates = has_credentials
            && (!only_if_asked || asks_for_password(reader, writer).await.map_err(failed)?);
        let mut steps: Vec<Step> = Vec::new();
        let mut commands = redis::pipe();
        if authenticates {
            let password = password.as_ref().map_or("", |secret| &secret.0);
            commands
                .cmd("AUTH")
                .arg(username.as_ref().map(|secret| &secret.0))
                .arg(password);
            steps.push(Step::Auth);
        }
        if *database != 0 {
            commands.cmd("SELECT").arg(database);
            steps.push(Step::Select);
        }
        if let Some(name) = &self.client_name {
            commands.cmd("CLIENT").arg("SETNAME").arg(name);
            steps.push(Step::Optional);
        }
        // Shows a full server or a refused client certificate before any lock is asked for.
        if steps.is_empty() && self.tls.is_some() {
            commands.cmd("PING");
            steps.push(Step::Optional);
        }

        writer
            .write_all(&commands.get_packed_pipeline())
            .await
            .map_err(failed)?;
        writer.flush().await.map_err(failed)?;
        let mut decoder = Default::default();
        for step in steps {
            let reply = redis::parse_redis_value_async(&mut decoder, reader).await;
            let reply = reply.map_err(|error| failed(io::Error::other(error)))?;
            let Value::ServerError(error) = reply else {
                continue;
            };
            let details = error.details().unwrap_or_default();
            match step {
                _ if details.contains("max number of clients") => {
                    return Err(Fault::not_run(format!("{address} has too many clients")));
                }
                // The server's own words are left out, since they may quote the password.
                Step::Auth => {
                    return Err(Fault::new(
                        FaultKind::LogIn,
                        format!(
                            "{address} refused the user or password ({}); check them, \
                         and that the server expects one",
                            error.code()
                        ),
                    ));
                }
                Step::Select if error.code() == "ERR" => {
                    return Err(Fault::config(format!(
                        "{address} refused database {database}: {details}"
                    )));
                }
                Step::Select => return Err(refusal::fault(&error, address)),
                // An ACL may well deny a name or a `PING`, and locking needs neither.
                Step::Optional => {}
            }
        }
        Ok(())
    }

    fn failure(&self, address: &Address, error: &io::Error) -> Fault {
        let cause = format!("cannot connect to {address}: {error}");
        match self.tls.as_ref().and_then(|tls| tls.remedy(error)) {
            Some(remedy) => Fault::config(format!("{cause}; {remedy}")),
            None => Fault::not_run(cause),
        }
    }
}

async fn asks_for_password(reader: &mut Reader, writer: &mut Writer) -> io::Result<bool> {
    writer
        .write_all(&redis::cmd("PING").get_packed_command())
        .await?;
    writer.flush().await?;
    let reply = redis::parse_redis_value_async(&mut Default::default(), reader).await;
    Ok(matches!(
        reply.map_err(io::Error::other)?,
        Value::ServerError(_)
    ))
}

enum Step {
    Auth,
    Select,
    Optional,
}
