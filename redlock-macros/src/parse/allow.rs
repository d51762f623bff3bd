//! The value of `allow(…)`: the traps that the user says are none in this function.

use proc_macro2::Ident;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Result, Token, token};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trap {
    Cancel,
    Literal,
    Reentry,
    SeveralKeys,
    Skip,
    Stream,
    Transaction,
}

const NAMES: [(&str, Trap); 7] = [
    ("cancel", Trap::Cancel),
    ("literal", Trap::Literal),
    ("reentry", Trap::Reentry),
    ("several_keys", Trap::SeveralKeys),
    ("skip", Trap::Skip),
    ("stream", Trap::Stream),
    ("transaction", Trap::Transaction),
];

pub struct Allowed(Vec<Trap>);

impl Allowed {
    pub fn has(&self, trap: Trap) -> bool {
        self.0.contains(&trap)
    }

    /// Reads what follows the option's `name`.
    pub fn parse(name: &Ident, input: ParseStream) -> Result<Self> {
        let no_list = || {
            let message = "`allow` takes names in parentheses, as in `allow(transaction)`";
            Error::new_spanned(name, message)
        };
        if !input.peek(token::Paren) {
            return Err(no_list());
        }
        let list;
        syn::parenthesized!(list in input);
        let traps = list.parse_terminated(Trap::parse, Token![,])?;
        if traps.is_empty() {
            return Err(no_list());
        }
        Ok(Self(traps.into_iter().collect()))
    }
}

impl Parse for Trap {
    fn parse(input: ParseStream) -> Result<Self> {
        let (span, name) = (input.span(), input.call(Ident::parse_any).ok());
        let is_named = |(known, _): &(&str, Self)| name.as_ref().is_some_and(|name| name == known);
        let found = NAMES.into_iter().find(is_named);
        found.map(|(_, trap)| trap).ok_or_else(|| {
            let names = NAMES.map(|(name, _)| name).join("`, `");
            Error::new(span, format!("`allow` takes any of `{names}`"))
        })
    }
}
