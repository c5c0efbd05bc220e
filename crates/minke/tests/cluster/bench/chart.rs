//! The README's chart: a small group of bars for each headline figure, linear and from zero.

use super::figures::{Figure, Figures, distinct, ratio};

const MEASURES: [&str; 7] = ["launch", "starts", "crowd", "probes", "pull", "logs", "exec"];
/// Each stack's name, which is also its class in the style sheet, and its words in the legend.
const STACKS: [(&str, &str); 3] = [
    ("upstream", "Kubernetes, containerd and crun"),
    ("native", "minke's node, under Kubernetes' API"),
    ("solo", "minke up"),
];

const COLUMNS: usize = 3;
const MARGIN: usize = 20;
const GROUP_WIDTH: usize = 290;
const GROUP_HEIGHT: usize = 80;
const TOP: usize = 56;
/// The longest bar of each group. The rest of the group's width is for its label.
const BAR_WIDTH: f64 = 150.0;
const BAR_STEP: usize = 16;

/// It brings its own background, so it is legible even where the page's theme is not the system's.
const STYLE: &str = "
text { font: 12px -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif; fill: #1f2328 }
.name { font-weight: 600 } .note { fill: #59636e } .card { fill: #ffffff; stroke: #d1d9e0 } .axis { stroke: #818b98 }
.upstream { fill: #9198a1 } .native { fill: #d9730d } .solo { fill: #0969da }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .note { fill: #9198a1 } .card { fill: #0d1117; stroke: #3d444d }
  .upstream { fill: #656c76 } .native { fill: #f0883e } .solo { fill: #4493f8 }
}
";

pub(super) fn draw(figures: &Figures) -> String {
    let mut rows = figures.rows(&MEASURES);
    rows.retain(|row| row[0].is_charted);
    let bottom = TOP + rows.len().div_ceil(COLUMNS) * GROUP_HEIGHT;
    let (width, height) = (2 * MARGIN + COLUMNS * GROUP_WIDTH, bottom + 44);
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" role="img">"#
        ),
        format!("<title>minke beside upstream Kubernetes</title>\n<style>{STYLE}</style>"),
        format!(r#"<rect class="card" x="0.5" y="0.5" width="{}" height="{}" rx="6"/>"#, width - 1, height - 1),
    ];
    for (index, (stack, words)) in STACKS.into_iter().enumerate() {
        let x = MARGIN + index * GROUP_WIDTH;
        parts.push(format!(r#"<rect class="{stack}" x="{x}" y="{MARGIN}" width="12" height="12"/>"#));
        parts.push(text("legend", (x + 18) as f64, MARGIN + 10, words));
    }
    for (index, row) in rows.iter().enumerate() {
        parts.extend(group(row, MARGIN + index % COLUMNS * GROUP_WIDTH, TOP + index / COLUMNS * GROUP_HEIGHT));
    }
    let scales = "Each group has a linear scale of its own, from zero. Shorter is better, except for MB/s.";
    let machines = distinct(rows.iter().map(|row| &*row[0].machine)).join("; ");
    parts.push(text("note", MARGIN as f64, bottom + 10, scales));
    parts.push(text("note", MARGIN as f64, bottom + 27, &format!("Measured by scripts/bench on {machines}.")));
    parts.join("\n") + "\n</svg>\n"
}

fn group(row: &[&Figure], x: usize, y: usize) -> Vec<String> {
    let longest = row.iter().map(|figure| figure.value).fold(f64::MIN_POSITIVE, f64::max);
    let mut parts = vec![text("name", x as f64, y + 10, &row[0].row)];
    let first = y + 17;
    for (index, figure) in row.iter().enumerate() {
        let (top, width) = (first + index * BAR_STEP, figure.value.max(0.0) / longest * BAR_WIDTH);
        parts.push(format!(r#"<rect class="{}" x="{x}" y="{top}" width="{width:.2}" height="13"/>"#, figure.column));
        let label = figure.text() + &ratio(figure, row).map(|ratio| format!(" ({ratio})")).unwrap_or_default();
        parts.push(text("value", x as f64 + width + 6.0, top + 11, &label));
    }
    parts.push(format!(r#"<path class="axis" d="M{}.5 {}v{}"/>"#, x - 1, first - 2, row.len() * BAR_STEP + 1));
    parts
}

fn text(class: &str, x: f64, y: usize, words: &str) -> String {
    format!(r#"<text class="{class}" x="{x:.0}" y="{y}">{}</text>"#, words.replace('&', "&amp;").replace('<', "&lt;"))
}
