//! What stands between the angles of a template.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use syn::Expr;
use syn::ext::IdentExt;

use super::{Mistake, Spec, find};
use crate::tokens::is_punct;

pub struct Placeholder {
    /// A name or a call, then any fields, method calls and `?`.
    pub value: Expr,
    pub spec: Spec,
    /// As the user wrote it.
    pub source: String,
}

impl Placeholder {
    pub(super) fn parse(source: &str, arguments: &[Ident], span: Span) -> Result<Self, Mistake> {
        let malformed = || {
            format!(
                "`<{source}>` is not a placeholder; write an argument, a constant or a function \
                 call, then any fields and method calls, as in `<user.id>`"
            )
        };
        // Paths and literals have colons too, so the value is the longest start that parses.
        let colons = source.rmatch_indices(':').map(|(at, _)| at);
        let (value, end) = (std::iter::once(source.len()).chain(colons))
            .find_map(|end| {
                let tokens = bind(source[..end].parse().ok()?, arguments, span);
                Some((syn::parse2::<Expr>(tokens).ok()?, end))
            })
            .ok_or_else(malformed)?;
        match steps(&value).last() {
            Some(Expr::Path(root)) => check_root(&root.path, arguments)?,
            Some(Expr::Call(call)) if matches!(*call.func, Expr::Path(_)) => {}
            _ => return Err(malformed()),
        }
        let spec = match source[end..].strip_prefix(':') {
            Some(spec) => Spec::parse(&source[..end], spec)?,
            None => Spec::Display,
        };
        let source = source.to_owned();
        Ok(Self {
            value,
            spec,
            source,
        })
    }

    pub fn is_optional(&self) -> bool {
        steps(&self.value).any(|step| matches!(step, Expr::Try(_)))
    }

    /// Whether it has only a field of what it starts with, as `<request.id>` does.
    pub fn is_part(&self) -> bool {
        steps(&self.value).any(|step| matches!(step, Expr::Field(_)))
    }

    /// The function call that it starts with.
    pub fn call(&self) -> Option<&Expr> {
        (steps(&self.value).last()).filter(|root| matches!(root, Expr::Call(_)))
    }
}

/// `a.b()?`, `a.b()` and `a`.
fn steps(value: &Expr) -> impl Iterator<Item = &Expr> {
    std::iter::successors(Some(value), |step| match step {
        Expr::Field(field) => Some(&*field.base),
        Expr::MethodCall(call) => Some(&*call.receiver),
        Expr::Try(optional) => Some(&*optional.expr),
        _ => None,
    })
}

/// The compiler looks up constants. It would find a misspelt argument too, but its suggestion
/// would replace the whole template.
fn check_root(root: &syn::Path, arguments: &[Ident]) -> Result<(), Mistake> {
    if let Some(name) = root.get_ident()
        && let text = name.unraw().to_string()
        && find(arguments, &text).is_none()
        && text.contains(char::is_lowercase)
        && !text.starts_with(char::is_uppercase)
    {
        return Err(not_an_argument(name, arguments));
    }
    Ok(())
}

fn not_an_argument(name: &Ident, arguments: &[Ident]) -> Mistake {
    let names = arguments.iter().map(Ident::to_string);
    let names: Vec<String> = names.filter(|name| !name.starts_with("__")).collect();
    if names.is_empty() {
        return format!("`{name}` is not an argument of this function, which has none");
    }
    let names = names.join("`, `");
    format!("`{name}` is not an argument of this function; it has `{names}`")
}

/// Places `tokens` at the template. An argument's name keeps the hygiene of its declaration,
/// so it resolves even when `macro_rules!` wrote only one of the two.
fn bind(tokens: TokenStream, arguments: &[Ident], span: Span) -> TokenStream {
    let mut is_member = false;
    let bind_one = |mut token: TokenTree| {
        let mut place = span;
        match &mut token {
            TokenTree::Group(group) => {
                *group = Group::new(group.delimiter(), bind(group.stream(), arguments, span));
            }
            TokenTree::Ident(name) if !is_member => {
                if let Some(argument) = find(arguments, &name.to_string()) {
                    name.clone_from(argument);
                    place = argument.span().located_at(span);
                }
            }
            _ => {}
        }
        is_member = is_punct(&token, '.');
        token.set_span(place);
        token
    };
    tokens.into_iter().map(bind_one).collect()
}
