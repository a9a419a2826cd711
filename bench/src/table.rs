//! Prints the results as a Markdown table, a row as soon as it is measured.

use std::time::Duration;

/// What a row must reach.
#[derive(Clone, Copy)]
pub enum Target {
    /// At least so many times faster than the baseline.
    Faster(f64),
    /// At most so many times slower.
    Within(f64),
    /// It is only reported.
    None,
}

pub fn heading() {
    println!(
        "| work | whodid | baseline | its figure | ratio | target | met |\n|---|--:|---|--:|--:|--:|---|"
    );
}

/// Prints a timed row.
pub fn row(work: &str, baseline: &str, [ours, theirs]: [Duration; 2], target: Target) {
    let speed = theirs.as_secs_f64() / ours.as_secs_f64();
    let ratio =
        if speed >= 1.0 { format!("{speed:.2}x faster") } else { format!("{:.2}x slower", 1.0 / speed) };
    let (target, met) = match target {
        Target::Faster(times) => (format!("{times}x faster"), verdict(speed >= times)),
        Target::Within(times) => (format!("{times}x slower"), verdict(1.0 / speed <= times)),
        Target::None => (String::new(), ""),
    };
    println!("| {work} | {} | {baseline} | {} | {ratio} | {target} | {met} |", time(ours), time(theirs));
}

/// Prints an amount that must stay at or under `limit`.
pub fn amount(work: &str, ours: f64, limit: f64, unit: &str) {
    println!("| {work} | {ours:.1} {unit} | | | | {limit} {unit} | {} |", verdict(ours <= limit));
}

/// Prints a table of its own, whose columns all have the same rows.
pub fn grid(columns: &[(&str, Vec<(String, Duration)>)]) {
    let names = String::from_iter(columns.iter().map(|(name, _)| format!(" {name} |")));
    println!("\n| work |{names}\n|---|{}", "--:|".repeat(columns.len()));
    for (row, (work, _)) in columns[0].1.iter().enumerate() {
        let times = String::from_iter(columns.iter().map(|(_, rows)| format!(" {} |", time(rows[row].1))));
        println!("| {work} |{times}");
    }
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "yes" } else { "**no**" }
}

fn time(duration: Duration) -> String {
    match duration.as_secs_f64() * 1e3 {
        millis @ ..10.0 => format!("{millis:.2} ms"),
        millis @ ..1000.0 => format!("{millis:.0} ms"),
        millis => format!("{:.2} s", millis / 1e3),
    }
}
