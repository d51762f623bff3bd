//! Opening a socket and logging in.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use redis::InfoDict;

use super::credentials::{Issued, Keyring, Source};
use super::endpoint::{Access, Address};
use super::incarnation::OnMove;
use super::login::Login;
use crate::base::fault::{Fault, FaultKind};
use crate::host::{Host, Moment, Reader, Writer};

/// A port that wants TLS hangs up on anything else, and so does a proxy with nothing behind it.
pub(super) const TLS_HINT: &str = "if this port speaks TLS, write rediss://";

/// Takes a channel and a message.
pub(crate) type OnMessage = Arc<dyn Fn(&str, &str) + Send + Sync>;

/// How to connect to the servers of one deployment.
#[derive(Clone)]
pub(crate) struct Dial {
    pub(crate) host: Arc<dyn Host>,
    pub(crate) access: Access,
    pub(crate) client_name: Option<String>,
    pub(crate) timeouts: Timeouts,
    pub(crate) on_message: OnMessage,
    pub(crate) on_move: OnMove,
    /// Sentinels hold none, and may not be asked about themselves.
    pub(crate) holds_locks: bool,
}

/// A connection that owes a reply and is silent for this long is closed.
#[derive(Clone, Copy)]
pub(crate) struct Timeouts {
    /// Until it has logged in.
    pub(crate) connect: Duration,
    pub(crate) reply: Duration,
}

/// A socket that has logged in.
pub(super) struct Session {
    pub(super) halves: (Reader, Writer),
    /// The serial number of its credentials, if they rotate.
    pub(super) serial: Option<u64>,
    /// The server's, if that was asked for and given.
    pub(super) info: Option<InfoDict>,
}

impl Dial {
    pub(super) async fn open(&self, address: &Address, identifies: bool) -> Result<Session, Fault> {
        // A little before the connection is given up, so that the error can say what was slow.
        let deadline = self.host.now() + self.timeouts.connect / 8 * 7;
        let Some(keyring) = &self.access.keyring else {
            return self.enter(address, None, identifies, deadline).await;
        };
        let mut may_retry = true;
        loop {
            let issued = self.credentials(keyring, deadline).await?;
            let fault = match self
                .enter(address, Some(&issued), identifies, deadline)
                .await
            {
                Ok(session) => {
                    keyring.accepted();
                    return Ok(session);
                }
                Err(fault) if fault.kind == FaultKind::LogIn => fault,
                Err(fault) => return Err(fault),
            };
            let proven = keyring.refused(&*self.host, issued.serial);
            if proven {
                // In a rotation, the server and the source are out of step for a moment.
                return Err(Fault::not_run(fault.to_string()));
            }
            if !std::mem::take(&mut may_retry) {
                return Err(fault);
            }
        }
    }

    async fn credentials(&self, keyring: &Keyring, deadline: Moment) -> Result<Issued, Fault> {
        let (current, left) = (keyring.current(&self.host), deadline - self.host.now());
        (self.host.timeout(left, current).await).unwrap_or_else(|| {
            Err(Fault::not_run(match keyring.source() {
                Source::Provider(_) => "the credentials provider has not answered in time",
                Source::File(_) => "`password_file` was not read in time",
            }))
        })
    }

    async fn enter(
        &self,
        address: &Address,
        issued: Option<&Issued>,
        identifies: bool,
        deadline: Moment,
    ) -> Result<Session, Fault> {
        let mut halves = self.socket(address, deadline).await?;
        let login = Login::new(&self.access, issued);
        let (name, failed) = (self.client_name.as_deref(), |error| {
            self.failure(address, &error)
        });
        let info = login
            .perform(name, identifies, address, &mut halves, failed)
            .await?;
        Ok(Session {
            halves,
            info,
            serial: issued.map(|issued| issued.serial),
        })
    }

    async fn socket(&self, address: &Address, deadline: Moment) -> Result<(Reader, Writer), Fault> {
        let (reader, writer) = (self.host.connect(address, self.timeouts.reply).await)
            .map_err(|error| Fault::not_run(format!("cannot connect to {address}: {error}")))?;
        let (Some(tls), Address::Tcp { host, .. }) = (&self.access.tls, address) else {
            return Ok((reader, writer));
        };
        let (handshake, left) = (tls.wrap(host, reader, writer), deadline - self.host.now());
        match self.host.timeout(left, handshake).await {
            Some(halves) => halves.map_err(|error| self.failure(address, &error)),
            // Redis takes the greeting for the start of a command, and waits for the rest.
            None => Err(Fault::not_run(format!(
                "{address} did not answer the TLS handshake; if this port has no TLS, write redis://"
            ))),
        }
    }

    /// For an error on a socket that was accepted, before it has logged in.
    fn failure(&self, address: &Address, error: &io::Error) -> Fault {
        let cause = format!("cannot connect to {address}: {error}");
        match &self.access.tls {
            Some(tls) => match tls.remedy(error) {
                Some(remedy) => Fault::config(format!("{cause}; {remedy}")),
                None => Fault::not_run(cause),
            },
            None if self.may_need_tls(address) => Fault::not_run(format!("{cause}; {TLS_HINT}")),
            None => Fault::not_run(cause),
        }
    }

    pub(super) fn may_need_tls(&self, address: &Address) -> bool {
        self.access.tls.is_none() && matches!(address, Address::Tcp { .. })
    }
}
