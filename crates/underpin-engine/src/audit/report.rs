//! What the audit has found.

use std::collections::BTreeMap;

use serde::Serialize;
use underpin_base::{Error, Result};

use crate::manifest::Rule;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "verdict", content = "detail", rename_all = "kebab-case")]
pub enum Verdict {
    Pass,
    /// With the likely cause.
    Fail(String),
    /// With the manifest's reason.
    Waived(String),
    /// The file cannot show it either way. This is reported, and fails nothing.
    Unknown(String),
    /// A failure in a vendor's file, which is not ours to fix. This fails nothing either.
    Reported(String),
    /// A likely fault that fails nothing.
    Warned(String),
}

#[derive(Debug, Clone, Serialize)]
pub struct FileReport {
    pub path: String,
    /// False for links, headers and the like, which the table shows only when they fail.
    pub binary: bool,
    pub checks: BTreeMap<Rule, Verdict>,
}

impl FileReport {
    pub fn failures(&self) -> impl Iterator<Item = (Rule, &str)> {
        self.checks.iter().filter_map(|(rule, verdict)| match verdict {
            Verdict::Fail(cause) => Some((*rule, cause.as_str())),
            _ => None,
        })
    }
}

/// Turns failures into an error. `table` is the manifest table that could waive them.
pub fn enforce(reports: &[FileReport], table: &str) -> Result<()> {
    const SHOWN: usize = 20;
    let failures: Vec<(&str, Rule, &str)> = reports
        .iter()
        .flat_map(|report| {
            report.failures().map(|(rule, cause)| (report.path.as_str(), rule, cause))
        })
        .collect();
    let Some((_, first, _)) = failures.first() else {
        return Ok(());
    };
    let forcing = match first {
        Rule::StackProtector => "force it with `cflags = [\"-fstack-protector-all\"]`, ",
        Rule::StackClash => "force it with `cflags = [\"-fstack-clash-protection\"]`, ",
        Rule::Fortify => "force it with `cflags = [\"-O2\", \"-D_FORTIFY_SOURCE=2\"]`, ",
        _ => "",
    };
    let forcing = if table.starts_with("deps.") { forcing } else { "" };
    let lines =
        failures.iter().take(SHOWN).map(|(path, rule, cause)| format!("{path}: {rule}: {cause}"));
    let more = (failures.len() > SHOWN).then(|| format!("and {} more", failures.len() - SHOWN));
    Err(Error::new("the audit failed").details(lines.chain(more)).hint(format!(
        "fix the cause, {forcing}or accept it in `[{table}]` with `waive.{first} = \"the reason\"`"
    )))
}
