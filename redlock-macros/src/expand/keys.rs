//! The statements that build each template's key.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote_spanned};
use syn::{Expr, Lifetime, LitStr};

use crate::parse::{Piece, Placeholder, Spec, Template};
use crate::tokens::generated_at;
use crate::validate::Locked;

/// Room for a typical id, so that most keys are allocated once.
const BYTES_PER_VALUE: usize = 20;

pub struct Keys {
    pub statements: TokenStream,
    /// The local for each template: a `Key`, or an `Option` of one if the template is optional.
    pub names: Vec<Ident>,
}

impl Keys {
    pub fn of(locked: &Locked) -> Self {
        let span = Span::mixed_site();
        let names: Vec<Ident> = (0..locked.templates.len())
            .map(|index| format_ident!("__key{index}", span = span))
            .collect();
        let keys = (locked.templates.iter()).map(|template| key(locked, template));
        let statements = quote_spanned!(span=> #(let #names = #keys;)*);
        Self { statements, names }
    }
}

fn key(locked: &Locked, template: &Template) -> TokenStream {
    let span = generated_at(template.span);
    let runtime = locked.options.runtime(span);
    let label = Lifetime::new("'__key", span);
    let capacity = template.texts().map(str::len).sum::<usize>()
        + template.placeholders().count() * BYTES_PER_VALUE;
    let mut key = quote_spanned!(span=> #runtime::__private::Key::new(#capacity));
    if locked.options.once.is_some() {
        key.extend(quote_spanned!(span=> .keeping_values()));
    }
    for piece in &template.pieces {
        key.extend(match piece {
            Piece::Text(text) => quote_spanned!(span=> .text(#text)),
            Piece::Placeholder(placeholder) => write(placeholder, &runtime, &label, span),
        });
    }
    if template.is_optional() {
        return quote_spanned!(span=> #label: { ::core::option::Option::Some(#key) });
    }
    key
}

fn write(it: &Placeholder, runtime: &TokenStream, label: &Lifetime, span: Span) -> TokenStream {
    let (value, source) = (value(&it.value, runtime, label, span), &it.source);
    match &it.spec {
        Spec::Display => quote_spanned!(span=> .value(#source, &#value)),
        Spec::Hash => quote_spanned!(span=> .hash(#source, &#value)),
        Spec::Format(spec) => {
            let format = LitStr::new(&format!("{{:{spec}}}"), span);
            quote_spanned!(span=> .value(#source, &::core::format_args!(#format, #value)))
        }
    }
}

/// Makes each `?` borrow, and leave the template and not the function.
fn value(expr: &Expr, runtime: &TokenStream, label: &Lifetime, span: Span) -> TokenStream {
    let mut expr = expr.clone();
    let inner = match &mut expr {
        Expr::Field(field) => &mut *field.base,
        Expr::MethodCall(call) => &mut *call.receiver,
        Expr::Try(optional) => {
            let option = value(&optional.expr, runtime, label, span);
            return quote_spanned! {span=>
                (*match #runtime::__private::OptionalValue::get(&#option) {
                    ::core::option::Option::Some(__value) => __value,
                    ::core::option::Option::None => break #label ::core::option::Option::None,
                })
            };
        }
        root => return root.to_token_stream(),
    };
    *inner = Expr::Verbatim(value(inner, runtime, label, span));
    expr.into_token_stream()
}
