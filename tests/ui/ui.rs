//! Each misuse of `#[redis_lock]` is one compile error, at the right tokens.
//!
//! The macro words the errors of `syntax/`, so they are recorded whole; after changing one, run
//! with `TRYBUILD=overwrite` and read the difference. The compiler lays out those of `types/`,
//! differently in each release, so only their places and a few words are compared.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

#[test]
fn misused_syntax_gives_the_recorded_errors() {
    trybuild::TestCases::new().compile_fail("syntax/*.rs");
}

/// So that recording again cannot hide an extra error, a missing one or a warning.
#[test]
fn the_recorded_errors_are_one_for_each_marked_line() {
    for case in cases("syntax") {
        let source = fs::read_to_string(&case).unwrap();
        let marked = (1..).zip(source.lines());
        let marked = marked.filter(|(_, line)| line.ends_with("// error"));
        let marked: Vec<usize> = marked.map(|(number, _)| number).collect();

        let snapshot = fs::read_to_string(case.with_extension("stderr")).unwrap();
        let places = snapshot.lines().filter(|line| line.contains("--> "));
        let reported: Vec<usize> = places.map(line_number).collect();
        assert_eq!(reported, marked, "{}", case.display());
    }
}

/// Adds to each attribute what its error says to write, if the user means it.
#[test]
fn each_trap_compiles_with_the_words_that_its_error_gives() {
    let source = fs::read_to_string("syntax/traps.rs").unwrap();
    let mut lines: Vec<String> = source.lines().map(str::to_owned).collect();
    let snapshot = fs::read_to_string("syntax/traps.stderr").unwrap();
    let messages = snapshot.lines().filter(|line| line.starts_with("error"));
    let places = snapshot.lines().filter(|line| line.contains("--> "));
    for (message, place) in messages.zip(places) {
        let words = message.rsplit('`').nth(1).unwrap();
        let mut above = lines[..line_number(place)].iter_mut().rev();
        let attribute = above.find(|line| line.contains("#[redis_lock(")).unwrap();
        *attribute = attribute.replace(")]", &format!(", {words})]"));
    }
    let reports = compile("allowed", "2024", &["serde"], &lines.join("\n"));
    assert_eq!(reports, [""; 0]);
}

/// A mark reads: error at `TOKENS`: WORDS, or the same with warning.
#[test]
fn misused_types_give_one_error_at_each_mark() {
    for case in cases("types") {
        let source = fs::read_to_string(&case).unwrap();
        let mut reports = compile("types", "2024", &["serde"], &source);
        reports.sort_by_key(|report| line_number(report));
        let mut reports = reports.into_iter();

        for (number, line) in (1..).zip(source.lines()) {
            let Some((code, mark)) = line.split_once("// ") else {
                continue;
            };
            let Some((level, mark)) = mark.split_once(" at `") else {
                continue;
            };
            let (tokens, words) = mark.split_once("`: ").unwrap();
            let place = format!(
                "main.rs:{number}:{}: {level}",
                code.find(tokens).unwrap() + 1
            );
            let report = reports.next().unwrap_or_default();
            assert!(
                report.contains(&place) && report.contains(words),
                "{}\nwanted {place} with {words:?}\n   got {report}",
                case.display()
            );
        }
        assert_eq!(reports.next(), None, "{}", case.display());
    }
}

#[test]
fn earlier_editions_keep_their_own_rules() {
    for edition in ["2018", "2021"] {
        let reports = compile("editions", edition, &[], include_str!("editions.rs"));
        assert_eq!(reports, [""; 0], "edition {edition}");
    }
}

#[test]
fn replay_without_its_feature_is_one_error() {
    let source = r#"
        #[redlock_runtime::redis_lock("k:<id>", once = "1d", replay, fingerprint = id, detach)]
        async fn charge(id: u8) -> Result<u8, redlock_runtime::LockError> { Ok(id) }
        fn main() {}"#;
    let reports = compile("features", "2024", &[], source);
    assert!(
        matches!(&reports[..], [one] if one.contains("the feature `serde`")),
        "{reports:?}"
    );
}

fn cases(folder: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let cases: Vec<_> = paths
        .filter(|path| path.extension().unwrap() == "rs")
        .collect();
    assert!(!cases.is_empty());
    cases
}

fn line_number(place: &str) -> usize {
    place.split(':').nth(1).unwrap().parse().unwrap()
}

/// The errors and warnings for `source`, one line each.
fn compile(name: &str, edition: &str, features: &[&str], source: &str) -> Vec<String> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let runtime = workspace.join("redlock-runtime");
    let projects = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ui");
    let project = projects.join(name);
    let manifest = format!(
        "[workspace]\n[package]\nname = '{name}'\nedition = '{edition}'\n\
         [dependencies]\nredlock-runtime = {{ path = {runtime:?}, features = {features:?} }}\n"
    );
    fs::create_dir_all(project.join("src")).unwrap();
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::write(project.join("src/main.rs"), source).unwrap();
    fs::copy(workspace.join("Cargo.lock"), project.join("Cargo.lock")).unwrap();

    let output = Command::new(env!("CARGO"))
        .args([
            "check",
            "--offline",
            "--color=never",
            "--message-format=short",
        ])
        .env("CARGO_TARGET_DIR", projects.join("target"))
        .current_dir(project)
        .output()
        .unwrap();
    let text = String::from_utf8(output.stderr).unwrap();
    let reports = text.lines().filter(|line| line.starts_with("src"));
    let reports: Vec<String> = reports.map(str::to_owned).collect();
    assert!(output.status.success() || !reports.is_empty(), "{text}");
    reports
}
