//! `$(NAME)` in variables, commands and paths.

/// The most that the kernel accepts for a program's arguments and environment. It stops values that double each other.
pub(crate) const MAX_EXPANDED_BYTES: usize = 6 << 20;

pub(crate) fn too_large() -> String {
    format!("variables or arguments expand to more than {} MiB", MAX_EXPANDED_BYTES >> 20)
}

/// Replaces each `$(NAME)` that `lookup` knows, and each `$$` with `$`. All else stays as written.
pub(crate) fn expand<'a>(text: &str, mut lookup: impl FnMut(&str) -> Option<&'a str>) -> Result<String, String> {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    // Past the last bracket no reference can close. Knowing that keeps a text full of `$(` linear.
    let tail = text.rfind(')').map_or(text.len(), |last| text.len() - last - 1);
    while let Some((before, after)) = rest.split_once('$') {
        out.push_str(before);
        let reference = after.strip_prefix('(').filter(|open| open.len() > tail).and_then(|open| open.split_once(')'));
        rest = match reference {
            Some((name, following)) => {
                match lookup(name) {
                    Some(value) => out.push_str(value),
                    None => out.extend(["$(", name, ")"]),
                }
                following
            }
            None => {
                out.push('$');
                after.strip_prefix('$').unwrap_or(after)
            }
        };
        if out.len() > MAX_EXPANDED_BYTES {
            return Err(too_large());
        }
    }
    Ok(out + rest)
}

pub(crate) fn expand_all<'a>(
    texts: &[String],
    lookup: impl Fn(&str) -> Option<&'a str>,
) -> Result<Vec<String>, String> {
    let mut bytes = 0;
    let expand_one = |text: &String| {
        let text = expand(text, &lookup)?;
        bytes += text.len();
        if bytes > MAX_EXPANDED_BYTES { Err(too_large()) } else { Ok(text) }
    };
    texts.iter().map(expand_one).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_references_are_replaced_once_and_all_else_is_kept() {
        let lookup =
            |name: &str| [("A", "one"), ("REF", "$(A)"), ("EMPTY", "")].iter().find(|v| v.0 == name).map(|v| v.1);
        for (text, expected) in [
            ("$(A)-$(A)", "one-one"),
            ("$(REF)", "$(A)"),
            ("<$(EMPTY)>", "<>"),
            ("$(B) $()", "$(B) $()"),
            ("$$(A) $$$(A) $$$$(A)", "$(A) $one $$(A)"),
            ("$A ${A} $", "$A ${A} $"),
            ("$(A) $(A $$", "one $(A $"),
            ("$(x$(A))", "$(x$(A))"),
            ("é$é$(A)é", "é$éoneé"),
        ] {
            assert_eq!(expand(text, lookup).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn a_result_that_no_program_could_be_given_is_refused() {
        let value = "x".repeat(1 << 20);
        assert_eq!(expand(&"$(A)".repeat(7), |_| Some(&value)), Err(too_large()));
        assert_eq!(expand_all(&vec!["$(A)".to_owned(); 7], |_| Some(&value)), Err(too_large()));
    }
}
