//! What was measured, and the tab-separated file that keeps it.

use std::io::Write;
use std::path::Path;
use std::{fmt, fs};

use minke_testbed::shell;

const HEADER: &str = "measure\trow\tunit\tcolumn\tvalue\tcharted\tmachine\n";
/// What the other columns of a row are compared with.
const PEERS: [&str; 2] = ["upstream", "crun run"];

#[derive(Clone)]
pub(super) struct Figure {
    pub(super) measure: String,
    pub(super) row: String,
    pub(super) unit: String,
    pub(super) column: String,
    pub(super) value: f64,
    pub(super) is_charted: bool,
    pub(super) machine: String,
}

impl Figure {
    pub(super) fn is_peer(&self) -> bool {
        PEERS.contains(&&*self.column)
    }

    pub(super) fn is_rate(&self) -> bool {
        matches!(&*self.unit, "MB/s" | "a second")
    }

    /// As `1.5 ms` or `22.8 s`.
    pub(super) fn text(&self) -> String {
        match &*self.unit {
            "ms" if self.value >= 10_000.0 => format!("{} s", rounded(self.value / 1000.0)),
            unit => format!("{} {unit}", rounded(self.value)),
        }
    }

    fn parse(line: &str) -> Option<Self> {
        let fields = Vec::from_iter(line.split('\t').map(String::from));
        let [measure, row, unit, column, value, charted, machine] = fields.try_into().ok()?;
        Some(Self { measure, row, unit, column, value: value.parse().ok()?, is_charted: charted == "true", machine })
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { measure, row, unit, column, value, is_charted, machine } = self;
        writeln!(out, "{measure}\t{row}\t{unit}\t{column}\t{value:.3}\t{is_charted}\t{machine}")
    }
}

/// One measure's samples. Those of one row and column will be one figure: their median.
pub(super) struct Sheet {
    measure: &'static str,
    machine: String,
    samples: Vec<Figure>,
}

impl Sheet {
    /// Adds them to the file only if the measure gets to its end.
    pub(super) fn fill(measure: &'static str, path: &Path, work: impl FnOnce(&mut Self)) {
        let mut sheet = Self { measure, machine: describe_machine(), samples: Vec::new() };
        work(&mut sheet);
        let mut file = fs::File::options().append(true).open(path).unwrap();
        sheet.samples.iter().for_each(|sample| write!(file, "{sample}").unwrap());
    }

    pub(super) fn record(&mut self, row: &str, unit: &str, column: &str, value: f64) {
        self.add([row, unit, column], value, false);
    }

    /// For the chart too.
    pub(super) fn headline(&mut self, row: &str, unit: &str, column: &str, value: f64) {
        self.add([row, unit, column], value, true);
    }

    fn add(&mut self, names: [&str; 3], value: f64, is_charted: bool) {
        let ([row, unit, column], machine) = (names.map(String::from), self.machine.clone());
        self.samples.push(Figure { measure: self.measure.into(), row, unit, column, value, is_charted, machine });
    }
}

pub(super) struct Figures(Vec<Figure>);

impl Figures {
    pub(super) fn read(path: &Path) -> Self {
        let text = fs::read_to_string(path).unwrap_or_default();
        let parse = |line| Figure::parse(line).unwrap_or_else(|| panic!("{}: {line:?} is no figure", path.display()));
        Self(text.trim_start_matches(HEADER).lines().map(parse).collect())
    }

    pub(super) fn medians(self) -> Self {
        let cells = distinct(self.0.iter().map(|it| (&it.measure, &it.row, &it.column)));
        let figure = |cell| {
            let samples = Vec::from_iter(self.0.iter().filter(|it| (&it.measure, &it.row, &it.column) == cell));
            Figure { value: median(samples.iter().map(|it| it.value).collect()), ..samples[0].clone() }
        };
        Self(cells.into_iter().map(figure).collect())
    }

    pub(super) fn updated(mut self, new: Self) -> Self {
        self.remove(&new.measures());
        self.0.extend(new.0);
        self.0.sort_by(|one, other| one.measure.cmp(&other.measure));
        self
    }

    pub(super) fn remove(&mut self, measures: &[&str]) {
        self.0.retain(|figure| !measures.contains(&&*figure.measure));
    }

    pub(super) fn measures(&self) -> Vec<&str> {
        distinct(self.0.iter().map(|figure| &*figure.measure))
    }

    /// In the order of `measures`.
    pub(super) fn of(&self, measures: &[&str]) -> impl Iterator<Item = &Figure> + use<'_> {
        let of_one = |measure| self.0.iter().filter(move |figure| figure.measure == measure);
        Vec::from_iter(measures.iter().copied().flat_map(of_one)).into_iter()
    }

    /// Each with its peer first.
    pub(super) fn rows(&self, measures: &[&str]) -> Vec<Vec<&Figure>> {
        let row = |name: &String| {
            let mut row = Vec::from_iter(self.of(measures).filter(|figure| figure.row == *name));
            row.sort_by_key(|figure| !figure.is_peer());
            row
        };
        distinct(self.of(measures).map(|figure| &figure.row)).into_iter().map(row).collect()
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(HEADER)?;
        self.0.iter().try_for_each(|figure| figure.fmt(out))
    }
}

/// How many times as good as its row's peer it is, as `15×`. Under 1 it is worse.
pub(super) fn ratio(figure: &Figure, row: &[&Figure]) -> Option<String> {
    let peer = row.iter().find(|peer| peer.is_peer() && !figure.is_peer() && peer.value.min(figure.value) > 0.0)?;
    let ratio = if figure.is_rate() { figure.value / peer.value } else { peer.value / figure.value };
    Some(if ratio < 9.95 { format!("{ratio:.1}×") } else { format!("{}×", grouped(ratio)) })
}

/// To three digits, or to a whole number.
fn rounded(value: f64) -> String {
    match value.abs() {
        0.0 | 99.95.. => grouped(value),
        9.995.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

/// As `1,000`.
pub(super) fn grouped(value: f64) -> String {
    match value.round() as i64 {
        whole @ 1000.. => format!("{},{:03}", grouped((whole / 1000) as f64), whole % 1000),
        whole => whole.to_string(),
    }
}

pub(super) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
}

/// In the order in which they first come.
pub(super) fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}

fn describe_machine() -> String {
    shell(
        r#"model=$(sed -n 's/^model name.*: //p' /proc/cpuinfo | head -1)
        [ -e /sys/fs/cgroup/cgroup.controllers ] && cgroups=2 || cgroups=1
        printf '%s cores (%s), Linux %s, cgroup v%s, %s' "$(nproc)" "${model:-$(uname -m)}" \
            "$(uname -r | cut -d. -f1,2)" $cgroups "$(findmnt -no FSTYPE -T /var/lib | tail -1)""#,
    )
}
