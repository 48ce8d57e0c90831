//! Audit reports as a table: a row for each binary, and below it what needs saying.

use std::collections::{BTreeMap, BTreeSet};

use super::{FileReport, Verdict};
use crate::manifest::Rule;

fn heading(rule: Rule) -> String {
    match rule {
        Rule::Machine => "arch",
        Rule::BindNow => "now",
        Rule::NoExecStack => "nx",
        Rule::NoTextRel => "text",
        Rule::Stripped => "strip",
        Rule::StackProtector => "ssp",
        Rule::Fortify => "fort",
        Rule::StackClash => "clash",
        Rule::ControlFlow => "cf",
        Rule::Runpath => "rpath",
        Rule::MaxGlibc => "glibc",
        Rule::NativeCpu => "cpu",
        Rule::InstallPath => "dirs",
        other => return other.to_string(),
    }
    .to_owned()
}

pub fn render(reports: &[FileReport]) -> String {
    let binaries: Vec<&FileReport> = reports.iter().filter(|report| report.binary).collect();
    let rules: BTreeSet<Rule> =
        binaries.iter().flat_map(|report| report.checks.keys().copied()).collect();
    let mut rows: Vec<Vec<String>> =
        vec![rules.iter().map(|rule| heading(*rule)).chain(["file".to_owned()]).collect()];
    for report in &binaries {
        let cells = rules.iter().map(|rule| match report.checks.get(rule) {
            Some(Verdict::Pass) => "ok",
            Some(Verdict::Fail(_)) => "FAIL",
            Some(Verdict::Waived(_)) => "waived",
            Some(Verdict::Unknown(_)) => "?",
            Some(Verdict::Reported(_)) => "weak",
            Some(Verdict::Warned(_)) => "warn",
            None => "-",
        });
        rows.push(cells.chain([report.path.as_str()]).map(str::to_owned).collect());
    }
    let widths: Vec<usize> = (0..=rules.len())
        .map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0))
        .collect();
    let mut lines: Vec<String> = Vec::new();
    for row in rows.iter().filter(|_| !binaries.is_empty()) {
        let cells: Vec<String> =
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        lines.push(cells.join(" ").trim_end().to_owned());
    }

    let mut remarks: BTreeMap<(&str, Rule, &str), usize> = BTreeMap::new();
    for report in reports {
        for (rule, verdict) in &report.checks {
            match verdict {
                Verdict::Fail(cause) => {
                    lines.push(format!("FAIL {}: {rule}: {cause}", report.path))
                }
                Verdict::Waived(reason) => {
                    *remarks.entry(("waived", *rule, reason)).or_default() += 1
                }
                Verdict::Unknown(why) => *remarks.entry(("?", *rule, why)).or_default() += 1,
                Verdict::Reported(cause) => {
                    lines.push(format!("weak {} (prebuilt): {rule}: {cause}", report.path))
                }
                Verdict::Warned(cause) => {
                    lines.push(format!("warn {}: {rule}: {cause}", report.path))
                }
                Verdict::Pass => {}
            }
        }
    }
    for ((mark, rule, text), count) in remarks {
        lines.push(format!(
            "{mark} {rule} ({}): {text}",
            underpin_base::report::count(count, "file", "files")
        ));
    }
    lines.join("\n")
}
