//! The `#[redis_lock]` attribute. Depend on `redlock-runtime`, which re-exports it.

mod expand;
mod fallback;
mod parse;
mod tokens;
mod validate;

use proc_macro::TokenStream;

use crate::parse::{Function, Options};

/// Runs an async function under a Redis lock.
#[proc_macro_attribute]
pub fn redis_lock(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let function = match syn::parse::<Function>(item.clone()) {
        Ok(function) => function,
        Err(error) => return fallback::item(item.into(), &error).into(),
    };
    let (options, parsed) = Options::parse(attribute.into());
    match parsed.and_then(|()| validate::check(&function, &options)) {
        Ok(locked) => expand::function(&locked),
        Err(error) => fallback::function(&function, &options, &error),
    }
    .into()
}
