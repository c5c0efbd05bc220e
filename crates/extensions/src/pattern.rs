//! Regular expressions in Go's syntax, rewritten for the `regex` crate.
//!
//! In Go `\d`, `\s`, `\w` and `\b` know only ASCII, a `{` that starts no count is a plain character, classes neither
//! nest nor have operators, and there are `\Q...\E` and octal escapes.

use std::fmt::Write;

use regex::{Regex, RegexBuilder};

use crate::memo::Memo;

const MAX_SOURCE_BYTES: usize = 64 << 10;
const MAX_COUNT: u32 = 1000;
/// Of each pattern's lazy automaton, in bytes.
const MAX_CACHE: usize = 64 << 10;

type Outcome<T = ()> = Result<T, &'static str>;

/// Checks the syntax, which is far cheaper than compiling.
pub(crate) fn check(pattern: &str) -> Outcome {
    regex_syntax::parse(&translate(pattern)?).map(drop).map_err(|error| match error {
        regex_syntax::Error::Translate(_) => "it names an unknown class of characters",
        _ => "its groups or ranges are malformed",
    })
}

/// Whether the pattern matches anywhere in the text.
pub(crate) fn is_match(pattern: &str, text: &str) -> Outcome<bool> {
    static COMPILED: Memo<Outcome<Regex>> = Memo::new();
    let compiled = COMPILED.get(pattern, |pattern| {
        check(pattern)?;
        RegexBuilder::new(&translate(pattern)?).dfa_size_limit(MAX_CACHE).build().map_err(|_| "it is too large")
    });
    (*compiled).as_ref().map(|regex| regex.is_match(text)).map_err(|cause| *cause)
}

fn translate(pattern: &str) -> Outcome<String> {
    if pattern.len() > MAX_SOURCE_BYTES {
        return Err("it is longer than 64 KiB");
    }
    let mut translator = Translator { rest: pattern, out: String::new() };
    translator.run()?;
    Ok(translator.out)
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
}

impl<'a> Translator<'a> {
    fn run(&mut self) -> Outcome {
        let mut has_repeated = false;
        while !self.rest.is_empty() {
            let repeats = self.repetition()?;
            if repeats && has_repeated {
                return Err("it repeats a repetition");
            }
            has_repeated = repeats;
            if !repeats {
                self.atom()?;
            }
        }
        Ok(())
    }

    fn next(&mut self) -> Outcome<char> {
        let mut chars = self.rest.chars();
        let next = chars.next().ok_or("it ends too early")?;
        self.rest = chars.as_str();
        Ok(next)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at_checked(bytes).unwrap_or((self.rest, ""));
        self.rest = rest;
        taken
    }

