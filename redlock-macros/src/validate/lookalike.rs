//! Finds text that looks like a placeholder but is literal, so that every call would have one key.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Error, Expr, Lit};

use crate::parse::Template;
use crate::tokens::{is_punct, mentions};

const OR_ALLOW: &str = "if the text is meant, add `allow(literal)`";

pub fn in_template(template: &Template, arguments: &[Ident]) -> Option<Error> {
    let values = template.placeholders().map(|it| it.value.to_token_stream());
    let values: TokenStream = values.collect();
    let unused = names(arguments.iter().filter(|name| !mentions(&values, name)));
    let all = names(arguments.iter());
    let (found, advice) = (template.texts())
        .find_map(|text| braced(text, &all).or_else(|| foreign(text, &unused)))?;
    let message = format!(
        "`{found}` is literal text, so every call has the same key; write {advice}; {OR_ALLOW}"
    );
    Some(Error::new(template.span, message))
}

/// `{id}` is a mistake even beside `<id>`, since it was probably meant as a cluster's hash tag.
fn braced(text: &str, arguments: &[String]) -> Option<(String, String)> {
    let mut pairs = text.split('{').skip(1).filter_map(|it| it.split_once('}'));
    pairs.find_map(|(inside, _)| {
        let source = inside.trim().trim_end_matches(":?");
        let root = source.split_once('.').map_or(source, |(root, _)| root);
        let root = root.strip_prefix("r#").unwrap_or(root);
        let advice = format!("`<{source}>`, or `{{<{source}>}}` for a cluster hash tag");
        (arguments.iter().any(|name| name == root)).then(|| (format!("{{{inside}}}"), advice))
    })
}

pub fn in_keys(keys: &Expr, arguments: &[Ident]) -> Option<Error> {
    let keys = keys.to_token_stream();
    let is_variable = |name: &str| {
        syn::parse_str::<Ident>(name).is_ok_and(|name| mentions(&keys, &name))
            || arguments.iter().any(|argument| argument.unraw() == name)
    };
    let unused = names(arguments.iter().filter(|name| !mentions(&keys, name)));
    let mut literals = Vec::new();
    collect_literals(keys.clone(), false, &mut literals);
    literals.into_iter().find_map(|(text, span, is_format)| {
        let angled = (text.split('<').skip(1))
            .filter_map(|rest| Some(rest.split_once('>')?.0))
            .find(|inside| is_variable(word(inside)))
            .map(|inside| (format!("<{inside}>"), format!("`<{inside}>`")));
        // Outside `format!` and its like, `mentions` is wrong to take `{id}` for a use.
        let (found, advice) = angled.or_else(|| match is_format {
            true => foreign(&text.replace(['{', '}'], " "), &unused),
            false => foreign(&text, &names(arguments.iter())),
        })?;
        let message = format!(
            "`{found}` is literal text in `keys`, so every call has the same key; build it with \
             `format!`, or write {advice} in a template; {OR_ALLOW}"
        );
        Some(Error::new(span, message))
    })
}

/// Each string that may be a key, and whether a macro may format it.
fn collect_literals(tokens: TokenStream, is_format: bool, all: &mut Vec<(String, Span, bool)>) {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    for (at, token) in tokens.iter().enumerate() {
        match (token, &tokens[..at]) {
            // An argument of a method, as in `.replace("<id>", …)`, is no key.
            (TokenTree::Group(group), [.., dot, TokenTree::Ident(_)])
                if is_punct(dot, '.')
                    && group.stream().into_iter().next().is_some_and(is_literal) => {}
            (TokenTree::Group(group), [.., TokenTree::Ident(name), bang])
                if is_punct(bang, '!') =>
            {
                collect_literals(group.stream(), name != "vec", all);
            }
            (TokenTree::Group(group), _) => collect_literals(group.stream(), is_format, all),
            (TokenTree::Literal(literal), _) => {
                let is_replaced =
                    (tokens.get(at + 2)).is_some_and(|it| it.to_string() == "replace");
                if let (Lit::Str(text), false) = (Lit::new(literal.clone()), is_replaced) {
                    all.push((text.value(), literal.span(), is_format));
                }
            }
            _ => {}
        }
    }
}

fn is_literal(token: TokenTree) -> bool {
    matches!(token, TokenTree::Literal(_))
}

fn names<'a>(arguments: impl Iterator<Item = &'a Ident>) -> Vec<String> {
    let names = arguments.map(|name| name.unraw().to_string());
    names.filter(|name| !name.starts_with("__")).collect()
}

/// The first placeholder of another library that would mean one of `arguments`, and ours for it.
fn foreign(text: &str, arguments: &[String]) -> Option<(String, String)> {
    text.char_indices().find_map(|(at, _)| {
        let (before, rest) = text.split_at(at);
        let (length, advice) = named(before, rest, arguments).or_else(|| {
            let all = arguments.iter().filter(|name| *name != "self");
            let all: Vec<String> = all.map(|name| format!("`<{name}>`")).collect();
            Some((
                positional(rest).filter(|_| !all.is_empty())?,
                all.join(" or "),
            ))
        })?;
        Some((rest[..length].to_owned(), advice))
    })
}

/// Spring, shells, Python, SQL and routers.
const BRACKETS: [(&str, &str); 11] = [
    ("#{#", "}"),
    ("#{", "}"),
    ("${", "}"),
    ("{", "}"),
    ("$(", ")"),
    ("%(", ")"),
    ("[", "]"),
    ("#", ""),
    ("$", ""),
    ("@", ""),
    ("%", "%"),
];

