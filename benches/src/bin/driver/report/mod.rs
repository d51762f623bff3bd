//! Turning results into Markdown and a chart.

mod chart;
mod markdown;
mod measure;
mod setting;
mod tables;
mod targets;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::build_time::BuildTimes;
use crate::commands::{Queue, Sent};
use crate::contender::Language;
use crate::options::Options;
use crate::race::Rounds;
use crate::scale::Scale;

const START: &str = "<!-- scripts/bench --docs writes from here -->\n";
const END: &str = "<!-- to here -->\n";

#[derive(Default)]
pub struct Results {
    /// The share of their time that the JVMs spent compiling when their warm-up ended.
    pub compiling: Option<f64>,
    pub rounds: Rounds,
    pub sent: Sent,
    pub queues: Vec<Queue>,
    pub scale: Vec<Scale>,
    pub build: Option<BuildTimes>,
}

/// Whatever was not measured is left out.
pub fn markdown(
    results: &Results,
    options: &Options,
    languages: &BTreeSet<Language>,
) -> Result<String> {
    let mut setting = setting::describe(options, languages)?;
    if let Some(share) = results.compiling {
        let percent = share * 100.0;
        setting += &format!(
            "When their warm-up ended, the JVMs spent {percent:.1}% of the time compiling.\n"
        );
    }
    let mut sections = vec![setting, targets::summary(results)];
    sections.extend(tables::all(results));
    sections.retain(|section| !section.is_empty());
    Ok(sections.join("\n"))
}

/// Rewrites the figures of the performance page, and its chart.
pub fn publish(markdown: &str, results: &Results) -> Result<()> {
    let docs = Path::new(crate::ROOT).join("docs");
    let path = docs.join("performance.md");
    let page = fs::read_to_string(&path).context("cannot read docs/performance.md")?;
    let missing = |marker: &str| format!("docs/performance.md lacks the line {}", marker.trim());
    let (before, rest) = page.split_once(START).with_context(|| missing(START))?;
    let (_, after) = rest.split_once(END).with_context(|| missing(END))?;
    let mut picture = "";
    if let Some(svg) = chart::draw(results) {
        fs::write(docs.join("performance.svg"), svg)?;
        picture = "![Bar charts of the figures in the tables below](performance.svg)\n\n";
    }
    Ok(fs::write(
        path,
        format!("{before}{START}\n{picture}{markdown}\n{END}{after}"),
    )?)
}
