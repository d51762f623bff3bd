//! The performance page's chart: a panel of bars for each main figure, the best at the top.

use super::Results;
use super::markdown::number;
use super::measure::{BURST, HOT, KEYS, Measure, ONE_CALL, SLOWEST};
use crate::contender::Contender;
use crate::site::Site;

const PANELS: [(Site, Measure, &str); 6] = [
    (Site::Single, ONE_CALL, ""),
    (Site::Single, KEYS, ""),
    (Site::Single, BURST, ""),
    (Site::Single, SLOWEST, ""),
    (Site::Single, HOT, ""),
    (Site::Link, HOT, ", 1 ms link"),
];
const MARGIN: usize = 20;
const PANEL_WIDTH: usize = 420;
const NAME_WIDTH: usize = 125;
const LONGEST_BAR: f64 = 220.0;
const HEADING: usize = 26;
const ROW: usize = 19;

/// `None` if nothing that the chart shows was measured.
pub fn draw(results: &Results) -> Option<String> {
    let panels: Vec<_> = PANELS
        .iter()
        .map(|&(site, measure, note)| (measure, note, results.ranking(site, measure)))
        .filter(|(_, _, ranking)| !ranking.is_empty())
        .collect();
    let panel_height =
        HEADING + ROW * panels.iter().map(|(_, _, ranking)| ranking.len()).max()? + MARGIN;
    let (width, height) = (
        2 * (MARGIN + PANEL_WIDTH),
        MARGIN + panel_height * panels.len().div_ceil(2),
    );

    // An opaque background keeps the text readable on a dark page.
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#24292f">
<title>Redis locks compared</title>
<rect width="{width}" height="{height}" rx="6" fill="#fff"/>
"##
    );
    for (place, (measure, note, ranking)) in panels.iter().enumerate() {
        let (x, y) = (
            MARGIN + place % 2 * PANEL_WIDTH,
            MARGIN + place / 2 * panel_height,
        );
        let (title, better) = (
            measure.title,
            if measure.more_is_better {
                "more"
            } else {
                "less"
            },
        );
        svg += &format!(
            r##"<g transform="translate({x} {y})">
<text y="13"><tspan font-size="14" font-weight="bold">{title}{note}</tspan><tspan dx="8" fill="#57606a">{better} is better</tspan></text>
{}</g>
"##,
            bars(ranking)
        );
    }
    Some(svg + "</svg>\n")
}

/// Bars start at zero, on a linear scale.
fn bars(ranking: &[(Contender, f64)]) -> String {
    let largest = ranking
        .iter()
        .map(|&(_, value)| value)
        .fold(f64::MIN_POSITIVE, f64::max);
    let bar = |(row, &(contender, value)): (usize, &(Contender, f64))| {
        let (y, length) = (
            HEADING + row * ROW,
            (LONGEST_BAR * value / largest).max(1.0),
        );
        let (colour, weight) = if contender.is_rival() {
            ("#afb8c1", "normal")
        } else {
            ("#d1242f", "bold")
        };
        format!(
            r#"<g transform="translate({NAME_WIDTH} {y})" font-weight="{weight}"><text x="-8" y="11" text-anchor="end">{}</text><rect width="{length:.1}" height="14" fill="{colour}"/><text x="{:.1}" y="11">{}</text></g>
"#,
            contender.label(),
            length + 6.0,
            number(value),
        )
    };
    ranking.iter().enumerate().map(bar).collect()
}
