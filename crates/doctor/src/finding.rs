//! What a check has to say.

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Fine,
    /// It could not be found out.
    Unchecked,
    /// minke will work, but something that a user may count on will not.
    Warning,
    /// The cluster would not start, or its pods, Services or DNS would not work.
    Failure,
}

#[derive(Debug)]
pub struct Finding {
    pub verdict: Verdict,
    pub text: String,
    /// How to mend it, unless the text says so.
    pub remedy: Option<String>,
}

impl Finding {
    pub fn new(verdict: Verdict, text: impl Into<String>) -> Self {
        Self { verdict, text: text.into(), remedy: None }
    }

    pub fn fine(text: impl Into<String>) -> Self {
        Self::new(Verdict::Fine, text)
    }

    /// `purpose` completes "it takes root to ...".
    pub fn needs_root(purpose: &str) -> Self {
        Self::new(Verdict::Unchecked, format!("it takes root to {purpose}"))
    }

    pub fn warning(text: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..Self::new(Verdict::Warning, text) }
    }

    pub fn failure(text: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..Self::new(Verdict::Failure, text) }
    }
}

/// The problems, or if there is none, what is fine.
pub(crate) fn or_fine(problems: impl IntoIterator<Item = Finding>, fine: impl Into<String>) -> Vec<Finding> {
    let problems = Vec::from_iter(problems);
    if problems.is_empty() { vec![Finding::fine(fine)] } else { problems }
}
