//! The one table of settings. The builder and the YAML fill it by field, a URL and serde by name.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use super::plain::{Plain, ReplicaCount};
use crate::base::secret::Secret;
use crate::format::Format;
use crate::protocol::{Hazards, Release};
use crate::topology::credentials::Provider;
use crate::topology::tls::Pem;

macro_rules! table {
    ($($scope:ident { $($name:ident: $type:ty,)* })* ; $($unnamed:ident: $other:ty,)*) => {
        /// What one source says. `None` leaves a setting to the next source, or to its default.
        #[derive(Clone, Default, PartialEq)]
        pub(crate) struct Values {
            $($(pub(crate) $name: Option<$type>,)*)*
            $(pub(crate) $unnamed: Option<$other>,)*
        }

        const ROWS: &[Row] = &[$($(Row {
            name: stringify!($name),
            scope: Scope::$scope,
            is_text: <$type>::IS_TEXT,
            fill: |values, text| Plain::read(text).map(|value| values.$name = Some(value)),
            differs: |a, b| a.$name.is_some() && b.$name.is_some() && a.$name != b.$name,
        },)*)*];

        impl fmt::Debug for Values {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let mut shown = f.debug_struct("Values");
                $($(self.$name.as_ref().map(|value| shown.field(stringify!($name), value));)*)*
                $(self.$unnamed.as_ref().map(|value| shown.field(stringify!($unnamed), value));)*
                shown.finish()
            }
        }

        impl Values {
            fn or(self, other: Self) -> Self {
                Self {
                    $($($name: self.$name.or(other.$name),)*)*
                    $($unnamed: self.$unnamed.or(other.$unnamed),)*
                }
            }
        }
    };
}

table! {
    Client {
        prefix: String,
        format: Format,
        ttl: Duration,
        wait: Duration,
        timeout: Duration,
        connect_timeout: Duration,
        reply_timeout: Duration,
        fail_fast: bool,
        restart_delay: Duration,
        lock_delay: Duration,
        allow_unsafe: Hazards,
        release: Release,
        batch: Duration,
        client_name: String,
        replicas: ReplicaCount,
        replica_timeout: Duration,
        sentinel_username: Secret,
        sentinel_password: Secret,
    }
    Server {
        username: Secret,
        password: Secret,
        password_file: PathBuf,
        database: u32,
        tls: bool,
        tls_server_name: String,
        tls_ca_pem: Pem,
        tls_ca_file: PathBuf,
        tls_pin_pem: Pem,
        tls_pin_file: PathBuf,
        tls_insecure: bool,
        tls_client_pem: Pem,
        tls_client_file: PathBuf,
        tls_key_pem: Pem,
        tls_key_file: PathBuf,
    };
    // These cannot be written as text.
    credentials: Provider,
    sentinel_only_if_asked: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    /// A client has one value.
    Client,
    /// Each member of a quorum may have its own.
    Server,
}

/// A setting that has a name.
pub(super) struct Row {
    pub(super) name: &'static str,
    pub(super) scope: Scope,
    /// Any text is a value, even `007`, `true` or none at all.
    pub(super) is_text: bool,
    fill: fn(&mut Values, &str) -> Result<(), &'static str>,
    differs: fn(&Values, &Values) -> bool,
}

impl Row {
    /// Case, `-` and `_` do not matter.
    pub(super) fn named(name: &str) -> Option<&'static Self> {
        let name = letters(name);
        ROWS.iter().find(|row| letters(row.name) == name)
    }

    pub(super) fn names() -> impl Iterator<Item = &'static str> + Clone {
        ROWS.iter().map(|row| row.name)
    }

    /// The error never repeats `text`, which may be a password in the wrong place.
    pub(super) fn set(&self, values: &mut Values, text: &str) -> Result<(), String> {
        let text = if self.is_text { text } else { text.trim() };
        // As an empty variable leaves it.
        if text.is_empty() && !self.is_text {
            return Ok(());
        }
        (self.fill)(values, text).map_err(|wanted| format!("`{}` must be {wanted}", self.name))
    }
}

impl Values {
    /// These values, and `lower`'s where these say nothing. Settings that are alternatives go
    /// together: a password here also replaces a `password_file` there.
    pub(crate) fn over(self, mut lower: Self) -> Self {
        if self.has_password() {
            (lower.password, lower.password_file, lower.credentials) = (None, None, None);
        }
        if self.has_trust() {
            (lower.tls_ca_pem, lower.tls_ca_file) = (None, None);
            (lower.tls_pin_pem, lower.tls_pin_file) = (None, None);
            lower.tls_insecure = None;
        }
        if self.has_identity() {
            (lower.tls_client_pem, lower.tls_client_file) = (None, None);
        }
        if self.tls_key_pem.is_some() || self.tls_key_file.is_some() {
            (lower.tls_key_pem, lower.tls_key_file) = (None, None);
        }
        if self.timeout.is_some() {
            (lower.connect_timeout, lower.reply_timeout) = (None, None);
        }
        self.or(lower)
    }

    /// Joins two sources of equal rank, or names a setting on which they disagree.
    pub(super) fn beside(
        self,
        other: Self,
        matters: impl Fn(&Row) -> bool,
    ) -> Result<Self, &'static str> {
        let clashes = |row: &&Row| matters(row) && (row.differs)(&self, &other);
        match ROWS.iter().find(clashes) {
            Some(row) => Err(row.name),
            None => Ok(self.or(other)),
        }
    }

    pub(super) fn has_password(&self) -> bool {
        self.password.is_some() || self.password_file.is_some() || self.credentials.is_some()
    }

    /// Whether it says which servers to believe.
    pub(super) fn has_trust(&self) -> bool {
        self.has_authority() || self.has_pin() || self.tls_insecure == Some(true)
    }

    pub(super) fn has_authority(&self) -> bool {
        self.tls_ca_pem.is_some() || self.tls_ca_file.is_some()
    }

    pub(super) fn has_pin(&self) -> bool {
        self.tls_pin_pem.is_some() || self.tls_pin_file.is_some()
    }

    pub(super) fn has_identity(&self) -> bool {
        self.tls_client_pem.is_some() || self.tls_client_file.is_some()
    }
}

pub(super) fn letters(name: &str) -> String {
    name.trim().replace(['_', '-'], "").to_lowercase()
}

/// The name that `written` most likely misspells.
pub(super) fn nearest<'a>(written: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let written = letters(written);
    names
        .map(|name| (strsim::osa_distance(&written, &letters(name)), name))
        .filter(|(slips, name)| *slips <= name.len().div_ceil(4))
        .min_by_key(|(slips, _)| *slips)
        .map(|(_, name)| name)
}

/// What to do about a name that is no setting.
pub(super) fn advice(nearest: Option<&str>) -> String {
    match nearest {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!(
            "remove it, or use one of {}",
            Row::names().collect::<Vec<_>>().join(", ")
        ),
    }
}
