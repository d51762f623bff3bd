//! Bugs that are planted on purpose, to show that a seed or a test finds each.
//!
//! They go into a copy of the runtime, each behind a switch, so one build serves all.

mod list;

use std::error::Error;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use self::list::{Bug, Finder, List};

/// Names the bug that is switched on.
const SWITCH: &str = "REDLOCK_PLANTED";
const RUNTIME: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../redlock-runtime");

/// Writes the runtime's package to `folder`, with every bug in it.
pub fn plant(folder: &Path) -> Result<(), Box<dyn Error>> {
    let runtime = Path::new(RUNTIME).canonicalize()?;
    let manifest = fs::read_to_string(runtime.join("Cargo.toml"))?;
    let manifest = manifest.replace("\"../", &format!("\"{}/../", runtime.display()));
    let workspace = format!("[package]\nworkspace = \"{}/..\"", runtime.display());
    write(
        &folder.join("Cargo.toml"),
        &manifest.replace("[package]", &workspace),
    )?;

    let (source, list) = (runtime.join("src"), List::read()?);
    let mut edits = list.edits.iter();
    if let Some(edit) = edits.find(|edit| !source.join(edit.file).is_file()) {
        return Err(format!("planted.txt:{}: {} is gone", edit.line, edit.file).into());
    }
    let (copy, files) = (folder.join("src"), files_in(&source)?);
    for file in &files {
        let mut text = fs::read_to_string(source.join(file))?;
        for edit in list
            .edits
            .iter()
            .filter(|edit| file == Path::new(edit.file))
        {
            edit.apply(&mut text)?;
        }
        write(&copy.join(file), &text)?;
    }
    for stale in files_in(&copy)?.iter().filter(|it| !files.contains(it)) {
        fs::remove_file(copy.join(stale))?;
    }
    Ok(())
}

/// Relative to `root`, and at any depth.
fn files_in(root: &Path) -> Result<Vec<PathBuf>, Box<dyn Error>> {
    let (mut files, mut folders) = (Vec::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            match entry?.path() {
                path if path.is_dir() => folders.push(path),
                path => files.push(path.strip_prefix(root)?.to_owned()),
            }
        }
    }
    Ok(files)
}

/// A file that is unchanged keeps its date, so that it is not built again.
fn write(path: &Path, text: &str) -> std::io::Result<()> {
    if fs::read_to_string(path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, text)
}

/// Which bugs to try, and how.
pub struct Hunt {
    pub only: Option<String>,
    /// Where to look for a new seed, for a bug whose own no longer finds it.
    pub seeds: Option<Range<u64>>,
    /// If not, the bugs that only a test finds are passed over, which saves building the tests.
    pub runs_tests: bool,
    pub jobs: usize,
}

impl Hunt {
    /// Says whether every bug was found. This program must have been built against the planted copy.
    pub fn run(&self) -> Result<bool, Box<dyn Error>> {
        let mut bugs = List::read()?.bugs;
        bugs.retain(|bug| self.only.as_ref().is_none_or(|name| name == bug.name));
        bugs.retain(|bug| self.runs_tests || !matches!(bug.finder, Some(Finder::Test(..))));
        if bugs.is_empty() {
            return Err("planted.txt has no such bug".into());
        }
        let mut found = 0;
        for bug in &bugs {
            let finding = self.find(bug)?;
            found += usize::from(finding.is_some());
            println!(
                "{:<28}{:<28}{}",
                bug.name,
                finding.as_deref().unwrap_or("NOT FOUND"),
                bug.what
            );
        }
        println!("{found} of {} found", bugs.len());
        if found < bugs.len() && self.seeds.is_none() {
            println!(
                "A change to the code changes what a seed does. Add `--seeds 0..5000` to record new ones."
            );
        }
        Ok(found == bugs.len())
    }

    fn find(&self, bug: &Bug) -> Result<Option<String>, Box<dyn Error>> {
        let recorded = match bug.finder {
            Some(Finder::Test(program, name)) => {
                let is_found = !passes(bug.name, program, name)? && passes("", program, name)?;
                return Ok(is_found.then(|| format!("a test in {program}")));
            }
            Some(Finder::Seed(seed)) => Some(seed..seed + 1),
            None => None,
        };
        for seeds in recorded.iter().chain(&self.seeds) {
            if let Some((seed, rule)) = first_failure(bug.name, seeds, self.jobs)?
                && first_failure("", &(seed..seed + 1), 1)?.is_none()
            {
                if Some(seeds) != recorded.as_ref() {
                    list::record(bug.name, seed)?;
                }
                return Ok(Some(format!("seed {seed}, {rule}")));
            }
        }
        Ok(None)
    }
}

/// Whether the tests with `name` in theirs pass with `bug` switched on.
fn passes(bug: &str, program: &str, name: &str) -> Result<bool, Box<dyn Error>> {
    let package = if program == "scenes" {
        "redlock-sim"
    } else {
        "redlock"
    };
    let output = Command::new(env!("CARGO"))
        .args([
            "--config",
            &format!("paths = ['{RUNTIME}/../target/planted']"),
        ])
        .args([
            "test",
            "--quiet",
            "--package",
            package,
            "--test",
            program,
            "--",
            name,
        ])
        .env(SWITCH, bug)
        .output()?;
    let report = String::from_utf8_lossy(&output.stdout);
    if !report.contains("test result") || report.contains("running 0 tests") {
        let errors = String::from_utf8_lossy(&output.stderr);
        return Err(format!("no test {name} ran in {program}: {errors}").into());
    }
    Ok(output.status.success())
}

/// The lowest seed that fails with `bug` switched on, and the rule that it breaks.
fn first_failure(
    bug: &str,
    seeds: &Range<u64>,
    jobs: usize,
) -> Result<Option<(u64, String)>, Box<dyn Error>> {
    let output = Command::new(env::current_exe()?)
        .args(["--first", "--seeds", &format!("{seeds:?}")])
        .args(["--jobs", &jobs.to_string()])
        .env(SWITCH, bug)
        .output()?;
    let failure = |line: &str| {
        let (seed, rest) = line.strip_prefix("seed ")?.split_once(": ")?;
        Some((seed.parse().ok()?, rest.split(',').next()?.to_owned()))
    };
    let lines = String::from_utf8_lossy(&output.stdout);
    match lines.lines().filter_map(failure).min() {
        None if !output.status.success() => {
            let errors = String::from_utf8_lossy(&output.stderr);
            Err(format!(
                "the search for {bug} ended with {}: {errors}",
                output.status
            )
            .into())
        }
        first => Ok(first),
    }
}
