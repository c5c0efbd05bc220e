//! Prometheus' text format.

use std::fmt::Write;

use jiff::Timestamp;

/// The series of one name.
#[derive(Clone, Copy, Debug)]
pub struct Family {
    pub name: &'static str,
    pub kind: Kind,
    /// One line, without backslashes.
    pub help: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Counter,
    Gauge,
    /// With the buckets' upper bounds, rising.
    Histogram(&'static [f64]),
}

impl Family {
    pub const fn counter(name: &'static str, help: &'static str) -> Self {
        Self { name, kind: Kind::Counter, help }
    }

    pub const fn gauge(name: &'static str, help: &'static str) -> Self {
        Self { name, kind: Kind::Gauge, help }
    }

    pub const fn histogram(name: &'static str, bounds: &'static [f64], help: &'static str) -> Self {
        Self { name, kind: Kind::Histogram(bounds), help }
    }

    pub(crate) fn bounds(&self) -> &'static [f64] {
        if let Kind::Histogram(bounds) = self.kind { bounds } else { &[] }
    }
}

/// Names and values, as they stand between the braces.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Labels(String);

impl Labels {
    pub(crate) const NONE: &Self = &Self(String::new());

    pub(crate) fn of(pairs: &[(&str, &str)]) -> Self {
        Self::NONE.and(pairs)
    }

    pub(crate) fn and(&self, pairs: &[(&str, &str)]) -> Self {
        let mut text = self.0.clone();
        for (name, value) in pairs {
            text.extend([if text.is_empty() { "" } else { "," }, name, "=\""]);
            for character in value.chars() {
                match character {
                    '\\' | '"' => text.extend(['\\', character]),
                    '\n' => text.push_str("\\n"),
                    _ => text.push(character),
                }
            }
            text.push('"');
        }
        Self(text)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Histogram {
    /// For each of the family's bounds, how many values were no larger.
    pub buckets: Vec<u64>,
    pub count: u64,
    pub sum: f64,
}

/// A page. All of a family's samples must be written one after another; a family that has none leaves no trace.
#[derive(Default)]
pub(crate) struct Text {
    page: String,
    family: &'static str,
}

impl Text {
    /// Writes nothing if there is no value.
    pub(crate) fn sample(&mut self, family: &Family, labels: &Labels, value: impl Into<Option<f64>>) {
        self.sample_at(family, labels, value, None);
    }

    pub(crate) fn sample_at(
        &mut self,
        family: &Family,
        labels: &Labels,
        value: impl Into<Option<f64>>,
        time: Option<Timestamp>,
    ) {
        if let Some(value) = value.into() {
            self.line(family, "", labels, value, time);
        }
    }

    pub(crate) fn histogram(&mut self, family: &Family, labels: &Labels, histogram: &Histogram) {
        let bounded = family.bounds().iter().map(f64::to_string).zip(histogram.buckets.iter().copied());
        for (bound, count) in bounded.chain([("+Inf".to_owned(), histogram.count)]) {
            self.line(family, "_bucket", &labels.and(&[("le", &bound)]), count as f64, None);
        }
        self.line(family, "_sum", labels, histogram.sum, None);
        self.line(family, "_count", labels, histogram.count as f64, None);
    }

    pub(crate) fn finish(self) -> String {
        self.page
    }

    fn line(&mut self, family: &Family, suffix: &str, labels: &Labels, value: f64, time: Option<Timestamp>) {
        let Family { name, kind, help } = *family;
        if self.family != name {
            self.family = name;
            let kind = match kind {
                Kind::Counter => "counter",
                Kind::Gauge => "gauge",
                Kind::Histogram(_) => "histogram",
            };
            self.page.extend(["# HELP ", name, " ", help, "\n# TYPE ", name, " ", kind, "\n"]);
        }
        let [open, close] = if labels.0.is_empty() { ["", ""] } else { ["{", "}"] };
        self.page.extend([name, suffix, open, &labels.0, close]);
        // Writing to a string cannot fail.
        let _ = match time {
            Some(time) => writeln!(self.page, " {value} {}", time.as_millisecond()),
            None => writeln!(self.page, " {value}"),
        };
    }
}

/// Since the Unix epoch.
pub(crate) fn seconds(time: Timestamp) -> f64 {
    time.as_duration().as_secs_f64()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_label_value_can_end_its_line_or_its_quotes() {
        let (mut text, family) = (Text::default(), Family::gauge("a", "Some."));
        text.sample(&Family::counter("unmeasured", "None."), Labels::NONE, None);
        text.sample(&family, &Labels::of(&[("x", "\\\"} 1\nb{é"), ("y", "")]), 0.5);
        text.sample_at(&family, Labels::NONE, 25e9, Timestamp::from_millisecond(1234).ok());
        let expected = r#"# HELP a Some.
# TYPE a gauge
a{x="\\\"} 1\nb{é",y=""} 0.5
a 25000000000 1234
"#;
        assert_eq!(text.finish(), expected);
    }
}
