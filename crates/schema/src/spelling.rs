//! Finds the name that a misspelt one was meant to be.

/// The candidate that differs from `word` only by case, separators and a slip or two, if there is one.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| text.replace(['_', '-'], "").to_ascii_lowercase();
    let word = plain(word);
    let scored = candidates.into_iter().filter_map(|candidate| {
        let slips = if candidate.len() < 6 { 1 } else { 2 };
        let distance =
            (word.len() <= candidate.len() + slips).then(|| strsim::osa_distance(&word, &plain(candidate)))?;
        (distance <= slips).then_some((distance, candidate))
    });
    scored.min().map(|(_, candidate)| candidate)
}
