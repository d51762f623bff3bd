//! The body of a `blocking` function that has `#[track_caller]`.
//!
//! A closure would hide the caller's location, so this body stays in the function, as a labelled
//! block. Its `return` and `?` leave that block, so that the release still follows them.
//!
//! A `return` that a macro makes cannot be turned aside, and would miss `Lost` and the `once` marker.
//! A body that may have one keeps its closure, since the lock matters more than the location.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Item, Lifetime, Macro};

use crate::tokens::{generated_at, has_word, is_punct};
use crate::validate::Locked;

/// The macros of `std`, `log` and `tracing` that make no `return` of their own.
#[rustfmt::skip]
const PLAIN_MACROS: &[&str] = &[
    "assert", "assert_eq", "assert_ne", "cfg", "column", "concat", "dbg", "debug", "debug_assert",
    "debug_assert_eq", "debug_assert_ne", "env", "eprint", "eprintln", "error", "file", "format",
    "format_args", "info", "line", "matches", "module_path", "panic", "print", "println", "stringify",
    "todo", "trace", "unimplemented", "unreachable", "vec", "warn", "write", "writeln",
];

/// An expression that runs `block` and gives its outcome. It is `None` for any other function, and
/// for a body that does not parse, whose mistake the compiler then reports.
pub fn call(
    locked: &Locked,
    ty: &TokenStream,
    opening: &TokenStream,
    block: &TokenStream,
) -> Option<TokenStream> {
    let mut attributes = locked.function.attributes.iter();
    let tracks_caller = attributes.any(|it| has_word(it.meta.to_token_stream(), "track_caller"));
    // The runtime's stand-in for `?` knows only `Result` and `Option`.
    let has_other_try = has_word(ty.clone(), "ControlFlow") || has_word(ty.clone(), "Poll");
    if !tracks_caller || has_other_try || locked.options.blocking.is_none() {
        return None;
    }
    let span = Span::mixed_site();
    let label = Lifetime::new("'__body", span);
    let mut block: Block = syn::parse2(block.clone()).ok()?;
    let mut exits = Exits {
        locked,
        ty,
        label: &label,
        may_be_hidden: false,
    };
    exits.visit_block_mut(&mut block);
    (!exits.may_be_hidden).then(|| {
        quote_spanned! {span=>
            match __entered.begin_call() {
                ::core::result::Result::Ok(__running) => {
                    #[allow(unused_labels)]
                    let __value: #ty = #label: {
                        #opening
                        #[allow(clippy::diverging_sub_expression)]
                        let __value: #ty = #block;
                        #[allow(unreachable_code)]
                        __value
                    };
                    #[allow(unreachable_code)]
                    ::core::result::Result::Ok(__value)
                }
                ::core::result::Result::Err(__error) => ::core::result::Result::Err(__error),
            }
        }
    })
}

/// Whether a macro's arguments have a `return`, a `?` or another macro, which may make one.
fn may_exit(tokens: TokenStream) -> bool {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    // A `?` before a value is tracing's, and a `!` that starts an operand or `!=` is no call.
    let is_exit = |(at, token): (usize, &TokenTree)| match (token, &tokens[..at]) {
        (TokenTree::Ident(word), _) => word == "return",
        (TokenTree::Group(_), [.., TokenTree::Ident(_), bang]) if is_punct(bang, '!') => true,
        (TokenTree::Group(group), _) => may_exit(group.stream()),
        (_, [.., before]) => is_punct(token, '?') && !matches!(before, TokenTree::Punct(_)),
        _ => false,
    };
    tokens.iter().enumerate().any(is_exit)
}

struct Exits<'a> {
    locked: &'a Locked<'a>,
    ty: &'a TokenStream,
    label: &'a Lifetime,
    may_be_hidden: bool,
}

impl VisitMut for Exits<'_> {
    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        let name = call.path.segments.last().map(|last| last.ident.to_string());
        let is_plain = name.is_some_and(|name| PLAIN_MACROS.contains(&&*name));
        self.may_be_hidden |= !is_plain || may_exit(call.tokens.clone());
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        // These have a `return` of their own.
        if matches!(expr, Expr::Async(_) | Expr::Closure(_)) {
            return;
        }
        visit_mut::visit_expr_mut(self, expr);
        let (ty, label) = (self.ty, self.label);
        *expr = Expr::Verbatim(match expr {
            Expr::Return(exit) => {
                let (attributes, value) = (&exit.attrs, exit.expr.iter());
                quote_spanned!(generated_at(exit.return_token.span)=> #(#attributes)* break #label #((#value))*)
            }
            Expr::Try(question) => {
                let span = generated_at(question.question_token.span);
                let runtime = self.locked.options.runtime(span);
                let (attributes, value) = (&question.attrs, &question.expr);
                quote_spanned! {span=>
                    #(#attributes)* (match #runtime::__private::Question::<#ty>::ask(#value) {
                        ::core::result::Result::Ok(__value) => __value,
                        ::core::result::Result::Err(__returned) => break #label __returned,
                    })
                }
            }
            _ => return,
        });
    }
}
