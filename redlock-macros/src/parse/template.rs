//! Key templates: text with `<placeholders>`.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::{Error, Expr, LitStr};

use crate::tokens::is_punct;

const MAX_KEY_BYTES: usize = 4096;

pub struct Template {
    pub pieces: Vec<Piece<Expr>>,
    pub span: Span,
}

#[derive(Debug, PartialEq)]
pub enum Piece<T> {
    Text(String),
    Placeholder(T),
}

/// What is wrong with a template. A literal has no finer span than the whole of it.
type Mistake = String;

impl Template {
    /// `arguments` are the variables that a placeholder may name.
    pub fn parse(literal: &LitStr, arguments: &[Ident]) -> syn::Result<Self> {
        let span = literal.span();
        let resolve = |piece| match piece {
            Piece::Text(text) => check_braces(&text, arguments).map(|()| Piece::Text(text)),
            Piece::Placeholder(source) => {
                placeholder(source, arguments, span).map(Piece::Placeholder)
            }
        };
        let template = literal.value();
        split(&template)
            .and_then(|pieces| check_key(&pieces).map(|()| pieces))
            .and_then(|pieces| pieces.into_iter().map(resolve).collect())
            .map(|pieces| Self { pieces, span })
            .map_err(|mistake| Error::new(span, mistake))
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &Expr> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Placeholder(expr) => Some(expr),
            Piece::Text(_) => None,
        })
    }
}

fn split(template: &str) -> Result<Vec<Piece<&str>>, Mistake> {
    let mut pieces = Vec::new();
    let mut rest = template;
    while let Some(first) = rest.chars().next() {
        if rest.starts_with("<<") || rest.starts_with(">>") {
            rest = &rest[2..];
        } else if first == '<' {
            let (source, after) = (rest[1..].split_once('>'))
                .filter(|(source, _)| !source.contains('<'))
                .ok_or("a `<` is not closed; add `>`, or write `<<` for a literal `<`")?;
            pieces.push(Piece::Placeholder(source));
            rest = after;
            continue;
        } else if first == '>' {
            return Err("a `>` closes nothing; add `<`, or write `>>` for a literal `>`".into());
        } else {
            rest = &rest[first.len_utf8()..];
        }
        match pieces.last_mut() {
            Some(Piece::Text(text)) => text.push(first),
            _ => pieces.push(Piece::Text(first.into())),
        }
    }
    Ok(pieces)
}

/// Refuses a template whose every key the runtime would refuse.
fn check_key(pieces: &[Piece<&str>]) -> Result<(), Mistake> {
    let texts = pieces.iter().filter_map(|piece| match piece {
        Piece::Text(text) => Some(text.as_str()),
        Piece::Placeholder(_) => None,
    });
    let text: String = texts.collect();
    if pieces.is_empty() {
        Err("the key is empty; name the lock, as in \"user:<id>\"".into())
    } else if text.contains('\0') {
        Err("a key cannot hold a NUL character; use another separator".into())
    } else if text.len() > MAX_KEY_BYTES {
        Err(format!(
            "a key is at most {MAX_KEY_BYTES} bytes; shorten it"
        ))
    } else {
        Ok(())
    }
}

/// `{id}`, written from habit, would quietly put every id under one lock.
fn check_braces(text: &str, arguments: &[Ident]) -> Result<(), Mistake> {
    let braced = text.split('{').skip(1).filter_map(|s| s.split_once('}'));
    for (inside, _) in braced {
        let source = inside.trim().trim_end_matches(":?");
        let root = source.split_once('.').map_or(source, |(root, _)| root);
        if find(arguments, root).is_some() {
            return Err(format!(
                "braces are literal in a key, so `{{{inside}}}` is the same for every call; \
                 write `<{source}>`, or `{{<{source}>}}` for a cluster hash tag"
            ));
        }
    }
    Ok(())
}

fn find<'a>(arguments: &'a [Ident], name: &str) -> Option<&'a Ident> {
    let name = name.strip_prefix("r#").unwrap_or(name);
    arguments.iter().find(|argument| argument.unraw() == name)
}

fn placeholder(source: &str, arguments: &[Ident], span: Span) -> Result<Expr, Mistake> {
    let malformed = || {
        format!(
            "`<{source}>` is not a placeholder; write an argument or a constant, then any fields \
             and method calls, as in `<user.id>`"
        )
    };
    let tokens: TokenStream = source.parse().map_err(|_| malformed())?;
    let expr: Expr = syn::parse2(bind(tokens, arguments, span)).map_err(|_| malformed())?;
    // The compiler looks up constants. It would find a misspelt argument too, but its
    // suggestion would replace the whole template.
    if let Some(name) = root(&expr).ok_or_else(malformed)?.get_ident()
        && let text = name.unraw().to_string()
        && find(arguments, &text).is_none()
        && text.contains(char::is_lowercase)
        && !text.starts_with(char::is_uppercase)
    {
        return Err(not_an_argument(name, arguments));
    }
    Ok(expr)
}

fn root(expr: &Expr) -> Option<&syn::Path> {
    match expr {
        Expr::Path(path) => Some(&path.path),
        Expr::Field(field) => root(&field.base),
        Expr::MethodCall(call) => root(&call.receiver),
        _ => None,
    }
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

#[cfg(test)]
mod tests;
