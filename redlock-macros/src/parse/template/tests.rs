use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use quote::ToTokens;

use super::*;

fn parse(template: &str) -> syn::Result<Template> {
    let span = Span::call_site();
    let arguments = [
        Ident::new("self", span),
        Ident::new("id", span),
        Ident::new_raw("type", span),
    ];
    Template::parse(&LitStr::new(template, span), &arguments)
}

/// The inverse of `split`.
fn write(pieces: &[Piece<&str>]) -> String {
    let written = pieces.iter().map(|piece| match piece {
        Piece::Text(text) => text.replace('<', "<<").replace('>', ">>"),
        Piece::Placeholder(source) => format!("<{source}>"),
    });
    written.collect()
}

/// Any text, though mostly the characters that mean something to the parser.
fn noise() -> impl Strategy<Value = String> {
    let fragment = prop_oneof![
        6 => r#"[<>{}.:()\[\]"'#/*\\ 0é?^]"#,
        3 => "id|self|type|r#|APP|<<|>>|<id>",
        1 => any::<char>().prop_map(String::from),
    ];
    prop::collection::vec(fragment, 0..12).prop_map(|fragments| fragments.concat())
}

fn chain() -> impl Strategy<Value = String> {
    r"(self|id|r#type|APP|Self::NAME|keys::of\(id,1\))(\?|\.(x[a-z]{0,3}|[0-9]|get\(\)|at\(id\))){0,4}"
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_a_template_or_one_error(template in noise()) {
        match parse(&template) {
            Ok(parsed) => prop_assert!(!parsed.pieces.is_empty()),
            Err(error) => prop_assert_eq!(error.into_iter().count(), 1),
        }
    }

    #[test]
    fn splitting_loses_and_invents_nothing(template in noise()) {
        if let Ok(pieces) = split(&template) {
            prop_assert_eq!(write(&pieces), template);
        }
    }

    #[test]
    fn text_and_placeholders_come_back_as_written(
        parts in prop::collection::vec(("[<>{}:é \n]{0,4}", chain()), 1..5),
    ) {
        let mut pieces = Vec::new();
        for (text, source) in &parts {
            pieces.extend((!text.is_empty()).then(|| Piece::Text(text.clone())));
            pieces.push(Piece::Placeholder(source.as_str()));
        }
        let parsed = parse(&write(&pieces)).unwrap();
        prop_assert_eq!(parsed.pieces.len(), pieces.len());
        for pair in parsed.pieces.iter().zip(&pieces) {
            match pair {
                (Piece::Text(parsed), Piece::Text(text)) => prop_assert_eq!(parsed, text),
                (Piece::Placeholder(parsed), Piece::Placeholder(source)) => {
                    prop_assert_eq!(&parsed.value.to_token_stream().to_string().replace(' ', ""), source);
                }
                _ => prop_assert!(false, "text and placeholder were confused"),
            }
        }
    }

    #[test]
    fn a_missing_angle_is_never_taken_for_text(
        sources in prop::collection::vec(chain(), 1..4),
        choice: prop::sample::Index,
    ) {
        let mut template: String = sources.iter().map(|source| format!("k:<{source}>")).collect();
        let angles: Vec<usize> = template.match_indices(['<', '>']).map(|(at, _)| at).collect();
        template.remove(*choice.get(&angles));
        prop_assert!(parse(&template).is_err(), "{template}");
    }
}

#[test]
fn fixed_text_may_fill_a_key_but_not_exceed_it() {
    assert!(parse(&"<<".repeat(MAX_KEY_BYTES)).is_ok());
    assert!(parse(&format!("{}<id>x", "é".repeat(MAX_KEY_BYTES / 2))).is_err());
}

#[test]
fn a_spec_starts_at_the_colon_that_is_not_part_of_the_value() {
    let format = |spec: &str| Spec::Format(spec.to_owned());
    for (template, spec) in [
        ("<Self::NAME>", Spec::Display),
        ("<id.split(':').count()>", Spec::Display),
        ("<id.replace(\":\", \"\")?:hash>", Spec::Hash),
        ("<keys::of(id):#010x>", format("#010x")),
        ("<id:'^+8.2e>", format("'^+8.2e")),
        ("<id:>8>", format(">8")),
        ("<id::<8>>>", format(":<8")),
        ("<id:x>8>>", format("x")),
        ("<id:x>8<id>", format("x")),
    ] {
        let parsed = parse(template).expect(template);
        assert_eq!(
            parsed.placeholders().next().unwrap().spec,
            spec,
            "{template}"
        );
    }
}

#[test]
fn a_spec_that_is_unknown_or_may_differ_between_processes_is_refused() {
    for spec in [
        "?", "#?", "x?", "p", "", "1$", ".*", "width$", "Hash", "hash:x", "4097", "{^4",
    ] {
        assert!(parse(&format!("<id:{spec}>")).is_err(), "{spec}");
    }
}
