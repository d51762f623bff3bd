//! The settings for logging in and for TLS, checked against each other.

use std::path::PathBuf;
use std::time::Duration;

use super::table::Values;
use super::target::Group;
use crate::base::fault::Fault;
use crate::base::secret::Secret;
use crate::topology::credentials::{Keyring, Source};
use crate::topology::endpoint::{Access, Address, Endpoint};
use crate::topology::tls::{Given, Pem, Policy, Tls, Trust};

/// Gives every member of a quorum the same keyring, so that a source is asked once for all.
pub(super) struct Keyrings {
    patience: Duration,
    made: Vec<Keyring>,
}

impl Keyrings {
    pub(super) fn new(patience: Duration) -> Self {
        Self {
            patience,
            made: Vec::new(),
        }
    }

    fn of(&mut self, source: Source) -> Keyring {
        if let Some(known) = self.made.iter().find(|known| *known.source() == source) {
            return known.clone();
        }
        let keyring = Keyring::new(source, self.patience);
        self.made.push(keyring.clone());
        keyring
    }
}

impl Values {
    pub(super) fn access(&self, group: &Group, keyrings: &mut Keyrings) -> Result<Access, Fault> {
        let password = filled(&self.password);
        let source = match (&password, &self.password_file, &self.credentials) {
            (_, None, None) => None,
            (None, Some(path), None) => Some(Source::File(path.clone())),
            (None, None, Some(provider)) => Some(Source::Provider(provider.clone())),
            _ => {
                return Err(Fault::config(
                    "`password`, `password_file` and `credentials` each give the password; keep one",
                ));
            }
        };
        Ok(Access {
            username: filled(&self.username),
            password,
            keyring: source.map(|source| keyrings.of(source)),
            database: self.database.unwrap_or_default(),
            tls: self.tls(group)?,
            only_if_asked: false,
        })
    }

    pub(super) fn sentinel_access(&self, endpoint: &Endpoint) -> Access {
        Access {
            username: filled(&self.sentinel_username),
            password: filled(&self.sentinel_password),
            only_if_asked: self.sentinel_only_if_asked.unwrap_or_default(),
            tls: match endpoint {
                Endpoint::Redis(deployment) => deployment.access.tls.clone(),
                Endpoint::Memory | Endpoint::Quorum(_) => None,
            },
            ..Access::default()
        }
    }

    fn tls(&self, group: &Group) -> Result<Option<Tls>, Fault> {
        let server_name = self.tls_server_name.clone().filter(|name| !name.is_empty());
        let has_key = self.tls_key_pem.is_some() || self.tls_key_file.is_some();
        if self.tls != Some(true) {
            let has_certificates = self.has_authority() || self.has_pin() || self.has_identity();
            if has_certificates || has_key || server_name.is_some() {
                return Err(Fault::config(
                    "TLS certificates or a TLS name are given, but the URL is not rediss://",
                ));
            }
            return Ok(None);
        }
        let seeds = group.addresses.iter().map(|address| match address {
            Address::Tcp { host, .. } => Ok(host.clone()),
            Address::Unix(_) => Err(Fault::config("a Unix socket has no TLS; remove `tls`")),
        });
        let chain = given(
            ("tls_client_pem", &self.tls_client_pem),
            ("tls_client_file", &self.tls_client_file),
        )?;
        let key = given(
            ("tls_key_pem", &self.tls_key_pem),
            ("tls_key_file", &self.tls_key_file),
        )?;
        if chain.is_none() && has_key {
            return Err(Fault::config(
                "a TLS key is given without its certificate; add `tls_client_file`",
            ));
        }
        let policy = Policy {
            trust: self.trust()?,
            server_name,
            seeds: seeds.collect::<Result<_, _>>()?,
            // One file often holds both.
            identity: chain.map(|chain| (chain.clone(), key.unwrap_or(chain))),
        };
        Tls::new(&policy).map(Some)
    }

    fn trust(&self) -> Result<Trust, Fault> {
        let authority = given(
            ("tls_ca_pem", &self.tls_ca_pem),
            ("tls_ca_file", &self.tls_ca_file),
        )?;
        let pin = given(
            ("tls_pin_pem", &self.tls_pin_pem),
            ("tls_pin_file", &self.tls_pin_file),
        )?;
        match (authority, pin) {
            (Some(authority), Some(pin)) => Err(Fault::config(format!(
                "`{}` trusts one certificate, whoever signed it, so `{}` would mean nothing; keep one",
                pin.setting, authority.setting
            ))),
            // So a pin can be added to a URL that other clients read too.
            (None, Some(pin)) => Ok(Trust::Pinned(pin)),
            _ if self.tls_insecure == Some(true) && cfg!(feature = "tls-insecure") => {
                Ok(Trust::Anyone)
            }
            _ if self.tls_insecure == Some(true) => Err(Fault::config(
                "the settings turn off the check of the server's certificate; give that certificate \
                 to `tls_pin_pem` or `tls_pin_file` instead, or turn on the `tls-insecure` feature \
                 of redlock-runtime",
            )),
            (Some(authority), None) => Ok(Trust::Authorities(authority)),
            (None, None) => Ok(Trust::System),
        }
    }
}

fn filled(secret: &Option<Secret>) -> Option<Secret> {
    Secret::unless_empty(secret.clone()?.0)
}

/// PEM that may be given as text or as a file.
fn given(
    (as_text, text): (&'static str, &Option<Pem>),
    (as_file, path): (&'static str, &Option<PathBuf>),
) -> Result<Option<Given>, Fault> {
    let (setting, pem) = match (text, path) {
        (None, None) => return Ok(None),
        (Some(pem), None) => (as_text, pem.clone()),
        // The path is not shown: it may be the key itself, given to the wrong setting.
        (None, Some(path)) => match std::fs::read(path) {
            Ok(bytes) => (as_file, Pem(bytes)),
            Err(error) => {
                return Err(Fault::config(format!(
                    "`{as_file}` cannot be read: {error}"
                )));
            }
        },
        (Some(_), Some(_)) => {
            return Err(Fault::config(format!(
                "`{as_text}` and `{as_file}` are both given; keep one"
            )));
        }
    };
    Ok(Some(Given { setting, pem }))
}
