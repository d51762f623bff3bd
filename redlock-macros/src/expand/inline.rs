//! The body of a `blocking` function that has `#[track_caller]`.
//!
//! A closure would hide the caller's location, so this body stays in the function, as a labelled
//! block. Its `return` and `?` leave that block, so that the release still follows them.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Item, Lifetime};

use crate::tokens::{generated_at, has_word};
use crate::validate::Locked;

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
    if !tracks_caller || locked.options.blocking.is_none() {
        return None;
    }
    let span = Span::mixed_site();
    let label = Lifetime::new("'__body", span);
    let mut block: Block = syn::parse2(block.clone()).ok()?;
    Exits {
        locked,
        ty,
        label: &label,
    }
    .visit_block_mut(&mut block);
    Some(quote_spanned! {span=>
        match __entered.begin_inline() {
            ::core::result::Result::Ok(__inline) => {
                #[allow(unused_labels)]
                let __value: #ty = #label: {
                    #opening
                    #[allow(clippy::diverging_sub_expression)]
                    let __value: #ty = #block;
                    #[allow(unreachable_code)]
                    __value
                };
                #[allow(unreachable_code)]
                {
                    __inline.end();
                    ::core::result::Result::Ok(__value)
                }
            }
            ::core::result::Result::Err(__error) => ::core::result::Result::Err(__error),
        }
    })
}

struct Exits<'a> {
    locked: &'a Locked<'a>,
    ty: &'a TokenStream,
    label: &'a Lifetime,
}

impl VisitMut for Exits<'_> {
    fn visit_item_mut(&mut self, _: &mut Item) {}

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
