//! The timeline. Time runs down the page, so that milliseconds and days fit in one picture, and the sandbox and each
//! container have a lane, with a line in it while they run.

use std::time::Duration;

use minke_node::explanation::{Dropped, Entry, Explanation, Kind, Moment, Outcome, Stage};

use super::page::{Page, Tone, padded, width_of};
use super::wording::{self, date, length, time_of_day};

/// Those of the time and of the length, with what is between them.
const TIME_COLUMNS: usize = 20;
const MAX_NAME_COLUMN: usize = 12;
/// With more lanes than would fit in this, all share one.
const MAX_LANE_COLUMNS: usize = 10;
/// A longer quiet gets a row of its own.
const LEAST_GAP: Duration = Duration::from_secs(5);

struct Chart<'a> {
    explanation: &'a Explanation,
    page: &'a mut Page,
    /// Whether each is running: the sandbox, then the containers.
    lanes: Vec<bool>,
    name_column: usize,
    /// Of the row above.
    last: Option<Moment>,
}

pub(super) fn draw(explanation: &Explanation, page: &mut Page) {
    let Explanation { containers, timeline, .. } = explanation;
    let longest = containers.iter().map(|each| width_of(&each.name)).max().unwrap_or(0);
    let (lanes, name_column) = (vec![false; containers.len() + 1], longest.clamp("pod".len(), MAX_NAME_COLUMN));
    let mut chart = Chart { explanation, page, lanes, name_column, last: None };
    let mut dropped = explanation.dropped;
    for (index, entry) in timeline.iter().enumerate() {
        if let Some(dropped) = dropped.take_if(|dropped| dropped.from < entry.at) {
            chart.omission(dropped, &timeline[index..]);
        }
        chart.entry(entry, &timeline[index + 1..]);
    }
    dropped.into_iter().for_each(|dropped| chart.omission(dropped, &[]));
    if explanation.pod.stage != Stage::Removed {
        chart.advance_to(explanation.now);
        chart.remark(&time_of_day(explanation.now), '│', Tone::Faint, "now");
    }
}

