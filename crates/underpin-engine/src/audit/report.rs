//! What the audit has found.

use std::collections::{BTreeMap, BTreeSet};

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

/// How the audit knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    File,
    /// The commands that compiled or linked the file.
    Command,
    /// The file imports a function of the protection, which one hardened object is enough for.
    Import,
    None,
}

#[derive(Debug, Clone, Serialize)]
pub struct FileReport {
    pub path: String,
    /// False for links, headers and the like, which the table shows only when they fail.
    pub binary: bool,
    pub checks: BTreeMap<Rule, Verdict>,
    pub evidence: BTreeMap<Rule, Evidence>,
    /// The GPU architectures that it holds code for.
    #[serde(rename = "gpu-archs", skip_serializing_if = "Vec::is_empty")]
    pub gpu_archs: Vec<String>,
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
    let rules = BTreeSet::from_iter(failures.iter().map(|(_, rule, _)| rule));
    let waivers =
        Vec::from_iter(rules.iter().map(|rule| format!("`waive.{rule} = \"the reason\"`")))
            .join(" and ");
    Err(Error::new("the audit failed")
        .details(lines.chain(more))
        .hint(format!("fix the cause, {forcing}or accept it in `[{table}]` with {waivers}")))
}
