//! Prints the results as a Markdown table, a row as soon as it is measured.

use std::sync::atomic::{AtomicBool, Ordering};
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

/// Whether the latest line was a row with a target, so that the next needs no heading.
static IS_OPEN: AtomicBool = AtomicBool::new(false);

fn heading() {
    if !IS_OPEN.swap(true, Ordering::Relaxed) {
        println!(
            "\n| work | whodid | baseline | its figure | ratio | target | met |\n|---|--:|---|--:|--:|--:|---|"
        );
    }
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
    heading();
    println!("| {work} | {} | {baseline} | {} | {ratio} | {target} | {met} |", time(ours), time(theirs));
}

/// Prints an amount that must stay at or under `limit`.
pub fn amount(work: &str, ours: f64, limit: f64, unit: &str) {
    heading();
    println!("| {work} | {ours:.1} {unit} | | | | {limit} {unit} | {} |", verdict(ours <= limit));
}

/// One column of a [`grid`].
pub struct Column {
    pub name: &'static str,
    /// Each row's work, and what the column says of it.
    pub cells: Vec<(String, String)>,
}

impl Column {
    pub fn of_times(name: &'static str, times: Vec<(String, Duration)>) -> Self {
        Self { name, cells: times.into_iter().map(|(work, took)| (work, time(took))).collect() }
    }
}

/// Prints a table of its own, whose columns all have the same rows.
pub fn grid(columns: &[Column]) {
    IS_OPEN.store(false, Ordering::Relaxed);
    let names = String::from_iter(columns.iter().map(|column| format!(" {} |", column.name)));
    println!("\n| work |{names}\n|---|{}", "--:|".repeat(columns.len()));
    for (row, (work, _)) in columns[0].cells.iter().enumerate() {
        let cells = String::from_iter(columns.iter().map(|column| format!(" {} |", column.cells[row].1)));
        println!("| {work} |{cells}");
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
