//! The type that the body gives, in a form that a `let` accepts.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{GenericArgument, Path, PathArguments, ReturnType, Type, TypeParamBound};

use crate::tokens::{bare_type, has_word, panics};
use crate::validate::Locked;

pub struct Output {
    pub ty: TokenStream,
    /// Where an error about the type points.
    pub span: Span,
    /// The type is `impl Trait` and the body only panics, so nothing says which type it is.
    pub is_unwritten: bool,
    /// The type is `impl IntoResponse` or `impl Responder`.
    pub reply: Option<Framework>,
    /// It is `impl IntoResponse`, or a `Result` of that, so the body's value may become a `Response`.
    pub can_be_response: bool,
}

#[derive(Clone, Copy)]
pub enum Framework {
    Axum,
    Actix,
}

impl Output {
    pub fn of(locked: &Locked) -> Self {
        let signature = &locked.function.signature;
        let ReturnType::Type(_, declared) = &signature.output else {
            let span = signature.ident.span();
            return Self {
                ty: quote!(()),
                span,
                is_unwritten: false,
                reply: None,
                can_be_response: false,
            };
        };
        let written = match locked.future {
            Some(_) => future_output(declared),
            None => Some(&**declared),
        };
        let ty = match written.map(bare_type) {
            Some(Type::Never(_)) => {
                let runtime = locked.options.runtime(Span::mixed_site());
                quote!(#runtime::__private::Never)
            }
            Some(written) => without_impl_trait(written),
            None if matches!(bare_type(declared), Type::ImplTrait(_)) => quote!(_),
            None => {
                let alias = without_impl_trait(declared);
                quote!(<#alias as ::core::future::Future>::Output)
            }
        };
        let span = name_span(written.unwrap_or(declared));
        let is_unwritten = matches!(written.map(bare_type), Some(Type::ImplTrait(_)))
            && !has_word(locked.function.statements.clone(), "return")
            && locked
                .function
                .last_statement()
                .as_ref()
                .is_some_and(panics);
        Self {
            ty,
            span,
            is_unwritten,
            reply: written.filter(|_| !is_unwritten).and_then(framework),
            can_be_response: !is_unwritten
                && matches!(
                    written.map(ok_type).and_then(framework),
                    Some(Framework::Axum)
                ),
        }
    }
}

/// The `T` of `Result<T, E>` or of an alias such as `AppResult<T>`, and any other type itself.
fn ok_type(ty: &Type) -> &Type {
    if let Type::Path(named) = bare_type(ty)
        && (named.path.segments.last())
            .is_some_and(|last| last.ident.to_string().ends_with("Result"))
        && let Some(GenericArgument::Type(ok)) = generic_arguments(&named.path).next()
    {
        return ok;
    }
    ty
}

/// `None` if there is a further bound, which a `Result` or a response might not meet.
fn framework(ty: &Type) -> Option<Framework> {
    let Type::ImplTrait(opaque) = bare_type(ty) else {
        return None;
    };
    let traits = opaque.bounds.iter().filter_map(|bound| match bound {
        TypeParamBound::Trait(bound) => bound.path.segments.last(),
        _ => None,
    });
    let names = traits.map(|name| name.to_token_stream().to_string());
    let is_kept = |name: &String| matches!(name.as_str(), "Debug" | "Send");
    match &names.filter(|name| !is_kept(name)).collect::<Vec<_>>()[..] {
        [name] if name == "IntoResponse" => Some(Framework::Axum),
        [name] if name == "Responder" => Some(Framework::Actix),
        _ => None,
    }
}

/// The `T` of `impl Future<Output = T>` or `Pin<Box<dyn Future<Output = T>>>`.
fn future_output(future: &Type) -> Option<&Type> {
    let bounds = match bare_type(future) {
        Type::ImplTrait(opaque) => &opaque.bounds,
        Type::TraitObject(object) => &object.bounds,
        Type::Path(pointer) => {
            let name = &pointer.path.segments.last()?.ident;
            return match generic_arguments(&pointer.path).next()? {
                GenericArgument::Type(inner) if name == "Pin" || name == "Box" => {
                    future_output(inner)
                }
                _ => None,
            };
        }
        _ => return None,
    };
    let traits = bounds.iter().filter_map(|bound| match bound {
        TypeParamBound::Trait(bound) => Some(&bound.path),
        _ => None,
    });
    (traits.flat_map(generic_arguments)).find_map(|argument| match argument {
        GenericArgument::AssocType(output) if output.ident == "Output" => Some(&output.ty),
        _ => None,
    })
}

fn generic_arguments(path: &Path) -> impl Iterator<Item = &GenericArgument> {
    let arguments = path.segments.last().and_then(|last| match &last.arguments {
        PathArguments::AngleBracketed(arguments) => Some(&arguments.args),
        _ => None,
    });
    arguments.into_iter().flatten()
}

fn without_impl_trait(ty: &Type) -> TokenStream {
    struct Erase;

    impl VisitMut for Erase {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            match ty {
                Type::ImplTrait(_) => *ty = Type::Verbatim(quote!(_)),
                _ => visit_mut::visit_type_mut(self, ty),
            }
        }
    }

    let mut ty = ty.clone();
    Erase.visit_type_mut(&mut ty);
    ty.into_token_stream()
}

/// Stable Rust gives a macro the span of one token only: `Result`, in `io::Result<()>`.
fn name_span(ty: &Type) -> Span {
    if let Type::Path(path) = bare_type(ty)
        && let Some(last) = path.path.segments.last()
    {
        return last.ident.span();
    }
    ty.span()
}
