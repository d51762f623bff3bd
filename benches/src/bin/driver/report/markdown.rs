//! Tables and numbers as text.

/// A headed table, or nothing if it has no rows.
pub fn table(title: &str, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let body: String = rows
        .into_iter()
        .map(|row| format!("| {} |\n", row.join(" | ")))
        .collect();
    if body.is_empty() {
        return body;
    }
    format!(
        "## {title}\n\n| {} |\n|{}\n{body}",
        header.join(" | "),
        "---|".repeat(header.len())
    )
}

/// About three digits, with commas between thousands.
pub fn number(value: f64) -> String {
    match value {
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        ..f64::INFINITY => {
            let step = 10_f64.powf((value.log10().floor() - 2.0).max(0.0));
            whole((value / step).round() * step)
        }
        _ => "–".into(),
    }
}

pub fn whole(value: f64) -> String {
    let mut text = format!("{value:.0}");
    for place in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(place, ',');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::number;

    #[test]
    fn numbers_keep_three_digits() {
        let texts = [
            1.254,
            12.54,
            99.99,
            125.4,
            1254.0,
            125_400.0,
            1_254_000.0,
            f64::NAN,
        ]
        .map(number);
        assert_eq!(
            texts,
            [
                "1.25",
                "12.5",
                "100",
                "125",
                "1,250",
                "125,000",
                "1,250,000",
                "–"
            ]
        );
    }
}
