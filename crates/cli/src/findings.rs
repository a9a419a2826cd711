//! A report on the user's own set-up, as `init`, `doctor` and `uninstall` print it.

use crate::failure::{Failure, Result};
use crate::output::{BAD, Columns, Format, GOOD, UNSURE, paint};
use std::fmt::Display;
use std::process::ExitCode;
use whodid::internal::{Escaped, words};

words! {
    enum Status {
        Ok = "ok",
        Note = "note",
        Problem = "problem",
    }
}

/// One line of the report.
#[derive(serde::Serialize)]
pub struct Finding {
    subject: &'static str,
    status: Status,
    detail: String,
}

impl Finding {
    pub fn of(subject: &'static str, result: std::result::Result<impl Display, impl Display>) -> Self {
        match result {
            Ok(detail) => Self { subject, status: Status::Ok, detail: detail.to_string() },
            Err(cause) => Self::problem(subject, cause),
        }
    }

    pub fn note(subject: &'static str, detail: impl Display) -> Self {
        Self { subject, status: Status::Note, detail: detail.to_string() }
    }

    pub fn problem(subject: &'static str, cause: impl Display) -> Self {
        Self { subject, status: Status::Problem, detail: cause.to_string() }
    }
}

#[derive(Default, serde::Serialize)]
pub struct Findings {
    findings: Vec<Finding>,
}

impl Findings {
    pub fn push(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    pub fn extend(&mut self, findings: impl IntoIterator<Item = Finding>) {
        self.findings.extend(findings);
    }

    /// Prints the findings, and `closing` if none is a problem. A problem is also an error.
    pub fn print(&self, format: Format, closing: Option<&str>) -> Result {
        let problems = || self.findings.iter().filter(|finding| finding.status == Status::Problem);
        format.print(self, |out, _| {
            let mut rows = Columns::default();
            for Finding { subject, status, detail } in &self.findings {
                let style = [GOOD, UNSURE, BAD][*status as usize];
                rows.push([paint(style, status), subject.to_string(), Escaped(detail).to_string()]);
            }
            rows.write(out, "")?;
            closing.filter(|_| problems().count() == 0).map_or(Ok(()), |closing| writeln!(out, "\n{closing}"))
        })?;
        problems().next().map_or(Ok(ExitCode::SUCCESS), |Finding { subject, detail, .. }| {
            Err(Failure::Error {
                cause: format!("{subject}: {}", Escaped(detail)),
                hint: Some("put right what is listed as a problem, and run `whodid doctor` again".into()),
            })
        })
    }
}
