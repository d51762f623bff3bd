//! The servers that a URL or a file names.

use super::table::{Scope, Values};
use crate::base::fault::Fault;
use crate::topology::endpoint::{Address, Discovery};

/// What a URL or a file names, with the settings that it gives.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Target {
    Memory(Box<Values>),
    Redis(Box<Group>),
    Quorum(Vec<Group>),
}

/// The servers of one deployment.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Group {
    pub(crate) discovery: Discovery,
    pub(crate) addresses: Vec<Address>,
    pub(crate) values: Values,
}

impl Target {
    /// The settings of the client as a whole. Any member of a quorum may give them.
    pub(super) fn shared(&self) -> Result<Values, Fault> {
        let members = match self {
            Self::Memory(values) => return Ok((**values).clone()),
            Self::Redis(group) => return Ok(group.values.clone()),
            Self::Quorum(members) => members,
        };
        if members.is_empty() {
            return Err(Fault::config(
                "the quorum has no servers; give three or five",
            ));
        }
        let joined = members.iter().try_fold(Values::default(), |all, member| {
            all.beside(member.values.clone(), |row| row.scope == Scope::Client)
        });
        joined.map_err(|name| {
            Fault::config(format!(
                "the quorum's URLs disagree about `{name}`; a client has one, so give it once"
            ))
        })
    }

    pub(super) fn addresses(&self) -> Vec<String> {
        let groups = match self {
            Self::Memory(_) => &[],
            Self::Redis(group) => std::slice::from_ref(&**group),
            Self::Quorum(members) => &members[..],
        };
        let addresses = groups.iter().flat_map(|group| &group.addresses);
        addresses.map(Address::to_string).collect()
    }

    pub(super) fn values_mut(&mut self) -> Vec<&mut Values> {
        match self {
            Self::Memory(values) => vec![values],
            Self::Redis(group) => vec![&mut group.values],
            Self::Quorum(members) => members.iter_mut().map(|group| &mut group.values).collect(),
        }
    }
}
