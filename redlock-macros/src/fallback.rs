//! After a mistake: its error, and the item without a lock, so that callers and editors still
//! see it and nothing else is reported.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Error;

use crate::parse::{Function, Options};

pub fn item(item: TokenStream, error: &Error) -> TokenStream {
    let error = error.to_compile_error();
    quote!(#error #item)
}

pub fn function(function: &Function, options: &Options, error: &Error) -> TokenStream {
    let runtime = options.runtime(Span::call_site());
    let guard = options.guard.as_ref().map(|guard| {
        let name = &guard.value;
        quote_spanned!(Span::mixed_site()=> let #name: #runtime::Lease = #runtime::__private::never_made();)
    });
    let statements = &function.statements;
    let function = function.rebuild(&function.signature, &quote!(#guard #statements));
    // Some arguments may be there only for the key.
    item(quote!(#[allow(unused_variables)] #function), error)
}
