//! Settings that are still being gathered.

use super::table::Values;
use super::target::{Group, Target};
use super::url;
use crate::base::fault::Fault;
use crate::topology::endpoint::Discovery;

/// Something that a file calls for and cannot give.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "redisson-yaml"), allow(dead_code))]
pub(crate) enum Need {
    Prefix,
    Password,
    Trust,
    /// Whom to trust, or which name to expect.
    TrustOrName,
    Identity,
}

#[derive(Clone)]
pub(crate) struct Draft {
    pub(super) target: Result<Target, Fault>,
    /// What the builder or serde says, which wins over the target's own settings.
    pub(crate) chosen: Values,
    /// Each with the error to give if `chosen` does not meet it.
    needs: Vec<(Need, String)>,
}

/// What a URL says, however it is spelt.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Meaning(Target);

impl Meaning {
    pub(crate) fn of(url: &str) -> Result<Self, Fault> {
        Draft::from_url(url).meaning()
    }
}

impl Draft {
    pub(crate) fn new(target: Result<Target, Fault>, needs: Vec<(Need, String)>) -> Self {
        Self {
            target,
            chosen: Values::default(),
            needs,
        }
    }

    pub(crate) fn from_url(url: &str) -> Self {
        Self::new(url::parse(url), Vec::new())
    }

    pub(crate) fn from_members(urls: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let members = urls.into_iter().map(|url| match url::parse(url.as_ref())? {
            Target::Redis(member) if member.discovery == Discovery::Single => Ok(*member),
            _ => Err(Fault::config(
                "each member of a quorum is one server; give redis:// or rediss:// URLs",
            )),
        });
        let members: Result<Vec<Group>, Fault> = members.collect();
        Self::new(members.map(Target::Quorum), Vec::new())
    }

    pub(super) fn check_needs(&self) -> Result<(), Fault> {
        let chosen = &self.chosen;
        let is_met = |need: Need| match need {
            Need::Prefix => chosen.prefix.is_some(),
            Need::Password => chosen.has_password(),
            Need::Trust => chosen.has_trust(),
            Need::TrustOrName => chosen.has_trust() || chosen.tls_server_name.is_some(),
            Need::Identity => chosen.has_identity(),
        };
        match self.needs.iter().find(|(need, _)| !is_met(*need)) {
            Some((_, unmet)) => Err(Fault::config(unmet.as_str())),
            None => Ok(()),
        }
    }

    /// Of what is chosen, only the parts of a URL count. So `init(url)` does nothing after a
    /// client that was built from `url` has been installed.
    pub(super) fn meaning(&self) -> Result<Meaning, Fault> {
        let parts = Values {
            username: self.chosen.username.clone(),
            password: self.chosen.password.clone(),
            database: self.chosen.database,
            ..Values::default()
        };
        let mut target = self.target.clone()?;
        let in_memory = matches!(target, Target::Memory(_));
        for values in target.values_mut() {
            if !in_memory {
                *values = parts.clone().over(values.clone());
            }
            values.fill_defaults();
        }
        Ok(Meaning(target))
    }
}

impl std::fmt::Debug for Draft {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut shown = f.debug_struct("Settings");
        match self.target.clone() {
            Ok(target) => shown.field("servers", &target.addresses()).field(
                "values",
                &self
                    .chosen
                    .clone()
                    .over(target.shared().unwrap_or_default()),
            ),
            Err(fault) => shown.field("error", &fault.to_string()),
        }
        .finish()
    }
}