impl Chart<'_> {
    fn entry(&mut self, entry: &Entry, later: &[Entry]) {
        self.advance_to(entry.at);
        let lane = self.lane_of(entry);
        let (mark, tone) = mark(entry, self.lanes[lane]);
        let took = entry.took.filter(|_| entry.kind != Kind::Exit).map(length).unwrap_or_default();
        let times = format!("{} {}", time_of_day(entry.at), self.page.painted(Tone::Faint, &format!("{took:>7}")));
        let name = shortened(entry.container.as_deref().unwrap_or("pod"), self.name_column);
        let lead = format!("{times}  {}  {name}  ", self.lanes_with('│', Some((lane, self.page.painted(tone, mark)))));
        self.lanes[lane] = turn(entry).unwrap_or(self.lanes[lane]);
        // Neither tells of each run that it found ended.
        if entry.kind == Kind::Resumed || entry.kind == Kind::StopSandbox && entry.outcome == Outcome::Done {
            self.take_lanes_from(later);
        }
        let indent =
            format!("{:TIME_COLUMNS$}  {}  {}    ", "", self.lanes_with('│', None), padded("", self.name_column));
        let (headline, detail) = wording::entry(entry);
        self.page.hanging(&lead, &indent, tone, &headline);
        detail.into_iter().for_each(|detail| self.page.paragraph(&indent, Tone::Plain, detail));
    }

    fn omission(&mut self, Dropped { count, from, to }: Dropped, later: &[Entry]) {
        self.advance_to(from);
        self.take_lanes_from(later);
        let day = if date(from) == date(to) { String::new() } else { date(to) + " " };
        let text = format!("dropped {count} more, from here to {day}{}", time_of_day(to));
        self.remark(&time_of_day(from), '┊', Tone::Notable, &text);
    }

    /// Shows a quiet spell, and each new day.
    fn advance_to(&mut self, moment: Moment) {
        let last = self.last.replace(moment);
        if let Some(gap) = last.map(|last| moment.since(last)).filter(|gap| *gap >= LEAST_GAP) {
            self.remark(&format!("+{}", length(gap)), '┊', Tone::Faint, "");
        }
        if last.map(date) != Some(date(moment)) {
            let heading = self.page.painted(Tone::Faint, &format!("{} UTC  took", date(moment)));
            self.page.hanging(&format!("{heading}  {}", self.lanes_with('│', None)), "", Tone::Plain, "");
        }
    }

    /// A row that is no entry's.
    fn remark(&mut self, time: &str, line: char, tone: Tone, text: &str) {
        let lanes = self.lanes_with(line, None);
        let time = self.page.painted(Tone::Faint, &format!("{time:>12}"));
        let [lead, indent] = [&*time, ""].map(|time| format!("{}  {lanes}  ", padded(time, TIME_COLUMNS)));
        self.page.hanging(&lead, &indent, tone, text);
    }

    /// Where entries are missing, what runs is told by what comes later: the next start or end, or else the present.
    fn take_lanes_from(&mut self, later: &[Entry]) {
        let Explanation { pod, containers, .. } = self.explanation;
        let at_present =
            [pod.sandbox.is_some()].into_iter().chain(containers.iter().map(|it| it.running_since.is_some()));
        let is_running = |(lane, at_present)| {
            let next = later.iter().filter(|entry| self.lane_of(entry) == lane).find_map(turn);
            next.map_or(at_present, |starts| !starts)
        };
        self.lanes = at_present.enumerate().map(is_running).collect();
    }

    fn lane_of(&self, entry: &Entry) -> usize {
        let mut names = self.explanation.containers.iter().map(|each| each.name.as_str());
        names.position(|name| Some(name) == entry.container.as_deref()).map_or(0, |index| index + 1)
    }

    fn lanes_with(&self, line: char, mark: Option<(usize, String)>) -> String {
        let line = self.page.painted(Tone::Faint, line.encode_utf8(&mut [0; 4]));
        let cell = |lane: usize| match &mark {
            Some((own, mark)) if *own == lane => mark.as_str(),
            _ if self.lanes[lane] => line.as_str(),
            _ => " ",
        };
        let count = self.lanes.len();
        if count > MAX_LANE_COLUMNS {
            return cell(mark.as_ref().map_or(0, |(lane, _)| *lane)).into();
        }
        Vec::from_iter((0..count).map(cell)).join(if count * 2 <= MAX_LANE_COLUMNS { " " } else { "" })
    }
}

/// Whether its lane is running after it, if it changes that.
fn turn(entry: &Entry) -> Option<bool> {
    match (entry.kind, entry.outcome) {
        (Kind::Start | Kind::StartSandbox, Outcome::Done) => Some(true),
        (Kind::Exit | Kind::SandboxDied, _) | (Kind::StopSandbox, Outcome::Done) => Some(false),
        _ => None,
    }
}

fn mark(entry: &Entry, is_running: bool) -> (&'static str, Tone) {
    match (entry.outcome, turn(entry)) {
        (Outcome::Failed, _) => ("×", Tone::Bad),
        (Outcome::Underway, _) => ("○", Tone::Notable),
        (_, Some(true)) => ("┬", Tone::Good),
        (_, Some(false)) if is_running => ("┴", Tone::Strong),
        _ if matches!(entry.kind, Kind::Signal | Kind::Kill) => ("▼", Tone::Notable),
        _ => {
            let is_notable = matches!(entry.kind, Kind::Resumed | Kind::Deleted | Kind::DeadlineMoved | Kind::Stop);
            (if is_running { "├" } else { "·" }, if is_notable { Tone::Notable } else { Tone::Plain })
        }
    }
}

/// Long names tend to differ at one end or the other.
fn shortened(name: &str, width: usize) -> String {
    let characters = Vec::from_iter(name.chars());
    if characters.len() <= width {
        return padded(name, width);
    }
    let (head, tail) = (&characters[..(width - 1) / 2], &characters[characters.len() - width / 2..]);
    head.iter().chain(&['…']).chain(tail).collect()
}
