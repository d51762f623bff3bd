//! Key templates: text with `<placeholders>`.

mod placeholder;
mod spec;

use proc_macro2::{Ident, Span};
use syn::ext::IdentExt;
use syn::{Error, LitStr};

pub use self::placeholder::Placeholder;
pub use self::spec::Spec;

const MAX_KEY_BYTES: usize = 4096;

pub struct Template {
    pub pieces: Vec<Piece<Placeholder>>,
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
            Piece::Text(text) => Ok(Piece::Text(text)),
            Piece::Placeholder(source) => {
                Placeholder::parse(source, arguments, span).map(Piece::Placeholder)
            }
        };
        let template = literal.value();
        split(&template)
            .and_then(|pieces| check_key(&pieces).map(|()| pieces))
            .and_then(|pieces| pieces.into_iter().map(resolve).collect())
            .map(|pieces| Self { pieces, span })
            .map_err(|mistake| Error::new(span, mistake))
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Placeholder(placeholder) => Some(placeholder),
            Piece::Text(_) => None,
        })
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        texts(&self.pieces)
    }

    /// Whether a `None` can leave it without a key.
    pub fn is_optional(&self) -> bool {
        self.placeholders().any(Placeholder::is_optional)
    }
}

fn texts<T>(pieces: &[Piece<T>]) -> impl Iterator<Item = &str> {
    pieces.iter().filter_map(|piece| match piece {
        Piece::Text(text) => Some(text.as_str()),
        Piece::Placeholder(_) => None,
    })
}

fn split(template: &str) -> Result<Vec<Piece<&str>>, Mistake> {
    let mut pieces = Vec::new();
    let mut rest = template;
    while let Some(first) = rest.chars().next() {
        if rest.starts_with("<<") || rest.starts_with(">>") {
            rest = &rest[2..];
        } else if first == '<' {
            let (source, after) = close(&rest[1..])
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

/// Splits at the `>` that ends a placeholder, past an angle that aligns, as in `<n:0>8>`.
fn close(rest: &str) -> Option<(&str, &str)> {
    let angle = rest.find(['<', '>'])?;
    let aligned = rest[angle + 1..].find('>').map(|end| angle + 1 + end);
    let aligned = aligned.filter(|&end| {
        // An even run of angles is literal text, so the first angle was the end.
        let closes = rest[end..].chars().take_while(|&c| c == '>').count() % 2 == 1;
        let mut before = rest[..angle].chars().rev().take(2);
        closes && before.any(|c| c == ':') && spec::is_width(&rest[angle + 1..end])
    });
    let end = aligned.or(rest[angle..].starts_with('>').then_some(angle))?;
    Some((&rest[..end], &rest[end + 1..]))
}

/// Refuses a template whose every key the runtime would refuse.
fn check_key(pieces: &[Piece<&str>]) -> Result<(), Mistake> {
    let text: String = texts(pieces).collect();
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

fn find<'a>(arguments: &'a [Ident], name: &str) -> Option<&'a Ident> {
    let name = name.strip_prefix("r#").unwrap_or(name);
    arguments.iter().find(|argument| argument.unraw() == name)
}

#[cfg(test)]
mod tests;
