//! Prints findings as they come, and sums them up.

use std::process::ExitCode;

use anyhow::Result;
use console::style;
use minke_doctor::{Finding, Verdict};

use crate::terminal;

const SUBJECT_WIDTH: usize = 11;
/// Where the text begins, after the verdict and the subject.
const INDENT: usize = 4 + 2 + SUBJECT_WIDTH + 2;

#[derive(Default)]
pub(super) struct Sheet {
    subject: &'static str,
    verdicts: Vec<Verdict>,
}

impl Sheet {
    pub(super) fn begin(&mut self, subject: &'static str) {
        self.subject = subject;
    }

    pub(super) fn add(&mut self, Finding { verdict, text, remedy }: &Finding) -> Result<()> {
        self.verdicts.push(*verdict);
        let mark = match verdict {
            Verdict::Fine => style("ok  ").green(),
            Verdict::Unchecked => style("skip").dim(),
            Verdict::Warning => style("warn").yellow().bold(),
            Verdict::Failure => style("FAIL").red().bold(),
        };
        let mut lines = format!("{mark}  {:SUBJECT_WIDTH$}  {}\n", self.subject, terminal::printable(text));
        if let Some(remedy) = remedy {
            lines += &format!("{:INDENT$}{} {}\n", "", style("fix:").bold(), terminal::printable(remedy));
        }
        terminal::output(lines).map(drop)
    }

    pub(super) fn close(&self) -> Result<ExitCode> {
        let worst = self.verdicts.iter().max();
        let count = |verdict: Verdict, noun: &str| match self.verdicts.iter().filter(|it| **it == verdict).count() {
            0 => None,
            1 => Some(format!("1 {noun}")),
            many => Some(format!("{many} {noun}s")),
        };
        let kinds =
            [(Verdict::Failure, "failure"), (Verdict::Warning, "warning"), (Verdict::Unchecked, "skipped check")];
        let counts = Vec::from_iter(kinds.into_iter().filter_map(|(verdict, noun)| count(verdict, noun))).join(", ");
        let summary = match worst {
            Some(Verdict::Failure) => format!("minke will not work properly here as things are: {counts}."),
            _ if self.verdicts.contains(&Verdict::Unchecked) => format!("Nothing was found in minke's way: {counts}."),
            Some(Verdict::Warning) => format!("This machine is ready for minke, with {counts}."),
            _ => "This machine is ready for minke.".into(),
        };
        terminal::output(format!("\n{summary}\n"))?;
        Ok(if worst == Some(&Verdict::Failure) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
