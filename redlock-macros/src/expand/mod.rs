//! From a checked model to code. Nothing here can fail, and nothing here knows how to lock.
//!
//! ```text
//! async fn f(id: u64) -> T {
//!     let call = Call::new("user:<id>").key(format!("user:{}", id));
//!     let outcome = match call.enter().await {
//!         Ok(entered) => {
//!             let outcome = {
//!                 let body = pin!(async move { let id = id; BODY });
//!                 entered.watch(body).await
//!             };
//!             entered.finish(outcome, never_done).await
//!         }
//!         Err(error) => Err(error),
//!     };
//!     Returns::of(&outcome).or_fail(outcome)
//! }
//! ```
//!
//! The body is pinned where it is made, so nested futures grow linearly. It is made after
//! `entered`, so however the call ends, the body and the arguments drop before the release.

mod arguments;
mod call;
mod outcome;
mod output;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote_spanned};

use self::arguments::Arguments;
use self::output::Output;
use crate::parse::ReturnedFuture;
use crate::tokens::generated_at;
use crate::validate::Locked;

pub fn function(locked: &Locked) -> TokenStream {
    let span = Span::mixed_site();
    let function = locked.function;
    let name = Ident::new(ReturnedFuture::CALL, span);

    if let Some(future) = &locked.future {
        // Prepared outside the future, so that it does not capture what only the key borrows.
        let call = call::prepare(locked, &locked.moved_patterns);
        let run = run(locked, &name, &TokenStream::new(), &future.block);
        let future = future.rebuild(&run);
        let statements = quote_spanned!(span=> let #name = #call; #future);
        return function.rebuild(&function.signature, &statements);
    }

    let arguments = Arguments::of(locked);
    let call = call::prepare(locked, &arguments.moved_patterns);
    let block = function.block(&function.statements);
    let run = run(locked, &name, &arguments.take, &block);
    let statements = quote_spanned!(span=> let #name = #call; #run);
    function.rebuild(&arguments.signature, &statements)
}

/// Statements that enter the lock, run `block` under it and give the function's value.
fn run(locked: &Locked, call: &Ident, opening: &TokenStream, block: &impl ToTokens) -> TokenStream {
    let span = Span::mixed_site();
    let options = locked.options;
    let output = Output::of(locked);
    let (runtime, ty) = (options.runtime(span), &output.ty);
    // An async block takes its type from its first `return`. This one, never taken, lets `?` and
    // coercions work as they do in the function. The value passes through a variable so that the
    // last expression's temporaries drop before the arguments.
    let body = quote_spanned! {span=>
        #[allow(unreachable_code, clippy::diverging_sub_expression)]
        if false {
            return #runtime::__private::never_made::<#ty>();
        }
        #opening
        #[allow(clippy::diverging_sub_expression)]
        let __value: #ty = #block;
        #[allow(unreachable_code)]
        __value
    };
    let guard = options.guard.as_ref().map(|guard| {
        let name = &guard.value;
        quote_spanned!(span=> let #name = __entered.lease();)
    });
    let succeeded = outcome::succeeded(options);
    let hold = match &options.detach {
        Some(detach) => quote_spanned! {generated_at(detach.name.span())=>
            __entered.detach(async move { #body }, #succeeded).await
        },
        None => quote_spanned! {span=>
            let __outcome = {
                let __body = ::core::pin::pin!(async move { #body });
                __entered.watch(__body).await
            };
            __entered.finish(__outcome, #succeeded).await
        },
    };
    let settle = outcome::settle(options, &output);
    quote_spanned! {span=>
        let __outcome: ::core::result::Result<#ty, _> = match #call.enter().await {
            ::core::result::Result::Ok(__entered) => { #guard #hold }
            ::core::result::Result::Err(__error) => ::core::result::Result::Err(__error),
        };
        #settle
    }
}
