//! The rules that span several options, or an option and the function.

use proc_macro2::{Ident, Span};
use syn::ext::IdentExt;
use syn::{Error, Expr, ExprLit, Lit, Pat, ReceiverKind, Result};

use crate::parse::{DurationValue, Function, Options, ReturnedFuture, Setting, Template, bindings};
use crate::tokens::{bare_expr, mentions};

/// A use of the attribute with nothing left to refuse.
pub struct Locked<'a> {
    pub function: &'a Function,
    pub options: &'a Options,
    pub templates: Vec<Template>,
    /// Present when the function is not an `async fn`.
    pub future: Option<ReturnedFuture>,
    /// See [`ReturnedFuture::moved_patterns`].
    pub moved_patterns: Vec<(Pat, Ident)>,
}

pub fn check<'a>(function: &'a Function, options: &'a Options) -> Result<Locked<'a>> {
    let future = match function.signature.asyncness {
        Some(_) => None,
        None => Some(ReturnedFuture::parse(function)?),
    };
    let mut arguments = function.argument_names();
    let moved_patterns = (future.as_ref()).map_or_else(Vec::new, |f| f.moved_patterns(&arguments));
    let moved_bindings = moved_patterns.iter().flat_map(|(pat, _)| bindings(pat));
    arguments.extend(moved_bindings.map(|binding| binding.ident));

    has_a_key(options)?;
    let templates = (options.templates.iter())
        .map(|literal| Template::parse(literal, &arguments))
        .collect::<Result<_>>()?;
    one_kind_of_lock(options)?;
    permits_admit_someone(options)?;
    durations_make_sense(options)?;
    guard_hides_nothing(options, &arguments)?;
    detached_body_owns_self(function, options)?;
    Ok(Locked {
        function,
        options,
        templates,
        future,
        moved_patterns,
    })
}

fn has_a_key(options: &Options) -> Result<()> {
    if options.templates.is_empty() && options.keys.is_none() {
        return Err(Error::new(
            Span::call_site(),
            "`#[redis_lock]` needs a key, as in `#[redis_lock(\"user:<id>\")]`",
        ));
    }
    Ok(())
}

fn one_kind_of_lock(options: &Options) -> Result<()> {
    let (name, message) = match (&options.once, &options.shared, &options.permits) {
        (_, Some(_), Some(permits)) => (
            &permits.name,
            "`permits` limits the holders and `shared` admits any number; keep one of the two",
        ),
        (Some(_), Some(shared), _) => (
            &shared.name,
            "`once` needs a single runner and `shared` admits many; keep one of the two",
        ),
        (Some(_), _, Some(permits)) => (
            &permits.name,
            "`once` needs a single runner and `permits` admits several; keep one of the two",
        ),
        _ => return Ok(()),
    };
    Err(Error::new_spanned(name, message))
}

fn permits_admit_someone(options: &Options) -> Result<()> {
    if let Some(permits) = &options.permits
        && let Expr::Lit(ExprLit { lit, .. }) = bare_expr(&permits.value)
        && !matches!(lit, Lit::Int(count) if count.base10_digits() != "0")
    {
        let message = "`permits` is the most holders at a time; write a whole number from 1 up";
        return Err(Error::new_spanned(lit, message));
    }
    Ok(())
}

fn durations_make_sense(options: &Options) -> Result<()> {
    for Setting { name, value } in [&options.ttl, &options.max_hold, &options.once]
        .into_iter()
        .flatten()
    {
        if let DurationValue::Literal(duration, text) = value
            && duration.is_zero()
        {
            let message = format!("`{name}` cannot be zero; give it a length, or leave it out");
            return Err(Error::new_spanned(text, message));
        }
    }
    if let (Some(min), Some(max)) = (&options.min_hold, &options.max_hold)
        && let DurationValue::Literal(min, text) = &min.value
        && let DurationValue::Literal(max, _) = &max.value
        && min > max
    {
        let message = "`min_hold` is longer than `max_hold`; shorten it, or raise `max_hold`";
        return Err(Error::new_spanned(text, message));
    }
    Ok(())
}

fn guard_hides_nothing(options: &Options, arguments: &[Ident]) -> Result<()> {
    if let Some(Setting { value: name, .. }) = &options.guard
        && arguments.iter().any(|other| other.unraw() == name.unraw())
    {
        let message = format!("`{name}` is already an argument; give the guard another name");
        return Err(Error::new_spanned(name, message));
    }
    Ok(())
}

fn detached_body_owns_self(function: &Function, options: &Options) -> Result<()> {
    if let Some(detach) = &options.detach
        && let Some(receiver) = function.signature.receiver()
        && let ReceiverKind::Reference(_, lifetime, _) = &receiver.kind
        && lifetime.as_ref().is_none_or(|it| it.ident != "static")
        && mentions(&function.statements, &receiver.self_token.into())
    {
        return Err(Error::new_spanned(
            &detach.name,
            "with `detach` the body may outlive its caller, so it cannot borrow `self`; take \
             `self: Arc<Self>` or `self`",
        ));
    }
    Ok(())
}
