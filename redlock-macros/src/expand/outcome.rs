//! Picks the runtime's functions that turn an outcome into the function's value.
//!
//! Their bounds check the return type, which a macro cannot see through an alias. Each call is
//! placed at the tokens that a failed bound should blame.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;

use super::output::Output;
use crate::parse::Options;
use crate::tokens::generated_at;

/// The function that says whether a value completes a `once` run.
pub fn succeeded(options: &Options) -> TokenStream {
    let Some(once) = &options.once else {
        let runtime = options.runtime(Span::mixed_site());
        return quote_spanned!(Span::mixed_site()=> #runtime::__private::never_done);
    };
    let span = generated_at(once.name.span());
    let runtime = options.runtime(span);
    if options.skip.is_some() || options.on_error.is_some() {
        quote_spanned!(span=> #runtime::__private::success_test())
    } else {
        quote_spanned!(span=> #runtime::__private::result_test())
    }
}

/// The function's last expression.
pub fn settle(options: &Options, output: &Output) -> TokenStream {
    let mut outcome = quote_spanned!(Span::mixed_site()=> __outcome);
    let skip = options.skip.as_ref().map(|skip| {
        let span = generated_at(skip.name.span());
        let runtime = options.runtime(span);
        let kinds = match options.once {
            Some(_) => quote_spanned!(span=> #runtime::__private::Skip::Done),
            None => quote_spanned!(span=> #runtime::__private::Skip::BusyOrDone),
        };
        (span, runtime, kinds)
    });

    if let Some(on_error) = &options.on_error {
        if let Some((span, runtime, kinds)) = skip {
            outcome = quote_spanned!(span=> #runtime::__private::skip(__outcome, #kinds));
        }
        let span = generated_at(on_error.name.span());
        let (runtime, handler) = (options.runtime(span), &on_error.value);
        return quote_spanned!(span=> #runtime::__private::or_handle(#outcome, #handler));
    }
    if let Some((span, runtime, kinds)) = skip {
        return quote_spanned! {span=>
            #runtime::__private::Returns::of(&__outcome).or_skip(__outcome, #kinds)
        };
    }

    // With `once`, `succeeded` has asked for a `Result` already; asking again would report it twice.
    let are_routine = options.wait.is_some() || options.max_hold.is_some();
    let span = generated_at(output.span);
    let method = if are_routine && options.once.is_none() {
        Ident::new("or_return", span)
    } else {
        Ident::new("or_fail", span)
    };
    let runtime = options.runtime(span);
    quote_spanned!(span=> #runtime::__private::Returns::of(&__outcome).#method(__outcome))
}
