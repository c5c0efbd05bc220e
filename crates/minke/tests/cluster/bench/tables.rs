//! Figures as tables, for the terminal and for the manual.

use super::figures::{Figure, Figures, distinct, ratio};

/// In a page, a line that starts so names measures, and their table follows it up to the line `END`.
const START: &str = "<!-- scripts/bench: ";
const END: &str = "<!-- end -->";

pub(super) fn aligned(figures: &Figures, measure: &str) -> String {
    let mut lines = cells(figures, &[measure]);
    lines[0][0] = measure.into();
    let line = |cells: &Vec<String>| {
        format!("{:58}", cells[0]) + &String::from_iter(cells[1..].iter().map(|cell| format!("{cell:>26}")))
    };
    Vec::from_iter(lines.iter().map(line)).join("\n")
}

pub(super) fn fill_in(page: &str, figures: &Figures) -> String {
    let (mut filled, mut lines) = (String::new(), page.lines());
    while let Some(line) = lines.next() {
        filled.extend([line, "\n"]);
        if let Some(measures) = line.strip_prefix(START) {
            assert!(lines.any(|line| line == END), "no {END} follows {line}");
            let measures = Vec::from_iter(measures.trim_end_matches("-->").split_whitespace());
            filled.extend([&markdown(figures, &measures), END, "\n"]);
        }
    }
    filled
}

fn markdown(figures: &Figures, measures: &[&str]) -> String {
    let machines = distinct(figures.of(measures).map(|figure| &*figure.machine));
    if machines.is_empty() {
        return format!("`scripts/bench {}` measures this.\n", measures.join(" "));
    }
    let mut lines = cells(figures, measures);
    lines[0][0] = format!("On {}", machines.join("; and on "));
    let rule = (0..lines[0].len()).map(|column| if column == 0 { "---" } else { "--:" }.to_owned()).collect();
    lines.insert(1, rule);
    lines.iter().map(|cells| format!("| {} |\n", cells.join(" | "))).collect()
}

/// The first line has the columns' names.
fn cells(figures: &Figures, measures: &[&str]) -> Vec<Vec<String>> {
    let rows = figures.rows(measures);
    let columns = distinct(rows.iter().flatten().map(|figure| figure.column.clone()));
    let line = |row: &Vec<&Figure>| {
        let text = |figure: &&Figure| match ratio(figure, row) {
            Some(ratio) => format!("{} ({ratio})", figure.text()),
            None => figure.text(),
        };
        let cell = |column: &String| row.iter().find(|figure| figure.column == *column).map(text).unwrap_or_default();
        [row[0].row.clone()].into_iter().chain(columns.iter().map(cell)).collect()
    };
    let head = [String::new()].into_iter().chain(columns.iter().cloned()).collect();
    [head].into_iter().chain(rows.iter().map(line)).collect()
}
