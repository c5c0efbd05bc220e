//! Kubernetes' dialect of JSONPath, as far as a column needs it: only the first match is shown.

use std::cmp::Ordering;

use minke_model::Json;
use serde_json::Value;

const MAX_STEPS: usize = 64;

#[derive(Debug, PartialEq)]
pub(crate) struct JsonPath(Vec<Step>);

#[derive(Debug, PartialEq)]
enum Step {
    Field(String),
    /// `[1]`, `[-1]` or `[1:3]`: from one place and before another. A negative one counts from the end.
    Range(i64, Option<i64>),
    /// `*`
    Children,
    /// `..`
    Descendants,
    /// `[?(@.a == 1)]`, or with no comparison `[?(@.a)]`.
    Filter(JsonPath, Option<(&'static [Ordering], Value)>),
}

const OPERATORS: [(&str, &[Ordering]); 6] = {
    use Ordering::*;
    [
        ("==", &[Equal]),
        ("!=", &[Less, Greater]),
        ("<=", &[Less, Equal]),
        (">=", &[Greater, Equal]),
        ("<", &[Less]),
        (">", &[Greater]),
    ]
};

impl JsonPath {
    pub(crate) fn parse(mut text: &str) -> Option<Self> {
        Self::read(&mut text, false).filter(|_| text.trim().is_empty())
    }

    /// A path has at most one descent, and a filter has neither descents nor filters, so a search stays cheap.
    fn read(text: &mut &str, is_in_filter: bool) -> Option<Self> {
        let mut steps = Vec::new();
        while steps.len() < MAX_STEPS {
            if eat(text, "[") {
                steps.push(bracketed(text, is_in_filter).filter(|_| eat(text, "]"))?);
            } else if eat(text, ".") {
                if eat(text, ".") {
                    if is_in_filter || steps.contains(&Step::Descendants) {
                        return None;
                    }
                    steps.push(Step::Descendants);
                }
                steps.extend(dotted(text));
            } else {
                return Some(Self(steps));
            }
        }
        None
    }

    pub(crate) fn first<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        first(&self.0, value)
    }
}

fn eat(text: &mut &str, prefix: &str) -> bool {
    text.strip_prefix(prefix).map(|rest| *text = rest).is_some()
}

fn until<'a>(text: &mut &'a str, end: char) -> Option<&'a str> {
    let taken;
    (taken, *text) = text.split_at(text.find(end)?);
    Some(taken)
}

fn quoted(text: &mut &str) -> Option<String> {
    let quote = text.chars().next().filter(|first| matches!(first, '\'' | '"'))?;
    let inside;
    (inside, *text) = text[1..].split_once(quote)?;
    Some(inside.replace('\\', ""))
}

fn dotted(text: &mut &str) -> Option<Step> {
    let (mut name, mut chars) = (String::new(), text.chars());
    while let Some(next) = chars.next().filter(|next| !".,[]$@{}()=!<> ".contains(*next)) {
        name.extend(if next == '\\' { chars.next() } else { Some(next) });
        *text = chars.as_str();
    }
    (!name.is_empty()).then(|| if name == "*" { Step::Children } else { Step::Field(name) })
}

fn bracketed(text: &mut &str, is_in_filter: bool) -> Option<Step> {
    if let Some(name) = quoted(text) {
        return Some(Step::Field(name));
    }
    if !is_in_filter && eat(text, "?(") {
        return filter(text);
    }
    let inside = until(text, ']')?;
    let place = |text: &str| if text.is_empty() { Some(None) } else { text.parse::<i64>().ok().map(Some) };
    Some(match inside.split_once(':') {
        _ if inside == "*" => Step::Range(0, None),
        Some((from, before)) => Step::Range(place(from)?.unwrap_or(0), place(before)?),
        None => {
            let index = place(inside)??;
            Step::Range(index, index.checked_add(1).filter(|before| *before != 0))
        }
    })
}

fn filter(text: &mut &str) -> Option<Step> {
    *text = text.trim_start().strip_prefix('@')?;
    let path = JsonPath::read(text, true)?;
    *text = text.trim_start();
    let comparison = match OPERATORS.iter().find(|(operator, _)| eat(text, operator)) {
        Some((_, orders)) => {
            *text = text.trim_start();
            let operand = quoted(text).map(Value::from).or_else(|| serde_json::from_str(until(text, ')')?).ok())?;
            Some((*orders, operand))
        }
        None => None,
    };
    *text = text.trim_start().strip_prefix(')')?;
    Some(Step::Filter(path, comparison))
}

fn first<'a>(steps: &[Step], value: &'a Value) -> Option<&'a Value> {
    let Some((step, rest)) = steps.split_first() else { return Some(value) };
    let items = value.items();
    let mut children = items.iter().chain(value.entries().map(|(_, child)| child));
    let go_on = |child| first(rest, child);
    match step {
        Step::Field(name) => go_on(value.get(name)?),
        Step::Range(from, before) => {
            let length = items.len() as i64;
            let place = |index: i64| usize::try_from(if index < 0 { index + length } else { index }).ok();
            items.get(place(*from)?..place(before.unwrap_or(length))?)?.iter().find_map(go_on)
        }
        Step::Children => children.find_map(go_on),
        Step::Descendants => go_on(value).or_else(|| children.find_map(|child| first(steps, child))),
        Step::Filter(path, comparison) => {
            let passes = |item: &&Value| match (path.first(item), comparison) {
                (Some(found), Some((orders, operand))) => order(found, operand).is_some_and(|it| orders.contains(&it)),
                (found, _) => found.is_some(),
            };
            items.iter().filter(passes).find_map(go_on)
        }
    }
}

fn order(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        (Value::Bool(left), Value::Bool(right)) => Some(left.cmp(right)),
        _ => left.as_f64()?.partial_cmp(&right.as_f64()?),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object() -> Value {
        json!({"m": {"a.b/c": 1}, "l": [{"t": "A", "n": 2}, {"t": "B)]", "n": 3, "ok": true}, {"n": 4}]})
    }

    #[test]
    fn a_path_finds_its_first_match() {
        for (path, found) in [
            (r".m.a\.b/c", Some(1)),
            (r".m['a\.b/c']", Some(1)),
            (".m.*", Some(1)),
            (".l[1].n", Some(3)),
            (".l[-1].n", Some(4)),
            (".l[-2:].n", Some(3)),
            (".l[*].n", Some(2)),
            ("..n", Some(2)),
            (r#".l[?(@.t=="A")].n"#, Some(2)),
            (".l[?( @.t == 'B)]' )].n", Some(3)),
            (".l[?(@.t != 'A')].n", Some(3)),
            (".l[?(@.n>=4)].n", Some(4)),
            (".l[?(@.ok)].n", Some(3)),
            (".l[?(@.ok==true)].n", Some(3)),
            (".l[3].n", None),
            (".l[-4].n", None),
            (".m[0]", None),
            (".l[?(@.t=='C')].n", None),
        ] {
            assert_eq!(JsonPath::parse(path).expect(path).first(&object()).and_then(Value::as_i64), found, "{path}");
        }
    }

    #[test]
    fn damaged_paths_are_refused_or_followed() {
        let (whole, mut random) = (r#".l[?(@.t=="é")]['m']..n[-9223372036854775808:2]"#, fastrand::Rng::with_seed(1));
        let damaged = (0..2000).map(|_| whole.chars().filter(|_| random.u8(..8) > 0).collect::<String>());
        let followed = damaged.filter_map(|text| JsonPath::parse(&text)).inspect(|path| _ = path.first(&object()));
        assert!((1..2000).contains(&followed.count()));
    }
}
