//! Moves the arguments of an `async fn` into its body, used or not, so that they drop in their
//! usual order and under the lock.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, FnArg, Pat, PatIdent, PatType, ReceiverKind, Signature, Type, parse_quote};

use crate::parse::{Template, bindings};
use crate::tokens::{bare_type, mentions};
use crate::validate::Locked;

pub struct Arguments {
    /// The same types as the user wrote; only patterns and lint levels differ.
    pub signature: Signature,
    /// The statements that open the body.
    pub take: TokenStream,
    /// Patterns that went into `take`, each with the name that stands for it in `signature`.
    pub moved_patterns: Vec<(Pat, Ident)>,
}

impl Arguments {
    pub fn of(locked: &Locked) -> Self {
        let mut signature = locked.function.signature.clone();
        let mut take = TokenStream::new();
        let mut moved_patterns = Vec::new();
        for (index, input) in signature.inputs.iter_mut().enumerate() {
            match input {
                FnArg::Receiver(receiver) => {
                    // `self` cannot be bound again. Captured whole, it drops last, as usual.
                    let token = receiver.self_token;
                    if !matches!(receiver.kind, ReceiverKind::Reference(..))
                        && !is_left_to_an_option(locked, &token.into())
                    {
                        take.extend(quote_spanned!(Span::mixed_site()=> let _ = &#token;));
                    }
                }
                FnArg::Typed(typed) if matches!(bare_type(&typed.ty), Type::Reference(_)) => {}
                FnArg::Typed(typed) if must_move_pattern(locked, &typed.pat) => {
                    let name = format_ident!("__argument{index}", span = Span::mixed_site());
                    take.extend(take_whole(locked, typed, &name));
                    // In parentheses, `#[instrument]` does not take it for a field to record.
                    let stand_in = Pat::Verbatim(quote_spanned!(Span::mixed_site()=> (#name)));
                    moved_patterns.push((std::mem::replace(&mut *typed.pat, stand_in), name));
                }
                FnArg::Typed(typed) => take.extend(take_bindings(locked, typed)),
            }
        }
        Self {
            signature,
            take,
            moved_patterns,
        }
    }
}

/// `(a, _): T` becomes `argument: T` and `let argument = argument; let (a, _) = argument;`.
fn take_whole(locked: &Locked, typed: &PatType, name: &Ident) -> TokenStream {
    let pattern = &typed.pat;
    let attributes = statement_attributes(locked, &typed.attrs, &bindings(pattern));
    quote_spanned! {Span::mixed_site()=>
        #attributes let mut #name = #name;
        #attributes let #pattern = #name;
    }
}

/// `(a, mut b): T` gives `let a = a; let mut b = b;`.
fn take_bindings(locked: &Locked, typed: &mut PatType) -> TokenStream {
    let mut take = TokenStream::new();
    let mut moved_a_mut = false;
    for binding in bindings(&typed.pat) {
        let name = &binding.ident;
        if is_left_to_an_option(locked, name) {
            continue;
        }
        let mutability = binding.mutability.filter(|_| binding.by_ref.is_none());
        moved_a_mut |= mutability.is_some();
        let attributes = statement_attributes(locked, &typed.attrs, std::slice::from_ref(&binding));
        take.extend(quote_spanned! {Span::mixed_site()=>
            #attributes
            #[allow(clippy::shadow_same)]
            let #mutability #name = #name;
        });
    }
    if moved_a_mut {
        typed.attrs.push(parse_quote!(#[allow(unused_mut)]));
    }
    take
}

/// The argument's own `cfg` and `allow`, and whatever keeps the second binding free of warnings
/// that the first would not have had.
fn statement_attributes(locked: &Locked, own: &[Attribute], names: &[PatIdent]) -> TokenStream {
    let mut attributes: TokenStream = (own.iter())
        .filter(|own| own.path().is_ident("cfg") || own.path().is_ident("allow"))
        .map(Attribute::to_token_stream)
        .collect();
    let mut used = locked.options.expressions();
    let placeholders = locked.templates.iter().flat_map(Template::placeholders);
    used.extend(placeholders.map(ToTokens::to_token_stream));
    if has_later_reader(locked) || names.iter().any(|name| mentions(&used, &name.ident)) {
        attributes.extend(quote!(#[allow(unused_variables)]));
    }
    if (names.iter()).any(|name| name.ident.to_string().starts_with('_')) {
        attributes.extend(quote! {
            #[allow(clippy::used_underscore_binding, clippy::no_effect_underscore_binding)]
        });
    }
    attributes
}

/// `keys` and `on_error` may consume an argument that the body has no use for.
fn is_left_to_an_option(locked: &Locked, name: &Ident) -> bool {
    let consumers = [&locked.options.keys, &locked.options.on_error];
    (consumers.into_iter().flatten()).any(|option| mentions(&option.value.to_token_stream(), name))
        && !mentions(&locked.function.statements, name)
}

/// What a pattern leaves unbound would stay outside the body, unless the pattern goes inside.
/// It cannot go if an option or a later attribute may need its names by value.
fn must_move_pattern(locked: &Locked, pattern: &Pat) -> bool {
    let is_needed_outside = |binding: &PatIdent| {
        has_later_reader(locked) || mentions(&locked.options.expressions(), &binding.ident)
    };
    leaves_parts_unbound(pattern) && !bindings(pattern).iter().any(is_needed_outside)
}

/// Whether an attribute that has yet to expand reads arguments by name.
fn has_later_reader(locked: &Locked) -> bool {
    let attributes = locked.function.attributes.iter();
    (attributes.filter_map(|attribute| attribute.path().segments.last()))
        .any(|name| name.ident == "instrument" || name.ident == "redis_lock")
}

fn leaves_parts_unbound(pattern: &Pat) -> bool {
    struct Search(bool);

    impl VisitMut for Search {
        fn visit_pat_mut(&mut self, pattern: &mut Pat) {
            self.0 |= match pattern {
                Pat::Wild(_) | Pat::Rest(_) => true,
                Pat::Struct(fields) => fields.rest.is_some(),
                Pat::Ident(binding) => binding.by_ref.is_some(),
                _ => false,
            };
            visit_mut::visit_pat_mut(self, pattern);
        }
    }

    let mut search = Search(false);
    search.visit_pat_mut(&mut pattern.clone());
    search.0
}