    fn until(&mut self, end: &str) -> Outcome<&'a str> {
        let (inside, rest) = self.rest.split_once(end).ok_or("a bracket is not closed")?;
        self.rest = rest;
        Ok(inside)
    }

    fn literal(&mut self, character: char) {
        let _ = write!(self.out, "\\x{{{:x}}}", u32::from(character));
    }

    fn repetition(&mut self) -> Outcome<bool> {
        let length = if self.rest.starts_with(['*', '+', '?']) { Some(1) } else { count_length(self.rest)? };
        let Some(length) = length else { return Ok(false) };
        let lazy = usize::from(self.rest[length..].starts_with('?'));
        let operator = self.take(length + lazy);
        self.out.push_str(operator);
        Ok(true)
    }

    fn atom(&mut self) -> Outcome {
        if self.eat(r"\Q") {
            let quoted = self.until(r"\E").unwrap_or_else(|_| std::mem::take(&mut self.rest));
            quoted.chars().for_each(|character| self.literal(character));
            return Ok(());
        }
        for (go, rust) in [(r"\A", r"\A"), (r"\z", r"\z"), (r"\b", r"(?-u:\b)"), (r"\B", r"(?-u:\B)")] {
            if self.eat(go) {
                self.out.push_str(rust);
                return Ok(());
            }
        }
        if self.named_class()? {
            return Ok(());
        }
        if !self.rest.starts_with(['(', '[', ')', '|', '.', '^', '$']) {
            return self.character().map(|character| self.literal(character));
        }
        match self.next()? {
            '(' => self.group()?,
            '[' => self.class()?,
            other => self.out.push(other),
        }
        Ok(())
    }

    /// Nothing is captured, since only whether there is a match matters.
    fn group(&mut self) -> Outcome {
        if self.eat("?P<") || self.eat("?<") {
            let name = self.until(">")?;
            if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                return Err("a group has a bad name, or looks behind");
            }
        } else if self.eat("?") {
            let flags = self.take(self.rest.bytes().take_while(|byte| b"imsU-".contains(byte)).count());
            let end = self.next()?;
            if end != ':' && end != ')' {
                return Err("a group has an unknown flag, or looks ahead");
            }
            let _ = write!(self.out, "(?{flags}{end}");
            return Ok(());
        }
        self.out.push_str("(?:");
        Ok(())
    }

    fn class(&mut self) -> Outcome {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        loop {
            if !self.posix_class()? && !self.named_class()? {
                let first = self.character()?;
                self.literal(first);
                if !self.rest.starts_with("-]") && self.eat("-") {
                    let last = self.character()?;
                    self.out.push('-');
                    self.literal(last);
                }
            }
            if self.eat("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn posix_class(&mut self) -> Outcome<bool> {
        let Some(rest) = self.rest.strip_prefix("[:") else { return Ok(false) };
        let (name, rest) = rest.split_at(rest.bytes().take_while(|it| it.is_ascii_alphabetic() || *it == b'^').count());
        let Some(rest) = rest.strip_prefix(":]") else { return Ok(false) };
        regex_syntax::ast::ClassAsciiKind::from_name(name.strip_prefix('^').unwrap_or(name))
            .ok_or("it names an unknown class of characters")?;
        let _ = write!(self.out, "[:{name}:]");
        self.rest = rest;
        Ok(true)
    }

    fn named_class(&mut self) -> Outcome<bool> {
        let [b'\\', letter, ..] = *self.rest.as_bytes() else { return Ok(false) };
        let members = match letter.to_ascii_lowercase() {
            b'd' => "0-9",
            b's' => r"\t\n\f\r ",
            b'w' => "0-9A-Za-z_",
            b'p' => "",
            _ => return Ok(false),
        };
        self.take(2);
        let not = |is_negated| if is_negated { "^" } else { "" };
        let _ = if members.is_empty() {
            let name = if self.eat("{") { self.until("}")? } else { self.take(1) };
            let is_negated = letter.is_ascii_uppercase() != name.starts_with('^');
            write!(self.out, r"[{}\p{{{}}}]", not(is_negated), name.strip_prefix('^').unwrap_or(name))
        } else {
            write!(self.out, "[{}{members}]", not(letter.is_ascii_uppercase()))
        };
        Ok(true)
    }

    /// One character, which may be escaped.
    fn character(&mut self) -> Outcome<char> {
        const BAD: &str = "it has an unknown escape";
        if !self.eat("\\") {
            return self.next();
        }
        let number = |digits: &str, radix| u32::from_str_radix(digits, radix).ok().and_then(char::from_u32).ok_or(BAD);
        let octal_digits = self.rest.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
        // A lone digit other than 0 would be a back-reference.
        if octal_digits > 1 || self.rest.starts_with('0') {
            return number(self.take(octal_digits), 8);
        }
        Ok(match self.next()? {
            'x' if self.eat("{") => number(self.until("}")?, 16)?,
            'x' => number(&String::from_iter([self.next()?, self.next()?]), 16)?,
            'a' => '\x07',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            other if other.is_ascii() && !other.is_ascii_alphanumeric() => other,
            _ => return Err(BAD),
        })
    }
}

/// The length of the `{n}`, `{n,}` or `{n,m}` that the text starts with, if it does.
fn count_length(text: &str) -> Outcome<Option<usize>> {
    let Some(text) = text.strip_prefix('{') else { return Ok(None) };
    let (inside, rest) = text.split_at(text.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b',').count());
    let (least, most) = inside.split_once(',').unwrap_or((inside, ""));
    let is_number = |text: &str| text == "0" || text.starts_with(|it| it > '0') && !text.contains(',');
    if !rest.starts_with('}') || !is_number(least) || !(most.is_empty() || is_number(most)) {
        return Ok(None);
    }
    match [least, most].iter().all(|text| text.is_empty() || text.parse().is_ok_and(|count: u32| count <= MAX_COUNT)) {
        true => Ok(Some(inside.len() + 2)),
        false => Err("it has a count above 1000"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_they_do_in_go() {
        for (pattern, matching, other) in [
            (r"^\d\w\s$", "1a ", "١é "),
            (r"^[\w-.]+$", "a-.", "a,"),
            (r"^[^\D]$", "5", "a"),
            (r"^[a[&&~~]+$", "[&~a", "b"),
            (r"^[+--]$", ",", "."),
            (r"^[]a]+$", "]a", "["),
            (r"^{a}{,2}x{02}$", "{a}{,2}x{02}", "axx"),
            (r"^a{2,3}?$", "aaa", "aaaa"),
            (r"^\Q.*\E+\<\/\_$", ".**</_", "ab</_"),
            (r"^\101\x42\x{43}\0$", "ABC\0", "ABC0"),
            (r"^(?i)(?P<a>x)(?<a>y)(?-i:z)$", "XYz", "XYZ"),
            (r"^\pL\p{^Greek}\P{^Greek}[[:^alpha:]]$", "éaβ1", "éββ1"),
            (r"\bx\b", "éxé", "axa"),
            ("^a b#$", "a b#", "ab"),
        ] {
            assert_eq!([matching, other].map(|text| is_match(pattern, text)), [Ok(true), Ok(false)], "{pattern}");
        }
    }

    #[test]
    fn what_go_refuses_is_refused() {
        let all = r"( ) [ [] [b-a] a** a{2}{3} * a{1001} a{3,2} \1 \y \u0041 \ (?=a) (?<!a) (?x) \p{No1} [[:no:]]";
        for pattern in all.split(' ') {
            assert!(check(pattern).is_err(), "{pattern}");
        }
    }

    #[test]
    fn any_text_matches_itself_when_quoted_and_what_passes_the_check_compiles() {
        let alphabet: Vec<_> = r"\\[]{}()^$|.*+?-,:<>0127xpPdQbié".chars().collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..400 {
            let text: String = (0..random.usize(..10)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            assert_eq!(is_match(&format!(r"^\Q{text}\E$"), &text), Ok(true), "{text}");
            assert_eq!(check(&text).is_ok(), is_match(&text, "é").is_ok(), "{text}");
        }
    }
}