/// The length of a named placeholder at the start of `rest`, and ours for it.
fn named(before: &str, rest: &str, arguments: &[String]) -> Option<(usize, String)> {
    // After a word, a colon is only the usual separator.
    let route = (before.is_empty() || before.ends_with(['/', ':'])).then_some((":", ""));
    BRACKETS.into_iter().chain(route).find_map(|(open, close)| {
        let inside = rest.strip_prefix(open)?;
        let root = word(inside);
        let argument = (arguments.iter()).find(|name| is_same_name(name, root))?;
        let mut end = root.len();
        while let Some(field) = inside[end..].strip_prefix('.').map(word)
            && !field.is_empty()
        {
            end += 1 + field.len();
        }
        if close == "}" && inside[end..].starts_with(':') {
            end += inside[end..].find('}')?;
        }
        let advice = format!("`<{argument}{}>`", &inside[root.len()..end]);
        (inside[end..].starts_with(close)).then_some((open.len() + end + close.len(), advice))
    })
}

/// The length of `{}`, `{0}`, `{:04}`, `%s`, `$1` or Spring's `#p0` at the start of `rest`.
fn positional(rest: &str) -> Option<usize> {
    let is_number = |text: &str| text.parse::<u8>().is_ok();
    if let Some(inside) = rest.strip_prefix('{') {
        let inside = inside.split_once('}')?.0;
        let index = inside.split(':').next()?;
        // A cluster hash tag such as `{1}` is as likely as a second argument.
        return matches!(index, "" | "0").then_some(inside.len() + 2);
    }
    let name = word(rest.get(1..)?);
    let is_one = match rest.as_bytes()[0] {
        b'%' => matches!(name, "s" | "d" | "v"),
        b'$' => name.len() == 1 && is_number(name),
        b'#' => name.strip_prefix(['p', 'a']).is_some_and(is_number) || rest.starts_with("#root."),
        _ => false,
    };
    is_one.then_some(1 + name.len())
}

fn word(text: &str) -> &str {
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '_');
    &text[..end.unwrap_or(text.len())]
}

/// Java's `userId` is our `user_id`.
fn is_same_name(argument: &str, written: &str) -> bool {
    let plain = |name: &str| name.replace('_', "").to_lowercase();
    !written.is_empty() && plain(argument) == plain(written)
}

#[cfg(test)]
mod tests {
    use syn::{LitStr, parse_quote};

    use super::*;

    fn arguments() -> [Ident; 2] {
        ["id", "user_id"].map(|name| Ident::new(name, Span::call_site()))
    }

    fn complaint(template: &str) -> Option<String> {
        let template = Template::parse(&LitStr::new(template, Span::call_site()), &arguments());
        in_template(&template.unwrap(), &arguments()).map(|error| error.to_string())
    }

    #[test]
    fn other_spellings_are_quoted_and_answered_with_ours() {
        let plain = [
            "#id", "#{#id}", "$id", "$(id)", "%(id)", "%id%", "@id", "[id]", ":id", "{}", "{0}",
            "{:04}", "%s", "%d", "$1", "#p0", "#a1",
        ];
        let others = [
            ("#id.value", "<id.value>"),
            ("{id:04}", "<id:04>"),
            ("#userId", "<user_id>"),
            ("${userId}", "<user_id>"),
        ];
        for (theirs, ours) in plain.map(|it| (it, "<id>")).into_iter().chain(others) {
            let message = complaint(&format!("é/{theirs}/x")).expect(theirs);
            assert!(message.starts_with(&format!("`{theirs}` is")), "{message}");
            assert!(message.contains(&format!("write `{ours}`")), "{message}");
        }
    }

    #[test]
    fn braces_round_an_argument_are_refused_even_if_the_key_has_it_too() {
        for (template, ours) in [
            ("user:{id}", "`<id>`, or `{<id>}`"),
            ("{id}:<id>", "`<id>`, or `{<id>}`"),
            ("{ id.value:? }", "`<id.value>`"),
            ("}{{{id.a.b}}:{", "`<id.a.b>`"),
        ] {
            let message = complaint(template).expect(template);
            assert!(message.contains(ours), "{message}");
        }
    }

    #[test]
    fn plain_text_and_arguments_that_are_used_are_accepted() {
        let used = ["issue#id:<id>", "{}%s<id><user_id>", "{<id>}:{tag}:{1}"];
        let plain = [
            "user:id", "#idle", "%done", "a%20b", "$100", "[ids]", "é#", "{",
        ];
        for template in used.into_iter().chain(plain) {
            assert_eq!(complaint(template), None, "{template}");
        }
    }

    #[test]
    fn keys_are_refused_only_for_text_that_nothing_fills_in() {
        let is_refused = |keys: Expr| in_keys(&keys, &arguments()).is_some();
        assert!(is_refused(parse_quote!(["order:<id>"])));
        assert!(is_refused(parse_quote!(vec!["a", "order:{id}"])));
        assert!(is_refused(parse_quote!([format!("order:#id")])));
        assert!(is_refused(parse_quote!(
            id.iter().map(|n| format!("n:<n>"))
        )));
        assert!(!is_refused(parse_quote!([format!("order:{id}:{}", 1)])));
        assert!(!is_refused(parse_quote!([format!("<{id}>"), "<b>".into()])));
        assert!(!is_refused(parse_quote!(
            ["order:<id>".replace("<id>", id)]
        )));
    }
}
